"""Scores and searches against brute force."""

from itertools import product

import numpy as np
import pytest
from scipy.special import lambertw

from scan import twins
from terrazzo import scan
from terrazzo.scan import bell
from terrazzo.scan.layout import Layout, grid_layout, nearby_edges
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.search import SWEEPS, Searcher, Zone
from terrazzo.scan.settings import Settings
from terrazzo.scan.smoothing import grid_variances, variances

SCORES = "poisson", "binomial", "bell", "gaussian"
DIRECTIONS = {"high": 1, "low": -1}


def small_map(score, seed, shape=(6, 7)):
    """A grid with holes and an island, and a step in the rate."""
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) > 0.1
    mask[0, :2], mask[1, 0] = (True, False), False
    layout = grid_layout(mask)
    unequal = score in ("poisson", "binomial")
    sizes = rng.integers(20, 200, layout.count) * 1.0 if unequal else np.ones(layout.count)
    rates = np.where(layout.points.sum(axis=1) > 6, 0.3, 0.15)
    counts = rng.binomial(sizes.astype(int) if unequal else 40, rates) * 1.0
    return layout, Likelihood(
        score, counts + rng.random(counts.size) * (score == "gaussian"), sizes
    )


def best_zone(searcher):
    return next(iter(searcher.zones(1)), Zone(np.zeros(searcher.layout.count, bool), 0.0))


def assert_best(layout, data, settings, zones, penalty=0.0):
    values, sizes, adjacency = data.prepared(data.values), data.population, layout.adjacency

    def score(zone):
        if sizes[zone].sum() > settings.share * sizes.sum():
            return 0.0
        boundary = layout.degrees @ zone - zone @ (adjacency @ zone)
        return twins.llr(data.score, values, sizes, zone, settings.sign) - penalty * boundary

    best = max([0, *map(score, np.unique(list(zones), axis=0))])
    searcher = Searcher(layout, data, settings)
    found = best_zone(searcher)
    assert found.score == pytest.approx(best, abs=1e-8)
    assert score(found.members) == pytest.approx(best, abs=1e-8)
    # Work space is reused from one map to the next.
    assert searcher.scores(np.array([data.values[::-1] * 0, data.values]))[1] == found.score


@pytest.mark.parametrize(("score", "direction"), list(product(SCORES, DIRECTIONS)))
def test_every_zone_of_a_tiny_grid(score, direction):
    counts = np.array([0.0, 3, 9, 1, 14, 6])
    sizes = np.array([5.0, 12, 9, 30, 40, 8]) if score != "gaussian" else np.ones(6)
    data, sign = Likelihood(score, counts, sizes), DIRECTIONS[direction]
    values = data.prepared(counts) if score == "gaussian" else counts
    for zone in np.array(list(product([False, True], repeat=6)))[1 :: 5 if score == "bell" else 1]:
        expected = twins.llr(score, values, sizes, zone, sign)
        assert data.llr(zone, sign) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("score", "expected"), [("poisson", 37.389724), ("binomial", 37.883857), ("bell", 12.870146)]
)
def test_reference_ratios(score, expected):
    zone = np.arange(400) < 10
    found = scan.llr(np.where(zone, 20, 10), zone, population=1000, score=score)
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("score", "direction"), list(product(SCORES, DIRECTIONS)))
@pytest.mark.parametrize("on_grid", [True, False])
def test_multiscale(score, direction, on_grid):
    layout, data = small_map(score, 1)
    layout = layout if on_grid else Layout(layout.count, layout.edges)
    settings, values = Settings(direction=direction), data.prepared(data.values)
    zones = twins.multiscale_zones(
        score, layout.adjacency.toarray(), values, data.population, settings.sign, rounded=on_grid
    )
    assert_best(layout, data, settings, zones, penalty=0.1)


@pytest.mark.parametrize(("score", "direction"), list(zip(SCORES, [*DIRECTIONS] * 2, strict=True)))
def test_circles_and_upper_level_sets(score, direction):
    layout, data = small_map(score, 2, (5, 6))
    settings = Settings(search="circular", direction=direction)
    assert_best(layout, data, settings, twins.circles(layout.points))
    keys = settings.sign * data.values / data.population
    zones = twins.level_sets(layout.adjacency.toarray(), keys, -np.inf)
    assert_best(layout, data, Settings(search="uls", direction=direction), zones)


@pytest.mark.parametrize("validity", ["zhou", "mse", "minimax"])
@pytest.mark.parametrize(("score", "seed"), list(zip(SCORES, range(4), strict=True)))
def test_tree(validity, score, seed):
    layout, data = small_map(score, seed + 4)
    options = {"validity": validity, "direction": "low" if seed == 1 else "high", "max_share": 0.9}
    settings, sizes = Settings(search="tree", **options), data.population
    zones = twins.tree_zones(
        layout.edges, data.values, sizes, validity, layout.count // 4, settings.sign
    )
    assert_best(layout, data, settings, zones)
    whole = best_zone(Searcher(layout, data, settings)).members
    pieces = twins.pieces(layout.adjacency.toarray(), whole)
    assert_best(layout, data, Settings(search="connected-tree", **options), pieces)


def test_regions_with_positions_add_unpenalised_circles():
    for seed in range(8):
        grid, data = small_map("poisson", seed)
        placed, unplaced = (Layout(grid.count, grid.edges, at) for at in (grid.points, None))
        circular = Settings(search="circular", max_share=0.25)
        both, levels, circles = (
            Searcher(layout, data, settings).zones(1)[0].score
            for layout, settings in (
                (placed, Settings()),
                (unplaced, Settings()),
                (placed, circular),
            )
        )
        assert both == max(levels, circles)


def test_smoothed_variances():
    layout, data = small_map("poisson", 3, (22, 19))
    step = np.eye(layout.count) + layout.adjacency.toarray() / 2
    expected = [np.linalg.matrix_power(step, sweeps) ** 2 @ data.sizes for sweeps in SWEEPS]
    np.testing.assert_allclose(variances(layout, data.sizes, SWEEPS), expected)
    planes = grid_variances(layout, data.sizes, SWEEPS)
    np.testing.assert_allclose(planes[:, np.pad(layout.mask, 1).ravel()], expected, rtol=1e-5)


def test_neighbours_from_positions():
    points = np.random.default_rng(0).random((40, 2))
    squares = ((points[:, None] - points) ** 2).sum(axis=2)
    blocked = (squares[:, None] + squares[None] < squares[..., None] - 1e-12).any(axis=2)
    np.testing.assert_array_equal(nearby_edges(points), np.argwhere(np.triu(~blocked, 1)))
    lattice = grid_layout(np.ones((4, 5), bool))
    np.testing.assert_array_equal(nearby_edges(lattice.points), lattice.edges)
    in_line = np.array([[0.0, 0], [2, 2], [1, 1], [1, 1]])
    assert nearby_edges(in_line).tolist() == [[0, 2], [1, 2], [2, 3]]


def test_the_listed_tree_is_least_and_spans():
    from scipy.sparse.csgraph import minimum_spanning_tree

    counts = scan.simulate().counts
    edges = scan.spanning_tree(scan.image(counts, replicates=0, progress=False))
    links = grid_layout(counts >= 0).adjacency.toarray()
    weights = links * (1 + np.abs(counts.ravel()[:, None] - counts.ravel()))
    assert len(edges) == 399
    assert edges["weight"].sum() == minimum_spanning_tree(weights).sum() - 399


@pytest.mark.parametrize("mean", [1e-6, 0.3, 10, 1e4, 1e9])
def test_the_bell_score_at_any_scale(mean):
    def height(count, cells):
        w = lambertw(count / cells).real
        return count * np.log(w) - cells * np.exp(w)

    data = Likelihood("bell", np.array([3.0, 1, 1]) * mean, np.ones(3))
    expected = height(3 * mean, 1) + height(2 * mean, 2) - height(5 * mean, 3)
    assert data.llr(np.arange(3) == 0, 1.0) == pytest.approx(expected, rel=1e-7)


def test_bell_distribution():
    numbers = [1, 1, 2, 5, 15, 52, 203]
    factorials = np.cumprod([1, 1, 2, 3, 4, 5, 6])
    np.testing.assert_allclose(bell.pmf(range(7), 1), np.exp(1 - np.e) * (numbers / factorials))
    assert bell.parameter(10) == pytest.approx(1.745528, abs=1e-6)
    t, counts = bell.parameter(300), np.arange(900)
    chances = bell.pmf(counts, t)
    assert [chances.sum(), chances @ counts] == pytest.approx([1, bell.mean(t)])
    assert chances @ (counts - 300) ** 2 == pytest.approx(bell.variance(t))


def test_bell_sampler():
    draws = bell.sample(1.3, 100_000, seed=1)
    expected = draws.size * bell.pmf(range(20), 1.3)
    assert ((np.bincount(draws)[:20] - expected) ** 2 / expected).sum() < 45
    assert bell.fit(draws) == pytest.approx(1.3, abs=0.005)
