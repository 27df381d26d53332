"""Tables and figures of merit, drawn from a scan's result."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import sparse

from terrazzo.errors import InputError
from terrazzo.io.results import require_method, settings_of
from terrazzo.scan.grids import image_scene
from terrazzo.scan.layout import grid_layout
from terrazzo.scan.settings import Direction, Score, Settings
from terrazzo.tissue.pieces import positions

_COLUMNS = (
    *("members", "diameter", "volume", "length", "roundness", "observed", "expected"),
    *("relative_risk", "rate_inside", "rate_outside", "llr", "score", "p_value"),
)


def on_grid(result: xr.Dataset) -> bool:
    """Whether the sites are pixels or squares, and not districts."""
    return "region" not in result.dims


def members(result: xr.Dataset) -> pd.DataFrame:
    """One row for each region, square or pixel that is in a cluster.

    Args:
        result: A scan's result.
    """
    require_method(result, "scan")
    zone = result["zone"]
    places = dict(zip(map(str, zone.dims), np.nonzero(zone.values), strict=True))
    picked = result.isel({dim: xr.Variable("member", at) for dim, at in places.items()})
    names = "region", "name", "x", "y", "value", "population"
    table = pd.DataFrame(
        {"cluster": picked["zone"].values}
        | ({"slice": result.attrs["slice"]} if "slice" in result.attrs else {})
        | places
        | {name: picked[name].values for name in names if name in picked.variables}
        | _scanned_class(result)
    )
    return table.sort_values("cluster", kind="stable", ignore_index=True)


def summary(result: xr.Dataset) -> pd.DataFrame:
    """One row for each cluster, best first, with its centre or its regions.

    Its `slice` is the one in which it is largest.

    Args:
        result: A scan's result.
    """
    inside = members(result).groupby("cluster")
    columns = ["cluster", *(name for name in _COLUMNS if name in result)]
    table = pd.DataFrame({name: result[name].values for name in columns})
    if "slice" in result.dims:
        table["slice"] = np.array([np.bincount(own).argmax() for _, own in inside["slice"]], int)
    elif "slice" in result.attrs:
        table["slice"] = result.attrs["slice"]
    if "volume" in result:
        table[["first_slice", "last_slice"]] = inside["slice"].agg(["min", "max"]).to_numpy()
    if on_grid(result):
        table[["x", "y"]] = inside[["x", "y"]].mean().to_numpy()
    else:
        named = inside["name" if "name" in result else "region"]
        table["regions"] = [", ".join(names) for _, names in named]
    return table.assign(**_scanned_class(result))


def _scanned_class(result: xr.Dataset) -> dict[str, str]:
    return {"cell_class": result.attrs["value_name"]} if result.attrs["kind"] == "cells" else {}


def known_pixel_size(result: xr.Dataset) -> float | None:
    """Of a search for nodules, in mm, unless it was assumed. Older files say that in a note."""
    if result.attrs["kind"] != "nodules":
        return None
    assumed = result.attrs.get("pixel_size_assumed", "mm a pixel" in result.attrs["notes"])
    return None if assumed else float(settings_of(result)["pixel_size"])


def rates(result: xr.Dataset) -> xr.DataArray:
    """What a map shows: observed over expected for districts, shares for cells, or else values."""
    if "population" not in result:
        return result["value"].where(~result["missing"]) if "missing" in result else result["value"]
    scanned = result[["value", "population"]].where(result["scanned"])
    rate = scanned["value"] / scanned["population"]
    if result.attrs["kind"] != "regions":
        return rate
    return rate / (float(scanned["value"].sum() / scanned["population"].sum()) or 1)


def llr(
    values: ArrayLike,
    zone: ArrayLike,
    *,
    population: ArrayLike | None = None,
    score: Score = "poisson",
    direction: Direction = "high",
) -> float:
    """The log-likelihood ratio of a zone.

    Args:
        values: The map's counts or grey values.
        zone: A mask of the values' shape.
        population: Each value's population or expected count, or one for all.
        score, direction: As for `image`.
    """
    sizes = None if population is None else np.broadcast_to(population, np.shape(values))
    settings = Settings(score=score, direction=direction)
    sizes = None if sizes is None else np.atleast_2d(sizes)
    scene = image_scene(np.atleast_2d(np.asarray(values)), sizes, None, settings)
    if np.shape(zone) != np.shape(values):
        raise InputError(f"The zone has shape {np.shape(zone)}, but the values {np.shape(values)}.")
    inside = np.atleast_2d(np.asarray(zone, bool))[scene.frame["scanned"].values]
    return scene.data.llr(inside, settings.sign) if inside.any() else 0.0


def spanning_tree(result: xr.Dataset) -> pd.DataFrame:
    """The minimum spanning tree of a flat map's rates: each edge's ends and weight, rising.

    Args:
        result: The scan of one image, or of cells.
    """
    require_method(result, "scan")
    if result["zone"].dims != ("row", "column") or "search" not in settings_of(result):
        raise InputError("The tree can be listed for the scan of one image or of cells.")
    scanned = result["scanned"].values
    layout, values = grid_layout(scanned), result["value"].values[scanned].astype(float)
    sizes = result["population"].values[scanned] if "population" in result else np.ones(values.size)
    first, second = layout.edges.T
    gaps = values[first] * sizes[second] - values[second] * sizes[first]
    weights = np.abs(gaps) / (sizes[first] * sizes[second])
    # Ranks as weights break ties as the search does, and keep edges of weight 0.
    order = np.argsort(weights, kind="stable")
    ranked = np.arange(1.0, order.size + 1), (first[order], second[order])
    tree = sparse.csgraph.minimum_spanning_tree(sparse.csr_array(ranked, (layout.count,) * 2))
    kept = order[np.sort(tree.data).astype(int) - 1]
    (y, x), ends = positions(result, scanned).T, layout.edges[kept].T
    return pd.DataFrame(
        {"x0": x[ends[0]], "y0": y[ends[0]], "x1": x[ends[1]], "y1": y[ends[1]]}
    ).assign(weight=weights[kept])
