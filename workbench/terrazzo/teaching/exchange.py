"""θ of a tiny two-class lattice with a N(0, 1) prior: exact, and by double Metropolis-Hastings."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from terrazzo.errors import InputError
from terrazzo.teaching.layers import checkerboard, neighbours, unlike_edges
from terrazzo_kernels.arrays import Doubles, Integers

MAX_SITES = 20
_STEP = 0.8


@cache
def _lattices_by_edges(shape: tuple[int, ...]) -> Integers:
    """Of all lattices of this shape, how many have 0, 1, 2, ... unlike edges."""
    sites = int(np.prod(shape))
    if sites > MAX_SITES:
        raise InputError(f"Listing every lattice takes too long for more than {MAX_SITES} sites.")
    every = np.indices((2,) * sites, np.uint8).reshape(sites, -1).T
    return np.bincount(unlike_edges(every.reshape(-1, *shape)))


def exact_posterior(spins: ArrayLike, grid: Doubles) -> Doubles:
    """The posterior density of θ on a grid, with the normalising constant summed in full."""
    lattice = np.asarray(spins, bool)
    counts = _lattices_by_edges(lattice.shape)
    log_constant = special.logsumexp(np.outer(grid, np.arange(counts.size)), b=counts, axis=1)
    density = special.softmax(grid * unlike_edges(lattice) - log_constant - grid**2 / 2)
    return np.asarray(density / np.trapezoid(density, grid))


def sample_theta(
    spins: ArrayLike, *, sweeps: int, chains: int = 400, steps: int = 120, seed: int | None = 0
) -> Doubles:
    """Return (chain, draw) values of θ, without the first third of each chain."""
    rng, lattice = np.random.default_rng(seed), np.asarray(spins, bool)
    observed, degree = unlike_edges(lattice), neighbours(np.ones_like(lattice))
    theta, draws = rng.normal(size=chains), []
    for _ in range(steps):
        proposed = theta + _STEP * rng.normal(size=chains)
        auxiliary = np.broadcast_to(lattice, (chains, *lattice.shape))
        for sites in checkerboard(lattice.shape) * sweeps:
            log_odds = proposed[:, None, None] * (degree - 2 * neighbours(auxiliary))
            auxiliary = np.where(sites, rng.logistic(size=log_odds.shape) < log_odds, auxiliary)
        log_ratio = (proposed - theta) * (observed - unlike_edges(auxiliary))
        log_ratio += (theta**2 - proposed**2) / 2
        theta = np.where(np.log(rng.random(chains)) < log_ratio, proposed, theta)
        draws.append(theta)
    return np.array(draws[steps // 3 :]).T
