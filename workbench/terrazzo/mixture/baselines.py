"""The heuristic methods that the mixture was published against."""

from typing import Literal

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, require_choice, require_count
from terrazzo.mixture.profiles import Profiles, as_profiles, replicate_statistics
from terrazzo.mixture.scaling import as_clustered
from terrazzo.mixture.trees import build_tree, by_size, cut_tree
from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.mixture.summaries import AVERAGE, COMPLETE

Method = Literal["average", "complete", "kmeans"]
Metric = Literal["correlation", "distance"]

_SMALLEST_SD = 1e-4
_MAX_ROUNDS = 100


def baseline(
    data: Profiles,
    k: int,
    *,
    method: Method = "average",
    metric: Metric = "correlation",
    sd_adjusted: bool = False,
    scale: bool | None = None,
) -> pd.Series:
    """Make `k` clusters of the replicates' means, and label the genes from 1.

    See Yeung, Medvedovic and Bumgarner, Genome Biology 4:R34 (2003). A missing mean counts as the
    gene's average.

    Args:
        data, scale: As for `fit`.
        k: How many clusters.
        method: Average or complete linkage, or k-means started from average linkage.
        metric: Compare profiles by correlation, or by Euclidean distance.
        sd_adjusted: Give less weight to a condition whose replicates disagree.

    Returns:
        The labels, indexed by gene.
    """
    require_choice("method", method, Method)
    require_choice("metric", metric, Metric)
    profiles, _ = as_clustered(as_profiles(data), scale)
    require_count("k", k, 1, len(profiles))
    counts, means, squares = replicate_statistics(profiles.values)
    averages = means.sum(axis=1) / (counts > 0).sum(axis=1)
    means, variances = np.where(counts > 0, means, averages[:, None]), np.ones_like(means)
    if sd_adjusted:
        if counts.max() < 2:
            raise InputError(f"{Option('sd_adjusted', True)} needs replicates.")
        freedom = np.maximum(counts - 1, 0)
        variances *= squares.sum() / freedom.sum()  # where there is no replicate
        np.divide(squares, freedom, out=variances, where=freedom > 0)
        variances = np.maximum(variances, _SMALLEST_SD**2)
    distances = _distances(means, variances, means, variances, metric)
    labels = cut_tree(build_tree(distances, COMPLETE if method == "complete" else AVERAGE), k)
    if method == "kmeans":
        labels = _k_means(means, variances, labels, metric)
    return pd.Series(by_size(labels), profiles.indexes["gene"], name="cluster")


def _directions(means: Doubles, variances: Doubles) -> Doubles:
    scaled = (means - np.average(means, 1, 1 / variances, keepdims=True)) / np.sqrt(variances)
    lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
    return scaled / np.where(lengths > 0, lengths, 1)


def _distances(
    means: Doubles, variances: Doubles, others: Doubles, their_variances: Doubles, metric: Metric
) -> np.ndarray:
    """From each of `means` to each of `others`. Equal variances give the plain measures."""
    distances = np.empty((len(means), len(others)), np.float32)
    ours, theirs = _directions(means, variances), _directions(others, their_variances)
    for column, (other, variance) in enumerate(zip(others, their_variances, strict=True)):
        if metric == "correlation":
            distances[:, column] = 1 - (ours * theirs[column]).sum(axis=1)
        else:
            distances[:, column] = (
                np.average((means - other) ** 2, 1, 1 / (variances + variance)) ** 0.5
            )
    return distances


def _k_means(means: Doubles, variances: Doubles, labels: Integers, metric: Metric) -> Integers:
    for _ in range(_MAX_ROUNDS):
        centres = (
            pd.DataFrame(values).groupby(labels).mean().to_numpy() for values in (means, variances)
        )
        nearest = _distances(means, variances, next(centres), next(centres), metric).argmin(axis=1)
        if np.array_equal(nearest, labels) or len(set(nearest)) <= labels.max():
            break  # settled, or about to lose a cluster
        labels = nearest
    return labels
