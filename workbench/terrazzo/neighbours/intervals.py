"""Enrichment's interval: that of a count, widened by how far pairs come in clumps.

A count's dispersion is its variance over its mean. Where neither class is patchy, shuffling gives
it exactly. Where one is, it comes from how the image's tiles differ, with nearby tiles taken
together, since a patch may span several.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from terrazzo.neighbours.counting import count_pairs, shuffled_moments
from terrazzo.neighbours.ground import Crew, Ground
from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.neighbours.tiles import tile_variances

_Z = float(ndtri(0.975))
_TILES, _FEWEST_TILES = 36, 16
_TILE_CELLS = 8  # at least
_MOST_COUNTS = 2**25  # tiles x radii x pairs of classes, past which there are fewer tiles
_NEARBY = 0.1  # the share of the tiles that one is taken together with


class Tally(NamedTuple):
    """Each is (radius, a, b) unless it says otherwise. Regions' tallies add up."""

    observed: Doubles
    expected: Doubles
    shuffled_variance: Doubles
    spread: Doubles  # the dispersion, times observed + expected
    pairs: Doubles  # (radius): of all cells
    possible: Doubles  # (radius): as if every two cells were neighbours


def tally(ground: Ground, radii: Doubles, crew: Crew) -> Tally:
    room = _MOST_COUNTS // (radii.size * (ground.n_classes + 1) ** 2)
    wanted = min(_TILES, max(room, _FEWEST_TILES), max(ground.size // _TILE_CELLS, 1))
    tiles, centres = cut_tiles(ground.strips.y, ground.strips.x, wanted)
    counted = count_pairs(ground, radii, tiles, crew)
    expected, variance = shuffled_moments(ground, counted)

    n_tiles, n_labels = counted.by_tile.shape[:2]
    flat = np.bincount(tiles * n_labels + ground.labels, minlength=n_tiles * n_labels)
    cells = flat.reshape(n_tiles, n_labels)
    sizes = cells.sum(axis=1) / ground.size
    shares = np.ascontiguousarray(cells.T[:-1] / np.maximum(ground.counts, 1)[:, None])
    by_ring = counted.by_tile.sum(axis=1).sum(axis=2).T.cumsum(axis=0)
    baseline = np.ascontiguousarray(by_ring / np.maximum(counted.pairs, 1)[:, None] - 2 * sizes)
    weights, found = _nearness(centres), np.zeros((3, *expected.shape))
    tile_variances(counted.by_tile, shares, baseline, weights, np.empty((3, n_tiles)), found)

    shuffled = variance / np.where(expected > 0, expected, 1)
    patchy = _patchy_dispersion(ground, found, expected, shuffled, float(sizes @ weights @ sizes))
    trust = _patchiness(ground, shares, sizes)
    dispersion = shuffled + np.maximum.outer(trust, trust) * np.maximum(patchy - shuffled, 0)
    possible = np.full(radii.size, ground.size * (ground.size - 1.0))
    spread = dispersion * (found[0] + expected)
    return Tally(found[0], expected, variance, spread, counted.pairs, possible)


def estimates(found: Tally) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """The enrichment, its 95% bounds and its sd. They mean nothing where no pair is expected."""
    observed, expected = found.observed, np.where(found.expected > 0, found.expected, 1)
    dispersion = np.maximum(found.spread / (observed + expected), 1e-12)
    # The log of a small count runs low, which half a pair makes up for. With no pair, the other
    # side gets it too, so that the value is below 0. Pairs of one class count twice.
    half = (1 + np.eye(observed.shape[-1])) / 2
    value = np.log((observed + half) / (expected + half * (observed == 0)))
    # Jeffreys' interval for the count of clumps, by Wilson and Hilferty's cube root.
    clumps = observed / dispersion + 0.5
    middle, sd = np.log(clumps * dispersion / expected), 1 / np.sqrt(clumps)
    low, high = (
        middle + 3 * np.log(np.maximum(1 - sd**2 / 9 + z * sd / 3, 0.1)) for z in (-_Z, _Z)
    )
    return value, np.minimum(low, value), np.maximum(high, value), sd


def cut_tiles(y: Doubles, x: Doubles, most: int) -> tuple[Integers, Doubles]:
    """Number each cell's tile, and give the tiles' middles. They hold about as many cells each."""
    step = 1 + y.size // 50_000
    some_y, some_x = y[::step], x[::step]
    height, width = (np.ptp(_cuts(np.sort(values), 5)) for values in (some_y, some_x))
    ratio = height / width if width else most
    n_rows = int(np.clip(round(np.sqrt(most * ratio) + 1e-6), 1, most))
    n_columns = most // n_rows
    levels = _cuts(np.sort(some_y), 2 * n_rows)
    rows = levels[1::2].searchsorted(y, "right")
    tiles = np.empty(y.size, np.int64)
    centres: list[tuple[float, float]] = []
    for row in np.flatnonzero(np.bincount(rows[::step])):
        own = np.flatnonzero(rows == row)
        marks = _cuts(np.sort(x[own[::step]]), 2 * n_columns)
        tiles[own] = len(centres) + marks[1::2].searchsorted(x[own], "right")
        centres += [(levels[2 * row], mark) for mark in marks[::2]]
    held = np.bincount(tiles, minlength=len(centres)) > 0
    return (np.cumsum(held) - 1)[tiles], np.array(centres)[held]


def _cuts(rising: Doubles, parts: int) -> Doubles:
    return rising[np.arange(1, parts) * rising.size // parts]


def _nearness(centres: Doubles) -> Doubles:
    squares = ((centres[:, None] - centres) ** 2).sum(axis=2)
    apart = np.sort(squares[squares > 0])
    return np.exp(-squares / (apart[int(_NEARBY * apart.size)] if apart.size else 1))


def _patchiness(ground: Ground, shares: Doubles, sizes: Doubles) -> Doubles:
    """For each class, from 0 if the tiles hold it as evenly as shuffling would, to 1 if not."""
    counts, freedom = ground.counts, max(sizes.size - 1, 1)
    others = np.maximum(ground.size - counts, 1) / max(ground.size - 1, 1)
    chi_square = counts / others * ((shares - sizes) ** 2 / sizes).sum(axis=1)
    z = (np.cbrt(chi_square / freedom) - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom))
    return np.asarray(np.clip(z - 1.5, 0, 1))


def _patchy_dispersion(
    ground: Ground, found: Doubles, expected: Doubles, shuffled: Doubles, even: float
) -> Doubles:
    observed, squares, held = found
    held = np.clip(held, even, 0.7)
    # A few pairs say little of how they clump, so one clump is added, of the size that the
    # classes' own excess of neighbours suggests.
    excess = np.einsum("raa->ra", observed - expected) / np.maximum(ground.counts, 1)
    own = 1 + np.maximum(excess, 0)
    clump = shuffled * own[:, :, None] * own[:, None, :]
    dispersion = (squares / (1 - held) + clump**2) / np.maximum(observed + clump, 1e-12)
    # Student's t over z, for as many independent tiles as hold the pairs.
    freedom = 2 * (1 / held - 1)
    return np.asarray(dispersion * (1 + 1.21 / freedom + 1.44 / freedom**2) ** 2)
