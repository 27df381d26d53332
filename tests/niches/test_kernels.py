"""The kernels of niches, against exact enumeration and plain twins."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from niches import twins
from terrazzo.niches.chains import Chain, Start
from terrazzo.niches.mean_field import barred_unless, by_class
from terrazzo.niches.sites import Sites, lay
from terrazzo_kernels.niches import graph, mean_field

SPACING, CLASSES = 10.0, 4


def tissue(points, rng):
    labels = rng.integers(CLASSES, size=len(points)).astype(np.int16)
    ground = lay(points, labels, np.arange(len(points)), SPACING)
    assert len(ground.rows) == len(points)
    return SimpleNamespace(
        sites=Sites.of([ground], CLASSES),
        labels=labels[ground.rows],
        edges=twins.edges(ground.places),
        ties=twins.ties(points[ground.rows], ground.origin, ground.places, SPACING),
    )


def tiny(squares, rng):
    """Cells in the middle square, which fix the lattice, and a few in the other squares."""
    middle = np.vstack([np.zeros((6, 2)), (spread := rng.uniform(-4.9, 4.9, (8, 2))), -spread])
    others = [SPACING * np.array(square) + rng.uniform(-4.9, 4.9, (2, 2)) for square in squares]
    return tissue(np.vstack([middle, *others]), rng)


@pytest.fixture(scope="module")
def ring():
    rng = np.random.default_rng(0)
    points = rng.uniform(-80, 80, (900, 2))
    return tissue(points[np.abs(np.hypot(*points.T) - 55) < 25], rng)


def padded(sites, values):
    table = sites.table(values.shape[1])
    table[:-1, : values.shape[1]] = values
    return table


# Nine niches take two vectors.
@pytest.mark.parametrize(
    ("squares", "k", "beta"), [([(0, 1), (1, 1)], 3, 1.0), ([(1, -1)], 3, 0.3), ([], 9, 0.6)]
)
def test_gibbs_sweeps_have_the_exact_posterior(squares, k, beta):
    rng = np.random.default_rng(k)
    small, mixes = tiny(squares, rng), rng.dirichlet(np.full(CLASSES, 6), k)
    chances, cells = twins.posterior(small.edges, small.ties, small.labels, mixes, beta)
    chain = Chain(small.sites, Start.of(small.sites, mixes, mixes, np.arange(k), beta), beta, rng)
    draws, sweeps = 3000, 100
    totals = sum(chain.advance(mixes, mixes, sweeps) for _ in range(draws))
    assert np.abs(chances - 1 / k).max() > 0.1  # or any sampler would pass
    np.testing.assert_allclose(chain.niches.tally[:-1, :k] / draws / sweeps, chances, atol=0.01)
    np.testing.assert_allclose(totals / draws, cells, atol=0.25)


def test_the_leaves_of_one_niche_have_the_posterior_of_cells_at_their_corners():
    rng = np.random.default_rng(0)
    small, leaves = tiny([(0, 1)], rng), rng.dirichlet(np.full(CLASSES, 20), 2)
    # Under one niche, a cell picks a corner by its weight alone. Here each has only one.
    corners = small.sites.graph.weights
    corners[:] = np.eye(4)[corners.argmax(axis=1)]
    picked = small.sites.graph.corners[corners == 1]
    ties = np.eye(len(small.sites))[picked]
    exact = twins.posterior(small.edges, ties, small.labels, leaves, 0.4)[0]
    whole = leaves.mean(axis=0, keepdims=True)
    start = Start.of(small.sites, whole, leaves, np.zeros(2, np.int64), 0.4)
    chain = Chain(small.sites, start, 0.4, rng)
    for _ in range(draws := 10_000):
        chain.advance(whole, leaves, 1)
    assert np.abs(exact - 0.5).max() > 0.1
    np.testing.assert_allclose(chain.leaves.tally[:-1, :2] / draws, exact, atol=0.025)


@pytest.mark.parametrize("k", [2, 8, 11])
def test_a_mean_field_sweep_matches(ring, k):
    rng, sites = np.random.default_rng(k), ring.sites
    mixes, before = rng.dirichlet(np.ones(CLASSES), k), rng.dirichlet(np.ones(k), len(sites))
    parent_of = np.arange(k) // 4
    parents = rng.choice(parent_of, len(sites)).astype(np.uint32)
    counts = ring.ties.T @ np.eye(CLASSES)[ring.labels]
    evidence = counts @ np.log(mixes).T - 1e4 * (parent_of != parents[:, None])
    expected, energy = twins.mean_field(ring.edges, evidence, before, 0.8)

    chances, bars = padded(sites, before), (barred_unless(parent_of), parents)
    scratch = np.zeros((CLASSES + mean_field.SCRATCH_ROWS, chances.shape[1]), np.float32)
    totals = np.zeros((CLASSES, chances.shape[1]))
    given = sites.graph.neighbours, sites.counts, by_class(np.log(mixes)), 0.8
    assert mean_field.sweep(*given, *bars, chances, scratch, totals) == pytest.approx(energy, 1e-4)
    np.testing.assert_allclose(chances, padded(sites, expected), atol=1e-4)
    np.testing.assert_allclose(totals[:, :k], counts.T @ expected, atol=1e-2)

    logits = padded(sites, counts @ np.log(mixes).T)[:-1]
    mean_field.softmax(logits, 4.0, *bars, chances)
    np.testing.assert_allclose(chances, padded(sites, softmax(4 * evidence, axis=1)), atol=1e-4)


@pytest.mark.parametrize("k", [3, 11])
def test_sums_of_neighbours_and_predictions_match(ring, k):
    rng, sites = np.random.default_rng(k), ring.sites
    mixes, chances = rng.dirichlet(np.ones(CLASSES), k), rng.dirichlet(np.ones(k), len(sites))
    table = padded(sites, chances)
    np.testing.assert_allclose(sites.around(table)[:-1, :k], ring.edges @ chances, rtol=1e-5)
    cells = rng.permutation(sites.n_cells)[:100]
    graph.predict(sites.graph, table, by_class(mixes), cells, predicted := np.empty(100))
    expected = (ring.ties @ chances @ mixes)[cells, ring.labels[cells]]
    np.testing.assert_allclose(predicted, expected, rtol=1e-4)
