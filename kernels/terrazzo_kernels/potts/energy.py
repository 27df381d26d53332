"""The Potts energy: spins given flags, for any number of classes.

Its energy is one vector of parameters: θ of each pair in the background, the same in the AOI, then
each class's abundance in the background, and the same in the AOI. Pairs run (0, 1), (0, 2), ...,
(1, 2), ... The sufficient statistics (edges of each pair, spins of each class) share that order.
An absent site has the region ABSENT and the spin Q.
"""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Singles, Words
from terrazzo_kernels.compiler import inlined, routine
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
from terrazzo_kernels.team import Team, add_up, alone


class Workspace(NamedTuple):
    """The energy as matrices, working arrays for one span, and the thread's team."""

    theta: Singles  # (region, class, class)
    abundance: Singles  # (region, class)
    log_weights: Singles  # (class, site)
    per_site: Singles
    neighbours: Singles  # (one of four classes, site)
    words: Words
    edges: Words  # (direction, label, label), where label = region * Q + spin
    sums: Doubles  # a few counts to add up over the team
    team: Team


def make_workspace(n_classes: int) -> Workspace:
    labels = 3 * n_classes + 1
    return Workspace(
        theta=np.zeros((2, n_classes, n_classes), np.float32),
        abundance=np.zeros((2, n_classes), np.float32),
        log_weights=np.zeros((n_classes, MAX_SPAN), np.float32),
        per_site=np.zeros(MAX_SPAN, np.float32),
        neighbours=np.zeros((4, MAX_SPAN), np.float32),
        words=np.zeros(MAX_SPAN, np.uint32),
        edges=np.zeros((2, labels, labels), np.uint32),
        sums=np.zeros(5),
        team=alone(),
    )


@routine
def pair_index(region: int, first: int, second: int, n_classes: int) -> int:
    """Locate θ of two different classes in the parameter vector."""
    low, high = min(first, second), max(first, second)
    pair = low * (2 * n_classes - low - 1) // 2 + high - low - 1
    return region * (n_classes * (n_classes - 1) // 2) + pair


@routine
def abundance_index(region: int, spin: int, n_classes: int) -> int:
    """Locate a class's abundance in the parameter vector."""
    return n_classes * (n_classes - 1 + region) + spin


@routine
def unpack(parameters: Doubles, work: Workspace) -> None:
    """Spread a parameter vector into `work.theta` and `work.abundance`."""
    n_classes = work.abundance.shape[1]
    for region in range(2):
        for spin in range(n_classes):
            work.abundance[region, spin] = parameters[abundance_index(region, spin, n_classes)]
            for other in range(spin):
                theta = parameters[pair_index(region, spin, other, n_classes)]
                work.theta[region, spin, other] = work.theta[region, other, spin] = theta


@routine
def set_energy_weights(span: Integers, spins: Bytes, regions: Bytes, work: Workspace) -> None:
    """Set `work.log_weights` to the unpacked energy's conditional for each site of a span."""
    n_classes = work.log_weights.shape[0]
    region = within(regions, span)
    for candidate in range(n_classes):
        outside, inside = work.abundance[0, candidate], work.abundance[1, candidate]
        row = work.log_weights[candidate]
        for site in range(region.size):
            row[site] = inside if region[site] == AOI else outside

    north, north_region = around(spins, span, NORTH), around(regions, span, NORTH)
    south, south_region = around(spins, span, SOUTH), around(regions, span, SOUTH)
    west, west_region = around(spins, span, WEST), around(regions, span, WEST)
    east, east_region = around(spins, span, EAST), around(regions, span, EAST)
    # Four classes at a time, to read and write the weights less often.
    for first in range(0, n_classes, 4):
        for other in range(min(4, n_classes - first)):
            spin, neighbours = np.uint8(first + other), work.neighbours[other]
            for site in range(region.size):
                neighbours[site] = np.uint8(
                    np.uint8((north[site] == spin) & (north_region[site] == region[site]))
                    + np.uint8((south[site] == spin) & (south_region[site] == region[site]))
                    + np.uint8((west[site] == spin) & (west_region[site] == region[site]))
                    + np.uint8((east[site] == spin) & (east_region[site] == region[site]))
                )
        a, b, c, d = work.neighbours[0], work.neighbours[1], work.neighbours[2], work.neighbours[3]
        for candidate in range(n_classes):
            out = _four(work.theta[0, candidate], first)
            aoi = _four(work.theta[1, candidate], first)
            row = work.log_weights[candidate]
            for site in range(region.size):
                outside = a[site] * out[0] + b[site] * out[1] + c[site] * out[2] + d[site] * out[3]
                inside = a[site] * aoi[0] + b[site] * aoi[1] + c[site] * aoi[2] + d[site] * aoi[3]
                row[site] += inside if region[site] == AOI else outside


@inlined
def _four(values: Singles, first: int) -> tuple[np.float32, ...]:
    """Four values in a row, with 0 past the end."""
    zero, left = np.float32(0), values.size - first
    return (
        values[first],
        values[first + 1] if left > 1 else zero,
        values[first + 2] if left > 2 else zero,
        values[first + 3] if left > 3 else zero,
    )


@routine
def exp_of_negative(value: np.float32) -> np.float32:
    """exp for values up to 0, in arithmetic that vectorises. The absolute error is below 1e-5."""
    small = max(value, np.float32(-40)) * np.float32(1 / 64)
    series = np.float32(1 / 6) + small * np.float32(1 / 24)
    result = np.float32(1) + small * (np.float32(1) + small * (np.float32(0.5) + small * series))
    for _ in range(6):
        result *= result
    return result


@routine
def draw_spins(
    rng: np.random.Generator, span: Integers, spins: Bytes, regions: Bytes, work: Workspace
) -> None:
    """Redraw a span's spins in place from `work.log_weights`, which is used up."""
    n_classes = work.log_weights.shape[0]
    spin, region = within(spins, span), within(regions, span)
    largest = work.per_site
    for site in range(spin.size):
        largest[site] = -np.inf
    for candidate in range(n_classes):
        row = work.log_weights[candidate]
        for site in range(spin.size):
            largest[site] = row[site] if row[site] > largest[site] else largest[site]
    for candidate in range(n_classes):
        row = work.log_weights[candidate]
        for site in range(spin.size):
            row[site] = exp_of_negative(row[site] - largest[site])
    for candidate in range(1, n_classes):
        row, previous = work.log_weights[candidate], work.log_weights[candidate - 1]
        for site in range(spin.size):
            row[site] += previous[site]

    words, total, target = work.words[: spin.size], work.log_weights[n_classes - 1], work.per_site
    fill_words(rng, words)
    for site in range(spin.size):
        uniform = (np.float32(np.int32(words[site] >> 9)) + np.float32(0.5)) * np.float32(2.0**-23)
        target[site] = uniform * total[site] if region[site] != ABSENT else np.float32(-1)
        spin[site] = 0 if region[site] != ABSENT else n_classes
    for candidate in range(n_classes - 1):
        row = work.log_weights[candidate]
        for site in range(spin.size):
            spin[site] += np.uint8(row[site] < target[site])


@routine
def count_statistics(
    spans: Integers, spins: Bytes, regions: Bytes, work: Workspace, statistics: Doubles
) -> None:
    """Write the energy's sufficient statistics into `statistics`."""
    n_classes = work.log_weights.shape[0]
    across, down = work.edges[0], work.edges[1]
    for first in range(across.shape[0]):
        for second in range(across.shape[0]):
            across[first, second] = down[first, second] = 0
    step = np.uint64(n_classes)
    for span in spans:
        spin, region = within(spins, span), within(regions, span)
        east, east_region = around(spins, span, EAST), around(regions, span, EAST)
        south, south_region = around(spins, span, SOUTH), around(regions, span, SOUTH)
        for site in range(spin.size):
            label = region[site] * step + spin[site]
            across[label, east_region[site] * step + east[site]] += 1
            down[label, south_region[site] * step + south[site]] += 1

    for index in range(statistics.size):
        statistics[index] = 0
    for flag in range(2):
        for first in range(n_classes):
            row = flag * n_classes + first
            for column in range(across.shape[0]):
                statistics[abundance_index(flag, first, n_classes)] += across[row, column]
            for second in range(n_classes):
                if second != first:
                    column = flag * n_classes + second
                    edges = across[row, column] + down[row, column]
                    statistics[pair_index(flag, first, second, n_classes)] += edges
    add_up(statistics, work.team)
