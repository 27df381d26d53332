"""The circular scan: around each centre, its nearest sites in turn. A circle pays no penalty."""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Mask
from terrazzo_kernels.compiler import kernel
from terrazzo_kernels.scan.scores import Rule, llr, may_pass, total_of, unit_variance
from terrazzo_kernels.scan.sets import Indices


class Circles(NamedTuple):
    starts: Integers  # a centre's sites are sites[starts[centre] : starts[centre + 1]]
    sites: Indices  # by rising distance, up to the cap
    closed: Mask  # whether the next site is farther off, so that a circle ends here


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
                site = np.uint32(circles.sites[entry])
                if not allowed[site]:
                    break
                count += values[site]
                size += sizes[site]
                if may_pass(rule, rate, variance, count, size, best):
                    score = llr(rule, total, count, size)
                    if score > best and circles.closed[entry]:
                        best, first, last = score, start, entry
        scores[index] = best
        if members.size and last >= 0:
            for other in range(members.size):
                members[other] = False
            for entry in range(first, last + 1):
                members[circles.sites[entry]] = True
