"""Clusters, broad groups and tables from a result, without refitting."""

from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option, require_choice, require_count
from terrazzo.io.results import require_method
from terrazzo.mixture.settings import Linkage
from terrazzo.mixture.trees import by_size, cut_tree, divide, ward_tree
from terrazzo_kernels.arrays import Doubles, Integers

Cut = Literal["least_loss", "auto"]
_SMOOTHING_DRAWS = 40


def tree(result: xr.Dataset, *, linkage: Linkage = "average") -> Doubles:
    """The tree on 1 − similarity, as a linkage matrix for scipy.cluster.hierarchy.

    Args:
        result: A mixture's result.
        linkage: "average" or "complete".
    """
    require_method(result, "mixture")
    require_choice("linkage", linkage, Linkage)
    return np.array(result["tree"].sel(linkage=linkage), float)


def clusters(result: xr.Dataset, k: int | None = None, *, cut: Cut = "least_loss") -> pd.Series:
    """Label each gene, from 1 for the largest cluster.

    Args:
        result: A mixture's result.
        k: That many groups. Fewer than the fit found merge whole clusters with similar profiles, by
            Ward's method; more divide clusters, first where the draws were most in doubt.
        cut: "least_loss" is the fit's own estimate. "auto" is the published rule, which parts
            groups only where some pair of their genes never shared a cluster.

    Returns:
        The labels, indexed by gene.
    """
    require_method(result, "mixture")
    require_choice("cut", cut, Cut)
    labels = result["cluster"].values
    if cut == "auto":
        if k is not None:
            raise InputError(
                f"The 'auto' cut chooses the number of clusters, so leave out {Option('k'):name}."
            )
        complete = tree(result, linkage="complete")
        labels = by_size(cut_tree(complete, 1 + int((complete[:, 2] >= 1).sum())))
    elif k is not None:
        require_count("k", k, 1, len(labels))
        if k != labels.max():
            labels = by_size((_merged if k < labels.max() else _divided)(result, k))
    index = pd.Index(result["gene"].values, name=result.attrs["item"])
    return pd.Series(labels, index, name="cluster", copy=True)


def _merged(result: xr.Dataset, count: int) -> Integers:
    # Distinct clusters are all at a distance of 1, so the tree cannot say which are closest.
    labels, means = result["cluster"].values - 1, gene_means(result)
    centres = means.groupby(labels).mean().fillna(means.mean()).to_numpy()
    joined = ward_tree(centres, np.bincount(labels).astype(float))
    merged: Integers = cut_tree(joined, count)[labels]
    return merged


def _divided(result: xr.Dataset, count: int) -> Integers:
    # Cutting the tree lower would only peel off single genes. Instead, each gene gets its clusters'
    # mean over some draws, with a little of its own profile to break ties.
    by_name = np.argsort(result["gene"].values)
    means = gene_means(result).iloc[by_name].sort_index(axis=1)
    means = means.fillna(means.mean())
    draws = result["labels"].values.reshape(-1, len(means))
    picked = draws[:: len(draws) // _SMOOTHING_DRAWS + 1, by_name]
    smoothed = sum((means.groupby(draw).transform("mean") for draw in picked), means).to_numpy()
    return divide(smoothed, result["cluster"].values[by_name] - 1, count)[np.argsort(by_name)]


def gene_means(result: xr.Dataset) -> pd.DataFrame:
    """Genes by conditions: the mean of the replicates."""
    values = result["expression"]
    means = values.sum("replicate") / values.count("replicate").where(lambda count: count > 0)
    return pd.DataFrame(means.values, result["gene"].values, result["condition"].values)


def gene_table(result: xr.Dataset, k: int | None = None) -> pd.DataFrame:
    """One row a gene: its cluster and its confidence in it, and with `k` its group.

    Args:
        result: A mixture's result.
        k: That many groups in place of the clusters, as for `clusters`.
    """
    table = clusters(result).reset_index().assign(confidence=result["confidence"].values)
    if k is not None:
        table.insert(1, "group", clusters(result, k).to_numpy())
    keys = [*(["group"] if k else []), "cluster", "confidence", table.columns[0]]
    return table.sort_values(
        keys, ascending=[key != "confidence" for key in keys], ignore_index=True
    )


def gene_lists(result: xr.Dataset, k: int | None = None) -> pd.DataFrame:
    """One column of names for each cluster, or with `k` each group, to paste into other tools.

    Args:
        result: A mixture's result.
        k: That many groups in place of the clusters, as for `clusters`.
    """
    table, label = gene_table(result, k), "cluster" if k is None else "group"
    lists = table.groupby(label)[table.columns[0]]
    return pd.DataFrame({f"{label} {n}": names.reset_index(drop=True) for n, names in lists})


def summary(result: xr.Dataset, k: int | None = None) -> pd.DataFrame:
    """One row a cluster, or with `k` a group: size, confidence, extremes and surest members.

    Args:
        result: A mixture's result.
        k: That many groups in place of the clusters, as for `clusters`.
    """
    table, label = gene_table(result, k), "cluster" if k is None else "group"
    centres = gene_means(result).groupby(clusters(result, k).to_numpy()).mean()
    members = table.sort_values("confidence", ascending=False, kind="stable").groupby(label)
    columns = {
        "size": members.size(),
        "confidence": members["confidence"].mean(),
        "highest_in": centres.idxmax(axis=1),
        "lowest_in": centres.idxmin(axis=1),
        "surest": members[table.columns[0]].agg(lambda names: ", ".join(names[:3])),
    }
    return pd.DataFrame(columns).rename_axis(label).reset_index()


def cluster_profiles(result: xr.Dataset, k: int | None = None) -> xr.Dataset:
    """By cluster and condition: its genes' `mean`, and the `low` and `high` of their middle 80%.

    Args:
        result: A mixture's result.
        k: That many groups in place of the clusters, as for `clusters`.
    """
    groups = gene_means(result).groupby(clusters(result, k).to_numpy())
    tables = {"mean": groups.mean(), "low": groups.quantile(0.1), "high": groups.quantile(0.9)}
    bands = {
        name: xr.DataArray(table, dims=("cluster", "condition")) for name, table in tables.items()
    }
    words = {"item": result.attrs["item"], "label": "cluster" if k is None else "group"}
    return xr.Dataset({**bands, "size": ("cluster", groups.size().to_numpy())}, attrs=words)


def companions(result: xr.Dataset, gene: str) -> pd.Series:
    """The probability that each other gene shares a cluster with this one, highest first.

    Args:
        result: A mixture's result.
        gene: Its name.
    """
    require_method(result, "mixture")
    if gene not in result.indexes["gene"]:
        raise InputError(f"The result has no {result.attrs['item']} {gene!r}.")
    shared = pd.Series(
        result["similarity"].sel(gene=gene).values, result["gene"].values, name="probability"
    )
    return shared.drop(gene).sort_values(ascending=False, kind="stable")


def agreement(result: xr.Dataset) -> pd.DataFrame:
    """One row a chain: its numbers of clusters, and its draws' adjusted Rand index.

    `within` compares them with each other, and `between` with the other chains' draws.

    Args:
        result: A mixture's result.
    """
    require_method(result, "mixture")
    counts, matrix = result["n_clusters"].values, result["agreement"].values
    others = pd.DataFrame(matrix).mask(np.eye(len(matrix), dtype=bool))
    columns = {
        "chain": result["chain"].values,
        "clusters": counts.mean(axis=1),
        "fewest": counts.min(axis=1),
        "most": counts.max(axis=1),
        "within": matrix.diagonal(),
        "between": others.mean(axis=1),
    }
    return pd.DataFrame(columns)
