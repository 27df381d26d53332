"""Take the area of interest back to where the cells came from: QuPath, a table or AnnData."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

from terrazzo.errors import InputError
from terrazzo.io.files import Location, writing
from terrazzo.io.tables.h5ad import AnnDataLike
from terrazzo.potts.summaries import aoi, cell_table
from terrazzo.tissue.frame import Origin, to_pixels
from terrazzo.tissue.pieces import pieces_of
from terrazzo_kernels.arrays import Doubles, Mask

_CLASSIFICATION = {"name": "Area of interest", "color": [213, 94, 0]}


def aoi_geojson(
    result: xr.Dataset,
    *,
    cut: float | None = None,
    fdr: float | None = None,
    pixel_size: float | None = None,
    origin: Origin | None = None,
    image_height: float | None = None,
    y_down: bool | None = None,
    magnification: float | None = None,
) -> dict[str, Any]:
    """Outline the area of interest as QuPath annotations, one for each patch.

    Coordinates are the image's full-resolution pixels, from its top left corner. Where the cells'
    file leaves open how to reach those, an InputError names the options that settle it.

    Args:
        result: A fit with two regions.
        cut, fdr: Which sites to take, as for `aoi`.
        pixel_size: Microns a pixel, if the cells are in µm. Cells of unknown unit are then
            taken to be in µm.
        origin: The x and y of the image's top left corner, in the file's own coordinates.
        image_height: In pixels, if y grows upwards from the image's bottom edge.
        y_down: Whether y grows downwards, in place of what was said or assumed in reading.
        magnification: The slide's own, if the cells were found at a stated one.
    """
    inside = aoi(result, cut=cut, fdr=fdr).values
    convert = to_pixels(
        result,
        pixel_size=pixel_size,
        origin=origin,
        image_height=image_height,
        y_down=y_down,
        magnification=magnification,
    )
    spans = {
        axis: (result[f"cell_{axis}"].values.min(), result[f"cell_{axis}"].values.max())
        for axis in "xy"
    }
    probability, features = result["aoi_probability"].values, []
    for window, y, x in pieces_of(result):
        edges = convert(_edges(x, *spans["x"]), _edges(y, *spans["y"]))
        features += _annotations(inside[window], probability[window], *edges)
    rule = (
        {"Probability cut": 0.5 if cut is None else float(cut)}
        if fdr is None
        else {"FDR": float(fdr)}
    )
    for feature in features:
        feature["properties"]["measurements"] |= rule
    return {"type": "FeatureCollection", "features": features}


def _annotations(
    inside: Mask, probabilities: Doubles, x: Doubles, y: Doubles
) -> list[dict[str, Any]]:
    """A feature for each patch of sites, given the lines between the columns and the rows."""
    import shapely

    patches, features = ndimage.label(inside)[0], []
    for number, window in enumerate(ndimage.find_objects(patches), 1):
        assert window is not None
        patch = patches[window] == number
        # One box for each run of sites along a row.
        rows, ends = np.nonzero(np.diff(patch, axis=1, prepend=False, append=False))
        rows, ends = rows[::2] + window[0].start, ends + window[1].start
        boxes = shapely.box(x[ends[::2]], y[rows], x[ends[1::2]], y[rows + 1])
        shape = shapely.union_all(boxes[shapely.area(boxes) > 0]).simplify(0)
        probability = float(probabilities[window][patch].mean())
        properties = {
            "objectType": "annotation",
            "classification": dict(_CLASSIFICATION),
            "measurements": {"AOI probability": round(probability, 4)},
        }
        if not shape.is_empty:
            geometry = json.loads(shapely.to_geojson(shape))
            features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return features


def save_geojson(
    result: xr.Dataset,
    path: Location,
    *,
    cut: float | None = None,
    fdr: float | None = None,
    pixel_size: float | None = None,
    origin: Origin | None = None,
    image_height: float | None = None,
    y_down: bool | None = None,
    magnification: float | None = None,
    overwrite: bool = False,
) -> None:
    """Write `aoi_geojson` to a file, which can be dragged onto the image in QuPath."""
    shapes = aoi_geojson(
        result,
        cut=cut,
        fdr=fdr,
        pixel_size=pixel_size,
        origin=origin,
        image_height=image_height,
        y_down=y_down,
        magnification=magnification,
    )
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(json.dumps(shapes))


def labelled_cells(result: xr.Dataset, cells: pd.DataFrame) -> pd.DataFrame:
    """Return `cell_table` with the index and the ids of the `cells` that were fitted."""
    table = cell_table(result)
    if not np.array_equal(table[["x", "y"]], cells.reindex(columns=["x", "y"]).astype(float)):
        raise InputError("These are not the cells of this fit, in the order that it had them.")
    if "cell_id" in cells:
        table.insert(0, "cell_id", cells["cell_id"].to_numpy())
    return table.set_axis(cells.index)


def to_obs(
    result: xr.Dataset,
    cells: pd.DataFrame,
    adata: AnnDataLike,
    *,
    key: str = "aoi_probability",
    overwrite: bool = False,
) -> None:
    """Put each cell's AOI probability into `adata.obs[key]`, in place, matched by obs_names.

    `cells` are the fitted rows of `read_cells(adata)`. Other rows keep their values, so each
    image of one AnnData can add its own.
    """
    aoi(result)
    values, obs = labelled_cells(result, cells)["aoi_probability"], adata.obs
    if not obs.index.is_unique:
        raise InputError("obs_names repeat. Call obs_names_make_unique(), then read the cells.")
    rows = obs.index.get_indexer(values.index)
    if (rows < 0).any():
        raise InputError(
            f"{(rows < 0).sum():,} of the cells are not in obs_names. They must keep the index "
            "that read_cells gave them."
        )
    if key in obs and (obs[key].dtype.kind != "f" or not overwrite) and obs[key].notna().any():
        if obs[key].dtype.kind != "f":
            raise InputError(f"obs[{key!r}] holds something else. Choose another key=.")
        if obs[key].iloc[rows].notna().any():
            raise InputError(f"obs[{key!r}] has values for these cells. Give overwrite=True.")
    column = np.array(obs[key], float) if key in obs else np.full(len(obs), np.nan)
    column[rows] = values
    obs[key] = column


def _edges(sites: Doubles, first_cell: float, last_cell: float) -> Doubles:
    """The lines between sites. They stay among the cells, and so within the image."""
    half = (sites[1] - sites[0]) / 2
    return np.asarray(np.append(sites - half, sites[-1] + half).clip(first_cell, last_cell))
