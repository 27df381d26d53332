"""The three layers of the hidden Potts mixture: spins, flags, and cells given spins."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from terrazzo.errors import InputError, Option
from terrazzo_kernels.arrays import Bytes, Doubles, Mask
from terrazzo_kernels.potts.prior import simulate_spins


def draw_spins(
    theta: Sequence[float], *, side: int = 64, sweeps: int = 100, seed: int | None = 0
) -> Bytes:
    """Run a Potts lattice from a random start. `theta` is by pair, in the order 12, 13, ..., 23."""
    n_classes = round((1 + np.sqrt(1 + 8 * len(theta))) / 2)
    if n_classes * (n_classes - 1) != 2 * len(theta) or not len(theta):
        raise InputError(
            f"{Option('theta'):name} needs one value for each pair of classes: 1, 3, 6, ... values."
        )
    whole, even = np.zeros((side, side), bool), np.zeros((1, 1, n_classes))
    return simulate_spins(np.random.default_rng(seed), whole, np.array([theta]), even, sweeps)


def unlike_edges(spins: NDArray[Any]) -> Any:
    """Count the neighbours that differ in class, in (..., row, column) lattices."""
    down = spins[..., 1:, :] != spins[..., :-1, :]
    across = spins[..., 1:] != spins[..., :-1]
    return down.sum(axis=(-2, -1)) + across.sum(axis=(-2, -1))


def neighbours(marked: NDArray[Any]) -> NDArray[np.int8]:
    """Count each site's marked neighbours, in (..., row, column) lattices."""
    count = np.zeros(marked.shape, np.int8)
    count[..., 1:, :] += marked[..., :-1, :]
    count[..., :-1, :] += marked[..., 1:, :]
    count[..., 1:] += marked[..., :-1]
    count[..., :-1] += marked[..., 1:]
    return count


def checkerboard(shape: tuple[int, ...]) -> tuple[Mask, Mask]:
    """Two sets of sites. No two of one set are neighbours, so they can be redrawn at once."""
    black = np.indices(shape).sum(axis=0) % 2 == 0
    return black, ~black


def draw_flags(
    e: ArrayLike, f: ArrayLike, *, side: int = 50, sweeps: int = 200, seed: int | None = 0
) -> Mask:
    """Run the flag prior from an empty area. Arrays of e or f give one lattice for each value."""
    rng = np.random.default_rng(seed)
    lone, pull = (np.asarray(value)[..., None, None] for value in np.broadcast_arrays(e, f))
    flags = np.zeros((*lone.shape[:-2], side, side), bool)
    for sites in checkerboard((side, side)) * sweeps:
        noise = rng.logistic(size=(side, side))
        flags = np.where(sites, noise < lone + pull * neighbours(flags), flags)
    return flags


def class_probabilities(
    spins: ArrayLike, *, d: float, tau: float = 0.0, classes: int = 3, points: int = 80
) -> Doubles:
    """The published model's chance of each class, for a cell anywhere over a small lattice.

    Returns (class, y, x) values at the centres of `points` by `points` pixels. With τ above 0, a
    class that no spin has gets no cells.
    """
    lattice = np.asarray(spins)
    y, x = np.meshgrid(
        *((np.arange(points) + 0.5) * (side - 1) / points for side in lattice.shape), indexing="ij"
    )
    row, column = y.astype(int), x.astype(int)
    corners = np.array([lattice[row + down, column + across] for down, across in np.ndindex(2, 2)])
    weights = np.array([d * (corners == spin).sum(axis=0) for spin in range(classes)], float)
    for spin in range(classes if tau else 0):
        rows, columns = np.nonzero(lattice == spin)
        distances = np.hypot(y[..., None] - rows, x[..., None] - columns)
        weights[spin] -= tau * distances.min(axis=-1, initial=np.inf)
    return np.asarray(special.softmax(weights, axis=0))
