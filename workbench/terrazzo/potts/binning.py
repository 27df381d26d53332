"""The data of one fit: a checked table of cells, binned on its lattice."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.potts.settings import MAX_CLASSES, MAX_SITE_CLASSES, Settings
from terrazzo.tissue.cells import Cells, take_image
from terrazzo.tissue.lattice import MIN_ISLAND_CELLS, Lattice, lay_lattice, leave_out_ground
from terrazzo.tissue.settings import MAX_SITES
from terrazzo_kernels.arrays import Doubles, Integers, Mask, Singles

MIN_CLUMPING = 4.0


@dataclass(frozen=True, kw_only=True)
class Tissue(Cells):
    """An image's cells, and how those in use fall on the lattice."""

    lattice: Lattice
    present: Mask  # (row, column)
    # Chains number the classes from the commonest down, so that names change no number.
    spin_classes: Integers  # spin -> index into `classes`
    counts: Singles  # (spin, row, column): cells in the square at that first corner
    clumping: float  # see `clumping_score`

    @property
    def clumped(self) -> bool:
        """Whether cells of one class lie together more than shuffled classes would."""
        return self.clumping >= MIN_CLUMPING


def prepare(table: pd.DataFrame, settings: Settings) -> Tissue:
    """Check one image's cells, and bin them."""
    cells = take_image(table)
    points, labels, used, classes = cells.points, cells.labels, cells.used.copy(), cells.classes
    _check_classes(classes, int(used.sum()))

    lattice, kept = lay_lattice(
        points[used],
        spacing=settings.spacing,
        shape=settings.lattice,
        drop_scraps=settings.model == "default",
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
    return Tissue(
        **vars(replace(cells, used=used)),
        lattice=lattice,
        present=lattice.sites_near(points[used]),
        spin_classes=order,
        counts=counts[order],
        clumping=clumping_score(counts[order]),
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


def clumping_score(counts: Singles) -> float:
    """Score how far cells of one class share squares, in standard deviations from chance.

    This is Mantel's statistic for "same square" against "same class", with its exact mean and
    variance over all shuffles of the classes. Rare classes weigh more, up to a limit.
    """
    table = counts.reshape(len(counts), -1).astype(float)
    by_class, by_square, total = table.sum(axis=1), table.sum(axis=0), table.sum()
    class_weights = 1 / np.maximum(by_class / total, 0.02)
    square_weights = 1 / np.maximum(by_square, 1)
    observed = class_weights @ (table * (table - 1)) @ square_weights

    def moments(sizes: Doubles, weights: Doubles) -> Doubles:
        """Sums over ordered pairs of cells, and over two such pairs sharing 2, 1 or 0 cells."""
        pairs = sizes * (sizes - 1)
        plain, squared = pairs @ weights, pairs @ weights**2
        chained = (pairs * (sizes - 2)) @ weights**2
        return np.array([plain, squared, chained, plain**2 - 2 * squared - 4 * chained])

    products = moments(by_class, class_weights) * moments(by_square, square_weights)
    two, three, four = np.cumprod(total - np.arange(4))[1:]
    mean = products[0] / two
    variance = 2 * products[1] / two + 4 * products[2] / three + products[3] / four - mean**2
    return float((observed - mean) / np.sqrt(variance)) if variance > 1e-12 * mean**2 else 0.0
