"""The label and split-merge steps against all 52 partitions of five genes."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy import special, stats

from terrazzo_kernels.mixture import state as kernel
from terrazzo_kernels.mixture.sweep import Moves, run_sweeps

SWEEPS = 100_000
RNG = np.random.default_rng(3)
MEANS = RNG.normal(0, 0.45, (5, 5)) + np.array([[0], [0], [0.5], [0.9], [0.9]])
ERRORS = RNG.uniform(0.02, 0.4, (5, 5))
MEASURED = np.arange(25).reshape(5, 5) % 9 != 1
CENTRE = np.array([0.2, -0.1, 0.4, 0.3, 0.0])
PRECISION, SCALE, FREEDOM, ALPHA = 1.7, 0.15, 3.0, 1.4


def partitions(count):
    if count == 1:
        return [(0,)]
    return [(*rest, new) for rest in partitions(count - 1) for new in range(max(rest) + 2)]


@cache
def log_evidence(genes):
    """Integrate a multivariate normal density over a grid of log σ²."""
    grid = np.linspace(-9, 6, 120)
    density = stats.gamma.logpdf(np.exp(-grid), FREEDOM / 2, scale=2 / (FREEDOM * SCALE)) - grid
    for condition, centre in enumerate(CENTRE):
        rows = [gene for gene in genes if MEASURED[gene, condition]]
        offsets = MEANS[rows, condition] - centre
        variances = np.exp(grid)[:, None] + ERRORS[rows, condition]
        covariance = 1 / PRECISION + variances[:, None] * np.eye(len(rows))
        density -= (
            np.linalg.slogdet(covariance)[1] + np.linalg.inv(covariance) @ offsets @ offsets
        ) / 2
    return special.logsumexp(density) + np.log(grid[1] - grid[0])


def exact_posterior(components):
    weights = {}
    for partition in partitions(5):
        sizes = np.bincount(partition)
        if components is None:
            prior = ALPHA ** len(sizes) * special.gamma(sizes).prod()
        else:
            share = ALPHA / components
            prior = special.perm(components, len(sizes)) * special.poch(share, sizes).prod()
        members = (tuple(np.flatnonzero(np.equal(partition, k))) for k in range(len(sizes)))
        weights[partition] = prior * np.exp(sum(map(log_evidence, members)))
    return {partition: weight / sum(weights.values()) for partition, weight in weights.items()}


def distance_from_exact(components, *, labels, attempts, power=1.0):
    data = kernel.Data(MEASURED * 1.0, MEANS * MEASURED, np.zeros((5, 5)))
    model = kernel.Model(kernel.ELLIPTICAL, ALPHA, ALPHA / components if components else 0.0)
    state = kernel.make_state(data, model, components or 5)
    state.errors[MEASURED], state.centre[:] = ERRORS[MEASURED], CENTRE
    places = [kernel.PROFILE_PRECISION, kernel.WIDTH_SCALE, kernel.WIDTH_FREEDOM]
    state.hyper[places] = PRECISION, SCALE, FREEDOM
    history = np.empty((SWEEPS, 5), np.int64)
    moves = Moves(components or 5, attempts, labels, hierarchy=False)
    parts = data, model, state, kernel.make_workspace(state), moves
    run_sweeps(np.random.default_rng(0), *parts, np.full(SWEEPS, power), history)
    seen = Counter()
    for row, count in Counter(map(tuple, history.tolist())).items():
        seen[tuple(list(dict.fromkeys(row)).index(label) for label in row)] += count
    exact = exact_posterior(components)
    assert len(exact) == 52
    assert max(exact.values()) < 0.5  # so that many partitions count
    return sum(abs(seen[partition] / SWEEPS - exact[partition]) for partition in exact) / 2


@pytest.mark.parametrize("components", [None, 3])
@pytest.mark.parametrize(("labels", "attempts"), [(True, 0), (False, 3), (True, 1)])
def test_steps_match_enumeration(components, labels, attempts):
    assert distance_from_exact(components, labels=labels, attempts=attempts) < 0.015


def test_annealed_draws_are_not_from_the_posterior():
    assert distance_from_exact(None, labels=True, attempts=0, power=0.8) > 0.05
