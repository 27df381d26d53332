"""Sites as a list, so that holes and empty ground cost nothing, and the cells' ties to them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.compiler import kernel, routine
from terrazzo_kernels.lanes import WIDTH, load, spread, store, total

Indexes = NDArray[np.uint32]  # unsigned, so that no check for a negative index is compiled

# A site's neighbours, in rows and columns. The first four share a side.
STEPS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1))
DIAGONAL = 0.7


class Graph(NamedTuple):
    """A missing neighbour is the count of sites. Tables by site have a row of zeros for it."""

    neighbours: Indexes  # (site, step)
    corners: Indexes  # (cell, 4): the sites of its square
    weights: Singles  # (cell, 4): bilinear
    labels: Indexes  # (cell,)


class Counts(NamedTuple):
    """The summed weights of each site's cells, by class, as compressed rows."""

    starts: Indexes
    labels: Indexes
    weights: Singles


@routine
def around(neighbours: Indexes, table: Singles, site: int, first: int) -> Singles:
    """The weighted sum of the neighbours' rows."""
    sides = load(table, neighbours[site, 0], first) + load(table, neighbours[site, 1], first)
    sides = sides + load(table, neighbours[site, 2], first)
    sides = sides + load(table, neighbours[site, 3], first)
    slants = load(table, neighbours[site, 4], first) + load(table, neighbours[site, 5], first)
    slants = slants + load(table, neighbours[site, 6], first)
    slants = slants + load(table, neighbours[site, 7], first)
    weighted: Singles = sides + spread(DIAGONAL) * slants
    return weighted


@kernel
def sum_around(neighbours: Indexes, table: Singles, sums: Singles) -> None:
    """Fill each site's row of `sums` with the weighted sum of its neighbours' rows."""
    for site in range(len(neighbours)):
        for first in range(0, table.shape[1], WIDTH):
            store(sums, site, first, around(neighbours, table, site, first))


@kernel
def predict(graph: Graph, chances: Singles, mixes: Singles, cells: Integers, out: Doubles) -> None:
    """The probability of some cells' classes. Mixes are (class, niche)."""
    for place in range(len(cells)):
        cell, sums = cells[place], spread(0)
        for first in range(0, chances.shape[1], WIDTH):
            mix = load(mixes, graph.labels[cell], first)
            for corner in range(4):
                chance = load(chances, graph.corners[cell, corner], first)
                sums = sums + spread(graph.weights[cell, corner]) * chance * mix
        out[place] = total(sums)
