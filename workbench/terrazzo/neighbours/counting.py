"""The pairs of each two classes within each radius, tile by tile, beside what shuffling gives."""

from typing import NamedTuple

import numpy as np

from terrazzo.errors import InputError, Option
from terrazzo.neighbours.ground import TIE, Crew, Ground
from terrazzo.neighbours.settings import MAX_PAIRS
from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.neighbours import pairs

_CHUNK = 8192  # cells


class Counted(NamedTuple):
    by_tile: Integers  # (tile, a, ring, b); the last class is the unclassified
    pairs: Doubles  # for each radius, the ordered pairs of all cells
    forks: Doubles  # and the ordered twos of pairs that start from one cell


def count_pairs(ground: Ground, radii: Doubles, tiles: Integers, crew: Crew) -> Counted:
    """Sums are of whole numbers, so that no split of the work changes them."""
    _refuse_too_many(ground, radii[-1:])
    rings, n_labels = pairs.rings_at(radii * TIE), ground.n_classes + 1
    shape, starts = (tiles.max() + 1, n_labels, radii.size, n_labels), range(0, ground.size, _CHUNK)
    waiting = iter(starts)

    def work(_: int) -> tuple[Integers, Integers]:
        scratch = pairs.scratch_for(ground.strips, rings, n_labels)
        counts, sums = np.zeros(shape, np.int64), np.zeros((2, radii.size), np.int64)
        by_slot = counts.reshape(-1, *shape[2:])
        for start in waiting:
            crew.check()
            cells = np.arange(start, min(start + _CHUNK, ground.size))
            slots = tiles[cells] * n_labels + ground.labels[cells]
            degrees = np.empty((cells.size, radii.size), np.int64)
            pairs.count_neighbours(
                ground.strips, ground.labels, rings, cells, slots, scratch, by_slot, degrees
            )
            sums += np.einsum("cr->r", degrees), np.einsum("cr,cr->r", degrees, degrees)
        return counts, sums

    (counts, sums), *others = crew.map(work, range(min(crew.threads, len(starts))))
    for more_counts, more_sums in others:
        counts += more_counts
        sums += more_sums
    return Counted(counts, sums[0].astype(float), (sums[1] - sums[0]).astype(float))


def shuffled_moments(ground: Ground, counted: Counted) -> tuple[Doubles, Doubles]:
    """(radius, a, b): the exact mean and variance of a count of pairs, as labels are shuffled.

    These are the moments of join counts (Cliff and Ord 1981). Two pairs share both cells, one or
    none, and each case has its own chance that both are of the classes in question.
    """
    size, counts = float(ground.size), ground.counts.astype(float)
    ways = np.cumprod(np.maximum(size - np.arange(4), 1))
    own = np.cumprod(np.maximum(counts - np.arange(4)[:, None], 0), axis=0)
    two, three, four = np.outer(own[0], own[0]), np.outer(own[0], own[1]), np.outer(own[1], own[1])
    same, three = two.copy(), three + three.T
    for table, diagonal in (two, own[1]), (same, 2 * own[1]), (three, 4 * own[2]), (four, own[3]):
        np.fill_diagonal(table, diagonal)
    total, forks = counted.pairs[:, None, None], counted.forks[:, None, None]
    mean, apart = total * two / ways[1], total**2 - 2 * total - 4 * forks
    square = total * same / ways[1] + forks * three / ways[2] + apart * four / ways[3]
    variance = square - mean**2
    return mean, np.where(variance > 1e-14 * square, variance, 0.0)


def _refuse_too_many(ground: Ground, radius: Doubles) -> None:
    if ground.size**2 > MAX_PAIRS:
        each = ground.degrees(ground.sample(32), radius).mean()
        if each * ground.size > MAX_PAIRS:
            raise InputError(
                f"Within {radius[0]:.4g}, a cell has about {each:,.0f} neighbours, and the pairs "
                f"are past the limit of {MAX_PAIRS:,}. Give a smaller {Option('radius'):name}."
            )
