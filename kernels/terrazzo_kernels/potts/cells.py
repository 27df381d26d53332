"""Cells given spins, where a cell sees only the four corners of its square.

Default ("copy"): Pr(class q) = ρ c_q / 4 + (1 − ρ) π_q, with c_q the corners of class q.
Published ("softmax"): Pr(class q) ∝ exp(d c_q).
"""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Singles
from terrazzo_kernels.compiler import inlined, routine
from terrazzo_kernels.potts.layout import (
    EAST,
    NORTH,
    NORTH_EAST,
    NORTH_WEST,
    SOUTH,
    SOUTH_EAST,
    SOUTH_WEST,
    WEST,
    around,
    offset,
    within,
)

# A square's corners fall into one of five patterns: the sizes of its groups of equal spins.
_PATTERNS = ((4, 0, 0, 0), (3, 1, 0, 0), (2, 2, 0, 0), (2, 1, 1, 0), (1, 1, 1, 1))
_EQUAL_PAIRS = (6, 3, 2, 1, 0)
D_PRIOR_SHAPE = D_PRIOR_RATE = 0.001
_CONJUGATE_ROUNDS = 2


class Cells(NamedTuple):
    """The cells of each square, the cell model's parameters, and working arrays."""

    counts: Singles  # (class, square)
    totals: Singles
    strength: Doubles  # one value: ρ or d
    mix: Doubles  # π
    mix_limit: float  # the most that π may give the first class
    by_corners: Doubles  # (class, c): cells of the class whose square has c corners of it
    by_pattern: Doubles  # cells whose square has each pattern
    gains: Singles  # (class, c): the change in a cell's log probability from c to c + 1
    normalisers: Singles  # by pattern: log Σ exp(d c_q)


def make_cells(counts: Singles, strength: float, mix_limit: float = 1.0) -> Cells:
    n_classes = len(counts)
    class_totals = counts.sum(axis=1, dtype=float) + 1
    return Cells(
        counts=counts,
        totals=counts.sum(axis=0),
        strength=np.array([strength]),
        mix=class_totals / class_totals.sum(),
        mix_limit=mix_limit,
        by_corners=np.zeros((n_classes, 5)),
        by_pattern=np.zeros(5),
        gains=np.zeros((n_classes, 4), np.float32),
        normalisers=np.zeros(5, np.float32),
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
    """Refresh the tables that `add_cell_weights` reads, after the parameters change."""
    n_classes, strength = cells.mix.size, cells.strength[0]
    if copies:
        for spin in range(n_classes):
            stray = (1 - strength) * cells.mix[spin] + 1e-30
            for corners in range(4):
                gain = math.log1p(strength / 4 / (strength * corners / 4 + stray))
                cells.gains[spin, corners] = gain
    else:
        for pattern in range(5):
            cells.normalisers[pattern] = _log_normaliser(pattern, strength, n_classes)


@routine
def add_cell_weights(
    span: Integers, spins: Bytes, cells: Cells, copies: bool, log_weights: Singles
) -> None:
    """Add, to each class's log weight at a span's sites, the cells of the four squares around."""
    for square, beside, opposite, above in (
        (offset(span, NORTH_WEST), WEST, NORTH_WEST, NORTH),
        (offset(span, NORTH), EAST, NORTH_EAST, NORTH),
        (offset(span, WEST), WEST, SOUTH_WEST, SOUTH),
        (np.int64(0), EAST, SOUTH_EAST, SOUTH),
    ):
        first, second = around(spins, span, beside), around(spins, span, opposite)
        third = around(spins, span, above)
        start, stop = span[0] + square, span[1] + square
        for candidate in range(cells.mix.size):
            counts, row = cells.counts[candidate, start:stop], log_weights[candidate]
            if copies:
                _add_copies(first, second, third, candidate, counts, cells.gains[candidate], row)
            else:
                totals = cells.totals[start:stop]
                _add_softmax(first, second, third, candidate, counts, totals, cells, row)


@inlined
def _matches(first: np.uint8, second: np.uint8, third: np.uint8, spin: np.uint8) -> np.uint8:
    return np.uint8(np.uint8(first == spin) + np.uint8(second == spin) + np.uint8(third == spin))


@routine
def _add_copies(
    first: Bytes,
    second: Bytes,
    third: Bytes,
    candidate: int,
    counts: Singles,
    gains: Singles,
    row: Singles,
) -> None:
    none, one, two, three = gains[0], gains[1], gains[2], gains[3]
    spin = np.uint8(candidate)
    for site in range(counts.size):
        like = _matches(first[site], second[site], third[site], spin)
        few, many = one if like == 1 else none, three if like == 3 else two
        row[site] += counts[site] * (many if like > 1 else few)


@routine
def _add_softmax(
    first: Bytes,
    second: Bytes,
    third: Bytes,
    candidate: int,
    counts: Singles,
    totals: Singles,
    cells: Cells,
    row: Singles,
) -> None:
    # Normalisers are taken relative to that of a class which none of the other corners has.
    logs, d, spin = cells.normalisers, np.float32(cells.strength[0]), np.uint8(candidate)
    three, two = logs[0] - logs[1], logs[1] - logs[3]
    one_beside_pair, one_of_three = logs[2] - logs[3], logs[3] - logs[4]
    for site in range(counts.size):
        like = _matches(first[site], second[site], third[site], spin)
        has_pair = (
            (first[site] == second[site])
            | (first[site] == third[site])
            | (second[site] == third[site])
        )
        one = one_beside_pair if has_pair else one_of_three
        few, many = one if like == 1 else np.float32(0), three if like == 3 else two
        row[site] += counts[site] * d - totals[site] * (many if like > 1 else few)


@routine
def count_by_corners(spans: Integers, spins: Bytes, cells: Cells) -> None:
    """Fill `cells.by_corners`."""
    for candidate in range(cells.mix.size):
        spin, table = np.uint8(candidate), cells.by_corners[candidate]
        table[0] = table[1] = table[2] = table[3] = table[4] = 0
        for span in spans:
            own, east = within(spins, span), around(spins, span, EAST)
            south, opposite = around(spins, span, SOUTH), around(spins, span, SOUTH_EAST)
            counts = within(cells.counts[candidate], span)
            none = one = two = three = four = zero = np.float32(0)
            for site in range(own.size):
                others = _matches(east[site], south[site], opposite[site], spin)
                like, count = np.uint8(others + np.uint8(own[site] == spin)), counts[site]
                none += count if like == 0 else zero
                one += count if like == 1 else zero
                two += count if like == 2 else zero
                three += count if like == 3 else zero
                four += count if like == 4 else zero
            for corners, total in enumerate((none, one, two, three, four)):
                table[corners] += total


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
