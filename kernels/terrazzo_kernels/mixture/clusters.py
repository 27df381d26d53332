"""One set of genes as a cluster: its evidence, and draws of its width and profile.

`gather` copies the set into the workspace, condition by condition, and the rest read it there.
"""

import math

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.compiler import inlined, routine
from terrazzo_kernels.mixture.state import (
    LARGEST,
    PROFILE_PRECISION,
    SMALLEST,
    WIDTH_FREEDOM,
    WIDTH_SCALE,
    State,
    Workspace,
    count_clusters,
)
from terrazzo_kernels.mixture.vector import log

SLICE_WINDOW = 2.0
_OFFSETS, _ERRORS = 0, 1  # rows of `Workspace.points`
_LOG_RANGE = math.log(SMALLEST) - 1e-9, math.log(LARGEST) + 1e-9


@routine
def gather(
    genes: Integers, means: Doubles, errors: Doubles, centre: Doubles, points: Doubles
) -> None:
    for condition in range(centre.size):
        offsets, copied = gathered(points, genes.size, condition)
        middle = centre[condition]
        for place in range(genes.size):
            gene = np.uint64(genes[place])
            offsets[place], copied[place] = means[gene, condition] - middle, errors[gene, condition]


@inlined
def gathered(points: Doubles, size: int, condition: int) -> tuple[Doubles, Doubles]:
    """The set's means in one condition, less the centre, and their error variances."""
    return points[_OFFSETS][condition * size :], points[_ERRORS][condition * size :]


@routine
def moments(points: Doubles, size: int, condition: int, width: float) -> tuple[float, float, float]:
    """Sum the precisions, and the offsets and squared offsets that they weigh."""
    offsets, errors = gathered(points, size, condition)
    weights = first = second = 0.0
    for place in range(size):
        weight = 1.0 / (width + errors[place])
        weights += weight
        first += weight * offsets[place]
        second += weight * offsets[place] ** 2
    return weights, first, second


@routine
def _sum_logs(errors: Doubles, width: float) -> float:
    quarter, total = errors.size // 4, 0.0
    a, b, c, d = errors, errors[quarter:], errors[2 * quarter :], errors[3 * quarter :]
    for i in range(quarter):
        total += log((width + a[i]) * (width + b[i]) * (width + c[i]) * (width + d[i]))
    for i in range(4 * quarter, errors.size):
        total += math.log(width + errors[i])
    return total


@routine
def log_evidence(
    points: Doubles, size: int, n_conditions: int, log_width: float, hyper: Doubles
) -> float:
    """The joint log density of log σ² and the set's means, over all profiles, less the 2π terms."""
    if not _LOG_RANGE[0] <= log_width <= _LOG_RANGE[1]:
        return -math.inf
    width, precision = math.exp(log_width), hyper[PROFILE_PRECISION]
    deviance = _sum_logs(points[_ERRORS][: size * n_conditions], width)
    for condition in range(n_conditions):
        weights, first, second = moments(points, size, condition, width)
        deviance += second - first * first / (precision + weights) + log(1 + weights / precision)
    shape: float = hyper[WIDTH_FREEDOM] / 2
    rate: float = shape * hyper[WIDTH_SCALE] / width
    return shape * math.log(rate) - rate - math.lgamma(shape) - deviance / 2


@routine
def _draw_width(
    rng: np.random.Generator,
    points: Doubles,
    size: int,
    n_conditions: int,
    width: float,
    hyper: Doubles,
) -> float:
    """Slice-sample log σ², in a window that only shrinks."""
    current = math.log(width)
    level = log_evidence(points, size, n_conditions, current, hyper) + math.log(rng.random())
    low = current - SLICE_WINDOW * rng.random()
    high = low + SLICE_WINDOW
    while high - low > 1e-12:
        tried = low + (high - low) * rng.random()
        if log_evidence(points, size, n_conditions, tried, hyper) > level:
            return math.exp(tried)
        low, high = (tried, high) if tried < current else (low, tried)
    return width


@routine
def draw_clusters(rng: np.random.Generator, means: Doubles, state: State, work: Workspace) -> None:
    """Redraw each cluster's width with its profile integrated out, and then its profile."""
    count, members, ends = count_clusters(state.sizes), work.genes[0], work.slots
    n_conditions, start = state.centre.size, 0
    for cluster in range(count):
        ends[cluster] = start
        start += state.sizes[cluster]
    for gene in range(members.size):
        members[ends[state.labels[gene]]] = gene
        ends[state.labels[gene]] += 1
    for cluster in range(count):
        size, end = state.sizes[cluster], ends[cluster]
        gather(members[end - size : end], means, state.errors, state.centre, work.points)
        width = _draw_width(
            rng, work.points, size, n_conditions, state.widths[cluster], state.hyper
        )
        state.widths[cluster] = width
        for condition in range(n_conditions):
            weights, first, _ = moments(work.points, size, condition, width)
            precision = state.hyper[PROFILE_PRECISION] + weights
            shift = first / precision + rng.standard_normal() / math.sqrt(precision)
            state.profiles[cluster, condition] = state.centre[condition] + shift
