"""The files of a search for niches.

Its view may hold a `margin` (the niches to whose edge each cell's distance is given), `placing`,
and the result's `geometry`, so that the files share it. The command writes the outlines to a
folder. With `download` they are one file.
"""

import io
import zipfile
from typing import Any

import xarray as xr

from terrazzo.io.tables.write import long_csv_bytes
from terrazzo.niches.exports import cell_table, outline_files
from terrazzo.niches.shapes import Geometry
from terrazzo.niches.summaries import evidence, overview, shares, summary
from terrazzo.outputs import File, Output, Outputs, View

OUTLINES = "outlines"


def _geometry(found: xr.Dataset, view: View) -> Geometry:
    return view.get("geometry") or Geometry(found)


def _about_cells(_: xr.Dataset, view: View) -> str:
    margin = " and ".join(view.get("margin", ()))
    distance = f", and its distance to the edge of {margin} (below 0 within)" * bool(margin)
    return f"Each cell, with its niche and how probable that is{distance}."


def _by_cell(found: xr.Dataset, view: View) -> bytes:
    table = cell_table(found).round({"probability": 4})
    if margin := view.get("margin"):
        table["edge_distance"] = _geometry(found, view).edge_distance(margin)
        table["edge_of"] = " and ".join(margin)
    return long_csv_bytes(table)


def _zipped(geometry: Geometry, view: View) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, outline in outline_files(geometry, view.get("placing", {})):
            archive.writestr(name, outline)
    return content.getvalue()


class _WithOutlines(Outputs):
    def __call__(self, result: xr.Dataset, **view: Any) -> dict[str, File]:
        files = super().__call__(result, **view)
        if not view.get("download"):
            return files
        geometry, use = _geometry(result, view), "to drag onto the image in QuPath."
        if len(geometry.images) == 1:
            files["niches.geojson"] = File(
                f"The niches' outlines, {use}",
                lambda: next(outline_files(geometry, view.get("placing", {})))[1],
                optional=True,
            )
        else:
            about = f"Each image's outlines, {use}"
            files["niches.geojson.zip"] = File(about, lambda: _zipped(geometry, view), True)
        return files


outputs = _WithOutlines(
    Output("summary.csv", "Each niche's mix of classes.", lambda found, _: summary(found)),
    Output(
        "niches.csv",
        "Each niche's colour, size, stability and any flag.",
        lambda found, _: overview(found),
    ),
    Output("cell_niches.csv", _about_cells, _by_cell),
    Output("shares.csv", "Each niche's share of each image.", lambda found, _: shares(found)),
    Output(
        "patient_shares.csv",
        "Each niche's share of each patient's cells.",
        lambda found, _: shares(found, by="patient"),
    ),
    Output(
        "shapes.csv",
        "Each niche's area and patches in each image.",
        lambda found, view: _geometry(found, view).areas(),
    ),
    Output(
        "borders.csv",
        "The length of border between each two niches in each image.",
        lambda found, view: _geometry(found, view).borders(),
    ),
    Output("evidence.csv", "The held-out score of each K.", lambda found, _: evidence(found)),
    folders=[OUTLINES],
)
