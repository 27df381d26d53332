"""Lay a lattice over cells: choose its spacing, and mask holes and scraps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.cells.formats import MICRONS
from terrazzo.tissue.pieces import (
    MAX_INDEX,
    Packing,
    coordinates,
    is_packed,
    keys_of,
    pack,
    touching_groups,
)
from terrazzo.tissue.settings import MAX_HELD_SITES, MAX_SITES
from terrazzo_kernels.arrays import Doubles, Integers, Mask, Singles

CELLS_PER_SQUARE = 4
MIN_ISLAND_CELLS = 10
# In each power of ten. The steps are wide, so that 25 µm serves 3,200 to 16,000 cells a mm².
_ROUND_SPACINGS = 1, 2.5, 5, 10
_SHIFTS = 0.17, 0.5, 0.83
_CORNERS = np.array(list(np.ndindex(2, 2)))


@dataclass(frozen=True)
class Lattice:
    """Sites in rows (along y) and columns (along x). Points are (y, x) pairs.

    With a `packing`, the rows and columns that its methods give are those of the packed arrays.
    """

    origin: Doubles
    spacing: Doubles
    shape: tuple[int, int]  # over all the ground
    packing: Packing | None = None

    @classmethod
    def of(cls, result: xr.Dataset) -> "Lattice":
        """The lattice of a fit."""
        y, x = result["y"].values, result["x"].values
        if not is_packed(result):
            spacing = np.array([np.ptp(axis) / (axis.size - 1) for axis in (y, x)])
            return cls(np.array([y[0], x[0]]), spacing, (y.size, x.size))
        origin = np.nanmin([y, x], axis=(1, 2))
        spacing = np.array([result.attrs["spacing_y"], result.attrs["spacing_x"]])
        steps = np.rint(([y, x] - origin[:, None, None]) / spacing[:, None, None])
        rows, columns = (int(last) + 1 for last in np.nanmax(steps, axis=(1, 2)))
        return cls(origin, spacing, (rows, columns), Packing.of(steps, result["tissue"].values))

    @property
    def array_shape(self) -> tuple[int, int]:
        return self.packing.shape if self.packing else self.shape

    def coordinates(self) -> dict[str, Any]:
        """The sites' `y` and `x`, for a Dataset."""
        return coordinates(self.origin, self.spacing, self.packing or self.shape)

    def covers(self, points: Doubles) -> Mask:
        units = _units(points, self.origin, self.spacing)
        inside = np.asarray(((units >= 0) & (units <= np.subtract(self.shape, 1))).all(axis=1))
        if self.packing:
            inside &= self.packing.holds(self._on_ground(points).astype(np.int64))
        return inside

    def locate(self, points: Doubles) -> Doubles:
        """Convert to lattice units. A point on a far edge goes to the last square."""
        units = self._on_ground(points)
        return self.packing.place(units.astype(np.int64)) + units % 1 if self.packing else units

    def squares(self, points: Doubles) -> tuple[Integers, Integers]:
        """The row and column of the site at the first corner of each point's square."""
        rows, columns = self.locate(points).astype(np.int64).T
        return rows, columns

    def sites_near(self, points: Doubles) -> Mask:
        """Mark the corners of every square that holds a point."""
        rows, columns = self.squares(points)
        present = np.zeros(self.array_shape, bool)
        for down, across in _CORNERS:
            present[rows + down, columns + across] = True
        return present

    def count(self, points: Doubles, labels: Integers, n_classes: int) -> Singles:
        """(class, row, column): the cells in the square at that first corner."""
        counts = np.zeros((n_classes, *self.array_shape), np.float32)
        np.add.at(counts, (labels, *self.squares(points)), 1)
        return counts

    def interpolate(self, values: Doubles, points: Doubles) -> Doubles:
        """Read a map of sites at some points, from their squares' corners. NaN off the lattice."""
        rows, columns = self.squares(points)
        down, across = (self.locate(points) % 1).T
        upper = values[rows, columns] * (1 - across) + values[rows, columns + 1] * across
        lower = values[rows + 1, columns] * (1 - across) + values[rows + 1, columns + 1] * across
        return np.where(self.covers(points), upper * (1 - down) + lower * down, np.nan)

    def _on_ground(self, points: Doubles) -> Doubles:
        last = np.subtract(self.shape, 1 + 1e-9)
        # On a vast lattice, that small step back from the edge is lost in rounding.
        last = np.minimum(last, np.nextafter(np.subtract(self.shape, 1.0), 0))
        return np.clip(_units(points, self.origin, self.spacing), 0, last)


def lay_lattice(
    points: Doubles,
    *,
    spacing: float | None,
    shape: tuple[int, int] | None,
    drop_scraps: bool,
    unit: str,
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
            spacing = round_spacing(spacing, unit)
        rows, columns = (max(int(np.ceil(side)), 1) + 1 for side in _units(extent, 0.0, spacing))
        if max(rows, columns) > MAX_INDEX:
            raise _too_large((rows, columns), spacing)
        lattice = Lattice(origin, np.full(2, float(spacing)), (rows, columns))

    used = lattice.covers(points)
    if drop_scraps:
        sites, square = _corner_sites(lattice, points[used])
        islands = touching_groups(sites, diagonal=False)[square]
        used[used] = np.bincount(islands)[islands] >= MIN_ISLAND_CELLS
        _refuse_empty(points[used], lattice.spacing.max())
    return lattice, used


def leave_out_ground(lattice: Lattice, points: Doubles, *, room: int, gap: int) -> Lattice:
    """Pack the tissue of a lattice that has more sites than `room`, with `gap` between pieces.

    Packing changes no probability, but it changes which random numbers a site gets.
    """
    if (ground := lattice.shape[0] * lattice.shape[1]) <= room:
        return lattice
    sites = _corner_sites(lattice, points)[0]
    # Cells that stand alone have four sites each. Then the fault is the spacing, not the ground.
    if _count_distinct(keys_of(sites)) <= min(MAX_SITES, 3 * len(points)):
        if packing := pack(sites, gap=gap, limit=min(ground, MAX_HELD_SITES)):
            return replace(lattice, packing=packing)
        if ground <= MAX_HELD_SITES:
            return lattice
    if ground <= MAX_SITES:
        return lattice
    raise _too_large(lattice.shape, lattice.spacing.max())


def _corner_sites(lattice: Lattice, points: Doubles) -> tuple[Integers, Integers]:
    """The corners of the points' squares, and for each point the index of its first corner."""
    squares = np.column_stack(lattice.squares(points))
    _, first, square = np.unique(keys_of(squares), return_index=True, return_inverse=True)
    return (squares[first] + _CORNERS[:, None]).reshape(-1, 2), square


def _too_large(shape: tuple[int, int], spacing: float) -> InputError:
    return InputError(
        f"A lattice of {shape[0]:,} × {shape[1]:,} sites is past the limit of "
        f"{MAX_SITES:,} sites. Choose a spacing larger than {spacing:.3g}."
    )


def choose_spacing(points: Doubles) -> float:
    """Find the side of a square at which the occupied squares hold four cells on average."""
    from terrazzo_kernels.tissue.squares import occupied_squares  # numba is slow to import

    y, x = (axis - np.median(axis) for axis in _distinct(points))
    high = 2 * float(max(np.abs(y).max(), np.abs(x).max()))
    low, table = high / 2**60, np.empty(4 * y.size, np.int64)
    for _ in range(18 if high else 0):
        side = float(np.sqrt(low * high))
        # Averaging over shifted grids smooths out where the lines happen to fall.
        occupied = [occupied_squares(y, x, side, shift, MAX_INDEX, table) for shift in _SHIFTS]
        if y.size * len(occupied) < CELLS_PER_SQUARE * sum(occupied):
            low = side
        else:
            high = side
    return float(high)


def round_spacing(spacing: float, unit: str) -> float:
    """In µm, take the nearest of a few round spacings, so that like tissue gets the same one."""
    if unit != MICRONS:
        return spacing
    choices = np.array(_ROUND_SPACINGS) * 10.0 ** np.floor(np.log10(spacing))
    return float(f"{choices[np.abs(np.log(choices / spacing)).argmin()]:.2g}")


def _distinct(points: Doubles) -> tuple[Doubles, Doubles]:
    """y, rising, and x. Cells at one position count once, or no spacing might be fine enough."""
    points = np.asarray(points, float)
    order = np.argsort(points[:, 0])
    # Complex numbers sort slowly, unless they are nearly in order.
    places = np.sort(points[order, 0] + 1j * points[order, 1], kind="stable")
    places = places[np.append(True, places[1:] != places[:-1])]
    return places.real, places.imag


def _count_distinct(keys: Integers) -> int:
    return int(np.count_nonzero(np.diff(np.sort(keys)))) + 1


def _units(points: Doubles, origin: Doubles | float, spacing: Doubles | float) -> Doubles:
    # Rounding keeps a cell that lies on a line in the same square after a shift or a rescaling.
    return np.round((points - origin) / spacing, 6)


def _grid_squares(points: Doubles, side: float, shift: float) -> Integers:
    """The points' squares on an unbounded grid."""
    return np.clip(np.floor(points / side + shift), -MAX_INDEX, MAX_INDEX).astype(np.int64)


def _in_large_clumps(points: Doubles, side: float) -> Mask:
    """Mark the points whose group of touching squares is more than a scrap."""
    centred = points - np.median(points, axis=0)
    clumps = touching_groups(_grid_squares(centred, side, 0.37), diagonal=True)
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
