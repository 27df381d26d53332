"""The files of a clustering. They show the groups that `with_groups` has recorded, if any."""

from collections.abc import Callable

import pandas as pd
import xarray as xr

from terrazzo.mixture.gene_sets import over_representation
from terrazzo.mixture.summaries import gene_lists, gene_table, summary
from terrazzo.outputs import Output, Outputs


def with_groups(result: xr.Dataset, k: int | None) -> xr.Dataset:
    """Record how many groups a result's tables and report are to show; None for its clusters."""
    marked = result.copy()
    marked.attrs.pop("groups", None)
    return marked if k is None else marked.assign_attrs(groups=int(k))


def _table(
    name: str,
    about: str,
    make: Callable[[xr.Dataset, int | None], pd.DataFrame],
    needs: str = "gene",
) -> Output:
    return Output(
        name,
        about,
        lambda result, _: make(result, result.attrs.get("groups")),
        when=lambda result: needs in result.dims,
    )


outputs = Outputs(
    _table("summary.csv", "One row for each cluster or group.", summary),
    _table("clusters.csv", "Each name, with its cluster and its confidence.", gene_table),
    _table("gene_lists.csv", "A column of names for each cluster or group.", gene_lists),
    _table(
        "gene_sets.csv", "Each gene set's over-representation.", over_representation, "gene_set"
    ),
)
