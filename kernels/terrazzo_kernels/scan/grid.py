"""The multi-scale search on an image.

Planes are flat, with a blank border, so smoothing vectorises and neighbours need no list. Keys are
rounded down to 128 levels an octave, so a counting sort orders them.
"""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Mask, Singles
from terrazzo_kernels.compiler import inlined, kernel, routine
from terrazzo_kernels.scan.scores import Rule, total_of, unit_variance
from terrazzo_kernels.scan.sets import BOUNDARY, COUNT, SIZE, Indices, find, join, score_set, zero

LEVELS = 4096
_BITS_OF_ONE = 0x3F800000  # as a float32


class Grid(NamedTuple):
    width: int  # with the border
    places: Indices  # of the sites in a plane
    inside: Singles  # a plane: 1 at a site, else 0
    sizes: Doubles  # by site
    sweeps: Integers  # rising
    floors: Doubles
    gains: Singles  # (scale, plane): 1 / sd of a smoothed excess, at unit variance


class Work(NamedTuple):
    planes: Singles  # two, smoothed into one another
    keys: Singles
    sites: Indices  # a plane: the site at each place
    picked: Indices
    order: Indices
    sorted_sums: Doubles  # the count and size of each site in `order`
    ends: Indices  # of each level's run in `order`
    labels: Indices  # a plane: each site's set; 0 before it enters
    parent: Indices
    sums: Doubles


def new_work(grid: Grid) -> Work:
    area, count = grid.inside.size, grid.places.size + 1
    sites, labels = np.zeros((2, area), np.int32)
    sites[grid.places] = np.arange(count - 1)
    picked, order, parent = np.zeros((3, count), np.int32)
    planes, keys = np.zeros((2, area), np.float32), np.zeros(area, np.float32)
    ends, sorted_sums, sums = np.zeros(LEVELS, np.int32), np.zeros((count, 2)), np.zeros((count, 3))
    return Work(planes, keys, sites, picked, order, sorted_sums, ends, labels, parent, sums)


@routine
def _sweep(inside: Singles, width: int, source: Singles, target: Singles) -> None:
    above, left, centre = source, source[width - 1 :], source[width:]
    right, below = source[width + 1 :], source[2 * width :]
    kept, smoothed = inside[width:], target[width:]
    for place in range(below.size):
        around = above[place] + below[place] + left[place] + right[place]
        smoothed[place] = kept[place] * (centre[place] + np.float32(0.5) * around)


@kernel
def add_squared_weights(
    inside: Singles, width: int, sweeps: int, planes: Singles, squares: Singles
) -> None:
    """Smooth the first of two planes, and add its square to `squares`."""
    for sweep in range(sweeps):
        _sweep(inside, width, planes[sweep % 2], planes[1 - sweep % 2])
    smoothed = planes[sweeps % 2]
    for place in range(squares.size):
        squares[place] += smoothed[place] * smoothed[place]


@inlined
def _level(bits: int) -> int:
    return np.uint32(min((bits - _BITS_OF_ONE) >> 16, LEVELS - 1))  # type: ignore[return-value]


@routine
def _sort(grid: Grid, values: Doubles, work: Work) -> int:
    """Order the sites whose shifted key is above 1, by falling level. Return the top level."""
    bits, picked, ends, length, top = work.keys.view(np.int32), work.picked, work.ends, 0, 0
    for place in range(bits.size):
        picked[np.uint32(length)] = place
        length += bits[place] > _BITS_OF_ONE
    for level in range(LEVELS):
        ends[level] = 0
    for entry in range(length):
        level = _level(bits[np.uint32(picked[entry])])
        ends[level] += 1
        top = max(top, level)
    start = 0
    for level in range(top, -1, -1):
        ends[level], start = start, start + ends[level]
    for entry in range(length):
        spot = np.uint32(picked[entry])
        level, site = _level(bits[spot]), np.uint32(work.sites[spot])
        slot = np.uint32(ends[level])
        ends[level] += 1
        work.order[slot] = spot
        work.sorted_sums[slot, COUNT] = values[site]
        work.sorted_sums[slot, SIZE] = grid.sizes[site]
    return top


@routine
def _grow(
    rule: Rule, width: int, total: float, work: Work, top: int, bottom: int, best: float
) -> tuple[float, int, int]:
    """Enter the levels from top to bottom. Return the best score, its level and its set."""
    labels, parent, sums, touched = work.labels, work.parent, work.sums, work.picked
    rate, variance = total / rule.size, unit_variance(rule, total)
    for place in range(labels.size):
        labels[place] = 0
    sets = start = best_level = best_root = 0
    for level in range(top, bottom - 1, -1):
        end = work.ends[level]
        for entry in range(np.uint32(start), np.uint32(end)):
            place = work.order[entry]
            up, down = labels[np.uint32(place - width)], labels[np.uint32(place + width)]
            left, right = labels[np.uint32(place - 1)], labels[np.uint32(place + 1)]
            label = max(up, down, left, right)
            # Most sites start a set or touch just one. A fresh set is always ready, so that
            # neither case needs a branch, which would be mispredicted.
            fresh = np.uint32(sets + 1)
            parent[fresh] = fresh
            sums[fresh, COUNT] = sums[fresh, SIZE] = sums[fresh, BOUNDARY] = 0.0
            sets += label == 0
            root = find(parent, label if label else sets)
            touching = (up > 0) + (down > 0) + (left > 0) + (right > 0)
            if up + down + left + right != touching * label:
                for other in (up, down, left, right):
                    root = join(parent, sums, root, find(parent, other if other else label))
            labels[np.uint32(place)] = touched[entry] = root
            sums[root, COUNT] += work.sorted_sums[entry, COUNT]
            sums[root, SIZE] += work.sorted_sums[entry, SIZE]
            sums[root, BOUNDARY] += 4 - 2 * touching
        for entry in range(np.uint32(start), np.uint32(end)):
            root = np.uint32(touched[entry])  # type: ignore[assignment]
            score = score_set(rule, total, rate, variance, sums, root, best)
            if score > best and parent[root] == root:
                best, best_level, best_root = score, level, root
        start = end
    return best, best_level, best_root


@kernel
def search_grid(
    rule: Rule, grid: Grid, maps: Doubles, work: Work, scores: Doubles, members: Mask
) -> None:
    """Write each map's best score. Unless `members` is empty, mark the last best zone in it.

    A site whose gains are 0 joins no zone.
    """
    for index in range(len(maps)):
        values, best, swept = maps[index], 0.0, 0
        total = total_of(values)
        rate, variance = total / rule.size, unit_variance(rule, total)
        unit = rule.sign / np.sqrt(variance) if variance > 0 else 0.0
        for site in range(values.size):
            excess = values[site] - rate * grid.sizes[site]
            work.planes[0, np.uint32(grid.places[site])] = unit * excess
        for scale in range(grid.sweeps.size):
            for sweep in range(swept, grid.sweeps[scale]):
                _sweep(grid.inside, grid.width, work.planes[sweep % 2], work.planes[1 - sweep % 2])
            swept, shift = grid.sweeps[scale], np.float32(1 - grid.floors[scale])
            smoothed, gains, keys = work.planes[swept % 2], grid.gains[scale], work.keys
            for place in range(keys.size):
                keys[place] = smoothed[place] * gains[place] + shift
            top = _sort(grid, values, work)
            best, level, root = _grow(rule, grid.width, total, work, top, zero(), best)
            if root and members.size:
                _grow(rule, grid.width, total, work, top, level, best)
                for site in range(values.size):
                    members[site] = find(work.parent, work.labels[grid.places[site]]) == root
        scores[index] = best
