"""Every measure of one image: the task that a worker runs."""

import threading
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from terrazzo.io.cells.check import repeated_cells
from terrazzo.io.code_version import code_version
from terrazzo.neighbours.counting import count_pairs
from terrazzo.neighbours.crowding import uniform_chance
from terrazzo.neighbours.distances import nearest_measures
from terrazzo.neighbours.ground import Crew, Ground
from terrazzo.neighbours.intervals import Tally, estimates, tally
from terrazzo.neighbours.settings import MIN_CLASS_CELLS, WHOLE_IMAGE
from terrazzo_kernels.arrays import Doubles, Integers

# The result's variables, over the image's own classes and regions.
Record = dict[str, NDArray[Any]]

ESTIMATES = "enrichment", "enrichment_low", "enrichment_high", "enrichment_sd"
NEAREST = "nearest", "nearest_shuffled", "near_share", "near_share_shuffled"
MIN_MIXING_PAIRS = 5  # of unlike neighbours, as shuffling would give: the usual rule for a count


@dataclass(frozen=True)
class ImageTask:
    points: Doubles  # (cell, y and x)
    labels: Integers  # from 0, or −1 for a cell with no class
    regions: Integers | None  # from 0, or −1 for a cell in none
    radii: Doubles  # rising
    radius: float  # the main one
    spacing: float
    version: ClassVar[str] = code_version(__name__)

    def run(self, threads: int, halt: threading.Event) -> Record:
        crew, (whole, grounds) = Crew(threads, halt), self._grounds()
        main = int(self.radii.searchsorted(self.radius))
        total, uniform, parts = None, np.zeros(self.radii.size), []
        for ground in grounds:
            own = tally(ground, self.radii, crew)
            by_area = own.possible * uniform_chance(ground, self.radii)
            total, uniform = Tally(*map(np.add, total, own)) if total else own, uniform + by_area
            if self.regions is not None:
                at_main = Tally(*(values[main, None] for values in own))
                parts.append(_enrichment(at_main, by_area[main, None], ground.counts))
        assert total is not None
        counts = np.array([ground.counts for ground in grounds])
        nearest = nearest_measures(grounds, self.radius, crew).astype(np.float32)
        record = _enrichment(total, uniform, counts.sum(axis=0))
        record |= dict(zip(NEAREST, nearest[:, -1], strict=True))
        if parts:
            by_region = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            by_region |= dict(zip(NEAREST, nearest[:, : len(grounds)], strict=True))
            record |= {f"region_{name}": values for name, values in by_region.items()}
            record["region_cells_used"] = counts
        if not parts and self.spacing in self.radii:
            at_spacing = total.observed[self.radii.searchsorted(self.spacing)]
        else:
            one_tile = np.zeros(whole.size, np.int64)
            counted = count_pairs(whole, np.array([self.spacing]), one_tile, crew)
            at_spacing = counted.by_tile[0, :-1, 0, :-1].astype(float)
        mixing = mixing_scores(at_spacing, whole.counts)
        return record | {"cells_used": counts.sum(axis=0), "mixing": mixing}

    def _grounds(self) -> tuple[Ground, list[Ground]]:
        """The whole image, and the parts that are shuffled. A cell listed twice counts once."""
        n_classes, (y, x) = int(self.labels.max()) + 1, self.points.T
        labels = (self.labels % (n_classes + 1)).astype(np.uint16)

        def ground(rows: Any) -> Ground:
            return Ground.of(y[rows], x[rows], labels[rows], n_classes, self.spacing)

        whole = ground(slice(None))
        stacked = ((np.diff(whole.strips.x) == 0) & (np.diff(whole.strips.y) == 0)).any()
        if not stacked and self.regions is None:
            return whole, [whole]
        # By region, so that the order of rows does not decide which region keeps a repeated cell.
        rows = np.arange(y.size) if self.regions is None else np.argsort(-self.regions)
        if stacked:
            rows = rows[~repeated_cells(self.points[rows], labels[rows])]
            whole = ground(rows)
        if self.regions is None:
            return whole, [whole]
        sizes = np.bincount(self.regions[rows] + 1, minlength=self.regions.max() + 2)
        return whole, [ground(part) for part in np.split(rows[::-1], np.cumsum(sizes))[1:-1]]


def mixing_scores(pairs: Doubles, counts: Integers) -> Doubles:
    """From ordered `pairs` (a, b): 0 is wholly apart, and 1 is mixed at random.

    Of the neighbours among two classes' cells, this is the share that are unlike, over the share
    that shuffling those two classes would give. It is NaN where cells or neighbours are few.
    """
    alike, cells = pairs.diagonal() / 2, counts.astype(float)
    both, neighbours = np.add.outer(cells, cells), pairs + np.add.outer(alike, alike)
    expected = neighbours * 2 * np.outer(cells, cells) / np.maximum(both * (both - 1), 1)
    enough = (np.minimum.outer(cells, cells) >= MIN_CLASS_CELLS) & (expected >= MIN_MIXING_PAIRS)
    np.fill_diagonal(enough, False)
    return np.asarray(pairs / np.where(enough, expected, np.nan))


def _enrichment(found: Tally, uniform: Doubles, counts: Integers) -> Record:
    """`uniform` is the pairs that there would be, were the cells spread evenly over the tissue."""
    share = found.pairs / np.maximum(found.possible, 1)
    telling = (share > 0) & (share <= WHOLE_IMAGE)
    known = (np.minimum.outer(counts, counts) >= MIN_CLASS_CELLS) & (found.shuffled_variance > 0)
    values = np.where(known & telling[:, None, None], estimates(found), np.nan).astype(np.float32)
    return {
        **dict(zip(ESTIMATES, values, strict=True)),
        # Single precision holds every whole number up to 2²⁴.
        "observed": found.observed.astype(np.float32 if found.observed.max() <= 2**24 else float),
        "expected": found.expected.astype(np.float32),
        "crowding": np.log(found.pairs / np.where(share > 0, uniform, np.nan)),
        "pair_share": share,
    }
