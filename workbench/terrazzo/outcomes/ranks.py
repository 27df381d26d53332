"""Rank tests of many features at once. Values are (feature, row), and groups count from 0."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from terrazzo.outcomes.features import batches
from terrazzo_kernels.arrays import Doubles, Integers

_EXACT_BELOW, _EXACT_PAIRS = 50, 2500  # patients in a group, as in R; and pairs of patients
MOST_PAIRED = 300  # a larger group stands as so many of its quantiles, in the effect alone


class Shift(NamedTuple):
    effect: Doubles
    low: Doubles
    high: Doubles
    p: Doubles
    auc: Doubles


def sizes_of(values: Doubles, groups: Integers, count: int) -> Integers:
    """How many rows of each group have each feature."""
    return np.asarray(np.isfinite(values) @ (groups[:, None] == np.arange(count)).astype(np.int64))


def trend(values: Doubles, groups: Integers, alpha: float) -> Shift:
    """Test whether values rise from group to group (Jonckheere and Terpstra).

    The effect is the median rise for one step, over all pairs of rows (Theil and Sen). With two
    groups, these are Mann and Whitney's test and Hodges and Lehmann's shift.
    """
    steps = np.unique(groups)
    sizes = sizes_of(values, groups, steps[-1] + 1)[:, steps].astype(float)
    rises = np.zeros(len(values))
    for step, size in zip(steps[1:], sizes.T[1:], strict=True):
        ranks = ranks_of(values[:, groups <= step])[:, groups[groups <= step] == step]
        rises += np.nansum(ranks, axis=1) - size * (size + 1) / 2
    pairs = (sizes.sum(axis=1) ** 2 - (sizes**2).sum(axis=1)) / 2
    ties = _ties(values)
    sd = np.sqrt(_variance(sizes, ties))
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * special.ndtr(-np.maximum(np.abs(rises - pairs / 2) - 0.5, 0) / sd)
    beyond = np.floor(pairs / 2 + 0.5 + special.ndtri(alpha / 2) * sd)  # slopes, at each end
    exact = ~(ties > 1).any(axis=1) & (sizes.max(axis=1) < _EXACT_BELOW) & (pairs <= _EXACT_PAIRS)
    for design in np.unique(sizes[exact], axis=0):
        own = exact & (sizes == design).all(axis=1)
        chances = _exact(tuple(sorted(map(int, design))))
        p[own] = np.minimum(2 * chances[np.minimum(rises, pairs - rises)[own].astype(int)], 1)
        beyond[own] = np.searchsorted(chances, alpha / 2 - 1e-12)
    end = (np.maximum(beyond, 1) - 0.5) / pairs
    slopes = _slopes(values, groups, np.column_stack([np.full_like(end, 0.5), end, 1 - end]))
    return Shift(slopes[:, 0], slopes[:, 1], slopes[:, 2], p, rises / pairs)


def kruskal_wallis(values: Doubles, groups: Integers) -> Doubles:
    members = groups[:, None] == np.unique(groups)
    ranks = ranks_of(values)
    ranks = np.nan_to_num(ranks - np.nanmean(ranks, axis=1, keepdims=True))
    sizes = np.isfinite(values) @ members.astype(float)
    between, total = ((ranks @ members) ** 2 / sizes).sum(axis=1), (ranks**2).sum(axis=1)
    statistic = (sizes.sum(axis=1) - 1) * between / np.where(total > 0, total, np.nan)
    return np.asarray(special.chdtrc(members.shape[1] - 1, statistic))


def least_kruskal_wallis(sizes: Integers) -> Doubles:
    """Its p for (feature, group) sizes, if the groups were wholly apart and had no ties."""
    total = sizes.sum(axis=1)
    statistic = (total - 1) * (1 - (sizes**3 - sizes).sum(axis=1) / (total**3 - total))
    return np.asarray(special.chdtrc((sizes > 0).sum(axis=1) - 1, statistic))


def ranks_of(values: Doubles, method: str = "average") -> Doubles:
    return np.asarray(pd.DataFrame(values).rank(axis=1, method=method))  # type: ignore[arg-type]


def _ties(values: Doubles) -> Doubles:
    """How many rows share each row's value."""
    return ranks_of(values, "max") - ranks_of(values, "min") + 1


def _variance(sizes: Doubles, ties: Doubles) -> Doubles:
    """Of the count of rising pairs, by Kendall's formula."""

    def sums(counts: Doubles, weight: Doubles | float) -> Doubles:
        factors = np.array([2 * counts + 5, counts - 2, np.ones_like(counts)])
        return np.asarray(np.nansum(weight * (counts - 1) * factors, axis=-1))

    total = sizes.sum(axis=1, keepdims=True)
    whole, grouped, tied = sums(total, total), sums(sizes, sizes), sums(ties, 1.0)
    variance = (whole[0] - grouped[0] - tied[0]) / 18
    variance += grouped[1] * tied[1] / (9 * whole[1]) + grouped[2] * tied[2] / (2 * whole[2])
    return np.asarray(np.maximum(variance, 0) / 4)


@lru_cache(2048)
def _exact(sizes: tuple[int, ...]) -> Doubles:
    """The chance of at most so many rising pairs, from the Gaussian multinomial coefficient."""
    length = (sum(sizes) ** 2 - sum(size**2 for size in sizes)) // 4 + 1
    ways, placed = np.eye(1, length)[0], sizes[-1]
    for size in sizes[:-1]:
        for member in range(1, size + 1):  # times (1 − q^(placed + member)) / (1 − q^member)
            ways[placed + member :] -= ways[: -(placed + member)].copy()
            folded = np.append(ways, np.zeros(-length % member)).reshape(-1, member)
            ways = folded.cumsum(axis=0).ravel()[:length]
        placed += size
    orders = math.factorial(placed) // math.prod(map(math.factorial, sizes))
    return np.asarray(ways.cumsum() / float(orders))


def _slopes(values: Doubles, groups: Integers, shares: Doubles) -> Doubles:
    """The (feature, any) quantiles of the rise for one step, over pairs from different groups."""
    known = sizes_of(values, groups, int(groups.max()) + 1)
    members = {step: np.sort(values[:, groups == step], axis=1) for step in np.unique(groups)}
    for step, own in members.items():
        if own.shape[1] > MOST_PAIRED:
            size = known[:, step, None]
            stride, places = np.maximum(size / MOST_PAIRED, 1), np.arange(MOST_PAIRED) + 0.5
            members[step] = np.take_along_axis(own, (stride * places).astype(int), axis=1)
    found = np.empty_like(shares)
    for part in batches(len(values), sum(own.shape[1] for own in members.values()) ** 2 // 2):
        rises = [
            (upper[part, :, None] - lower[part, None]).reshape(len(found[part]), -1) / (high - low)
            for high, upper in members.items()
            for low, lower in members.items()
            if low < high
        ]
        slopes = np.sort(np.concatenate(rises, axis=1), axis=1)
        count = np.isfinite(slopes).sum(axis=1, keepdims=True)
        at = np.clip(np.round(shares[part] * count - 0.5, 6), 0, count - 1)
        found[part] = np.mean(
            [np.take_along_axis(slopes, near(at).astype(int), 1) for near in (np.floor, np.ceil)], 0
        )
    return found
