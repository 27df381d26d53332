"""Sweeps of the Potts prior by lookup table, for few classes.

A spin q is held as 5**q, shifted to the upper half of a word in the AOI. The sum of four
neighbours then spells, in base 5, how many of each class a site has in each region. That number
indexes the cumulative probabilities of the site's classes.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Words
from terrazzo_kernels.compiler import inlined, routine
from terrazzo_kernels.potts.energy import abundance_index, pair_index
from terrazzo_kernels.potts.layout import (
    ABSENT,
    AOI,
    EAST,
    MAX_SPAN,
    NORTH,
    SOUTH,
    WEST,
    around,
    within,
)
from terrazzo_kernels.random import fill_words
from terrazzo_kernels.team import Team, part

MAX_TABLE_CLASSES = 7  # four neighbours of the last class must fit in half a word
_CODES = 5 ** np.arange(MAX_TABLE_CLASSES)


class Tables(NamedTuple):
    """Lookup tables and the coded lattice. With too many classes, all are empty."""

    neighbourhoods: Integers  # rows of four neighbour classes (Q for none), then their code
    thresholds: Words  # (class, region * codes + code)
    normalisers: Doubles  # by the same key: the sum of the classes' weights
    factors: Doubles  # (neighbour's class or none, class), then abundance and a working row
    coded: Words
    keys: Words
    limits: Words
    words: Words


def make_tables(n_classes: int, size: int) -> Tables:
    if n_classes > MAX_TABLE_CLASSES:
        n_classes = size = 0
    codes = [5**spin for spin in range(n_classes)] + [0]
    neighbourhoods = [
        (*spins, sum(codes[spin] for spin in spins))
        for spins in combinations_with_replacement(range(n_classes + 1), 4)
    ]
    keys = 2 * (4 * max(codes) + 1)
    return Tables(
        neighbourhoods=np.array(neighbourhoods, np.int64),
        thresholds=np.zeros((max(n_classes - 1, 0), keys), np.uint32),
        normalisers=np.zeros(keys),
        factors=np.ones((n_classes + 3, n_classes)),
        coded=np.zeros(size, np.uint32),
        keys=np.zeros(MAX_SPAN, np.uint32),
        limits=np.zeros(MAX_SPAN, np.uint32),
        words=np.zeros(MAX_SPAN, np.uint32),
    )


@routine
def fill_thresholds(parameters: Doubles, tables: Tables) -> None:
    """Tabulate a spin's conditional for every neighbourhood, in both regions."""
    factors, thresholds = tables.factors, tables.thresholds
    n_classes = factors.shape[1]
    abundance, cumulative = factors[n_classes + 1], factors[n_classes + 2]
    for region in range(2):
        for spin in range(n_classes):
            abundance[spin] = np.exp(parameters[abundance_index(region, spin, n_classes)])
            for other in range(spin):
                factor = np.exp(parameters[pair_index(region, spin, other, n_classes)])
                factors[spin, other] = factors[other, spin] = factor
        for index in range(tables.neighbourhoods.shape[0]):
            total = 0.0
            for spin in range(n_classes):
                weight = abundance[spin]
                for side in range(4):
                    weight *= factors[tables.neighbourhoods[index, side], spin]
                total += weight
                cumulative[spin] = total
            key = region * (thresholds.shape[1] // 2) + tables.neighbourhoods[index, 4]
            tables.normalisers[key] = total
            scale = (2.0**32 - 1) / total
            for spin in range(n_classes - 1):
                thresholds[spin, key] = np.int64(cumulative[spin] * scale)


@routine
def encode(spins: Bytes, regions: Bytes, tables: Tables, team: Team) -> None:
    """Copy this member's part of a lattice into `tables.coded`."""
    coded, spins, regions = part(tables.coded, team), part(spins, team), part(regions, team)
    for site in range(coded.size):
        coded[site] = 0 if regions[site] == ABSENT else 1 << 16 if regions[site] == AOI else 1
    for spin in range(tables.factors.shape[1] - 1):
        limit = np.uint8(spin)
        for site in range(coded.size):
            coded[site] *= np.uint32(5 if spins[site] > limit else 1)


@routine
def decode(tables: Tables, spins: Bytes, team: Team) -> None:
    """Copy this member's part of `tables.coded` into `spins`."""
    coded, spins = part(tables.coded, team), part(spins, team)
    n_classes = tables.factors.shape[1]
    for site in range(coded.size):
        spins[site] = n_classes if coded[site] == 0 else 0
    code = np.uint16(1)
    for _ in range(n_classes - 1):
        for site in range(coded.size):
            spins[site] += np.uint8(np.uint16(coded[site] | coded[site] >> 16) > code)
        code = np.uint16(5 * code)


@routine
def redraw_coded(rng: np.random.Generator, span: Integers, regions: Bytes, tables: Tables) -> None:
    """Redraw a span of `tables.coded` in place."""
    coded, region = within(tables.coded, span), within(regions, span)
    north, south = around(tables.coded, span, NORTH), around(tables.coded, span, SOUTH)
    west, east = around(tables.coded, span, WEST), around(tables.coded, span, EAST)
    keys, limits, words = tables.keys, tables.limits, tables.words[: coded.size]
    aoi_keys = np.uint32(tables.thresholds.shape[1] // 2)
    fill_words(rng, words)
    for site in range(coded.size):
        both = np.uint32(north[site] + south[site] + west[site] + east[site])
        keys[site] = (both >> 16) + aoi_keys if region[site] == AOI else both & 0xFFFF
    for site in range(coded.size):
        coded[site] = 0 if region[site] == ABSENT else 1 << 16 if region[site] == AOI else 1
    for spin in range(tables.thresholds.shape[0]):
        thresholds = tables.thresholds[spin]
        # The lookup has a loop of its own, since it would stop the comparison from vectorising.
        for site in range(coded.size):
            limits[site] = thresholds[keys[site]]
        for site in range(coded.size):
            coded[site] *= np.uint32(5 if words[site] > limits[site] else 1)


# These three serve one site at a time. Unsigned indices spare numba's checks for negative ones.
@inlined
def sum_around(site: int, steps: Integers, tables: Tables) -> np.uint32:
    coded = tables.coded
    along = coded[np.uint64(site + steps[NORTH])] + coded[np.uint64(site + steps[SOUTH])]
    across = coded[np.uint64(site + steps[WEST])] + coded[np.uint64(site + steps[EAST])]
    return np.uint32(along + across)


@inlined
def table_key(total: np.uint32, region: np.uint8, tables: Tables) -> np.uint32:
    """Look up the sum of four neighbours' codes, as a site in this region sees them."""
    return np.uint32((total >> 16 * region & 0xFFFF) + region * (tables.normalisers.size >> 1))


@inlined
def draw_code(word: np.uint32, total: np.uint32, region: np.uint8, tables: Tables) -> np.uint32:
    key, spin = table_key(total, region, tables), np.uint64(0)
    for row in range(tables.thresholds.shape[0]):
        spin += np.uint64(word > tables.thresholds[row, key])
    return np.uint32(_CODES[spin] << 16 * region)
