"""Level-set searches on any graph: the multi-scale search, and the upper level sets of the rate.

Sites enter by falling key. After each group of tied keys, the connected sets that grew are scored.
"""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Mask
from terrazzo_kernels.compiler import kernel, routine
from terrazzo_kernels.scan.scores import Rule, total_of, unit_variance
from terrazzo_kernels.scan.sets import (
    BOUNDARY,
    COUNT,
    SIZE,
    Indices,
    find,
    join,
    score_set,
    sort_by,
    zero,
)


class Graph(NamedTuple):
    starts: Indices  # a site's neighbours are neighbours[starts[site] : starts[site + 1]]
    neighbours: Indices
    degrees: Doubles  # the boundary of a site on its own
    sizes: Doubles


class Scales(NamedTuple):
    """At each scale, key = (smoothed values − rate × `smoothed_sizes`) × `gains` / unit sd."""

    sweeps: Integers  # rising; none for the upper level sets of the rate
    floors: Doubles
    smoothed_sizes: Doubles  # (scale, site)
    gains: Doubles  # (scale, site)


class Work(NamedTuple):
    smoothed: Doubles
    keys: Doubles
    order: Indices
    spare: Indices
    labels: Indices  # each site's set; 0 before it enters
    parent: Indices
    sums: Doubles


def new_work(sites: int) -> Work:
    order, spare, labels, parent = np.zeros((4, sites + 1), np.int32)
    sums = np.zeros((sites + 1, 3))
    return Work(np.zeros(sites), np.zeros(sites), order, spare, labels, parent, sums)


@routine
def _sweep(graph: Graph, values: Doubles, spare: Doubles) -> None:
    for site in range(values.size):
        around = 0.0
        for link in range(graph.starts[site], graph.starts[site + 1]):
            around += values[np.uint32(graph.neighbours[np.uint32(link)])]
        spare[site] = values[site] + 0.5 * around
    for site in range(values.size):
        values[site] = spare[site]


@routine
def _grow(
    rule: Rule, graph: Graph, values: Doubles, total: float, work: Work, length: int, best: float
) -> tuple[float, int, int]:
    """Enter sites. Return the best score, how many had entered by then, and its set."""
    labels, parent, sums, touched = work.labels, work.parent, work.sums, work.spare
    rate, variance = total / rule.size, unit_variance(rule, total)
    for site in range(values.size):
        labels[site] = 0
    sets = group = best_length = best_root = 0
    for place in range(length):
        site, root, boundary = work.order[place], 0, graph.degrees[work.order[place]]
        for link in range(graph.starts[site], graph.starts[site + 1]):
            label = labels[graph.neighbours[link]]
            if label:
                other = find(parent, label)
                root = join(parent, sums, root, other) if root else other
                boundary -= 2
        if not root:
            sets += 1
            root = parent[sets] = sets
            sums[root, COUNT] = sums[root, SIZE] = sums[root, BOUNDARY] = 0.0
        labels[site] = touched[place] = root
        sums[root, COUNT] += values[site]
        sums[root, SIZE] += graph.sizes[site]
        sums[root, BOUNDARY] += boundary
        if place + 1 == length or work.keys[work.order[place + 1]] != work.keys[site]:
            for entry in range(group, place + 1):
                root = touched[entry]
                if parent[root] == root:
                    score = score_set(rule, total, rate, variance, sums, root, best)
                    if score > best:
                        best, best_length, best_root = score, place + 1, root
            group = place + 1
    return best, best_length, best_root


@kernel
def search_graph(
    rule: Rule,
    graph: Graph,
    scales: Scales,
    maps: Doubles,
    allowed: Mask,
    work: Work,
    scores: Doubles,
    members: Mask,
) -> None:
    """Write each map's best score. Unless `members` is empty, mark the last best zone in it."""
    for index in range(len(maps)):
        values, best, swept = maps[index], 0.0, 0
        total = total_of(values)
        rate, deviation = total / rule.size, np.sqrt(unit_variance(rule, total))
        # Whole counts smooth without rounding, so sites that should tie do.
        for site in range(values.size):
            work.smoothed[site] = values[site]
        for scale in range(max(scales.sweeps.size, 1)):
            # Keys are negated, for a rising sort.
            if scales.sweeps.size:
                for _ in range(swept, scales.sweeps[scale]):
                    _sweep(graph, work.smoothed, work.keys)
                swept, ceiling = scales.sweeps[scale], -scales.floors[scale] * deviation
                for site in range(values.size):
                    excess = work.smoothed[site] - rate * scales.smoothed_sizes[scale, site]
                    work.keys[site] = -rule.sign * excess * scales.gains[scale, site]
            else:
                ceiling = np.inf
                for site in range(values.size):
                    work.keys[site] = -rule.sign * values[site] / graph.sizes[site]
            length = zero()
            for site in range(values.size):
                work.order[length] = site
                length += allowed[site] & (work.keys[site] < ceiling)
            sort_by(work.keys, work.order, length, work.spare)
            best, length, root = _grow(rule, graph, values, total, work, length, best)
            if length and members.size:
                _grow(rule, graph, values, total, work, length, best)
                for site in range(values.size):
                    members[site] = find(work.parent, work.labels[site]) == root
        scores[index] = best
