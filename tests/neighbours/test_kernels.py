"""Each kernel against its plain twin, on ground that is hard for strips and trees."""

from itertools import permutations

import numpy as np
import pytest

from neighbours import twins
from terrazzo.neighbours import counting, distances
from terrazzo.neighbours.ground import TIE, Crew, Ground
from terrazzo.neighbours.intervals import cut_tiles
from terrazzo_kernels.neighbours.tiles import tile_variances
from terrazzo_kernels.tissue.squares import occupied_squares

RADII = np.array([0.3, 2, 2.0001, 5, 13, 40])
SCENES = {
    "even": lambda rng: rng.uniform(0, 60, (2, 300)),
    "whole pixels": lambda rng: rng.integers(-9, 9, (2, 300)).astype(float),
    "clumps": lambda rng: rng.normal(rng.integers(0, 3, (2, 300)) * 30, 0.4),
    "strays": lambda rng: rng.standard_cauchy((2, 300)) ** 5,
    "a level line": lambda rng: np.array([np.zeros(300), rng.uniform(0, 99, 300)]),
    "an upright line": lambda rng: np.array([rng.uniform(0, 99, 300), np.zeros(300)]),
    "far from the origin": lambda rng: rng.uniform(0, 60, (2, 300)) + 1e9,
}


@pytest.fixture(params=SCENES)
def ground(request):
    rng = np.random.default_rng(1)
    labels = rng.choice(4, 300, p=[0.6, 0.2, 0.08, 0.12]).astype(np.uint16)
    return Ground.of(*SCENES[request.param](rng), labels, 3, 4.0)


def test_pairs_match_in_each_tile_and_ring(ground, monkeypatch):
    monkeypatch.setattr(counting, "_CHUNK", 37)
    y, x = ground.strips[:2]
    tiles, apart = cut_tiles(y, x, 6)[0], twins.distances(y, x)
    found = counting.count_pairs(ground, RADII, tiles, Crew(2))
    for tile, own in enumerate(found.by_tile.cumsum(axis=2)):
        from_tile = np.where((tiles == tile)[:, None], apart, np.inf)
        plain = [twins.pair_counts(from_tile, ground.labels, 4, r * TIE) for r in RADII]
        np.testing.assert_array_equal(own.swapaxes(0, 1), plain)
    degrees = (apart[..., None] <= RADII * TIE).sum(axis=1)
    np.testing.assert_array_equal(found.pairs, degrees.sum(axis=0))
    np.testing.assert_array_equal(found.forks, (degrees * (degrees - 1)).sum(axis=0))
    np.testing.assert_array_equal(ground.degrees(some := ground.sample(17), RADII), degrees[some])


@pytest.mark.parametrize("batch", [1, 2**20])
def test_nearest_distances_match(ground, batch, monkeypatch):
    monkeypatch.setattr(distances, "_BATCH", batch)
    found = distances.nearest_measures([ground], 5.0, Crew(2))[::2, 0]
    plain = twins.nearest_measures(twins.distances(*ground.strips[:2]), ground.labels, 3, 5.0)
    np.testing.assert_allclose(found, plain, rtol=1e-6)


def test_occupied_squares_match(ground):
    order = np.argsort(ground.strips.y)
    y, x, table = ground.strips.y[order], ground.strips.x[order], np.empty(1200, np.int64)
    for side, limit in (1e-9, 2**30), (0.7, 2**30), (9.0, 2**30), (1.0, 3):
        squares = np.floor(np.array([y, x]) / side + 0.17).clip(-limit, limit)
        assert occupied_squares(y, x, side, 0.17, limit, table) == len(
            {*zip(*squares, strict=True)}
        )


def test_tile_variances_match():
    rng = np.random.default_rng(2)
    counts, shares = rng.poisson(0.1, (5, 4, 3, 4)), rng.dirichlet(np.ones(5), 3)
    baseline, weights, found = rng.normal(size=(3, 5)), rng.random((5, 5)), np.zeros((3, 3, 3, 3))
    tile_variances(counts, shares, baseline, weights, np.empty((3, 5)), found)
    assert 0 < (found[0] == 0).mean() < 1
    np.testing.assert_allclose(found, twins.tile_variances(counts, shares, baseline, weights))


def test_the_shuffled_moments_are_those_of_every_arrangement():
    y, x = np.random.default_rng(3).uniform(0, 10, (2, 8))
    labels, apart = (0, 0, 0, 0, 1, 1, 2, 3), twins.distances(y, x)
    ground = Ground.of(y, x, np.array(labels, np.uint16), 3, 4.0)
    counted = counting.count_pairs(ground, np.array([5.0]), np.zeros(8, np.int64), Crew())
    mean, variance = counting.shuffled_moments(ground, counted)
    every = [twins.pair_counts(apart, np.array(one), 3, 5) for one in set(permutations(labels))]
    np.testing.assert_allclose(mean[0], np.mean(every, axis=0))
    np.testing.assert_allclose(variance[0], np.var(every, axis=0))
