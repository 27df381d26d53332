"""Two things to time the Potts sampler against: a bare Gibbs sweep, and the paper's algorithm."""

import numba
import numpy as np

from timing import seconds

THETAS = np.array([[-1.0, -0.5, -1.5], [0.5, 0.7, 1.0]])  # background and AOI
NEIGHBOURS = (-1, 0), (1, 0), (0, -1), (0, 1)


def matrices():
    theta = np.zeros((2, 3, 3))
    theta[:, *np.triu_indices(3, 1)] = THETAS
    return theta + theta.transpose(0, 2, 1)


@numba.njit(cache=True)
def _bare_sweeps(spins, width, thresholds, words):
    for sweep in words:
        used = np.uint64(0)
        for colour in range(2):
            for row in range(1, width - 1):
                for site in range(row * width + 1 + (row + colour) % 2, (row + 1) * width - 1, 2):
                    key = spins[np.uint64(site - width)] + 4 * spins[np.uint64(site + width)]
                    key += 16 * spins[np.uint64(site - 1)] + 64 * spins[np.uint64(site + 1)]
                    word, at = sweep[used], np.uint64(key)
                    spins[np.uint64(site)] = (word > thresholds[at, 0]) + (word > thresholds[at, 1])
                    used += np.uint64(1)


def bare_sweep_seconds(side=50):
    """One table-driven Gibbs sweep of a three-class field, with its random numbers."""
    rng, batch = np.random.default_rng(0), 20
    spins = np.pad(rng.integers(0, 3, (side, side), np.uint8), 1, constant_values=3).ravel()
    theta = np.pad(matrices()[0], ((0, 1), (0, 0)))
    cumulative = np.exp(theta[np.indices((4, 4, 4, 4)).reshape(4, -1)].sum(axis=0)).cumsum(axis=1)
    thresholds = (cumulative[:, :2] / cumulative[:, 2:] * (2**32 - 1)).astype(np.uint32)

    def work():
        words = rng.bit_generator.random_raw(batch * side**2 // 2).view(np.uint32)
        _bare_sweeps(spins, side + 2, thresholds, words.reshape(batch, -1))

    return seconds(work, repeats=15, least=0.02) / batch


@numba.njit(cache=True)
def _local(spins, flags, theta, row, column):
    energies = np.zeros(theta.shape[1])
    for down, across in NEIGHBOURS:
        y, x = row + down, column + across
        if (
            0 <= y < spins.shape[0]
            and 0 <= x < spins.shape[1]
            and flags[y, x] == flags[row, column]
        ):
            for spin in range(energies.size):
                energies[spin] += theta[flags[y, x], spin, spins[y, x]]
    return energies


@numba.njit(cache=True)
def _draw(rng, energies):
    cumulative = np.cumsum(np.exp(energies - energies.max()))
    return np.searchsorted(cumulative, rng.random() * cumulative[-1])


@numba.njit(cache=True)
def _exchange(rng, spins, flags, theta, new_flags, new_theta, region):
    """The log exchange ratio, after one sweep of a region (or, for −1, of the whole lattice)."""
    other = spins.copy()
    for row, column in np.ndindex(spins.shape):
        if region in (-1, flags[row, column]):
            other[row, column] = _draw(rng, _local(other, new_flags, new_theta, row, column))
    gained = _energy(spins, new_flags, new_theta) - _energy(spins, flags, theta)
    return gained + _energy(other, flags, theta) - _energy(other, new_flags, new_theta)


@numba.njit(cache=True)
def _energy(spins, flags, theta):
    total = 0.0
    for row, column in np.ndindex(spins.shape):
        for y, x in (row + 1, column), (row, column + 1):
            if y < spins.shape[0] and x < spins.shape[1] and flags[y, x] == flags[row, column]:
                total += theta[flags[y, x], spins[row, column], spins[y, x]]
    return total


@numba.njit(cache=True)
def _cells(spins, counts, d, rows, columns):
    """The log likelihood of the cells in a block of squares."""
    total = 0.0
    for row in range(max(rows[0], 0), min(rows[1], counts.shape[0])):
        for column in range(max(columns[0], 0), min(columns[1], counts.shape[1])):
            energies = np.zeros(counts.shape[2])
            for down, across in np.ndindex(2, 2):
                energies[spins[row + down, column + across]] += d
            total += (counts[row, column] * (energies - np.log(np.exp(energies).sum()))).sum()
    return total


@numba.njit(cache=True)
def _paper_iteration(rng, spins, flags, theta, d, counts):
    side, n_classes, visits = spins.shape[0], theta.shape[1], spins.size // 20
    shape, everywhere = 1000.0, (0, side)
    proposed = rng.gamma(shape, d[0] / shape)
    ratio = _cells(spins, counts, proposed, everywhere, everywhere)
    ratio -= _cells(spins, counts, d[0], everywhere, everywhere) + 0.001 * (proposed - d[0])
    ratio += (0.001 - 2 * shape) * np.log(proposed / d[0])
    if np.log(rng.random()) < ratio + shape * (proposed / d[0] - d[0] / proposed):
        d[0] = proposed
    for _ in range(visits):
        row, column = rng.integers(0, side), rng.integers(0, side)
        energies = _local(spins, flags, theta, row, column)
        for spin in range(n_classes):
            spins[row, column] = spin
            energies[spin] += _cells(
                spins, counts, d[0], (row - 1, row + 1), (column - 1, column + 1)
            )
        spins[row, column] = _draw(rng, energies)
    for region, first, second in np.ndindex(theta.shape):
        if first < second:
            new, old = theta.copy(), theta[region, first, second]
            value = new[region, first, second] = new[region, second, first] = rng.normal(old, 0.1)
            ratio = ((old - region + 0.5) ** 2 - (value - region + 0.5) ** 2) / 2
            if np.log(rng.random()) < ratio + _exchange(
                rng, spins, flags, theta, flags, new, region
            ):
                theta[region, first, second] = theta[region, second, first] = value
    for _ in range(visits):
        row, column = rng.integers(0, side), rng.integers(0, side)
        flipped, log_odds = flags.copy(), -2.94
        flipped[row, column] ^= 1
        for down, across in NEIGHBOURS:
            if 0 <= row + down < side and 0 <= column + across < side:
                log_odds += 1.4 * flags[row + down, column + across]
        ratio = log_odds if flipped[row, column] else -log_odds
        if np.log(rng.random()) < ratio + _exchange(rng, spins, flags, theta, flipped, theta, -1):
            flags[row, column] ^= 1


def paper_iteration_seconds(simulation):
    """One iteration as published: 5% of the sites, and a whole sweep for each flip of a flag."""
    cells, truth = simulation
    spins, flags = (truth[name].values.astype(np.int64) for name in ("spins", "aoi"))
    counts = np.zeros((len(spins) - 1, len(spins) - 1, 3))
    np.add.at(counts, tuple(cells[["y", "x", "cell_class"]].astype(int).to_numpy().T - 1), 1)
    rng, theta, d = np.random.default_rng(0), matrices(), np.ones(1)
    return seconds(lambda: _paper_iteration(rng, spins, flags, theta, d, counts), repeats=3)
