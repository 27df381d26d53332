"""Far-apart pieces of one grid, laid side by side so that arrays need not hold the empty ground.

A packed result's `y` and `x` are given for each place, by row and column, and are NaN between the
pieces. `pieces_of` serves code that must work on both kinds of result.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import ndimage, sparse

from terrazzo_kernels.arrays import Doubles, Integers, Mask

MAX_INDEX = 2**30  # a row and a column share one 64-bit key
MAX_PIECES = 20_000
_ROW = 4 * MAX_INDEX


def keys_of(indices: Integers) -> Integers:
    """One number for each (row, column), which sorts as they do."""
    return indices[:, 0] * _ROW + indices[:, 1]


def touching_groups(indices: Integers, *, diagonal: bool) -> Integers:
    """Number the connected groups of some (row, column) places, with no array of the ground."""
    keys, place = np.unique(keys_of(indices), return_inverse=True)
    wanted = keys[:, None] + np.array([1, _ROW - 1, _ROW, _ROW + 1] if diagonal else [1, _ROW])
    found = np.searchsorted(keys, wanted).clip(max=keys.size - 1)
    touches = keys[found] == wanted
    links = (np.ones(touches.sum()), (np.nonzero(touches)[0], found[touches]))
    graph = sparse.coo_array(links, shape=(keys.size, keys.size))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1][place])


@dataclass(frozen=True)
class Packing:
    """Where a grid's occupied places lie in the packed arrays."""

    steps: Doubles  # (y or x, row, column): the index on the grid, or NaN between pieces
    keys: Integers  # of the occupied places on the grid, rising
    places: Integers  # (key, row or column) in the arrays

    @classmethod
    def of(cls, steps: Doubles, occupied: Mask) -> "Packing":
        keys = keys_of(steps[:, occupied].T.astype(np.int64))
        order = np.argsort(keys)
        return cls(steps, keys[order], np.argwhere(occupied)[order])

    @property
    def shape(self) -> tuple[int, int]:
        return self.steps.shape[1], self.steps.shape[2]

    def holds(self, indices: Integers) -> Mask:
        return np.asarray(self.keys[self._find(indices)] == keys_of(indices))

    def place(self, indices: Integers) -> Integers:
        """The arrays' row and column for grid indices. Any that it does not hold go to (0, 0)."""
        return np.where(self.holds(indices)[:, None], self.places[self._find(indices)], 0)

    def _find(self, indices: Integers) -> Integers:
        return np.searchsorted(self.keys, keys_of(indices)).clip(max=self.keys.size - 1)


def pack(indices: Integers, *, gap: int, limit: float) -> Packing | None:
    """Pack the occupied places of a grid, or return None if that takes over `limit` places.

    Places within `gap` of each other stay in one piece, and so keep their distance. All others
    have at least `gap` empty places between them, on the grid and in the arrays.
    """
    piece = touching_groups(indices // gap, diagonal=True)
    if (count := int(piece.max()) + 1) > MAX_PIECES:
        return None
    first, last = np.full((count, 2), MAX_INDEX), np.zeros((count, 2), np.int64)
    np.minimum.at(first, piece, indices)
    np.maximum.at(last, piece, indices)
    sizes = last - first + 1
    corners = _shelve(sizes + gap)
    shape = (corners + sizes + 1).max(axis=0)
    if shape.prod(dtype=float) > limit:
        return None
    steps, occupied = np.full((2, *shape), np.nan), np.zeros(shape, bool)
    for (top, left), (height, width), start in zip(corners, sizes, first, strict=True):
        window = steps[:, top : top + height, left : left + width]
        window[:] = np.indices((height, width)) + start[:, None, None]
    occupied[*(indices + (corners - first)[piece]).T] = True
    return Packing.of(steps, occupied)


def _shelve(sizes: Integers) -> Integers:
    """Corners for boxes, set in rows from the tallest down, at the width that wastes least."""
    order = np.argsort(-sizes[:, 0], kind="stable")

    def at_width(room: float) -> Integers:
        corners, top, bottom, left = np.zeros_like(sizes), 0, 0, 0
        for box, (height, width) in zip(order, sizes[order].tolist(), strict=True):
            if left + width > room:
                top, left = bottom, 0
            corners[box] = top, left
            bottom, left = max(bottom, top + height), left + width
        return corners

    side = np.sqrt(sizes.prod(axis=1, dtype=float).sum())
    tries = (at_width(max(share * side, int(sizes[:, 1].max()))) for share in (0, 1, 1.2, 1.5, 2))
    return min(tries, key=lambda corners: (corners + sizes).max(axis=0).prod(dtype=float))


def coordinates(
    origin: Doubles, spacing: Doubles | float, layout: Packing | tuple[int, ...]
) -> dict[str, Any]:
    """A Dataset's `y` and `x`, for a packed grid or for a whole one of some shape."""
    (top, left), (height, width) = origin, np.broadcast_to(spacing, 2)
    if isinstance(layout, Packing):
        dims, (rows, columns) = ("row", "column"), layout.steps
        return {"y": (dims, top + height * rows), "x": (dims, left + width * columns)}
    rows, columns = map(np.arange, layout)
    return {"y": ("row", top + height * rows), "x": ("column", left + width * columns)}


class Piece(NamedTuple):
    """A part of a result's arrays, with its evenly spaced coordinates."""

    window: tuple[slice, ...]
    y: Doubles
    x: Doubles


def is_packed(grid: xr.Dataset | xr.DataArray) -> bool:
    return grid["x"].ndim == 2


def pieces_of(grid: xr.Dataset | xr.DataArray) -> list[Piece]:
    """A result's pieces. One that is not packed is a single piece."""
    y, x = grid["y"].values, grid["x"].values
    if not is_packed(grid):
        return [Piece((slice(0, y.size), slice(0, x.size)), y, x)]
    windows = filter(None, ndimage.find_objects(ndimage.label(~np.isnan(x))[0]))
    return [Piece(window, y[window][:, 0], x[window][0]) for window in windows]


def positions(grid: xr.Dataset | xr.DataArray, chosen: Mask) -> Doubles:
    """The (y, x) of some of a result's places, row by row."""
    axes = xr.broadcast(grid["y"], grid["x"])
    return np.column_stack([axis.transpose("row", "column").values[chosen] for axis in axes])


def unpacked(
    grid: xr.Dataset, values: NDArray[Any], chosen: Mask, step: float, empty: int
) -> NDArray[Any]:
    """Put some places' values where they lie, in pixels of side `step` from the least y and x."""
    least = [float(grid[axis].min()) for axis in "yx"]
    pixels = np.rint((positions(grid, chosen) - least) / step).astype(np.int64)
    image = np.full(pixels.max(axis=0) + 1, empty, values.dtype)
    image[*pixels.T] = values[chosen]
    return image
