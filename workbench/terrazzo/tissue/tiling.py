"""Divide tissue among labels: shapes that leave no gap and do not overlap, and their borders.

The tissue is the lattice squares whose four corners are all sites, up to the outermost cells. Each
site has its most probable label. Between two sites that differ, the border crosses where the two
labels are equally probable. It is drawn through the mean of each square's crossings, since the
steps of a lattice would make a slanting border up to 41% too long.

Points are (y, x) in squares. No array spans the ground, so the gaps between pieces cost nothing.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from terrazzo.tissue.outlines import Shape
from terrazzo.tissue.pieces import keys_of
from terrazzo_kernels.arrays import Doubles, Integers, Mask

OUTSIDE = -1
# Clockwise on the screen. Side n of a square runs from corner n to the next.
CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
_ACROSS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # to the square beyond each side
_CLEARANCE = 0.02  # between a border and a site, so that no shape pinches shut
_NEAREST_SEGMENTS = 6
_BATCH = 100_000  # points


class Segments(NamedTuple):
    """Straight lines, with the label at either hand of one who walks along them on the screen."""

    start: Doubles
    end: Doubles
    right: Integers
    left: Integers


def full_squares(sites: Integers) -> Integers:
    """(square, corner): the places in `sites` of the `CORNERS` of each square that has all four."""
    corners = _find(sites, sites[:, None] + CORNERS)
    return np.asarray(corners[(corners >= 0).all(axis=1)])


class Tiling:
    """`sites` are (row, column), `probability` is (site, label), and `points` are the cells."""

    def __init__(self, sites: Integers, probability: Doubles, points: Doubles) -> None:
        self._count = probability.shape[1]
        # A cell on the very edge is within the tissue, whatever the rounding.
        self._low, self._high = points.min(axis=0) - 1e-6, points.max(axis=0) + 1e-6
        corners = full_squares(sites)
        self._squares = sites[corners[:, 0]]
        self._inner, self._outer = _lines(sites, corners, probability)

    def covers(self, points: Doubles) -> Mask:
        inside = np.asarray(((self._low <= points) & (points <= self._high)).all(axis=1))
        inside[inside] = _find(self._squares, np.floor(points[inside]).astype(np.int64)) >= 0
        return inside

    @cached_property
    def patches(self) -> list[list[Shape]]:
        """Each label's polygons, in (x, y). Those that touch only at a point are apart."""
        import shapely

        lines = Segments._make(map(np.concatenate, zip(self._inner, self._outer, strict=True)))
        ends = np.stack([lines.start, lines.end], axis=1)[..., ::-1]
        faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(ends)))
        labels = _labels_within(faces, lines)
        faces, labels = faces[labels != OUTSIDE], labels[labels != OUTSIDE]
        box = shapely.box(*self._low[::-1], *self._high[::-1])
        jutting = ~shapely.covers(box, shapely.envelope(faces))
        faces[jutting] = shapely.intersection(faces[jutting], box)
        parts, face = shapely.get_parts(faces, return_index=True)
        labels = np.where(shapely.area(parts) > 0, labels[face], OUTSIDE)
        return [list(parts[labels == label]) for label in range(self._count)]

    @cached_property
    def borders(self) -> Segments:
        """Where two labels meet. The tissue's own edge, and that of a hole, is no border."""
        start, end, right, left = self._inner
        step = end - start
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.sort([(self._low - start) / step, (self._high - start) / step], axis=0)
        enter, leave = reach[0].max(axis=1).clip(0, 1), reach[1].min(axis=1).clip(0, 1)
        clipped = start + enter[:, None] * step, start + leave[:, None] * step, right, left
        return Segments(*(values[enter < leave] for values in clipped))

    def border_lengths(self) -> Doubles:
        """(label, label), symmetric."""
        start, end, right, left = self.borders
        lengths = np.zeros((self._count, self._count))
        np.add.at(lengths, (right, left), np.hypot(*(end - start).T))
        return lengths + lengths.T

    def signed_distance(self, points: Doubles, labels: Integers) -> Doubles:
        """To the border of some labels taken as one: below 0 within it. NaN if it has none."""
        import shapely

        start, end, right, left = self.borders
        edge = np.isin(right, labels) != np.isin(left, labels)
        if not edge.any():
            return np.full(len(points), np.nan)
        distance = _distance(points, start[edge], end[edge])
        for label in labels:
            shapely.prepare(shape := shapely.MultiPolygon(self.patches[label]))
            within = shapely.intersects_xy(shape, points[:, 1], points[:, 0])
            distance[within] = -np.abs(distance[within])
        return distance


def _find(among: Integers, wanted: Integers) -> Integers:
    """The places of some (row, column) pairs, or −1."""
    places = pd.Index(keys_of(among)).get_indexer(pd.Index(keys_of(wanted.reshape(-1, 2))))
    return np.asarray(places).reshape(wanted.shape[:-1])


def _lines(sites: Integers, tails: Integers, probability: Doubles) -> tuple[Segments, Segments]:
    """The lines between labels, and those around the tissue. A square's sides begin at `tails`."""
    heads, labels = np.roll(tails, -1, axis=1), probability.argmax(axis=1)
    squares = sites[tails[:, 0]]
    beyond = _find(squares, squares[:, None] + _ACROSS)
    crossed = labels[tails] != labels[heads]

    square, side = np.nonzero(crossed)
    tail, head = tails[crossed], heads[crossed]
    behind, ahead = labels[tail], labels[head]
    lead = probability[tail, behind] - probability[tail, ahead] + 1e-9
    lag = probability[head, ahead] - probability[head, behind] + 1e-9
    along = (lead / (lead + lag)).astype(float).clip(_CLEARANCE, 1 - _CLEARANCE)
    crossings = sites[tail] + along[:, None] * (sites[head] - sites[tail])
    sums = [np.bincount(square, axis, len(squares)) for axis in crossings.T]
    knots = np.column_stack(sums) / crossed.sum(axis=1).clip(1)[:, None]

    other = beyond[crossed]
    last = other < 0  # the border ends on the tissue's edge
    ends = np.where(last[:, None], crossings, knots[other])
    once = last | (side < 2)
    inner = Segments(knots[square][once], ends[once], ahead[once], behind[once])

    plain = (beyond < 0) & ~crossed
    within = np.concatenate([labels[tails[plain]], behind[last], ahead[last]])
    outer = Segments(
        np.concatenate([sites[tails[plain]], sites[tail[last]], crossings[last]]),
        np.concatenate([sites[heads[plain]], crossings[last], sites[head[last]]]),
        within,
        np.full_like(within, OUTSIDE),
    )
    return inner, outer


def _labels_within(faces: Shape, lines: Segments) -> Integers:
    """Find each face's first side among the lines, and take the label on its inner side."""
    import shapely

    rings = shapely.get_exterior_ring(faces)
    start, end = (shapely.get_coordinates(shapely.get_point(rings, n))[:, ::-1] for n in (0, 1))
    middles = pd.MultiIndex.from_arrays(list((lines.start + lines.end).T))
    line = middles.get_indexer(pd.MultiIndex.from_arrays(list((start + end).T)))
    forwards = (lines.start[line] == start).all(axis=1)
    # With y downwards, what shapely calls anticlockwise is clockwise on the screen.
    return np.where(forwards == shapely.is_ccw(rings), lines.right[line], lines.left[line])


def _distance(points: Doubles, start: Doubles, end: Doubles) -> Doubles:
    """To the nearest of some short segments, which is among those whose middles are nearest."""
    tree, ranks = KDTree((start + end) / 2), np.arange(min(_NEAREST_SEGMENTS, len(start))) + 1
    distance = np.empty(len(points))
    for first in range(0, len(points), _BATCH):
        batch = points[first : first + _BATCH]
        near = tree.query(batch, ranks)[1]
        offset, step = batch[:, None] - start[near], end[near] - start[near]
        along = ((offset * step).sum(-1) / (step**2).sum(-1).clip(1e-30)).clip(0, 1)
        gaps = np.linalg.norm(offset - along[..., None] * step, axis=-1)
        distance[first : first + _BATCH] = gaps.min(axis=1)
    return distance
