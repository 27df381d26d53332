"""The data of one fit: a checked table of cells, binned on its lattice."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option, listing
from terrazzo.potts.clumping import (
    MIN_CLUMPING,
    MIN_LOCAL_CLUMPING,
    clumping_score,
    local_clumping_score,
)
from terrazzo.potts.regions import site_regions
from terrazzo.potts.settings import MAX_CLASSES, MAX_REGIONS, MAX_SITE_CLASSES, MAX_THETAS, Settings
from terrazzo.potts.trend import Trends, find_trends
from terrazzo.tissue.cells import Cells, take_image
from terrazzo.tissue.lattice import MIN_ISLAND_CELLS, Lattice, lay_lattice, leave_out_ground
from terrazzo.tissue.matching import id_variable
from terrazzo.tissue.pieces import positions
from terrazzo.tissue.settings import MAX_SITES
from terrazzo.tissue.within import Regions
from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask, Singles


@dataclass(frozen=True, kw_only=True)
class Tissue(Cells):
    """An image's cells, and how those in use fall on the lattice."""

    lattice: Lattice
    present: Mask  # (row, column)
    places: Doubles  # (y, x) of the present sites
    # Chains number the classes from the commonest down, so that names change no number.
    spin_classes: Integers  # spin -> index into `classes`
    counts: Singles  # (spin, row, column): cells in the square at that first corner
    given: list[str]  # the names of the regions that were given, if any
    regions: Bytes  # (row, column): an index into those, or 0
    clumping: float
    local_clumping: list[float]  # of each given region, or of the image
    trends: Trends
    ids: dict[str, Any]  # any variable that keeps the cells' ids

    @property
    def clumped(self) -> bool:
        """Whether cells of one class lie together more than chance and a slow trend explain."""
        return self.clumping >= MIN_CLUMPING and max(self.local_clumping) >= MIN_LOCAL_CLUMPING


def prepare(
    table: pd.DataFrame, settings: Settings, regions: "Regions | pd.Series[str] | None" = None
) -> Tissue:
    """Check one image's cells, and bin them. Given regions, cells in none are left out."""
    cells = take_image(table)
    points, labels, used, classes = cells.points, cells.labels, cells.used.copy(), cells.classes
    _check_classes(classes, int(used.sum()))
    codes, given = np.zeros(len(points), np.int64), []
    if isinstance(regions, Regions):
        regions = regions.of(table, str(table["image"].iloc[0]) if "image" in table else "")
    if regions is not None:
        codes, names = pd.factorize(regions.where(used), sort=True)
        given, used = list(map(str, names)), codes >= 0
        _check_regions(given, len(classes), int(used.sum()))
        cells = replace(cells, outside=cells.used & ~used)

    lattice, kept = lay_lattice(
        points[used],
        spacing=settings.spacing,
        shape=settings.lattice,
        drop_scraps=settings.model == "default",
        unit=str(cells.frame["unit"]),
    )
    used[used] = kept
    if settings.lattice is None:
        room = min(MAX_SITES, MAX_SITE_CLASSES // len(classes))
        reach = math.ceil(settings.tau_radius) if settings.tau else 1
        lattice = leave_out_ground(lattice, points[used], room=room, gap=reach + 1)
    if np.prod(lattice.array_shape) * len(classes) > MAX_SITE_CLASSES:
        raise InputError(
            f"{np.prod(lattice.array_shape):,} sites × {len(classes)} classes is past the limit of "
            f"{MAX_SITE_CLASSES:,}. Choose a larger spacing, or merge classes."
        )

    counts = lattice.count(points[used], labels[used], len(classes))
    flat = counts.reshape(len(classes), -1)
    order = np.lexsort((flat.argmax(axis=1), -flat.sum(axis=1)))
    counts, present = counts[order], lattice.sites_near(points[used])
    grid = xr.Dataset(coords=lattice.coordinates())
    by_site = site_regions(lattice, points[used], codes[used])
    filled = counts.any(axis=0)
    occupied = [filled & (by_site == code) for code in range(max(len(given), 1))]
    if given:
        # A square on a border holds the cells of two regions, which is no clumping within either.
        whole = (by_site[:-1, :-1] == by_site[1:, 1:]) & (by_site[1:, :-1] == by_site[:-1, 1:])
        occupied = [squares & np.pad(whole, (0, 1)) for squares in occupied]
    return Tissue(
        **vars(replace(cells, used=used)),
        lattice=lattice,
        present=present,
        places=positions(grid, present),
        spin_classes=order,
        counts=counts,
        given=given,
        regions=by_site,
        clumping=clumping_score(counts),
        local_clumping=[
            local_clumping_score(counts[:, at], positions(grid, at)) for at in occupied
        ],
        trends=find_trends(counts[:, filled], positions(grid, filled)),
        ids=id_variable(table["cell_id"]) if "cell_id" in table else {},
    )


def _check_regions(names: list[str], n_classes: int, n_cells: int) -> None:
    if n_cells < MIN_ISLAND_CELLS:
        raise InputError(
            f"Only {n_cells} cells with a class lie in a region of {Option('within'):name}. A fit "
            f"needs at least {MIN_ISLAND_CELLS}."
        )
    if len(names) > MAX_REGIONS or len(names) * math.comb(n_classes, 2) > MAX_THETAS:
        raise InputError(
            f"{Option('within'):name} has {len(names):,} regions ({listing(names)}), and there are "
            f"{n_classes} classes. The limits are {MAX_REGIONS} regions, and {MAX_THETAS:,} for "
            "regions × pairs of classes. Merge some of either."
        )


def _check_classes(classes: list[str], n_cells: int) -> None:
    if not classes:
        raise InputError("No cell has a class: every one is blank or marked as unclassified.")
    if len(classes) == 1:
        raise InputError(
            f"All cells are of one class, {classes[0]!r}. Mixing needs at least two classes."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"There are {len(classes):,} classes ({listing(classes)}), past the limit of "
            f"{MAX_CLASSES}. Check that the right column was read, or merge classes."
        )
    if n_cells < MIN_ISLAND_CELLS:
        raise InputError(
            f"Only {n_cells} cells have a class. A fit needs at least {MIN_ISLAND_CELLS}."
        )
