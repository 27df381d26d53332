"""Redraw each gene's cluster.

This is Neal's algorithm 8, with candidates that carry over from gene to gene (Favaro and Teh's
"ReUse"). Candidates and clusters are columns of one table, so one vector loop scores them all.
"""

import math

import numpy as np

from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.compiler import routine, step
from terrazzo_kernels.mixture.screen import PRIOR, copy_column, least_chance_of_staying
from terrazzo_kernels.mixture.state import (
    CANDIDATES,
    PROFILE_PRECISION,
    UNMEASURED,
    WIDTH_FREEDOM,
    WIDTH_SCALE,
    Model,
    State,
    Workspace,
    bounded,
    close_gaps,
    count_clusters,
)
from terrazzo_kernels.mixture.vector import LOG_TWO, log, split

VARIANCE, LOG_PRIOR, SCORE, PRODUCT, OFFERED = range(5)  # rows of `Workspace.columns`
_NEGLIGIBLE = -36.0  # such a log weight is lost in rounding, beside 1


@routine
def _prior_width(rng: np.random.Generator, hyper: Doubles) -> float:
    shape = hyper[WIDTH_FREEDOM] / 2
    return bounded(shape * hyper[WIDTH_SCALE] / rng.standard_gamma(shape))


@routine
def _set_variance(work: Workspace, column: int, variance: float) -> None:
    """The column's profile must be in place."""
    work.columns[VARIANCE, column] = variance
    copy_column(work.table, variance, work.screen, column)


@step
def _set_prior(work: Workspace, column: int, log_prior: float) -> None:
    work.columns[LOG_PRIOR, column] = work.screen[PRIOR, column] = log_prior


@routine
def _offer(work: Workspace, candidate: int, width: float, hyper: Doubles) -> None:
    """A candidate's profile is integrated out, which adds the profiles' variance to its own."""
    work.columns[OFFERED, candidate] = width
    _set_variance(work, candidate, width + 1.0 / hyper[PROFILE_PRECISION])


@routine
def score_columns(
    means: Doubles, errors: Doubles, table: Doubles, columns: Doubles, count: int
) -> None:
    """Put one gene's log posterior weights, less a constant, in the row of scores.

    Four conditions share a division, and all of them share a logarithm.
    """
    variances, scores, products = columns[VARIANCE], columns[SCORE], columns[PRODUCT]
    count, last = (count + 3) // 4 * 4, means.size - 1
    for column in range(count):
        scores[column], products[column] = 0.0, 1.0
    for a in range(0, means.size, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        mean_a, mean_b, mean_c, mean_d = means[a], means[b], means[c], means[d]
        row_a, row_b, row_c, row_d = table[a], table[b], table[c], table[d]
        error_a = errors[a]
        error_b = errors[b] if b > a else UNMEASURED
        error_c = errors[c] if c > b else UNMEASURED
        error_d = errors[d] if d > c else UNMEASURED
        for column in range(count):
            width = variances[column]
            var_a, var_b = width + error_a, width + error_b
            var_c, var_d = width + error_c, width + error_d
            first = (mean_a - row_a[column]) ** 2 * var_b + (mean_b - row_b[column]) ** 2 * var_a
            second = (mean_c - row_c[column]) ** 2 * var_d + (mean_d - row_d[column]) ** 2 * var_c
            left, right = var_a * var_b, var_c * var_d
            products[column], exponent = split(products[column] * left * right)
            scores[column] += (first * right + second * left) / (left * right) + exponent * LOG_TWO
    priors = columns[LOG_PRIOR]
    for column in range(count):
        scores[column] = priors[column] - 0.5 * (scores[column] + log(products[column]))


@routine
def _choose(
    rng: np.random.Generator, scores: Doubles, count: int, power: float, own: int, spent: float
) -> int:
    """Draw a column, given that the `own` one has had a chance of `spent`, and lost."""
    best = -math.inf
    for column in range(count):
        best = max(best, scores[column])
    total = 0.0
    for column in range(count):
        gap = power * (scores[column] - best)
        if gap > _NEGLIGIBLE:
            total += math.exp(gap)
        scores[column] = total
    target, chosen = rng.random() * total * (1 - spent), 0
    for column in range(count - 1):
        chosen += scores[column] - spent * total * (column >= own) <= target
    return chosen


@routine
def _price_candidates(work: Workspace, model: Model, count: int, capacity: int) -> None:
    price = -math.inf
    if count < capacity:
        price = math.log((model.alpha - count * model.bonus) / CANDIDATES)
    for candidate in range(CANDIDATES):
        _set_prior(work, candidate, price)


@routine
def draw_labels(
    rng: np.random.Generator,
    means: Doubles,
    model: Model,
    state: State,
    work: Workspace,
    power: float,
    capacity: int,
) -> None:
    """Update the labels in place, with their weights raised to `power`. Profiles go stale."""
    table, columns, sizes, hyper = work.table, work.columns, state.sizes, state.hyper
    count = used = count_clusters(sizes)
    for column in range(work.screen.shape[1]):
        work.screen[PRIOR, column] = -math.inf
    for column in range(CANDIDATES + count):
        cluster = column - CANDIDATES
        profile = state.centre if cluster < 0 else state.profiles[cluster]
        for condition in range(profile.size):
            table[condition, column] = profile[condition]
        if cluster < 0:
            _offer(work, column, _prior_width(rng, hyper), hyper)
        else:
            _set_variance(work, column, state.widths[cluster])
            _set_prior(work, column, log(sizes[cluster] + model.bonus))
    _price_candidates(work, model, count, capacity)

    for gene in range(state.labels.size):
        cluster = state.labels[gene]
        own, offered, spent = CANDIDATES + cluster, CANDIDATES + used, 0.0
        mean, errors, log_prior = means[gene], state.errors[gene], -math.inf
        if sizes[cluster] > 1:
            log_prior = log(sizes[cluster] - 1 + model.bonus)
            spent = least_chance_of_staying(
                mean, errors, work.screen, offered, own, log_prior, power, work.gene
            )
            if rng.random() < spent:
                continue
        sizes[cluster] -= 1
        _set_prior(work, own, log_prior)
        if sizes[cluster] == 0:
            count -= 1
            _offer(work, int(rng.random() * CANDIDATES), state.widths[cluster], hyper)
            _price_candidates(work, model, count, capacity)
        score_columns(mean, errors, table, columns, offered)
        chosen = _choose(rng, columns[SCORE], offered, power, own, spent)
        cluster = chosen - CANDIDATES
        if cluster < 0:
            cluster = count_clusters(sizes)  # the first empty place
            count, used = count + 1, max(used, cluster + 1)
            width = state.widths[cluster] = columns[OFFERED, chosen]
            for condition in range(table.shape[0]):
                weight = 1.0 / (width + state.errors[gene, condition])
                precision, centre = hyper[PROFILE_PRECISION] + weight, state.centre[condition]
                shift = weight * (means[gene, condition] - centre) / precision
                shift += rng.standard_normal() / math.sqrt(precision)
                table[condition, CANDIDATES + cluster] = centre + shift
            _set_variance(work, CANDIDATES + cluster, width)
            _offer(work, chosen, _prior_width(rng, hyper), hyper)
            _price_candidates(work, model, count, capacity)
        state.labels[gene] = cluster
        sizes[cluster] += 1
        _set_prior(work, CANDIDATES + cluster, log(sizes[cluster] + model.bonus))
    close_gaps(state.labels, sizes, state.widths, work.slots)
