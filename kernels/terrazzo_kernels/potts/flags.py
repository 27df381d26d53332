"""Flags given spins, by local exchange steps.

Flipping a flag changes the spins' normalising constant by an expectation over the site's four
neighbours. A scratch redraw of those under the flipped flag stands in for it, so that a flip
costs the same on any lattice. A site's label is region * Q + spin, or 2Q if it is absent.
"""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Singles, Words
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.lanes import WIDTH
from terrazzo_kernels.potts.draws import Batch, entry, pick, weigh
from terrazzo_kernels.potts.energy import Energy, Workspace
from terrazzo_kernels.potts.layout import (
    ABSENT,
    AOI,
    EAST,
    MAX_SPAN,
    NORTH,
    PRESENT,
    SOUTH,
    WEST,
    Sites,
    around,
    ends_plane,
    listed,
    next_offsets,
    offset,
    within,
)
from terrazzo_kernels.random import fill_words, start_stream, stream_bits
from terrazzo_kernels.team import add_up, meet, part


class FlipTables(NamedTuple):
    """What a flip needs of the parameters, tabulated, and working arrays."""

    labels: Bytes  # by site
    rows: Words  # (region, neighbour's label): where its factors lie in the energy's table
    own_odds: Doubles  # by label: the site's own part in a flip's ratio
    odds: Doubles  # (label, neighbour's label): that edge's part in a flip's ratio
    census: Bytes  # by label: 1 in the background, 5 in the AOI, 0 if absent
    sums: Doubles  # (all neighbours' class, or Q for the weakest edges; how many neighbours)
    extremes: Doubles  # (region, neighbours in it, least or greatest): a site's normaliser
    bounds: Doubles  # (region, sum of four census values): the most that the rest can be
    shortlist: Integers
    every: Words  # 0, 1, 2, ...
    needed: Doubles
    drawn: Bytes  # (four neighbours and itself, site of the shortlist): redrawn labels
    taken: Words  # the sites of one plane that flip


def make_flip_tables(energy: Energy, size: int) -> FlipTables:
    n_classes, labels = energy.n_classes, 2 * energy.n_classes + 1
    region, spin = np.divmod(np.arange(labels), n_classes)
    own, stride = np.arange(2)[:, None], n_classes + 1 + energy.basis.shape[1]
    return FlipTables(
        labels=np.zeros(size, np.uint8),
        rows=(WIDTH * (own * stride + np.where(region == own, spin, n_classes))).astype(np.uint32),
        own_odds=np.zeros(labels),
        odds=np.ones((labels, labels)),
        census=np.repeat(np.array([1, 5, 0], np.uint8), [n_classes, n_classes, 1]),
        sums=np.zeros((n_classes + 1, 5)),
        extremes=np.zeros((2, 5, 2)),
        bounds=np.zeros((2, 25)),
        shortlist=np.zeros(MAX_SPAN, np.int64),
        every=np.arange(MAX_SPAN, dtype=np.uint32),
        needed=np.zeros(MAX_SPAN),
        drawn=np.zeros((5, MAX_SPAN), np.uint8),
        taken=np.zeros(size // 4 + 1, np.uint32),
    )


@routine
def _tabulate(energy: Energy, e: float, f: float, flips: FlipTables) -> None:
    """The two regions must share their trends, so that any tile gives their ratio."""
    n_classes, n_tiles, table = energy.n_classes, energy.basis.shape[1], energy.table
    aoi, pull, odds = n_classes + 1 + n_tiles, math.exp(f), flips.odds
    for spin in range(n_classes):
        ratio = entry(table, aoi + n_classes + 1, spin) / entry(table, n_classes + 1, spin)
        flips.own_odds[spin] = math.exp(e) * ratio
        flips.own_odds[n_classes + spin] = 1 / flips.own_odds[spin]
        for other in range(n_classes):
            outside, inside = entry(table, spin, other), entry(table, aoi + spin, other) * pull
            odds[spin, other], odds[n_classes + spin, other] = 1 / outside, outside
            odds[spin, n_classes + other] = inside
            odds[n_classes + spin, n_classes + other] = 1 / inside


@routine
def _bound(energy: Energy, flips: FlipTables) -> None:
    """Fill `flips.bounds`, from the least and the most that a site's normaliser can be.

    By Hölder's inequality it is greatest among like neighbours. The least gives every class its
    weakest edges. Both take each class's abundance at its extreme over the tiles.
    """
    n_classes, n_tiles, table = energy.n_classes, energy.basis.shape[1], energy.table
    extremes, sums = flips.extremes, flips.sums
    for region in range(2):
        first = region * (n_classes + 1 + n_tiles)
        for index in range(sums.size):
            sums[index // 5, index % 5] = 0
        for spin in range(n_classes):
            least = most = entry(table, first + n_classes + 1, spin)
            for tile in range(1, n_tiles):
                field = entry(table, first + n_classes + 1 + tile, spin)
                least, most = field if field < least else least, field if field > most else most
            weakest = np.inf
            for other in range(n_classes):
                factor, weight = entry(table, first + spin, other), most
                weakest = factor if factor < weakest else weakest
                for count in range(5):
                    sums[other, count] += weight
                    weight *= factor
            for count in range(5):
                sums[n_classes, count] += least
                least *= weakest
        for count in range(5):
            most = 0.0
            for other in range(n_classes):
                most = sums[other, count] if sums[other, count] > most else most
            extremes[region, count, 0], extremes[region, count, 1] = sums[n_classes, count], most
    for inside in range(5):
        for outside in range(5 - inside):
            census = 5 * inside + outside
            flips.bounds[0, census] = 1.001 * extremes[0, outside, 1] / extremes[1, inside, 0]
            flips.bounds[1, census] = 1.001 * extremes[1, inside, 1] / extremes[0, outside, 0]


@routine
def _redraw(
    stream: np.uint64,
    span: Integers,
    which: int,
    count: int,
    sites: Sites,
    energy: Energy,
    flips: FlipTables,
    batch: Batch,
) -> None:
    """Redraw each listed site under its other flag (`which` is 4), or after that a neighbour."""
    n_classes, itself, labels = energy.n_classes, np.uint8(which == 4), flips.labels
    shift = 0 if itself else offset(span, which)
    steps = span[2:6] if itself else next_offsets(span, which)
    north, south, west, east = (
        steps[0] + shift,
        steps[1] + shift,
        steps[2] + shift,
        steps[3] + shift,
    )
    rows, drawn, centres, none = batch.rows, flips.drawn[which], flips.shortlist, 2 * n_classes
    for index in range(count):
        centre = centres[index]
        site = np.uint64(centre + shift)
        drawn[index] = region = np.uint8(sites.regions[site] ^ itself)
        known = flips.rows[np.uint8(region & AOI)]
        rows[0, index] = known[labels[np.uint64(centre + north)]]
        rows[1, index] = known[labels[np.uint64(centre + south)]]
        rows[2, index] = known[labels[np.uint64(centre + west)]]
        rows[3, index] = known[labels[np.uint64(centre + east)]]
        rows[4, index] = known[np.uint64(none)] + (1 + sites.tiles[site]) * WIDTH
        batch.words[index] = stream_bits(stream, 5 * centre + which)
        if not itself:  # The site that it looks back at has been redrawn.
            rows[np.uint64(which ^ 1), index] = known[flips.drawn[4, index]]
    weigh(energy.table, flips.every[:count], np.bool_(False), batch)
    pick(count, n_classes, batch)
    for index in range(count):
        label = np.uint8(batch.drawn[index] + (n_classes if drawn[index] else 0))
        drawn[index] = np.uint8(none) if drawn[index] == ABSENT else label


@routine
def _weigh_redrawn(
    region: int, count: int, tiles: Bytes, table: Singles, flips: FlipTables, batch: Batch
) -> None:
    """Weigh each listed site, as if in this region and beside its redrawn neighbours."""
    rows, known = batch.rows, flips.rows[region]
    for index in range(count):
        for direction in range(4):
            rows[direction, index] = known[flips.drawn[direction, index]]
        rows[4, index] = known[-1] + (1 + tiles[np.uint64(flips.shortlist[index])]) * WIDTH
    weigh(table, flips.every[:count], np.bool_(False), batch)


@routine
def sweep_flags(
    rng: np.random.Generator,
    spans: Integers,
    sites: Sites,
    prior: Doubles,
    energy: Energy,
    work: Workspace,
    flips: FlipTables,
) -> int:
    """Offer every site a flip, in place. `prior` holds (e, f). Return how many took it."""
    _tabulate(energy, prior[0], prior[1], flips)
    _bound(energy, flips)
    n_classes, batch, team = energy.n_classes, work.batch, work.team
    spins, regions, needed = sites.spins, sites.regions, flips.needed
    labels, own_spins = part(flips.labels, team), part(spins, team)
    own_regions = part(regions, team)
    for site in range(labels.size):
        labels[site] = own_spins[site] + np.uint8(n_classes if own_regions[site] else 0)
    meet(team)
    count, flipped, stream = np.uint64(0), work.totals[:1], start_stream(rng)
    flipped[0] = 0
    for number in range(len(spans)):
        length = _shortlist(rng, spans[number], sites, batch.words, flips)
        for which in range(4, -1, -1):
            _redraw(stream, spans[number], which, length, sites, energy, flips, batch)
        # A flip is taken if the spins' normalising constant, over that after it, is as needed.
        for region in range(2):
            _weigh_redrawn(region, length, sites.tiles, energy.table, flips, batch)
            for index in range(length):
                own, normaliser = regions[np.uint64(flips.shortlist[index])], batch.sums[-1, index]
                needed[index] *= 1 / normaliser if own == region else normaliser
        for index in range(length):
            flips.taken[count] = flips.shortlist[index]
            count += np.uint64(needed[index] < 1)
        # A plane's flips take effect together, so the order of its sites does not matter.
        if ends_plane(spans, number, False):
            meet(team)
            for index in range(np.int64(count)):
                at = np.uint64(flips.taken[index])
                regions[at] ^= AOI
                flips.labels[at] = regions[at] * n_classes + spins[at]
            flipped[0] += count
            count = np.uint64(0)
            meet(team)
    add_up(flipped, team)
    return int(flipped[0])


@routine
def _shortlist(
    rng: np.random.Generator, span: Integers, sites: Sites, words: Words, flips: FlipTables
) -> int:
    """List the flips that some redraw could accept, and the ratio that each needs. Count them."""
    labels, odds, census = flips.labels, flips.odds, flips.census
    own, region = within(labels, span), within(sites.regions, span)
    north, south = around(labels, span, NORTH), around(labels, span, SOUTH)
    west, east = around(labels, span, WEST), around(labels, span, EAST)
    fill_words(rng, words[: own.size])
    count, places = np.uint64(0), listed(sites, span, PRESENT)
    for index in range(places.size):
        site = places[index]
        label, up, down, left, right = own[site], north[site], south[site], west[site], east[site]
        edges = odds[label, up] * odds[label, down] * odds[label, left] * odds[label, right]
        counted = np.uint8(census[up] + census[down] + census[left] + census[right])
        needed = (words[index] + 0.5) * 2.0**-32 / (flips.own_odds[label] * edges)
        flips.shortlist[count], flips.needed[count] = span[0] + site, needed
        count += np.uint64(needed < flips.bounds[region[site], counted])
    return int(np.int64(count))
