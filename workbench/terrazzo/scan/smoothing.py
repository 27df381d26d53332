"""Smoothing by S = (I + A/2)^t, where A marks neighbours, and the variance that it leaves."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from terrazzo.errors import InputError
from terrazzo.scan.layout import GridLayout, Layout
from terrazzo_kernels.arrays import Doubles, Singles
from terrazzo_kernels.scan.grid import add_squared_weights

_ROWS_AT_ONCE = 256
_MAX_REACH = 500_000_000  # pairs of sites within the last sweep of one another


def smooth(layout: Layout, values: Doubles, sweeps: Sequence[int]) -> Doubles:
    """Return (scale, site): the values after each of a rising series of sweep counts."""
    stages = []
    for more in np.diff(sweeps, prepend=0):
        for _ in range(more):
            values = values + 0.5 * (layout.adjacency @ values)
        stages.append(values)
    return np.array(stages)


def variances(layout: Layout, sizes: Doubles, sweeps: Sequence[int]) -> Doubles:
    """Return (scale, site): the variance of smoothed noise whose own variances are `sizes`."""
    identity = sparse.eye_array(layout.count, format="csr")
    step, squares = identity + 0.5 * layout.adjacency, np.empty((len(sweeps), layout.count))
    for start in range(0, layout.count, _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        weights = identity[block]
        for scale, more in enumerate(np.diff(sweeps, prepend=0)):
            for _ in range(more):
                weights = weights @ step
                if weights.nnz / weights.shape[0] * layout.count > _MAX_REACH:
                    raise InputError(
                        "Nearly every region is a few steps from every other, which is too dense "
                        "for a map of this size. List only regions that touch as neighbours."
                    )
            squares[scale, block] = weights.power(2) @ sizes
    return squares


def grid_variances(layout: GridLayout, sizes: Doubles, sweeps: Sequence[int]) -> Singles:
    """The same, as flat planes with a blank border.

    Diamonds of radius t tile the plane. Their centres are smoothed together, since no pixel is
    within reach of two.
    """
    inside = np.pad(layout.mask, 1).astype(np.float32).ravel()
    width, places = layout.mask.shape[1] + 2, np.flatnonzero(inside)
    squares, deviations = np.zeros((len(sweeps), inside.size), np.float32), np.sqrt(sizes)
    planes = np.zeros((2, inside.size), np.float32)
    for scale, reach in enumerate(sweeps):
        tilings = 2 * reach * (reach + 1) + 1
        tiling = (places // width * (2 * reach + 1) + places % width) % tilings
        order = np.argsort(tiling.astype(np.int16), kind="stable")
        for centres in np.split(order, np.cumsum(np.bincount(tiling))[:-1]):
            planes[0] = 0
            planes[0, places[centres]] = deviations[centres]
            add_squared_weights(inside, width, reach, planes, squares[scale])
    return squares
