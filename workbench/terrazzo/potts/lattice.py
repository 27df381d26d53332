"""Lay a lattice over cells: choose its spacing, and mask holes and scraps."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from terrazzo.errors import InputError
from terrazzo.potts.settings import check_shape
from terrazzo_kernels.arrays import Doubles, Integers, Mask

CELLS_PER_SQUARE = 4
MIN_ISLAND_CELLS = 10
_MAX_INDEX = 2**30  # two indices share one 64-bit key


@dataclass(frozen=True)
class Lattice:
    """Sites in rows (along y) and columns (along x). Points are (y, x) pairs."""

    origin: Doubles
    spacing: Doubles
    shape: tuple[int, int]

    @classmethod
    def from_axes(cls, y: Doubles, x: Doubles) -> "Lattice":
        """The lattice whose sites have these coordinates."""
        spacing = [np.ptp(axis) / (axis.size - 1) for axis in (y, x)]
        return cls(np.array([y[0], x[0]]), np.array(spacing), (y.size, x.size))

    def axis(self, dimension: int) -> Doubles:
        """The y (0) or x (1) coordinates of the sites."""
        steps = np.arange(self.shape[dimension])
        return np.asarray(self.origin[dimension] + self.spacing[dimension] * steps)

    def covers(self, points: Doubles) -> Mask:
        units = _units(points, self.origin, self.spacing)
        return np.asarray(((units >= 0) & (units <= np.subtract(self.shape, 1))).all(axis=1))

    def locate(self, points: Doubles) -> Doubles:
        """Convert to lattice units. A point on a far edge goes to the last square."""
        last = np.subtract(self.shape, 1 + 1e-9)
        return np.clip(_units(points, self.origin, self.spacing), 0, last)

    def squares(self, points: Doubles) -> tuple[Integers, Integers]:
        """The row and column of the site at the first corner of each point's square."""
        rows, columns = self.locate(points).astype(np.int64).T
        return rows, columns

    def sites_near(self, points: Doubles) -> Mask:
        """Mark the corners of every square that holds a point."""
        rows, columns = self.squares(points)
        present = np.zeros(self.shape, bool)
        for down, across in np.ndindex(2, 2):
            present[rows + down, columns + across] = True
        return present


def lay_lattice(
    points: Doubles, *, spacing: float | None, shape: tuple[int, int] | None, drop_scraps: bool
) -> tuple[Lattice, Mask]:
    """Cover the points with a lattice. Also return which of them take part in a fit."""
    _refuse_line(points)
    # Far-off scraps are found first, so that they change neither the spacing nor the extent.
    gap = spacing or choose_spacing(points)
    tissue = points[_in_large_clumps(points, 2 * gap)]
    if drop_scraps:
        _refuse_empty(tissue, gap)
        _refuse_line(tissue)
    covered = tissue if drop_scraps else points
    origin, extent = covered.min(axis=0), np.ptp(covered, axis=0)
    if shape is not None:
        lattice = Lattice(origin, extent / np.subtract(shape, 1), (shape[0], shape[1]))
    else:
        if spacing is None:
            spacing = choose_spacing(tissue) if 0 < len(tissue) < len(points) else gap
        rows, columns = (max(int(np.ceil(side)), 1) + 1 for side in _units(extent, 0.0, spacing))
        check_shape((rows, columns), f"Choose a spacing larger than {spacing:.3g}.")
        lattice = Lattice(origin, np.full(2, float(spacing)), (rows, columns))

    used = lattice.covers(points)
    if drop_scraps:
        islands = ndimage.label(lattice.sites_near(points[used]))[0][lattice.squares(points[used])]
        used[used] = np.bincount(islands)[islands] >= MIN_ISLAND_CELLS
        _refuse_empty(points[used], lattice.spacing.max())
    return lattice, used


def choose_spacing(points: Doubles) -> float:
    """Find the side of a square at which the occupied squares hold four cells on average."""
    # Cells at one position count once. Otherwise no spacing might be fine enough.
    distinct = np.unique(points[:, 0] + 1j * points[:, 1])
    points = np.column_stack([distinct.real, distinct.imag])
    points = points - np.median(points, axis=0)
    high = 2 * float(np.abs(points).max())
    low = high / 2**60
    for _ in range(18):
        side = np.sqrt(low * high)
        # Averaging over shifted grids smooths out where the lines happen to fall.
        occupied = [_count_distinct(_keys(points, side, shift)) for shift in (0.17, 0.5, 0.83)]
        if len(points) < CELLS_PER_SQUARE * np.mean(occupied):
            low = side
        else:
            high = side
    return float(high)


def _count_distinct(keys: Integers) -> int:
    return int(np.count_nonzero(np.diff(np.sort(keys)))) + 1


def _units(points: Doubles, origin: Doubles | float, spacing: Doubles | float) -> Doubles:
    # Rounding keeps a cell that lies on a line in the same square after a shift or a rescaling.
    return np.round((points - origin) / spacing, 6)


def _keys(points: Doubles, side: float, shift: float) -> Integers:
    """Number the squares of an unbounded grid."""
    indices = np.clip(np.floor(points / side + shift), -_MAX_INDEX, _MAX_INDEX).astype(np.int64)
    return indices[:, 0] * (4 * _MAX_INDEX) + indices[:, 1]


def _in_large_clumps(points: Doubles, side: float) -> Mask:
    """Mark the points whose group of touching squares is more than a scrap."""
    centred = points - np.median(points, axis=0)
    keys, square = np.unique(_keys(centred, side, 0.37), return_inverse=True)
    steps = np.array([1, 4 * _MAX_INDEX - 1, 4 * _MAX_INDEX, 4 * _MAX_INDEX + 1])
    wanted = keys[:, None] + steps
    found = np.searchsorted(keys, wanted).clip(max=keys.size - 1)
    touches = keys[found] == wanted
    links = (np.ones(touches.sum()), (np.nonzero(touches)[0], found[touches]))
    graph = sparse.coo_array(links, shape=(keys.size, keys.size))
    clumps = sparse.csgraph.connected_components(graph, directed=False)[1][square]
    return np.asarray(np.bincount(clumps)[clumps] >= MIN_ISLAND_CELLS)


def _refuse_line(points: Doubles) -> None:
    # Each axis is scaled to its range, so that a long, narrow strip of tissue passes.
    extent = np.ptp(points, axis=0)
    if len(points) > 2 and extent.min() > 1e-9 * extent.max():
        scaled = (points - points.mean(axis=0)) / extent
        # Ranks keep one far-off cell from making the rest look like a line.
        ranks = np.argsort(np.argsort(points, axis=0), axis=0)
        if (
            min(abs(np.asarray(np.corrcoef(values.T))[0, 1]) for values in (scaled, ranks))
            < 1 - 1e-5
        ):
            return
    raise InputError(
        "The cells lie on one line, so no lattice can be laid over them. "
        "Check that x and y are the two coordinates."
    )


def _refuse_empty(points: Doubles, spacing: float) -> None:
    if not len(points):
        raise InputError(
            f"At a spacing of {spacing:.3g}, no piece of tissue holds {MIN_ISLAND_CELLS} cells. "
            "Choose a larger spacing or a smaller lattice."
        )
