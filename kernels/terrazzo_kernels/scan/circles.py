"""The circular scan: around each centre, its nearest cells in turn."""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Mask, Singles
from terrazzo_kernels.compiler import kernel
from terrazzo_kernels.scan.graph import Graph
from terrazzo_kernels.scan.scores import Rule, llr, may_pass, total_of, unit_variance
from terrazzo_kernels.scan.sets import Indices


class Circles(NamedTuple):
    starts: Integers  # a centre's cells are cells[starts[centre] : starts[centre + 1]]
    cells: Indices  # by rising distance, up to the cap
    closed: Mask  # whether the next cell is farther off, so that a circle ends here
    boundaries: Singles  # of the circle that ends here


@kernel
def count_boundaries(graph: Graph, circles: Circles, seen_from: Indices) -> None:
    """Fill in `circles.boundaries`. `seen_from` starts at −1 for every cell."""
    for centre in range(circles.starts.size - 1):
        boundary = 0.0
        for entry in range(circles.starts[centre], circles.starts[centre + 1]):
            cell = circles.cells[entry]
            boundary += graph.degrees[cell]
            for link in range(graph.starts[cell], graph.starts[cell + 1]):
                boundary -= 2 * (seen_from[graph.neighbours[link]] == centre)
            seen_from[cell] = centre
            circles.boundaries[entry] = boundary


@kernel
def search_circles(
    rule: Rule,
    circles: Circles,
    sizes: Doubles,
    maps: Doubles,
    allowed: Mask,
    scores: Doubles,
    members: Mask,
) -> None:
    """Raise each map's score where a circle beats it, and then mark that circle in `members`."""
    for index in range(len(maps)):
        values, best, first, last = maps[index], scores[index], 0, -1
        total = total_of(values)
        rate, variance = total / rule.size, unit_variance(rule, total)
        for centre in range(circles.starts.size - 1):
            count = size = 0.0
            start, end = circles.starts[centre], circles.starts[centre + 1]
            for entry in range(np.uint32(start), np.uint32(end)):
                cell = np.uint32(circles.cells[entry])
                if not allowed[cell]:
                    break
                count += values[cell]
                size += sizes[cell]
                cost = rule.penalty * circles.boundaries[entry]
                if may_pass(rule, rate, variance, count, size, best + cost):
                    score = llr(rule, total, count, size) - cost
                    if score > best and circles.closed[entry]:
                        best, first, last = score, start, entry
        scores[index] = best
        if members.size and last >= 0:
            for other in range(members.size):
                members[other] = False
            for entry in range(first, last + 1):
                members[circles.cells[entry]] = True
