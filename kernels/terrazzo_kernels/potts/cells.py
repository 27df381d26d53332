"""Cells given spins, where a cell sees only the four corners of its square.

Default ("copy"): Pr(class q) = ρ c_q / 4 + (1 − ρ) π_q, with c_q the corners of class q.
Published ("softmax"): Pr(class q) ∝ exp(d c_q).
"""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Singles
from terrazzo_kernels.compiler import routine, step
from terrazzo_kernels.lanes import (
    WIDTH,
    exp,
    largest,
    load,
    padded,
    spread,
    store,
    where_above,
)
from terrazzo_kernels.potts.draws import in_blocks
from terrazzo_kernels.potts.layout import (
    EAST,
    MAX_SPAN,
    NORTH,
    NORTH_WEST,
    PRESENT,
    SOUTH,
    SOUTH_EAST,
    WEST,
    Sites,
    around,
    listed,
    offset,
    within,
)

# A square's corners fall into one of five patterns: the sizes of its groups of equal spins.
_PATTERNS = ((4, 0, 0, 0), (3, 1, 0, 0), (2, 2, 0, 0), (2, 1, 1, 0), (1, 1, 1, 1))
_EQUAL_PAIRS = (6, 3, 2, 1, 0)
_SQUARES = (NORTH_WEST, NORTH, WEST)  # where three of a site's squares are stored
D_PRIOR_SHAPE = D_PRIOR_RATE = 0.001
_CONJUGATE_ROUNDS = 2


class Cells(NamedTuple):
    """The cells of each square, the cell model's parameters, and working arrays."""

    counts: Singles  # in blocks, by square
    totals: Singles
    strength: Doubles  # one value: ρ or d
    mix: Doubles  # π
    mix_limit: float  # the most that π may give the first class
    by_corners: Doubles  # (class, c): cells of the class whose square has c corners of it
    by_pattern: Doubles  # cells whose square has each pattern
    # In blocks. Four rows are a cubic in how many of a square's other corners have the class: what
    # a cell's log weight gains if this corner has it too, or for the softmax its log normaliser.
    # The fifth is the normaliser's further gain where the other three all differ. The sixth is
    # where log weights start: at 0, and in the padding far below.
    gains: Singles
    ones: Singles  # in blocks, by spin: 1 for its own class
    sums: Singles
    shares: Singles  # by site of a span


def make_cells(counts: Singles, strength: float, mix_limit: float = 1.0) -> Cells:
    """`counts` is by (square, class)."""
    n_classes, class_totals = counts.shape[1], counts.sum(axis=0, dtype=float) + 1
    zeros = np.zeros((5, n_classes))
    return Cells(
        counts=in_blocks(counts),
        totals=counts.sum(axis=1),
        strength=np.array([strength]),
        mix=class_totals / class_totals.sum(),
        mix_limit=mix_limit,
        by_corners=np.zeros((n_classes, 5)),
        by_pattern=np.zeros(5),
        gains=np.hstack([in_blocks(zeros), in_blocks(zeros[:1], -1e30)]),
        ones=in_blocks(np.eye(n_classes + 1, n_classes)),
        sums=np.zeros((5, padded(n_classes)), np.float32),
        shares=np.zeros(MAX_SPAN, np.float32),
    )


@routine
def _log_normaliser(pattern: int, d: float, n_classes: int) -> float:
    """log Σ exp(d c_q), for a pattern that this many classes can make."""
    groups = _PATTERNS[pattern]
    total, unseen = 0.0, n_classes
    for size in groups:
        if size:
            total += math.exp(d * (size - groups[0]))
            unseen -= 1
    return d * groups[0] + math.log(total + max(unseen, 0) * math.exp(-d * groups[0]))


@routine
def tabulate(cells: Cells, copies: bool) -> None:
    """Refresh `cells.gains`, after the parameters change."""
    n_classes, strength = cells.mix.size, cells.strength[0]
    values = cells.by_pattern  # as working room; it is counted afresh before it is used
    for pattern in range(0 if copies else 5):
        values[pattern] = _log_normaliser(pattern, strength, n_classes)
    none, one, two = 0.0, values[2] - values[3], values[1] - values[3]
    three, unpaired = values[0] - values[1], values[3] - values[4] - one
    for spin in range(n_classes):
        if copies:
            stray = ((1 - strength) * cells.mix[spin] + 1e-30) / (strength / 4 + 1e-30)
            none, one = math.log1p(1 / stray), math.log1p(1 / (stray + 1))
            two, three = math.log1p(1 / (stray + 2)), math.log1p(1 / (stray + 3))
        gains = cells.gains[spin // WIDTH, spin % WIDTH :]
        # The cubic through those four values, in Newton's form.
        gains[0], gains[WIDTH], gains[2 * WIDTH] = none, one - none, (two - 2 * one + none) / 2
        gains[3 * WIDTH], gains[4 * WIDTH] = (three - 3 * two + 3 * one - none) / 6, unpaired


@step
def _like(ones: Singles, block: int, first: int, second: int, third: int) -> Singles:
    """For eight classes, how many of three corners have each."""
    pair = load(ones, block, first * WIDTH) + load(ones, block, second * WIDTH)
    return pair + load(ones, block, third * WIDTH)


@step
def _cubic(like: Singles, terms: tuple[Singles, Singles, Singles, Singles]) -> Singles:
    return terms[0] + like * (
        terms[1] + (like - spread(1)) * (terms[2] + (like - spread(2)) * terms[3])
    )


@routine
def weigh_cells(span: Integers, sites: Sites, cells: Cells, copies: bool, weights: Singles) -> None:
    """For each class at a span's present sites, write the likelihood of their four squares."""
    ones, gains, counts, shares = cells.ones, cells.gains, cells.counts, cells.shares
    places, spins, d = listed(sites, span, PRESENT), sites.spins, spread(cells.strength[0])
    count = places.size
    for corner in range(4):
        beside, above = WEST + corner % 2, NORTH + corner // 2
        first, second = around(spins, span, beside), around(spins, span, above)
        third = around(spins, span, NORTH_WEST + corner)
        start = span[0] + (offset(span, _SQUARES[corner]) if corner < 3 else 0)
        totals = cells.totals[start:]
        for at in range(0 if copies else first.size):
            one, two, three, total = first[at], second[at], third[at], totals[at]
            shares[at] = np.float32(0) if (one == two) | (one == three) | (two == three) else total
        for block in range(len(weights)):
            terms = (
                load(gains, block, 0),
                load(gains, block, WIDTH),
                load(gains, block, 2 * WIDTH),
                load(gains, block, 3 * WIDTH),
            )
            unpaired, nothing = load(gains, block, 4 * WIDTH), load(gains, block, 5 * WIDTH)
            for site in range(count):
                at = places[site]
                like = _like(ones, block, first[at], second[at], third[at])
                here, gain = load(counts, block, (start + at) * WIDTH), _cubic(like, terms)
                if copies:
                    gain = here * gain
                else:
                    gain = (
                        here * d - spread(totals[at]) * gain - spread(shares[at]) * unpaired * like
                    )
                before = load(weights, block, site * WIDTH) if corner else nothing
                store(weights, block, site * WIDTH, before + gain)
    for block in range(len(weights)):
        for site in range(count):
            top = largest(load(weights, block, site * WIDTH))
            shares[site] = shares[site] if block and shares[site] > top else top
    for block in range(len(weights)):
        for site in range(count):
            logs = load(weights, block, site * WIDTH) - spread(shares[site])
            store(weights, block, site * WIDTH, exp(logs))


@routine
def count_by_corners(spans: Integers, sites: Sites, cells: Cells) -> None:
    """Fill `cells.by_corners`."""
    spins, ones, sums, table = sites.spins, cells.ones, cells.sums, cells.by_corners
    for index in range(table.size):
        table[index // 5, index % 5] = 0
    for number in range(len(spans)):
        span = spans[number]
        own, east = within(spins, span), around(spins, span, EAST)
        south, opposite = around(spins, span, SOUTH), around(spins, span, SOUTH_EAST)
        start, places = span[0], listed(sites, span, PRESENT)
        for block in range(len(ones)):
            # Cells with at least so many corners of their class.
            every = one = two = three = four = zero = spread(0)
            for index in range(places.size):
                site = places[index]
                others = _like(ones, block, east[site], south[site], opposite[site])
                like = others + load(ones, block, own[site] * WIDTH)
                count = load(cells.counts, block, (start + site) * WIDTH)
                every = every + count
                one = one + where_above(like, spread(0.5), count, zero)
                two = two + where_above(like, spread(1.5), count, zero)
                three = three + where_above(like, spread(2.5), count, zero)
                four = four + where_above(like, spread(3.5), count, zero)
            store(sums, 0, block * WIDTH, every - one)
            store(sums, 1, block * WIDTH, one - two)
            store(sums, 2, block * WIDTH, two - three)
            store(sums, 3, block * WIDTH, three - four)
            store(sums, 4, block * WIDTH, four)
        for spin in range(len(table)):
            for corners in range(5):
                table[spin, corners] += sums[corners, spin]


@step
def _matches(first: np.uint8, second: np.uint8, third: np.uint8, spin: np.uint8) -> np.uint8:
    return np.uint8(np.uint8(first == spin) + np.uint8(second == spin) + np.uint8(third == spin))


@routine
def count_by_pattern(spans: Integers, spins: Bytes, cells: Cells) -> None:
    """Fill `cells.by_pattern`."""
    for pattern in range(5):
        cells.by_pattern[pattern] = 0
        wanted = np.uint8(_EQUAL_PAIRS[pattern])
        for span in spans:
            own, east = within(spins, span), around(spins, span, EAST)
            south, opposite = around(spins, span, SOUTH), around(spins, span, SOUTH_EAST)
            totals, total = within(cells.totals, span), np.float32(0)
            for site in range(own.size):
                equal_pairs = np.uint8(
                    _matches(east[site], south[site], opposite[site], own[site])
                    + np.uint8(east[site] == south[site])
                    + np.uint8(east[site] == opposite[site])
                    + np.uint8(south[site] == opposite[site])
                )
                count = totals[site]
                total += count if equal_pairs == wanted else np.float32(0)
            cells.by_pattern[pattern] += total


@routine
def update_copying(rng: np.random.Generator, cells: Cells) -> None:
    """Redraw ρ and π given `cells.by_corners`. Both are conjugate once cells have a source."""
    for _ in range(_CONJUGATE_ROUNDS):
        rho, first, copied, strays, rest = cells.strength[0], cells.mix[0], 0.0, 0.0, 0.0
        for spin in range(cells.mix.size):
            stray_weight = (1 - rho) * cells.mix[spin]
            class_strays = cells.by_corners[spin, 0]
            for corners in range(1, 5):
                count = int(cells.by_corners[spin, corners])
                chance = stray_weight / (stray_weight + rho * corners / 4)
                drawn = rng.binomial(count, chance)
                class_strays += drawn
                copied += count - drawn
            strays += class_strays
            cells.mix[spin] = rng.standard_gamma(1 + class_strays)
            rest += cells.mix[spin] if spin else 0.0
        # The first share is independent of how the others divide the rest.
        drawn_first = cells.mix[0] / (cells.mix[0] + rest)
        cells.mix[0] = drawn_first if drawn_first <= cells.mix_limit else first
        for spin in range(1, cells.mix.size):
            cells.mix[spin] *= (1 - cells.mix[0]) / rest
        copy_weight = rng.standard_gamma(1 + copied)
        cells.strength[0] = copy_weight / (copy_weight + rng.standard_gamma(1 + strays))


@routine
def propose_d(rng: np.random.Generator, d: float, n_cells: float) -> tuple[float, float]:
    """Draw from a gamma centred on d. Return it, and the log ratio of priors and proposals."""
    # The relative step matches the posterior's width, which grows again as d nears 0.
    shape = 2 + n_cells * 10.0 ** (-0.7 - 2 * rng.random() ** 4)
    proposed = d * rng.standard_gamma(shape) / shape
    change = math.log(proposed / d)
    prior = (D_PRIOR_SHAPE - 1) * change - D_PRIOR_RATE * (proposed - d)
    return proposed, prior + (1 - 2 * shape) * change + shape * (proposed / d - d / proposed)


@routine
def update_d(rng: np.random.Generator, cells: Cells) -> bool:
    """One Metropolis-Hastings step for d, given both tables of counts."""
    d, n_classes = cells.strength[0], cells.mix.size
    n_cells = 0.0
    for pattern in range(5):
        n_cells += cells.by_pattern[pattern]
    proposed, log_ratio = propose_d(rng, d, n_cells)
    for count in range(5):
        for spin in range(n_classes):
            log_ratio += (proposed - d) * count * cells.by_corners[spin, count]
    for pattern in range(5):
        log_ratio -= cells.by_pattern[pattern] * (
            _log_normaliser(pattern, proposed, n_classes) - _log_normaliser(pattern, d, n_classes)
        )
    accepted = math.log(rng.random()) < log_ratio
    if accepted:
        cells.strength[0] = proposed
    return accepted
