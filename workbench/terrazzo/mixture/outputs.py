"""The tables that the command writes and the page offers."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import xarray as xr

from terrazzo.mixture.summaries import gene_lists, gene_table, summary

FILES = {
    "summary.csv": ("One row for each cluster or group.", summary),
    "clusters.csv": ("Each name, with its cluster and its confidence.", gene_table),
    "gene_lists.csv": ("A column of names for each cluster or group.", gene_lists),
}


def with_groups(result: xr.Dataset, k: int | None) -> xr.Dataset:
    """Record how many groups a result's tables and report are to show; None for its clusters."""
    marked = result.copy()
    marked.attrs.pop("groups", None)
    return marked if k is None else marked.assign_attrs(groups=int(k))


def tables(result: xr.Dataset) -> dict[str, tuple[str, Callable[[], pd.DataFrame]]]:
    """By file name: what the table holds, and a function that makes it."""
    k = result.attrs.get("groups")
    return {name: (about, partial(make, result, k)) for name, (about, make) in FILES.items()}
