"""Say of each cell whether it lies in a hot spot."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.results import require_method
from terrazzo.io.tables.h5ad import AnnDataLike
from terrazzo.scan.grids import squares_of, tissue_scene
from terrazzo.scan.settings import LEVEL, Settings
from terrazzo.scan.summaries import members
from terrazzo.tissue.matching import merged_labels
from terrazzo_kernels.arrays import Doubles

_COLOURS = {"outside": "#c8cdd4", "inside": "#d55e00"}


def significant_squares(result: xr.Dataset) -> Doubles:
    """The (x, y) centres of the squares in clusters with p ≤ 0.05."""
    sites = members(result)
    hot = result["p_value"].values[sites["cluster"].to_numpy(int) - 1] <= LEVEL
    return np.asarray(sites[hot][["x", "y"]], float)


def in_squares(cells: pd.DataFrame, centres: Doubles, spacing: float) -> "pd.Series[bool]":
    """The squares are of one grid. A cell on a border goes where the scan counted it."""
    origin = centres[0] - spacing / 2 if len(centres) else np.zeros(2)
    own, chosen = (
        squares_of(points, origin, spacing) @ np.array([1, 1j])
        for points in (cells[["x", "y"]].to_numpy(float), centres)
    )
    return pd.Series(np.isin(own, chosen), cells.index)


def put_hot_spots(inside: "pd.Series[bool]", adata: Any, key: str, overwrite: bool) -> None:
    labels = pd.Categorical.from_codes(inside.astype(int), pd.Index(_COLOURS))
    adata.obs[key] = merged_labels(pd.Series(labels, inside.index), adata, key, overwrite)
    adata.uns[f"{key}_colors"] = np.array(list(_COLOURS.values()), object)


def to_obs(
    result: xr.Dataset,
    cells: pd.DataFrame,
    adata: AnnDataLike,
    *,
    key: str = "hot_spot",
    overwrite: bool = False,
) -> None:
    """Mark each cell, of any class, as "inside" or "outside" of the clusters with p ≤ 0.05.

    Args:
        result: Of `scan.cells`. For a cohort, use `cohort.to_obs`.
        cells: The scanned rows of `read_cells(adata)`.
        adata: It is changed in place. Rows are matched by obs_names, and others keep their values.
        key: The column of `obs`. Its colours go in `uns[key + "_colors"]`.
        overwrite: Replace values that these cells have there.
    """
    require_method(result, "scan")
    if not (result.attrs["kind"] == "cells" and hasattr(adata, "uns")):
        raise InputError("Give a scan of cells, then those cells, and then the AnnData object.")
    # Any class gives the squares and their totals.
    name, spacing = str(cells["cell_class"].dropna().iloc[0]), result.attrs["spacing"]
    squares = tissue_scene(cells, name, spacing, Settings()).frame["population"]
    if not squares.equals(result["population"]):
        raise InputError("These are not the cells of this scan.")
    put_hot_spots(in_squares(cells, significant_squares(result), spacing), adata, key, overwrite)
