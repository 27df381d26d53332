"""The published location-dependent cell model.

Pr(class q) ∝ exp(d c_q − τ · distance to the nearest spin of class q), in lattice units.
Distances stop at `radius`: a class with no spin that near counts as being that far.
"""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.potts.cells import propose_d
from terrazzo_kernels.potts.draws import entry
from terrazzo_kernels.potts.energy import Energy
from terrazzo_kernels.potts.layout import ABSENT, Sites


class Located(NamedTuple):
    """Cells with their positions, ordered by square, and each one's view of the spins."""

    position: Integers  # the layout's
    rows: Doubles
    columns: Doubles
    classes: Integers
    first_cell: Integers  # (row, column) -> the first cell at or after that square
    tau: float
    radius: float
    nearest: Doubles  # (cell, class)
    corners: Doubles  # (cell, class)
    normalisers: Doubles  # by cell: log Σ_q exp(d c_q − τ nearest_q)
    weights: Doubles  # by class


def make_located(
    position: Integers,
    rows: Doubles,
    columns: Doubles,
    classes: Integers,
    n_classes: int,
    tau: float,
    radius: float,
) -> Located:
    """Index cells whose coordinates lie in [0, sites − 1) along each axis."""
    squares = rows.astype(np.int64) * position.shape[1] + columns.astype(np.int64)
    order = np.lexsort((classes, columns, rows, squares))
    return Located(
        position=position,
        rows=rows[order],
        columns=columns[order],
        classes=classes[order],
        first_cell=np.searchsorted(squares[order], np.arange(position.size)).reshape(
            position.shape
        ),
        tau=tau,
        radius=radius,
        nearest=np.zeros((rows.size, n_classes)),
        corners=np.zeros((rows.size, n_classes)),
        normalisers=np.zeros(rows.size),
        weights=np.zeros(n_classes),
    )


@routine
def _look_around(cell: int, spins: Bytes, located: Located) -> None:
    """Recompute one cell's distances and corner counts. Absent spins are passed over."""
    n_rows, n_columns = located.position.shape
    n_classes, radius = located.weights.size, located.radius
    y, x = located.rows[cell], located.columns[cell]
    nearest, corners = located.nearest[cell], located.corners[cell]
    for spin in range(n_classes):
        nearest[spin], corners[spin] = radius * radius, 0
    for row in range(max(0, int(y - radius + 1)), min(n_rows, int(y + radius) + 1)):
        for column in range(max(0, int(x - radius + 1)), min(n_columns, int(x + radius) + 1)):
            spin = spins[located.position[row, column]]
            if spin < n_classes:
                nearest[spin] = min(nearest[spin], (y - row) ** 2 + (x - column) ** 2)
                corners[spin] += _is_corner(y, x, row, column)
    for spin in range(n_classes):
        nearest[spin] = math.sqrt(nearest[spin])


@routine
def _is_corner(y: float, x: float, row: int, column: int) -> bool:
    return 0 <= row - int(y) <= 1 and 0 <= column - int(x) <= 1


@routine
def _score(cell: int, spin: int, d: float, located: Located) -> float:
    score: float = d * located.corners[cell, spin] - located.tau * located.nearest[cell, spin]
    return score


@routine
def _normaliser(cell: int, d: float, located: Located) -> float:
    largest, total = -np.inf, 0.0
    for spin in range(located.weights.size):
        largest = max(largest, _score(cell, spin, d, located))
    for spin in range(located.weights.size):
        total += math.exp(_score(cell, spin, d, located) - largest)
    return largest + math.log(total)


@routine
def _visit(
    row: int, column: int, spin: int, placing: np.bool_, d: float, spins: Bytes, located: Located
) -> None:
    """Update the cells within reach of a site.

    When `placing`, they learn that it has taken `spin`. Otherwise they learn that it has given
    `spin` up, and add what each class there would do for them to `located.weights`.
    """
    n_rows, n_columns = located.position.shape
    reach = math.ceil(located.radius)
    left, right = max(0, column - reach), min(n_columns - 1, column + reach)
    for square_row in range(max(0, row - reach), min(n_rows - 1, row + reach)):
        for cell in range(
            located.first_cell[square_row, left], located.first_cell[square_row, right]
        ):
            y, x = located.rows[cell], located.columns[cell]
            distance = math.sqrt((y - row) ** 2 + (x - column) ** 2)
            corner = _is_corner(y, x, row, column)
            if corner or distance <= located.nearest[cell, spin] + 1e-9 < located.radius + placing:
                if placing:
                    located.nearest[cell, spin] = min(distance, located.nearest[cell, spin])
                    located.corners[cell, spin] += corner
                else:
                    _look_around(cell, spins, located)
                located.normalisers[cell] = _normaliser(cell, d, located)
            if not placing:
                _add_gains(cell, distance, corner, d, located)


@routine
def _add_gains(cell: int, distance: float, corner: bool, d: float, located: Located) -> None:
    for spin in range(located.weights.size):
        gain = d * corner + located.tau * max(0.0, located.nearest[cell, spin] - distance)
        if gain > 0:
            log_share = _score(cell, spin, d, located) - located.normalisers[cell]
            # log(1 − share + share · exp(gain)), arranged so that it cannot overflow.
            rest = -math.expm1(min(log_share, 0.0)) * math.exp(-gain)
            growth = gain + math.log(rest + math.exp(log_share) + 1e-300)
            located.weights[spin] += gain * (spin == located.classes[cell]) - growth


@routine
def refresh_located(spins: Bytes, d: float, located: Located) -> None:
    """Bring every cell's view up to date. The two updates below need it so, and keep it so."""
    for cell in range(located.rows.size):
        _look_around(cell, spins, located)
        located.normalisers[cell] = _normaliser(cell, d, located)


@routine
def sweep_located(
    rng: np.random.Generator, sites: Sites, d: float, energy: Energy, located: Located
) -> None:
    """Redraw every spin in place, given the unpacked energy and the cells."""
    position, weights = located.position, located.weights
    n_classes, spins, regions = weights.size, sites.spins, sites.regions
    for row in range(position.shape[0]):
        for column in range(position.shape[1]):
            site = position[row, column]
            if regions[site] == ABSENT:
                continue
            first = regions[site] * (n_classes + 1 + energy.basis.shape[1])
            for spin in range(n_classes):
                own = first + n_classes + 1 + sites.tiles[site]
                weights[spin] = math.log(entry(energy.table, own, spin))
            for y, x in (
                (row - 1, column),
                (row + 1, column),
                (row, column - 1),
                (row, column + 1),
            ):
                inside = 0 <= y < position.shape[0] and 0 <= x < position.shape[1]
                if inside and regions[position[y, x]] == regions[site]:
                    for spin in range(n_classes):
                        edge = entry(energy.table, first + spins[position[y, x]], spin)
                        weights[spin] += math.log(edge)
            old, spins[site] = np.int64(spins[site]), n_classes
            _visit(row, column, int(old), np.bool_(False), d, spins, located)
            new, best = int(np.int64(0)), -np.inf
            for spin in range(n_classes):
                gumbel = weights[spin] - math.log(-math.log(rng.random()))
                if gumbel > best:
                    new, best = spin, gumbel
            spins[site] = new
            _visit(row, column, new, np.bool_(True), d, spins, located)


@routine
def update_located_d(rng: np.random.Generator, strength: Doubles, located: Located) -> bool:
    """One Metropolis-Hastings step for d."""
    d = strength[0]
    proposed, log_ratio = propose_d(rng, d, float(located.rows.size))
    for cell in range(located.rows.size):
        log_ratio += (proposed - d) * located.corners[cell, located.classes[cell]]
        log_ratio -= _normaliser(cell, proposed, located) - located.normalisers[cell]
    accepted = math.log(rng.random()) < log_ratio
    if accepted:
        strength[0] = proposed
        for cell in range(located.rows.size):
            located.normalisers[cell] = _normaliser(cell, proposed, located)
    return accepted
