"""The scene of a map of districts."""

from dataclasses import replace

import numpy as np
import xarray as xr

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.io.maps.districts import Districts
from terrazzo.scan.layout import Layout, distinct_edges, nearby_edges
from terrazzo.scan.scene import Scene, build_scene
from terrazzo.scan.settings import MAX_EDGES, Settings
from terrazzo_kernels.arrays import Doubles, Mask


def district_scene(districts: Districts, settings: Settings) -> Scene:
    table, notes, points = districts.table, list(districts.notes), None
    if "x" in table:
        points = table[["x", "y"]].to_numpy(float)
        points = _on_sphere(points) if districts.degrees else points
    if districts.pairs is not None:
        edges = distinct_edges(districts.pairs)
    elif points is not None:
        edges = nearby_edges(points)
        notes.append("No neighbours were given, so regions with no other between them are joined.")
    else:
        raise InputError(
            f"The regions have neither neighbours nor positions. Give {Option('edges')} (an edge "
            "list, a GAL file or GeoJSON polygons), or add coordinates in columns called x "
            "and y."
        )
    if len(edges) > MAX_EDGES:
        raise InputError(f"There are {len(edges):,} edges, past the limit of {MAX_EDGES:,}.")
    islands = table.index.delete(np.unique(edges))
    if len(islands):
        notes.append(f"Regions with no neighbour ({len(islands):,}): {listing(islands)}.")

    frame = xr.Dataset(
        {
            name: ("region", column.to_numpy(object if name in ("name", "outline") else float))
            for name, column in table.rename(columns={"cases": "value"}).items()
        },
        {"region": table.index.to_numpy(object)},
        {
            "kind": "regions",
            "unit": "degrees" if districts.degrees else UNKNOWN_UNIT,
            "y_down": 0,
            "value_name": districts.cases_name,
            **districts.input_names,
        },
    )
    frame["scanned"] = "region", np.ones(len(table), bool)
    frame["edges"] = ("edge", "end"), edges.astype(np.int32)

    def lay_out(scanned: Mask) -> Layout:
        kept = (np.cumsum(scanned) - 1)[edges[scanned[edges].all(axis=1)]]
        return Layout(int(scanned.sum()), kept, None if points is None else points[scanned])

    if "population" not in table:
        notes.append("There is no population column, so all regions count as equally large.")
        if settings.score == "auto" and not (table["cases"] % 1).any():
            settings = replace(settings, score="poisson")
    return build_scene(frame, settings, lay_out, lambda at: f"Region {table.index[at]!r}", notes)


def _on_sphere(degrees: Doubles) -> Doubles:
    """Straight lines between these points rank distances as great circles do."""
    longitude, latitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
