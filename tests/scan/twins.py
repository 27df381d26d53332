"""The scores and searches, written plainly and slowly from their definitions."""

from itertools import combinations

import numpy as np
from scipy import optimize, stats
from scipy.sparse.csgraph import connected_components

from terrazzo.scan import bell


def log_likelihood(score, counts, sizes):
    """The greatest log-likelihood of some cells under one rate."""
    rate = counts.sum() / sizes.sum()
    if score == "poisson":
        return stats.poisson.logpmf(counts, rate * sizes).sum()
    if score == "binomial":
        return stats.binom.logpmf(counts, sizes, rate).sum()
    if score == "gaussian":
        return stats.norm.logpdf(counts, rate).sum()

    def loss(factor):
        return -bell.log_pmf(counts, bell.parameter(factor * rate * sizes)).sum()

    if np.ptp(sizes) == 0:
        return -loss(1)
    return -optimize.minimize_scalar(loss, bounds=(0.3, 3), options={"xatol": 1e-8}).fun


def llr(score, counts, sizes, zone, sign=1):
    if zone.all() or not zone.any():
        return 0.0
    if sign * (counts[zone].sum() / sizes[zone].sum() - counts.sum() / sizes.sum()) <= 1e-12:
        return 0.0
    parts = (log_likelihood(score, counts[part], sizes[part]) for part in (zone, ~zone))
    return sum(parts) - log_likelihood(score, counts, sizes)


def pieces(adjacency, inside):
    labels = connected_components(adjacency * np.outer(inside, inside))[1]
    return [labels == label for label in np.unique(labels[inside])]


def level_sets(adjacency, keys, floor):
    for level in np.unique(keys[keys > floor]):
        yield from pieces(adjacency, keys >= level)


def multiscale_zones(score, adjacency, counts, sizes, sign, *, rounded):
    rate = counts.sum() / sizes.sum()
    variance = {"gaussian": 1, "binomial": rate * (1 - rate)}.get(score, rate)
    for sweeps in (0, 1, 3, 8):
        weights = np.linalg.matrix_power(np.eye(counts.size) + adjacency / 2, sweeps)
        keys = sign * weights @ (counts - rate * sizes) / np.sqrt(variance * weights**2 @ sizes)
        inside = keys > 1
        if rounded:
            fraction, power = np.frexp(keys)
            keys = np.ldexp(np.floor(256 * fraction) / 256, power)
        yield from level_sets(adjacency, np.where(inside, keys.round(9), 0), 0)


def circles(points):
    for centre in points:
        distances = np.linalg.norm(points - centre, axis=1).round(9)
        yield from (distances <= radius for radius in np.unique(distances))


def tree_zones(edges, counts, sizes, validity, max_parts, sign):
    """The unions of the most extreme parts, after the cut with the least index."""
    rates, labels, cuts = counts / sizes, np.arange(counts.size), []
    weights = np.abs(rates[edges[:, 0]] - rates[edges[:, 1]]).round(12)
    for first, second in edges[np.argsort(weights, kind="stable")]:
        if labels[first] == labels[second]:
            continue
        ends = labels[[first, second]]
        labels = np.where(labels == ends.max(), ends.min(), labels)
        parts = [labels == label for label in np.unique(labels)]
        if 2 <= len(parts) <= max_parts:
            pooled = [counts[part].sum() / sizes[part].sum() for part in parts]
            intra = np.mean(
                [((rates[p] - r) ** 2).sum() for p, r in zip(parts, pooled, strict=True)]
            )
            gaps = np.array([(a - b) ** 2 for a, b in combinations(pooled, 2)])
            inter = {"zhou": gaps.max(), "mse": gaps.mean() + gaps.std(), "minimax": gaps.min()}
            index = intra / inter[validity] if inter[validity] else np.inf
            cuts.append((index, len(parts), parts, pooled))
    *_, parts, pooled = min(cuts, key=lambda cut: cut[:2])
    order = np.argsort(-sign * np.array(pooled), kind="stable")
    return list(np.logical_or.accumulate(np.array(parts)[order]))
