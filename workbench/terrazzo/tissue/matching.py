"""Give what a result says of each cell back to the table, or the AnnData, that it came from."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option
from terrazzo.io.tables.h5ad import AnnDataLike
from terrazzo_kernels.arrays import Bytes


def id_variable(ids: pd.Series) -> dict[str, tuple[tuple[str], Bytes]]:
    """Cells' ids as a result keeps them: JSON in bytes, since its file compresses only numbers."""
    text = ids.to_json(orient="records").encode()
    return {"cell_ids": (("id_byte",), np.frombuffer(text, np.uint8))}


def with_saved_ids(table: pd.DataFrame, result: xr.Dataset) -> pd.DataFrame:
    """Put any ids that a result keeps at the start of its table of cells."""
    if "cell_ids" in result:
        ids = json.loads(result["cell_ids"].values.tobytes())
        table.insert(0, "cell_id", pd.Series(ids, table.index, object))
    return table


def with_ids(table: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Give a result's table of cells the index and the ids of the `cells` that were fitted."""
    given = cells.reindex(columns=["x", "y"]).apply(pd.to_numeric, errors="coerce")
    if not np.array_equal(table[["x", "y"]], given.astype(float), equal_nan=True):
        raise InputError("These are not the cells of this fit, in the order that it had them.")
    table = table.set_axis(cells.index)
    if "cell_id" in cells:
        table = table.drop(columns="cell_id", errors="ignore")
        table.insert(0, "cell_id", cells["cell_id"].to_numpy())
    return table


def rows_in_obs(names: pd.Index, adata: AnnDataLike) -> np.ndarray:
    """Find cells in an AnnData, by the index that `read_cells` gave them."""
    if not adata.obs.index.is_unique:
        raise InputError("obs_names repeat. Call obs_names_make_unique(), then read the cells.")
    rows = np.asarray(adata.obs.index.get_indexer(names))
    if (rows < 0).any():
        raise InputError(
            f"{(rows < 0).sum():,} of the cells are not in obs_names. They must keep the index "
            "that read_cells gave them."
        )
    return rows


def put_in_obs(values: "pd.Series[float]", adata: AnnDataLike, key: str, overwrite: bool) -> None:
    """Put some cells' numbers into `adata.obs[key]`. Other rows keep theirs."""
    obs, rows = adata.obs, rows_in_obs(values.index, adata)
    if key in obs and obs[key].notna().any():
        if obs[key].dtype.kind != "f":
            raise InputError(f"obs[{key!r}] holds something else. Choose another {Option('key')}.")
        if not overwrite and obs[key].iloc[rows].notna().any():
            raise _taken(key)
    column = np.array(obs[key], float) if key in obs else np.full(len(obs), np.nan)
    column[rows] = values
    obs[key] = column


def merged_labels(
    labels: "pd.Series[str]", adata: AnnDataLike, key: str, overwrite: bool
) -> "pd.Categorical[str]":
    """`adata.obs[key]` as it would be with some cells' categories. Other rows keep theirs."""
    obs, rows, names = adata.obs, rows_in_obs(labels.index, adata), labels.cat.categories
    codes = np.full(len(obs), -1)
    if key in obs:
        others = obs[key].notna().to_numpy(copy=True)
        taken, others[rows] = others[rows].any(), False
        codes = names.get_indexer(pd.Index(obs[key], dtype=object))
        if (codes[others] < 0).any():
            raise InputError(f"obs[{key!r}] holds something else. Choose another {Option('key')}.")
        if taken and not overwrite:
            raise _taken(key)
    codes[rows] = labels.cat.codes
    return pd.Categorical.from_codes(codes, names)


def _taken(key: str) -> InputError:
    return InputError(f"obs[{key!r}] has values for these cells. Give {Option('overwrite', True)}.")
