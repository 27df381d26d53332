"""Suggest a number of broad groups, from how well they hold when data are left out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from terrazzo.io.results import require_method
from terrazzo.mixture.profiles import replicate_statistics
from terrazzo.mixture.trees import cut_tree, divide, ward_tree
from terrazzo_kernels.arrays import Doubles, Integers

MOST_GROUPS = 12
FIRM = 0.75  # the Jaccard index of a stable group, after Hennig (2007)
# Of the terms of a grouping's support. They were fitted to simulations, and rounded.
_WEIGHTS = {"hold": 2, "apart": 30, "least apart": 10, "next gain": -2.5, "drop": 0.5}
_LARGEST_DROP = 2  # a logarithm; the least gains differ by any factor
_LAST_DROP = 4
_FOLDS = 5


def suggest_groups(result: xr.Dataset) -> int:
    """The number of broad groups that hold best, stand furthest apart, and leave least to gain.

    Give it as `k` to `clusters` or `summary`. `group_support` has the figures behind it.

    Args:
        result: A mixture's result.
    """
    return suggested_in(group_support(result))


def suggested_in(support: pd.DataFrame) -> int:
    return int(support["groups"][support["suggested"]].sum()) or 1


def group_support(result: xr.Dataset) -> pd.DataFrame:
    """One row for each number of `groups`, from 2 to 12 or to the number of clusters.

    `hold` is the Jaccard index of the weakest group with its best match, when the groups are formed
    again and each gene placed afresh, without a part of the data. It is the mean over the parts,
    which are replicates or, without those, conditions. `silhouette` is how far the genes lie from
    other groups, up to 1, and `explained` the groups' share of the variance. The `suggested` row
    has the most `support`, which docs/mixture.md defines.

    Args:
        result: A mixture's result.
    """
    require_method(result, "mixture")
    ordered = result[["expression", "cluster"]].sortby(["gene", "condition"])
    values, fine = ordered["expression"].values, ordered["cluster"].values - 1
    counts = np.arange(1, min(fine.max() + 1, MOST_GROUPS) + 2)
    means, weights = _means(values), _weights(values, fine)
    whole = _groupings(means, weights, fine, counts)
    holds = [
        [
            _weakest_match(labels, _distances(kept, sure, regrouped).argmin(axis=1))
            for labels, regrouped in zip(whole, _groupings(kept, sure, fine, counts), strict=True)
        ]
        for kept, sure in _without_parts(values, weights)
    ]
    left = np.array([np.sum(weights * _misses(means, weights, labels) ** 2) for labels in whole])
    left = np.maximum(left / left[0], 1e-9)
    gains, hold = np.maximum(-np.diff(left), 1e-6), np.mean(holds, axis=0)[1:-1]
    if gains.size > max(fine.max(), 1):  # past the clusters lies only noise, which flatters them
        gains[-1] = max(gains[-1], gains[-2] / _LAST_DROP)
    apart, least = np.reshape([_silhouettes(means, weights, own) for own in whole[1:-1]], (-1, 2)).T
    terms = {
        "hold": np.log(hold),
        "apart": apart,
        "least apart": least,
        "next gain": np.log(gains[1:] / left[1:-1]),
        "drop": np.minimum(np.log(gains[:-1] / gains[1:]), _LARGEST_DROP),
    }
    support = np.sum([_WEIGHTS[name] * term for name, term in terms.items()], axis=0)
    columns = {"hold": hold, "silhouette": apart, "explained": 1 - left[1:-1], "support": support}
    table = pd.DataFrame({"groups": counts[1:-1]} | columns)
    return table.assign(suggested=table.index.isin(table.nlargest(1, "support").index))


def parts_left_out(result: xr.Dataset) -> str:
    return "replicates" if _is_replicated(result["expression"].values) else "conditions"


def _is_replicated(values: Doubles) -> bool:
    return bool(np.mean(np.isfinite(values).sum(axis=2) > 1) >= 0.5)


def _means(values: Doubles) -> Doubles:
    return replicate_statistics(values).means


def _weights(values: Doubles, fine: Integers) -> Doubles:
    """The precision of each gene's mean in each condition, roughly. It is 0 where there is none."""
    counts, means, squares = replicate_statistics(values)
    measured, freedom = counts > 0, np.maximum(counts - 1, 0)
    own = squares.sum(axis=1, keepdims=True) / np.maximum(freedom.sum(axis=1, keepdims=True), 1)
    errors = (squares + own) / (freedom + 1) / np.maximum(counts, 1)
    spread = np.median(_misses(means, measured.astype(float), fine)[measured] ** 2)
    return np.asarray(measured / (errors + max(spread, 1e-6 * means[measured].var())))


def _without_parts(values: Doubles, weights: Doubles) -> Iterator[tuple[Doubles, Doubles]]:
    """The means and weights that remain, as each part is left out in turn."""
    axis = 2 if _is_replicated(values) else 1
    places = np.arange(values.shape[axis]) % _FOLDS
    for part in np.unique(places):
        left_out = (places == part) & (places.size > 1)
        kept = np.where(left_out if axis == 2 else left_out[:, None], np.nan, values)
        yield _means(kept), weights * np.isfinite(kept).any(axis=2)


def _centres(means: Doubles, weights: Doubles, labels: Integers) -> Doubles:
    """Each group's weighted mean. Where it has no measurement, that of all genes stands in."""
    members = sparse.csr_array((np.ones(labels.size), (labels, np.arange(labels.size))))
    totals, sums = members @ weights, members @ (weights * means)
    overall = sums.sum(axis=0) / np.maximum(totals.sum(axis=0), np.finfo(float).tiny)
    return np.where(totals > 0, sums / np.where(totals > 0, totals, 1), overall)


def _misses(means: Doubles, weights: Doubles, labels: Integers) -> Doubles:
    return np.asarray(means - _centres(means, weights, labels)[labels])


def _groupings(
    means: Doubles, weights: Doubles, fine: Integers, counts: Integers
) -> list[Integers]:
    """Merge the clusters as `clusters` does. To judge the last of them, one is divided too."""
    centres, sizes = _centres(means, (weights > 0).astype(float), fine), np.bincount(fine)
    tree = ward_tree(centres, sizes.astype(float))
    found = [cut_tree(tree, count)[fine] for count in counts[counts <= sizes.size]]
    if len(found) < len(counts):
        doubts = np.sqrt(weights) * _misses(means, weights, fine)
        found.append(divide(doubts, fine, min(sizes.size + 1, fine.size)))
    return found


def _distances(means: Doubles, weights: Doubles, labels: Integers) -> Doubles:
    """From each gene to each group's centre."""
    overall = _centres(means, weights, 0 * labels)
    centres, offsets = _centres(means, weights, labels) - overall, means - overall
    squares = weights @ centres.T**2 - 2 * (weights * offsets) @ centres.T
    squares += np.sum(weights * offsets**2, axis=1, keepdims=True)
    return np.asarray(np.sqrt(np.maximum(squares, np.finfo(float).tiny)))


def _silhouettes(means: Doubles, weights: Doubles, labels: Integers) -> tuple[float, float]:
    """The mean over all genes, and over those of the worst group. A lone gene's group has 0."""
    distances, genes = _distances(means, weights, labels), np.arange(labels.size)
    own, distances[genes, labels] = distances[genes, labels], np.inf
    other, sizes = distances.min(axis=1), np.bincount(labels)
    widths = (other - own) / np.maximum(other, own)
    return float(widths.mean()), float(np.min(np.bincount(labels, widths) / sizes * (sizes > 1)))


def _weakest_match(labels: Integers, others: Integers) -> float:
    shared = np.zeros((labels.max() + 1, others.max() + 1))
    np.add.at(shared, (labels, others), 1)
    either = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
    return float((shared / either).max(axis=1).min())
