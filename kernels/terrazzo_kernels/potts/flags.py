"""Flags given spins, by local exchange steps.

Flipping a flag changes the field's normalising constant by an expectation over the site's four
neighbours. A scratch redraw of those under the flipped flag stands in for it, so that a flip
costs the same on any lattice. A site's label is region * Q + spin.
"""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers
from terrazzo_kernels.compiler import inlined, routine
from terrazzo_kernels.potts.field import Workspace
from terrazzo_kernels.potts.layout import (
    ABSENT,
    AOI,
    EAST,
    NORTH,
    SOUTH,
    WEST,
    around,
    next_offsets,
    offset,
    within,
)
from terrazzo_kernels.random import fill_words


class FlipTables(NamedTuple):
    """What a flip needs of the parameters, tabulated."""

    labels: Bytes  # by site
    factors: Doubles  # (region, neighbour's label, class): exp θ, or 1 across a border
    abundance: Doubles  # exp a
    odds: Doubles  # (label, neighbour's label): that edge's part in a flip's ratio
    census: Bytes  # by label: 1 in the background, 5 in the AOI, 0 if absent
    extremes: Doubles  # (region, neighbours in it, least or greatest): the site's normaliser
    bounds: Doubles  # (region, sum of four census values): the most that the rest can be
    cumulative: Doubles  # by class


def make_flip_tables(n_classes: int, size: int) -> FlipTables:
    labels = 3 * n_classes + 1
    return FlipTables(
        labels=np.zeros(size, np.uint8),
        factors=np.ones((2, labels, n_classes)),
        abundance=np.ones(n_classes),
        odds=np.ones((labels, labels)),
        census=np.repeat(np.array([1, 5, 0], np.uint8), [n_classes, n_classes, n_classes + 1]),
        extremes=np.zeros((2, 5, 2)),
        bounds=np.zeros((3, 25)),
        cumulative=np.zeros(n_classes),
    )


@routine
def _tabulate(work: Workspace, e: float, f: float, tables: FlipTables) -> None:
    n_classes = tables.abundance.size
    for spin in range(n_classes):
        tables.abundance[spin] = math.exp(work.abundance[spin])
    pull = math.exp(f)
    for region in range(2):
        for other in range(n_classes):
            label = region * n_classes + other
            for spin in range(n_classes):
                factor = math.exp(work.theta[region, spin, other])
                tables.factors[region, label, spin] = factor
                joining = factor * pull if region == AOI else factor
                tables.odds[(1 - region) * n_classes + spin, label] = joining
                tables.odds[region * n_classes + spin, label] = 1 / joining

    # By Hölder's inequality, the normaliser is greatest when all neighbours are alike.
    for region in range(2):
        factors = tables.factors[region, region * n_classes : (region + 1) * n_classes]
        for count in range(5):
            least = greatest = 0.0
            for first in range(n_classes):
                weakest, total = 1.0, 0.0
                for second in range(n_classes):
                    weakest = min(weakest, factors[second, first])
                    total += tables.abundance[second] * factors[first, second] ** count
                least += tables.abundance[first] * weakest**count
                greatest = max(greatest, total)
            tables.extremes[region, count, 0], tables.extremes[region, count, 1] = least, greatest
    prior, extremes = math.exp(e), tables.extremes
    for inside in range(5):
        for outside in range(5 - inside):
            census = 5 * inside + outside
            tables.bounds[0, census] = extremes[0, outside, 1] / extremes[1, inside, 0] * prior
            tables.bounds[1, census] = extremes[1, inside, 1] / extremes[0, outside, 0] / prior


@inlined
def _normaliser(site: int, steps: Integers, region: int, tables: FlipTables) -> float:
    """Sum the field's weights at a site, leaving the running sums in `tables.cumulative`."""
    factors, labels = tables.factors[region], tables.labels
    north, south = factors[labels[site + steps[NORTH]]], factors[labels[site + steps[SOUTH]]]
    west, east = factors[labels[site + steps[WEST]]], factors[labels[site + steps[EAST]]]
    total = 0.0
    for spin in range(tables.abundance.size):
        total += tables.abundance[spin] * north[spin] * south[spin] * west[spin] * east[spin]
        tables.cumulative[spin] = total
    return total


@routine
def _redraw(
    rng: np.random.Generator, site: int, steps: Integers, region: int, tables: FlipTables
) -> None:
    target = rng.random() * _normaliser(site, steps, region, tables)
    label = region * tables.abundance.size
    for spin in range(tables.abundance.size - 1):
        label += tables.cumulative[spin] < target
    tables.labels[site] = label


@routine
def _normaliser_ratio(
    rng: np.random.Generator, site: int, span: Integers, regions: Bytes, tables: FlipTables
) -> float:
    """Estimate the field's normalising constant as it is, over that with this flag flipped."""
    labels, steps, region = tables.labels, span[2:6], np.int64(regions[site])
    own = labels[site]
    kept = (
        labels[site + steps[NORTH]],
        labels[site + steps[SOUTH]],
        labels[site + steps[WEST]],
        labels[site + steps[EAST]],
    )
    _redraw(rng, site, steps, 1 - region, tables)
    for direction in range(4):
        neighbour = site + offset(span, direction)
        if regions[neighbour] != ABSENT:
            steps_there = next_offsets(span, direction)
            _redraw(rng, neighbour, steps_there, np.int64(regions[neighbour]), tables)
    ratio = _normaliser(site, steps, region, tables) / _normaliser(site, steps, 1 - region, tables)
    labels[site] = own
    for direction in range(4):
        labels[site + steps[direction]] = kept[direction]
    return ratio


@routine
def sweep_flags(
    rng: np.random.Generator,
    spans: Integers,
    spins: Bytes,
    regions: Bytes,
    e: float,
    f: float,
    work: Workspace,
    tables: FlipTables,
) -> int:
    """Offer every site a flip, in place, given the unpacked field. Return how many took it."""
    _tabulate(work, e, f, tables)
    n_classes, labels = tables.abundance.size, tables.labels
    odds, census = tables.odds, tables.census
    for site in range(labels.size):
        labels[site] = regions[site] * np.uint8(n_classes) + spins[site]
    flips, prior = 0, math.exp(e)
    for span in spans:
        own, region = within(labels, span), within(regions, span)
        north, south = around(labels, span, NORTH), around(labels, span, SOUTH)
        west, east = around(labels, span, WEST), around(labels, span, EAST)
        words = work.words[: own.size]
        fill_words(rng, words)
        for site in range(own.size):
            label, up, down, left, right = (
                own[site],
                north[site],
                south[site],
                west[site],
                east[site],
            )
            edges = odds[label, up] * odds[label, down] * odds[label, left] * odds[label, right]
            counted = np.uint8(census[up] + census[down] + census[left] + census[right])
            uniform = words[site] * 2.0**-32
            # Most flips fail whatever the redraw would give, so they are spared it.
            if uniform >= edges * tables.bounds[region[site], counted]:
                continue
            ratio = edges * (1 / prior if region[site] == AOI else prior)
            if uniform < ratio * _normaliser_ratio(rng, span[0] + site, span, regions, tables):
                region[site] = 1 - region[site]
                own[site] = region[site] * n_classes + spins[span[0] + site]
                flips += 1
    return flips
