"""The Potts energy: spins given regions, for any number of classes and of regions.

Its parameters are one vector, with a stretch for each region: θ of each pair, in the order (0, 1),
(0, 2), ..., (1, 2), ..., and then each class's abundance in each term of a basis. The first term is
constant, and the others are slow trends. The sufficient statistics (edges of each pair, spins of
each class summed against each term) share that order.
"""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Singles, Words
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.lanes import WIDTH, exp, larger, load, spread, store
from terrazzo_kernels.potts.draws import Batch, in_blocks, make_batch, pick, weigh
from terrazzo_kernels.potts.layout import (
    ABSENT,
    EAST,
    FREE,
    PRESENT,
    SOUTH,
    Sites,
    around,
    ends_plane,
    listed,
    within,
)
from terrazzo_kernels.random import fill_words
from terrazzo_kernels.team import Team, add_up, alone, meet

MAX_LOG = 16.0  # of one factor, so that five multiply within single precision


class Energy(NamedTuple):
    """The parameters as factors of a spin's weight."""

    n_classes: int
    n_regions: int
    # (term, tile). Values are multiples of a power of two, so that their sums are exact.
    basis: Doubles
    # Both are in blocks. Each region has Q rows for θ with a neighbour's spin, and one for no
    # neighbour. Then the logs have a row of abundances for each term, and the table for each tile.
    logs: Singles
    table: Singles


class Workspace(NamedTuple):
    """Working arrays, and the thread's team."""

    batch: Batch
    counts: Words  # (2, spin × row of the table). Two halves of a count do not wait for each other.
    totals: Doubles  # a few counts to add up over the team
    team: Team


def make_energy(n_classes: int, n_regions: int, basis: Doubles) -> Energy:
    terms, tiles = basis.shape
    logs = in_blocks(np.zeros((n_regions * (n_classes + 1 + terms), n_classes)))
    # The padding's abundance is nothing.
    by_row = logs.reshape(len(logs), n_regions, -1, WIDTH)
    by_row[:, :, n_classes + 1] = in_blocks(np.zeros((1, n_classes)), -1e30)[:, None]
    table = in_blocks(np.zeros((n_regions * (n_classes + 1 + tiles), n_classes)))
    return Energy(n_classes, n_regions, np.ascontiguousarray(basis, float), logs, table)


def make_workspace(energy: Energy) -> Workspace:
    counts = np.zeros((2, energy.table.shape[1] // WIDTH * energy.n_classes), np.uint32)
    return Workspace(make_batch(energy.n_classes), counts, np.zeros(5), alone())


@routine
def unpack(parameters: Doubles, energy: Energy) -> None:
    """Turn a parameter vector into the energy's `table`."""
    n_classes, (terms, tiles) = np.uint64(energy.n_classes), energy.basis.shape
    logs, table, width, index = energy.logs, energy.table, np.uint64(WIDTH), np.uint64(0)
    one, edges = np.uint64(1), energy.n_classes + 1
    for region in range(energy.n_regions):
        start = np.uint64(region * (edges + terms))
        for spin in range(n_classes):
            for other in range(spin + one, n_classes):
                theta = parameters[index] if parameters[index] > -MAX_LOG else -MAX_LOG
                logs[other // width, (start + spin) * width + other % width] = theta
                logs[spin // width, (start + other) * width + spin % width] = theta
                index += one
        for row in range(start + n_classes + one, start + np.uint64(edges + terms)):
            for spin in range(n_classes):
                logs[spin // width, row * width + spin % width] = parameters[index]
                index += one
        first = region * (edges + terms) * WIDTH
        for block in range(len(table)):
            for place in range(edges + tiles):
                total = load(logs, block, first + min(place, edges - 1) * WIDTH)
                for term in range(terms if place >= edges else 0):
                    weight = spread(energy.basis[term, np.uint64(place - edges)])
                    total = total + weight * load(logs, block, first + (edges + term) * WIDTH)
                bounded = spread(0) - larger(spread(0) - total, spread(-MAX_LOG))
                store(table, block, (region * (edges + tiles) + place) * WIDTH, exp(bounded))


@routine
def look_around(
    span: Integers, spins: Bytes, sites: Sites, n_classes: int, n_tiles: int, rows: Words
) -> None:
    """List the table's five rows for each site of a span. Borders join nothing."""
    region, tile, own = within(sites.regions, span), within(sites.tiles, span), rows[4]
    none, stride = np.uint8(n_classes), np.uint16((n_classes + 1 + n_tiles) * WIDTH)
    for site in range(region.size):
        own[site] = np.uint8(0 if region[site] == ABSENT else region[site]) * stride
    for direction in range(4):
        spin, its_region = around(spins, span, direction), around(sites.regions, span, direction)
        near = rows[direction]
        for site in range(region.size):
            seen = spin[site]
            near[site] = own[site] + (seen if its_region[site] == region[site] else none) * WIDTH
    for site in range(region.size):
        own[site] += (none + 1 + tile[site]) * WIDTH


@routine
def redraw(
    rng: np.random.Generator,
    span: Integers,
    spins: Bytes,
    sites: Sites,
    real: np.bool_,
    energy: Energy,
    batch: Batch,
) -> None:
    """Redraw a span in place. For `real` spins, the batch must hold the cells' likelihood."""
    spin, places = within(spins, span), listed(sites, span, PRESENT if real else FREE)
    look_around(span, spins, sites, energy.n_classes, energy.basis.shape[1], batch.rows)
    weigh(energy.table, places, real, batch)
    fill_words(rng, batch.words[: places.size + places.size % 2])
    pick(places.size, energy.n_classes, batch)
    for site in range(places.size):
        spin[places[site]] = batch.drawn[site]


@routine
def sweep_prior(
    rng: np.random.Generator,
    spans: Integers,
    spins: Bytes,
    sites: Sites,
    sweeps: int,
    energy: Energy,
    work: Workspace,
) -> None:
    """Redraw the free `spins` in place, from the energy alone, `sweeps` times over."""
    # A random direction makes the run reversible, which the exchange ratio assumes.
    backwards = rng.random() < 0.5
    for number in range(sweeps * len(spans)):
        index = len(spans) - 1 - number % len(spans) if backwards else number % len(spans)
        redraw(rng, spans[index], spins, sites, np.bool_(False), energy, work.batch)
        if ends_plane(spans, index, backwards):
            meet(work.team)


@routine
def count_statistics(
    spans: Integers,
    spins: Bytes,
    sites: Sites,
    energy: Energy,
    work: Workspace,
    statistics: Doubles,
) -> None:
    """Write the sufficient statistics of `spins`. `work.counts` keeps like spins' edges too."""
    n_classes, (terms, tiles) = energy.n_classes, energy.basis.shape
    across, down, rows = work.counts[0], work.counts[1], work.batch.rows
    for index in range(across.size):
        across[index] = down[index] = 0
    n_rows, width = np.uint64(across.size // n_classes), np.uint64(WIDTH)
    for number in range(len(spans)):
        spin = within(spins, spans[number])
        look_around(spans[number], spins, sites, n_classes, tiles, rows)
        east, south, own = rows[EAST], rows[SOUTH], rows[4]
        places = listed(sites, spans[number], PRESENT)
        for site in range(places.size):
            at = places[site]
            start = spin[at] * n_rows
            across[start + east[at] // width] += 1
            down[start + south[at] // width] += 1
            (down if site & 1 else across)[start + own[at] // width] += 1
    for index in range(across.size):
        across[index] += down[index]

    index, length = 0, across.size // n_classes
    for region in range(energy.n_regions):
        row = region * (n_classes + 1 + tiles)
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                one = across[np.uint64(first * length + row + second)]
                statistics[index] = one + across[np.uint64(second * length + row + first)]
                index += 1
        for term in range(terms):
            for first in range(n_classes):
                counts, total = across[first * length + row + n_classes + 1 :], 0.0
                for tile in range(tiles):
                    total += np.int32(counts[tile]) * energy.basis[term, tile]
                statistics[index] = total
                index += 1
    add_up(statistics, work.team)
