"""Count each cell's neighbours by distance and class, in one pass and with no graph."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terrazzo_kernels.arrays import Bytes, Doubles, Integers
from terrazzo_kernels.compiler import kernel, routine

Labels = NDArray[np.uint16]
TABLE_SIZE = 1024


class Strips(NamedTuple):
    """Cells in level strips, and from left to right in each. Empty ground takes no room."""

    y: Doubles
    x: Doubles
    starts: Integers  # of each strip, and then the count of cells
    tops: Doubles  # each strip's least y
    bottoms: Doubles  # and its greatest


class Rings(NamedTuple):
    """Ring k lies within `edges[k]`, and beyond the edge before it."""

    edges: Doubles  # squared and rising. The last is infinite, for what is out of reach.
    table: Bytes  # the innermost ring that each step of squared distance touches


class Scratch(NamedTuple):
    found: Integers  # (ring, label), all 0 between cells
    left: Integers  # for each strip, the run of cells that may be in reach
    right: Integers
    widths: Doubles


def rings_at(radii: Doubles) -> Rings:
    edges = np.append(radii**2, np.inf)
    steps = np.arange(TABLE_SIZE) * (edges[-2] / (TABLE_SIZE - 1) * (1 - 1e-12))
    return Rings(edges, edges.searchsorted(steps).astype(np.uint8))


def scratch_for(strips: Strips, rings: Rings, n_labels: int) -> Scratch:
    left, right = np.empty((2, strips.tops.size), np.int64)
    return Scratch(
        np.zeros((rings.edges.size, n_labels), np.int64), left, right, np.zeros(left.shape)
    )


@routine
def _first_past(x: Doubles, start: int, stop: int, bound: float) -> int:
    """The first of some rising values that is above a bound. It is usually close to the start."""
    near = min(start + 8, stop)
    while start < near and x[start] <= bound:
        start += 1
    if start < near:
        return start
    while start < stop:
        middle = (start + stop) // 2
        if x[middle] <= bound:
            start = middle + 1
        else:
            stop = middle
    return start


@routine
def _enter(strips: Strips, strip: int, reach: float, scratch: Scratch) -> tuple[int, int]:
    """Find the strips in reach of this one, and how far along each a neighbour can lie."""
    first, last = strip, strip + 1
    while first > 0 and strips.tops[strip] - strips.bottoms[first - 1] <= reach:
        first -= 1
    while last < strips.tops.size and strips.tops[last] - strips.bottoms[strip] <= reach:
        last += 1
    for other in range(first, last):
        above = strips.tops[strip] - strips.bottoms[other]
        gap = max(above, strips.tops[other] - strips.bottoms[strip], 0.0)
        scratch.widths[other] = np.sqrt(reach * reach - gap * gap)
        scratch.left[other] = scratch.right[other] = strips.starts[other]
    return first, last


@kernel
def count_neighbours(
    strips: Strips,
    labels: Labels,
    rings: Rings,
    cells: Integers,
    slots: Integers,
    scratch: Scratch,
    counts: Integers,
    degrees: Integers,
) -> None:
    """Look around some `cells`, given in rising order.

    Each adds its neighbours to `counts` (slot, ring, label) at its own place in `slots`, and sets
    its row of `degrees` (cell, ring) to the count of all those within each ring's outer edge.
    """
    y, x, edges, table, found = strips.y, strips.x, rings.edges, rings.table, scratch.found
    n_rings = edges.size - 1
    reach, scale = np.sqrt(edges[n_rings - 1]) * (1 + 1e-6), (TABLE_SIZE - 1) / edges[n_rings - 1]
    strip, first, last = -1, 0, 0
    for place in range(cells.size):
        cell = cells[place]
        if cell >= strips.starts[strip + 1]:
            while cell >= strips.starts[strip + 1]:
                strip += 1
            first, last = _enter(strips, strip, reach, scratch)
        own_y, own_x = y[cell], x[cell]
        for other in range(first, last):
            stop, width = strips.starts[other + 1], scratch.widths[other]
            # The margin keeps a cell in its own run where a width is lost in rounding.
            left = _first_past(x, scratch.left[other], stop, own_x - width - 1e-15 * abs(own_x))
            right = _first_past(x, scratch.right[other], stop, own_x + width)
            scratch.left[other], scratch.right[other] = left, right
            for at in range(np.uint64(left), np.uint64(right)):
                square = (y[at] - own_y) ** 2 + (x[at] - own_x) ** 2
                ring = np.uint64(table[np.uint32(min(square * scale, TABLE_SIZE - 1.0))])
                ring += np.uint64(square > edges[ring])
                while square > edges[ring]:
                    ring += np.uint64(1)
                found[ring, labels[at]] += 1
        found[0, labels[cell]] -= 1
        slot, degree = slots[place], 0
        for outer in range(n_rings):
            for label in range(found.shape[1]):
                degree += found[outer, label]
                counts[slot, outer, label] += found[outer, label]
                found[outer, label] = 0
            degrees[place, outer] = degree
