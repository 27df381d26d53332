"""An image's lattice as a list of sites, and the graph that the kernels work on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from terrazzo.tissue.lattice import MIN_ISLAND_CELLS
from terrazzo.tissue.pieces import MAX_INDEX, keys_of, touching_groups
from terrazzo_kernels.arrays import Doubles, Integers, Mask, Singles
from terrazzo_kernels.lanes import WIDTH
from terrazzo_kernels.niches.graph import DIAGONAL, STEPS, Counts, Graph, sum_around

NINE_WEIGHTS = 5 + 4 * DIAGONAL  # of a site and its neighbours
_CLASSES_AT_ONCE = 32
_CORNERS = np.array(list(np.ndindex(2, 2)))
_TILE = 16  # squares along the side of a sampled tile
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Ground:
    """One image's sites, by row and then column, and its cells in an order of their own."""

    origin: Doubles  # y and x of row 0, column 0
    places: NDArray[np.int32]  # (site, row and column)
    rows: Integers  # of the cells, in the input
    first_corners: NDArray[np.int32]
    offsets: Singles  # (cell, down and across) within its square
    labels: NDArray[np.int16]

    def neighbours(self, steps: Sequence[tuple[int, int]] = STEPS) -> Integers:
        """(site, step), and −1 where there is none."""
        keys = keys_of(self.places.astype(np.int64))
        wanted = keys + keys_of(np.array(steps))[:, None]
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[found] == wanted, found, -1).T

    def squares(self) -> Integers:
        return self.places[self.first_corners].astype(np.int64)

    def part(self, kept: Mask) -> tuple["Ground", Integers]:
        """The ground under some of the cells, and where its sites are among the whole's."""
        below = self.neighbours(STEPS[:1])[:, 0]
        sites = np.unique(corners_of(self.first_corners[kept], below))
        first_corners = np.searchsorted(sites, self.first_corners[kept]).astype(np.int32)
        cells = {name: getattr(self, name)[kept] for name in ("rows", "offsets", "labels")}
        return replace(self, places=self.places[sites], first_corners=first_corners, **cells), sites


def lay(
    points: Doubles, labels: NDArray[np.int16], rows: Integers, spacing: float
) -> Ground | None:
    """Cover (y, x) points with sites, leaving out isolated ones. None if all are isolated."""
    # From the middle, so that a far-off scrap moves no line of the lattice.
    anchor = np.quantile(points, 0.5, axis=0, method="lower") - spacing / 2
    units = np.round((points - anchor) / spacing, 6)
    kept = np.flatnonzero((np.abs(units) < MAX_INDEX // 2).all(axis=1))
    squares = np.floor(units[kept]).astype(np.int64)
    _, first, square = np.unique(keys_of(squares), return_index=True, return_inverse=True)
    places = (squares[first] + _CORNERS[:, None]).reshape(-1, 2)
    groups = touching_groups(places, diagonal=True)
    large = np.bincount(groups[square]) >= MIN_ISLAND_CELLS
    if not large.any():
        return None
    places = places[large[groups]]
    keys, distinct = np.unique(keys_of(places), return_index=True)
    kept, squares = kept[large[groups[square]]], squares[large[groups[square]]]
    first_corners, offsets = np.searchsorted(keys, keys_of(squares)), units[kept] - squares
    # Offsets have six decimals, so one number sorts by site and position.
    millionths = np.rint(offsets * 1e6).astype(np.int64)
    order = np.lexsort((labels[kept], first_corners << 40 | millionths @ (1 << 20, 1)))
    corner = places.min(axis=0)
    return Ground(
        anchor + corner * spacing,
        (places[distinct] - corner).astype(np.int32),
        rows[kept[order]],
        first_corners[order].astype(np.int32),
        offsets[order].astype(np.float32),
        labels[kept[order]],
    )


def sampled_cells(grounds: Sequence[Ground], most: int) -> list[Mask]:
    """Mark about `most` cells, in whole tiles that are spread evenly over the images."""
    if sum(len(ground.rows) for ground in grounds) <= most:
        return [np.ones(len(ground.rows), bool) for ground in grounds]
    tiles = [
        np.unique(keys_of(ground.squares() // _TILE), return_inverse=True)[1] for ground in grounds
    ]
    sizes = [np.bincount(tile) for tile in tiles]
    every = np.concatenate(sizes)
    order = np.argsort(np.arange(len(every)) * _GOLDEN % 1)
    taken = np.zeros(len(every), bool)
    taken[order[: max(1, np.count_nonzero(every[order].cumsum() <= most))]] = True
    by_image = np.split(taken, np.cumsum([len(size) for size in sizes])[:-1])
    return [marks[tile] for marks, tile in zip(by_image, tiles, strict=True)]


def corners_of(first: NDArray[np.integer], below: NDArray[np.integer]) -> Integers:
    """The four sites of each cell's square. A site's right-hand neighbour is the next site."""
    lower = below[first]
    return np.column_stack([first, first + 1, lower, lower + 1])


def weights_of(offsets: NDArray[np.floating]) -> Singles:
    down, across = offsets.astype(np.float32).T
    up, back = 1 - down, 1 - across
    return np.column_stack([up * back, up * across, down * back, down * across])


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


@dataclass(frozen=True)
class Sites:
    """The sites and cells of one or more images, which share no edge."""

    graph: Graph
    matrix: "sparse.csr_array[np.float32]"  # (site, class): the summed weights of the cells

    @classmethod
    def under(cls, graph: Graph, n_classes: int) -> "Sites":
        neighbours, corners, weights, labels = graph
        places = corners.ravel().astype(np.int32), labels.astype(np.int32).repeat(4)
        shape = len(neighbours), n_classes
        return cls(graph, sparse.csr_array((weights.ravel(), places), shape=shape))

    @classmethod
    def apart(cls, counts: Singles) -> "Sites":
        """Sites that have (site, class) counts, but neither neighbours nor single cells."""
        nobody, none = np.full((len(counts), len(STEPS)), len(counts), np.uint32), np.zeros((0, 4))
        cells = none.astype(np.uint32), none.astype(np.float32), np.zeros(0, np.uint32)
        return cls(Graph(nobody, *cells), sparse.csr_array(counts))

    @classmethod
    def of(cls, grounds: Sequence[Ground], n_classes: int) -> "Sites":
        *starts, count = np.cumsum([0, *(len(ground.places) for ground in grounds)])
        neighbours, corners = [], []
        for start, ground in zip(starts, grounds, strict=True):
            own = ground.neighbours()
            neighbours.append(np.where(own < 0, count, own + start))
            corners.append(corners_of(ground.first_corners, own[:, 0]) + start)
        graph = Graph(
            np.concatenate(neighbours).astype(np.uint32, order="C"),
            np.concatenate(corners).astype(np.uint32),
            weights_of(np.concatenate([ground.offsets for ground in grounds])),
            np.concatenate([ground.labels for ground in grounds]).astype(np.uint32),
        )
        return cls.under(graph, n_classes)

    def __len__(self) -> int:
        return len(self.graph.neighbours)

    @property
    def n_cells(self) -> int:
        return len(self.graph.labels)

    @property
    def n_classes(self) -> int:
        return int(self.matrix.shape[1])

    @cached_property
    def counts(self) -> Counts:
        matrix = self.matrix
        starts, labels = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return Counts(starts, labels, matrix.data)

    @cached_property
    def sizes(self) -> Singles:
        """The summed weights of each site's cells."""
        return np.asarray(self.matrix.sum(axis=1), np.float32)

    def without(self, hidden: Mask) -> "Sites":
        """The same sites, with some cells taken away."""
        neighbours, corners, weights, labels = self.graph
        graph = Graph(neighbours, corners[~hidden], weights[~hidden], labels[~hidden])
        return Sites.under(graph, self.n_classes)

    def table(self, width: int) -> Singles:
        """Zeros by site, in the shape that kernels take."""
        return np.zeros((len(self) + 1, padded(width)), np.float32)

    def around(self, table: Singles) -> Singles:
        """The weighted sum of each site's neighbours' rows."""
        sums = np.zeros_like(table)
        sum_around(self.graph.neighbours, table, sums)
        return sums

    def pooled(self, values: Singles, times: int) -> Singles:
        """Blur (site, column) values: each time, a site takes a weighted mean of nine."""
        table = self.table(values.shape[1])
        table[:-1, : values.shape[1]] = values
        for _ in range(times):
            table += self.around(table)
        return table[:-1, : values.shape[1]] / np.float32(NINE_WEIGHTS**times)

    def class_blocks(self) -> Iterator[tuple[slice, Singles]]:
        """The matrix as dense arrays of a few classes each, to bound memory."""
        for first in range(0, self.n_classes, _CLASSES_AT_ONCE):
            some = slice(first, first + _CLASSES_AT_ONCE)
            yield some, self.matrix[:, some].toarray()
