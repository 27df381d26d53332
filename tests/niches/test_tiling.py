"""Shapes, borders and distances, against figures whose answers are known."""

import numpy as np
import pytest
import shapely

from terrazzo.tissue.tiling import Tiling


def tiling(labels, count=None):
    """Of a grid of certain labels, with −1 where there is no site."""
    sites = np.argwhere(labels >= 0)
    probability = np.eye(count or labels.max() + 1)[labels[labels >= 0]]
    return Tiling(sites, probability, sites.astype(float))


def areas(tiled):
    return [sum(patch.area for patch in own) for own in tiled.patches]


def test_bands_have_their_exact_areas_borders_and_distances():
    labels = np.tile(np.repeat([0, 1, 2, 0], [5, 4, 6, 6]), (11, 1))
    tiled = tiling(labels, 4)
    assert areas(tiled) == pytest.approx([45 + 55, 40, 60, 0])
    assert list(map(len, tiled.patches)) == [2, 1, 1, 0]
    assert tiled.border_lengths()[:3, :3] == pytest.approx(10 - 10 * np.eye(3))
    points = np.array([(0, 0), (5, 5), (10, 7.5), (3, 12), (10, 20)], float)
    assert tiled.signed_distance(points, [1]) == pytest.approx([4.5, -0.5, -1, 3.5, 11.5])
    assert tiled.signed_distance(points, [1, 2]) == pytest.approx([4.5, -0.5, -3, -2.5, 5.5])
    assert np.isnan(tiled.signed_distance(points, [3])).all()


def test_a_disc():
    y, x = np.indices((61, 61)) - 30.2
    tiled = tiling((np.hypot(y, x) < 20).astype(int))
    assert areas(tiled)[1] == pytest.approx(np.pi * 400, rel=0.01)
    assert tiled.border_lengths()[0, 1] == pytest.approx(2 * np.pi * 20, rel=0.03)
    points = np.random.default_rng(0).uniform(0, 60, (2000, 2))
    truth = np.hypot(*(points - 30.2).T) - 20
    assert tiled.signed_distance(points, [1]) == pytest.approx(truth, abs=0.5)


@pytest.mark.parametrize("degrees", [0, 10, 22.5, 30, 44])
def test_a_border_is_as_long_at_any_slant(degrees):
    y, x = np.indices((81, 81)) - 40.1
    angle = np.radians(degrees)
    length = tiling((y > x * np.tan(angle)).astype(int)).border_lengths()[0, 1]
    assert length == pytest.approx(80 / np.cos(angle), rel=0.04)


def test_a_border_lies_where_two_labels_are_equally_probable():
    sites = np.argwhere(np.ones((3, 2)))
    tiled = Tiling(sites, np.array([[0.6, 0.4], [0.1, 0.9]] * 3), sites.astype(float))
    assert areas(tiled) == pytest.approx([0.4, 1.6])


def test_holes_and_the_outer_edge_are_no_border():
    labels = np.tile((np.arange(31) > 20).astype(int), (21, 1))
    labels[8:12, 3:7] = -1  # within one label
    labels[2:5, 19:23] = -1  # on the border
    tiled = tiling(labels)
    assert tiled.border_lengths()[0, 1] == pytest.approx(20 - 4)
    assert sum(areas(tiled)) == pytest.approx(600 - 25 - 20)
    assert tiled.signed_distance(np.array([[10.0, 7.5], [20, 0]]), [0]) == pytest.approx(
        [-13, -20.5]
    )


def test_far_apart_pieces_cost_no_ground():
    piece = np.argwhere(np.ones((5, 6)))
    sites = np.concatenate([piece, piece + 10**8])
    tiled = Tiling(sites, np.eye(2)[np.tile(piece[:, 1] // 3, 2)], sites.astype(float))
    assert areas(tiled) == pytest.approx([20, 20])
    assert tiled.border_lengths()[0, 1] == pytest.approx(8)


@pytest.mark.parametrize("seed", range(12))
def test_any_speckle_tiles_its_tissue(seed):
    rng = np.random.default_rng(seed)
    present = rng.random((14, 17)) < 0.88
    sites = rng.permutation(np.argwhere(present))
    probability = rng.dirichlet([0.5] * 4, len(sites)).round(1 if seed % 2 else 9)  # with ties
    points = rng.uniform(0, (12.6, 15.3), (300, 2))
    tiled = Tiling(sites, probability, points)

    full = present[1:, 1:] & present[1:, :-1] & present[:-1, 1:] & present[:-1, :-1]
    rows, columns = np.nonzero(full)
    tissue = shapely.union_all(shapely.box(columns, rows, columns + 1, rows + 1))
    tissue &= shapely.MultiPoint(points[:, ::-1]).envelope
    shapes = [shapely.MultiPolygon(own) for own in tiled.patches]
    assert all(shape.is_valid for shape in shapes)
    assert sum(areas(tiled)) == pytest.approx(tissue.area, abs=1e-3)
    assert (shapely.union_all(shapes) ^ tissue).area < 1e-3
    for site, label in zip(sites, probability.argmax(axis=1), strict=True):
        spot = shapely.Point(site[::-1])
        assert shapes[label].intersects(spot) or not tissue.intersects(spot)

    edges = [shapes[0].boundary & other.boundary.buffer(1e-7) for other in shapes[1:]]
    assert tiled.border_lengths()[0, 1:] == pytest.approx(shapely.length(edges), abs=1e-3)
    exact = shapely.distance(shapely.union_all(edges), shapely.points(points[:, ::-1]))
    distance = tiled.signed_distance(points, [0])
    assert abs(distance) == pytest.approx(exact, abs=0.02)
    assert ((distance < 0) == shapely.intersects_xy(shapes[0], *points.T[::-1])).all()
