"""Flags given spins, by local exchange steps.

Flipping a flag changes the spins' normalising constant by an expectation over the site's four
neighbours. A scratch redraw of those under the flipped flag stands in for it, so that a flip
costs the same on any lattice. A site's label is region * Q + spin.
"""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Words
from terrazzo_kernels.compiler import inlined, routine
from terrazzo_kernels.potts.energy import Workspace, unpack
from terrazzo_kernels.potts.layout import (
    ABSENT,
    AOI,
    EAST,
    MAX_SPAN,
    NORTH,
    SOUTH,
    WEST,
    around,
    ends_plane,
    next_offsets,
    offset,
    within,
)
from terrazzo_kernels.potts.tables import (
    Tables,
    draw_code,
    encode,
    fill_thresholds,
    sum_around,
    table_key,
)
from terrazzo_kernels.random import fill_words, start_stream, stream_bits
from terrazzo_kernels.team import add_up, meet, part

_Four = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


class FlipTables(NamedTuple):
    """What a flip needs of the parameters, tabulated."""

    labels: Bytes  # by site
    factors: Doubles  # (region, neighbour's label, class): exp θ, or 1 across a border
    abundance: Doubles  # (region, class): exp a
    own_odds: Doubles  # by label: the site's own part in a flip's ratio
    odds: Doubles  # (label, neighbour's label): that edge's part in a flip's ratio
    census: Bytes  # by label: 1 in the background, 5 in the AOI, 0 if absent
    extremes: Doubles  # (region, neighbours in it, least or greatest): the site's normaliser
    bounds: Doubles  # (region, sum of four census values): the most that the rest can be
    cumulative: Doubles  # by class
    drawn: Bytes  # the labels of four redrawn neighbours
    shortlist: Integers
    needed: Doubles
    taken: Words  # the sites of one plane that flip


def make_flip_tables(n_classes: int, size: int) -> FlipTables:
    labels = 3 * n_classes + 1
    return FlipTables(
        labels=np.zeros(size, np.uint8),
        factors=np.ones((2, labels, n_classes)),
        abundance=np.ones((2, n_classes)),
        own_odds=np.ones(labels),
        odds=np.ones((labels, labels)),
        census=np.repeat(np.array([1, 5, 0], np.uint8), [n_classes, n_classes, n_classes + 1]),
        extremes=np.zeros((2, 5, 2)),
        bounds=np.zeros((3, 25)),
        cumulative=np.zeros(n_classes),
        drawn=np.zeros(4, np.uint8),
        shortlist=np.zeros(MAX_SPAN, np.int64),
        needed=np.zeros(MAX_SPAN),
        taken=np.zeros(size // 4 + 1, np.uint32),
    )


@routine
def _tabulate(work: Workspace, e: float, f: float, flips: FlipTables) -> None:
    n_classes = flips.cumulative.size
    for spin in range(n_classes):
        outside, inside = math.exp(work.abundance[0, spin]), math.exp(work.abundance[1, spin])
        flips.abundance[0, spin], flips.abundance[1, spin] = outside, inside
        flips.own_odds[spin] = math.exp(e) * inside / outside
        flips.own_odds[n_classes + spin] = 1 / flips.own_odds[spin]
    pull = math.exp(f)
    for region in range(2):
        for other in range(n_classes):
            label = region * n_classes + other
            for spin in range(n_classes):
                factor = math.exp(work.theta[region, spin, other])
                flips.factors[region, label, spin] = factor
                joining = factor * pull if region == AOI else factor
                flips.odds[(1 - region) * n_classes + spin, label] = joining
                flips.odds[region * n_classes + spin, label] = 1 / joining

    # By Hölder's inequality, the normaliser is greatest when all neighbours are alike.
    for region in range(2):
        factors = flips.factors[region, region * n_classes : (region + 1) * n_classes]
        for count in range(5):
            least = greatest = 0.0
            for first in range(n_classes):
                weakest, total = 1.0, 0.0
                for second in range(n_classes):
                    weakest = min(weakest, factors[second, first])
                    total += flips.abundance[region, second] * factors[first, second] ** count
                least += flips.abundance[region, first] * weakest**count
                greatest = max(greatest, total)
            flips.extremes[region, count, 0], flips.extremes[region, count, 1] = least, greatest
    extremes = flips.extremes
    for inside in range(5):
        for outside in range(5 - inside):
            census = 5 * inside + outside
            flips.bounds[0, census] = extremes[0, outside, 1] / extremes[1, inside, 0]
            flips.bounds[1, census] = extremes[1, inside, 1] / extremes[0, outside, 0]


@inlined
def _labels_around(site: int, steps: Integers, centre: int, label: int, labels: Bytes) -> _Four:
    """The labels of a site's four neighbours, if the one at `centre` had this label."""
    north, south, west, east = site + steps[0], site + steps[1], site + steps[2], site + steps[3]
    return (
        np.uint64(label if north == centre else labels[np.uint64(north)]),
        np.uint64(label if south == centre else labels[np.uint64(south)]),
        np.uint64(label if west == centre else labels[np.uint64(west)]),
        np.uint64(label if east == centre else labels[np.uint64(east)]),
    )


@inlined
def _normaliser(near: _Four, region: np.uint8, flips: FlipTables) -> float:
    """Sum the energy's weights at a site, leaving the running sums in `flips.cumulative`."""
    factors, abundance, total = flips.factors[region], flips.abundance[region], 0.0
    north, south, west, east = (
        factors[near[0]],
        factors[near[1]],
        factors[near[2]],
        factors[near[3]],
    )
    for spin in range(abundance.size):
        total += abundance[spin] * north[spin] * south[spin] * west[spin] * east[spin]
        flips.cumulative[spin] = total
    return total


@inlined
def _redraw(word: np.uint32, near: _Four, region: np.uint8, flips: FlipTables) -> int:
    target = word * 2.0**-32 * _normaliser(near, region, flips)
    label = int(np.int64(region)) * flips.cumulative.size
    for spin in range(flips.cumulative.size - 1):
        label += flips.cumulative[spin] < target
    return label


@inlined
def _normaliser_ratio(
    stream: np.uint64, site: int, span: Integers, regions: Bytes, flips: FlipTables
) -> float:
    """Estimate the spins' normalising constant as it is, over that with this flag flipped."""
    labels, drawn, region = flips.labels, flips.drawn, regions[np.uint64(site)]
    other, word = np.uint8(region ^ AOI), np.uint32(stream_bits(stream, 5 * site + 4))
    label = _redraw(word, _labels_around(site, span[2:6], site, 0, labels), other, flips)
    for direction in range(4):
        near = site + offset(span, direction)
        drawn[direction], its_region = labels[np.uint64(near)], regions[np.uint64(near)]
        if its_region != ABSENT:
            word = np.uint32(stream_bits(stream, 5 * site + direction))
            beside = _labels_around(near, next_offsets(span, direction), site, label, labels)
            drawn[direction] = _redraw(word, beside, its_region, flips)
    beside = np.uint64(drawn[0]), np.uint64(drawn[1]), np.uint64(drawn[2]), np.uint64(drawn[3])
    return _normaliser(beside, region, flips) / _normaliser(beside, other, flips)


@inlined
def _coded_ratio(
    stream: np.uint64, site: int, span: Integers, regions: Bytes, tables: Tables
) -> float:
    """`_normaliser_ratio`, by lookup."""
    region = regions[np.uint64(site)]
    other = np.uint8(region ^ AOI)
    word = np.uint32(stream_bits(stream, 5 * site + 4))
    redrawn = draw_code(word, sum_around(site, span[2:6], tables), other, tables)
    change = np.uint32(redrawn - tables.coded[np.uint64(site)])
    total = np.uint32(0)
    for direction in range(4):
        near = site + offset(span, direction)
        word = np.uint32(stream_bits(stream, 5 * site + direction))
        if regions[np.uint64(near)] != ABSENT:
            there = np.uint32(sum_around(near, next_offsets(span, direction), tables) + change)
            total = np.uint32(total + draw_code(word, there, regions[np.uint64(near)], tables))
    before, after = table_key(total, region, tables), table_key(total, other, tables)
    ratio: float = tables.normalisers[before] / tables.normalisers[after]
    return ratio


@routine
def sweep_flags(
    rng: np.random.Generator,
    spans: Integers,
    spins: Bytes,
    regions: Bytes,
    parameters: Doubles,
    prior: Doubles,
    work: Workspace,
    flips: FlipTables,
    tables: Tables,
) -> int:
    """Offer every site a flip, in place. `prior` holds (e, f). Return how many took it."""
    unpack(parameters, work)
    _tabulate(work, prior[0], prior[1], flips)
    tabulated = tables.coded.size > 0
    if tabulated:
        fill_thresholds(parameters, tables)
        encode(spins, regions, tables, work.team)
    n_classes, team = flips.cumulative.size, work.team
    labels, own_spins, own_regions = (
        part(flips.labels, team),
        part(spins, team),
        part(regions, team),
    )
    for site in range(labels.size):
        labels[site] = own_regions[site] * np.uint8(n_classes) + own_spins[site]
    meet(team)
    count, total, stream = np.uint64(0), work.sums[:1], start_stream(rng)
    total[0] = 0
    for number in range(len(spans)):
        span = spans[number]
        for index in range(_shortlist(rng, span, regions, work.words, flips)):
            site = flips.shortlist[index]
            if tabulated:
                ratio = _coded_ratio(stream, site, span, regions, tables)
            else:
                ratio = _normaliser_ratio(stream, site, span, regions, flips)
            flips.taken[count] = site
            count += np.uint64(flips.needed[index] < ratio)
        # A plane's flips take effect together, so the order of its sites does not matter.
        if ends_plane(spans, number, False):
            meet(team)
            for at in flips.taken[:count]:
                regions[at] ^= AOI
                flips.labels[at] = regions[at] * n_classes + spins[at]
                if tabulated:
                    tables.coded[at] = np.uint32(tables.coded[at] << 16 | tables.coded[at] >> 16)
            total[0] += count
            count = np.uint64(0)
            meet(team)
    add_up(total, team)
    return int(total[0])


@routine
def _shortlist(
    rng: np.random.Generator, span: Integers, regions: Bytes, words: Words, flips: FlipTables
) -> int:
    """List the flips that some redraw could accept, and the ratio that each needs. Count them."""
    labels, odds, census = flips.labels, flips.odds, flips.census
    own, region = within(labels, span), within(regions, span)
    north, south = around(labels, span, NORTH), around(labels, span, SOUTH)
    west, east = around(labels, span, WEST), around(labels, span, EAST)
    fill_words(rng, words[: own.size])
    count = np.uint64(0)
    for site in range(own.size):
        label, up, down, left, right = own[site], north[site], south[site], west[site], east[site]
        edges = odds[label, up] * odds[label, down] * odds[label, left] * odds[label, right]
        counted = np.uint8(census[up] + census[down] + census[left] + census[right])
        needed = (words[site] + 0.5) * 2.0**-32 / (flips.own_odds[label] * edges)
        flips.shortlist[count], flips.needed[count] = span[0] + site, needed
        count += np.uint64(needed < flips.bounds[region[site], counted])
    return int(np.int64(count))
