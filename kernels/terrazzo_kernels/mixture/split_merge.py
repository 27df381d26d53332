"""Split a cluster or merge two, with their profiles integrated out.

Two genes found the sides of a split, and the rest join one at a time (Dahl's sequential
allocation). New clusters get a log σ² from a Student t about an estimate from their genes alone.
"""

import math

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.mixture.clusters import gather, gathered, log_evidence
from terrazzo_kernels.mixture.state import (
    PROFILE_PRECISION,
    WIDTH_FREEDOM,
    WIDTH_SCALE,
    Model,
    State,
    Workspace,
    bounded,
    close_gaps,
    count_clusters,
)
from terrazzo_kernels.mixture.vector import log

_FRESH = -1.0  # in place of a width: propose one
_ESTIMATE_ROUNDS = 4
_MOST_COMPARED = 200
_LOG_T4_PEAK = math.log(3 / 8)


@routine
def _estimate_width(
    points: Doubles, size: int, n_conditions: int, hyper: Doubles
) -> tuple[float, float]:
    """Estimate the gathered set's σ² by Fisher scoring. Also return its logarithm's error."""
    width, prior, freedom = hyper[WIDTH_SCALE], hyper[WIDTH_FREEDOM], 0.0
    for _ in range(_ESTIMATE_ROUNDS):
        excess = information = 0.0
        for condition in range(n_conditions):
            offsets, errors = gathered(points, size, condition)
            # Sums of the precision p, and of its products with offset x and error e, in one pass.
            p = px = pp = ppx = ppxx = ppp = ppe = pppe = 0.0
            for place in range(size):
                weight, offset = 1.0 / (width + errors[place]), offsets[place]
                square, noise = weight * weight, weight * weight * errors[place]
                p, px, pp = p + weight, px + weight * offset, pp + square
                ppx, ppxx = ppx + square * offset, ppxx + square * offset * offset
                ppp, ppe, pppe = ppp + square * weight, ppe + noise, pppe + noise * weight
            share = 1.0 / p
            mean = px * share
            excess += ppxx - mean * (2 * ppx - mean * pp) - ppe + pppe * share
            information += pp - ppp * share
        freedom = max(information, 0.0) * width**2
        width = (max(excess, 0.0) * width**2 + prior * hyper[WIDTH_SCALE]) / (freedom + prior)
        width = bounded(width)
    return width, math.sqrt(2.0 / (freedom + prior))


@routine
def _weigh(
    rng: np.random.Generator,
    genes: Integers,
    width: float,
    means: Doubles,
    bonus: float,
    state: State,
    points: Doubles,
) -> tuple[float, float, float]:
    """Return a cluster's log posterior over its proposal's density, its σ², and the estimate."""
    size, n_conditions = genes.size, state.centre.size
    gather(genes, means, state.errors, state.centre, points)
    estimate, error = _estimate_width(points, size, n_conditions, state.hyper)
    if width == _FRESH:
        student = rng.standard_normal() / math.sqrt(rng.standard_gamma(2.0) / 2)
        width = estimate * math.exp(error * student)
    else:
        student = math.log(width / estimate) / error
    proposal = _LOG_T4_PEAK - math.log(error) - 2.5 * math.log(1 + student * student / 4)
    evidence = log_evidence(points, size, n_conditions, math.log(width), state.hyper)
    return math.lgamma(size + bonus) + evidence - proposal, width, estimate


@routine
def _allocate(
    rng: np.random.Generator,
    genes: Integers,
    chosen: Integers,
    drawing: bool,
    width: float,
    means: Doubles,
    state: State,
    sides: Doubles,
) -> float:
    """Draw each gene's side into `chosen`, or score what it holds. Return the log probability."""
    levels, doubts = sides[0], sides[1]  # each side's profile so far, and its variance
    for side in range(2):
        for condition in range(state.centre.size):
            levels[side, condition] = state.centre[condition]
            doubts[side, condition] = 1.0 / state.hyper[PROFILE_PRECISION]
    total, n_second = 0.0, 0
    for place in range(genes.size):
        mean, error = means[genes[place]], state.errors[genes[place]]
        if place >= 2:
            deviance = 0.0
            for condition in range(mean.size):
                first = doubts[0, condition] + width + error[condition]
                second = doubts[1, condition] + width + error[condition]
                deviance += (mean[condition] - levels[0, condition]) ** 2 / first
                deviance -= (mean[condition] - levels[1, condition]) ** 2 / second
                deviance += log(first / second)
            odds = deviance / 2 + math.log(n_second / (place - n_second))
            log_likelier = -math.log(1.0 + math.exp(-abs(odds)))
            if drawing:
                chosen[place] = (rng.random() < math.exp(log_likelier)) == (odds > 0)
            total += log_likelier - abs(odds) * ((chosen[place] == 1) != (odds > 0))
        n_second += chosen[place]
        level, doubt = levels[chosen[place]], doubts[chosen[place]]
        for condition in range(mean.size):
            gain = doubt[condition] / (doubt[condition] + width + error[condition])
            level[condition] += gain * (mean[condition] - level[condition])
            doubt[condition] = gain * (width + error[condition])
    return total


@routine
def _pick_pair(rng: np.random.Generator, means: Doubles) -> tuple[int, int]:
    """Pick a gene, and the nearest of some others: among many clusters, few pairs could merge.

    The choice depends on the data alone, so it cancels between a move and its reverse.
    """
    n_genes = len(means)
    one, nearest, least = int(rng.random() * n_genes), 0, math.inf
    for _ in range(int(min(n_genes, _MOST_COMPARED) ** rng.random())):
        other, distance = (one + 1 + int(rng.random() * (n_genes - 1))) % n_genes, 0.0
        for condition in range(means.shape[1]):
            distance += (means[one, condition] - means[other, condition]) ** 2
        if distance < least:
            nearest, least = other, distance
    return one, nearest


@routine
def _list_union(
    rng: np.random.Generator, labels: Integers, one: int, other: int, genes: Integers
) -> int:
    """List two genes, and then the others of their clusters in random order."""
    genes[0], genes[1], size = one, other, 2
    first, second = labels[one], labels[other]
    for gene in range(labels.size):
        if (labels[gene] == first or labels[gene] == second) and gene != one and gene != other:
            place = 2 + int(rng.random() * (size - 1))
            genes[size] = genes[place]
            genes[place] = gene
            size += 1
    return size


@routine
def _sort_sides(genes: Integers, chosen: Integers, parted: Integers) -> int:
    """Copy the first side to the front, and the second to the back. Return the first's size."""
    front, back = 0, genes.size
    for place in range(genes.size):
        if chosen[place]:
            back -= 1
            parted[back] = genes[place]
        else:
            parted[front] = genes[place]
            front += 1
    return front


@routine
def split_or_merge(
    rng: np.random.Generator,
    means: Doubles,
    model: Model,
    state: State,
    work: Workspace,
    capacity: int,
) -> None:
    """Make one attempt, in place. Profiles go stale."""
    labels, widths, count = state.labels, state.widths, count_clusters(state.sizes)
    one, other = _pick_pair(rng, means)
    first, second = labels[one], labels[other]
    splitting = first == second
    if splitting and count >= capacity:
        return
    size = _list_union(rng, labels, one, other, work.genes[0])
    genes, chosen, parted = work.genes[0][:size], work.genes[1][:size], work.genes[2][:size]
    for place in range(size):
        chosen[place] = place == 1 or labels[genes[place]] != first

    known = widths[first] if splitting else _FRESH
    whole, width, estimate = _weigh(rng, genes, known, means, model.bonus, state, work.points)
    # The log posterior odds of the split, over the odds of proposing it.
    merged_count = count - 1 + splitting
    odds = math.log(model.alpha - merged_count * model.bonus) - math.lgamma(1 + model.bonus) - whole
    if splitting:
        odds -= _allocate(rng, genes, chosen, splitting, estimate, means, state, work.sides)
    cut = _sort_sides(genes, chosen, parted)
    known = _FRESH if splitting else widths[first]
    front, front_width, _ = _weigh(rng, parted[:cut], known, means, model.bonus, state, work.points)
    known = _FRESH if splitting else widths[second]
    back, back_width, _ = _weigh(rng, parted[cut:], known, means, model.bonus, state, work.points)
    odds += front + back
    level = math.log(rng.random())

    if splitting and level < odds:
        for gene in parted[cut:]:
            labels[gene] = count
        state.sizes[first], state.sizes[count] = cut, size - cut
        widths[first], widths[count] = front_width, back_width
    # The allocation's probability can only count against a merge, so most fail without it.
    elif not splitting and level < -odds:
        odds -= _allocate(rng, genes, chosen, splitting, estimate, means, state, work.sides)
        if level < -odds:
            for gene in parted[cut:]:
                labels[gene] = first
            state.sizes[first], state.sizes[second], widths[first] = size, 0, width
            close_gaps(labels, state.sizes, widths, work.slots)
