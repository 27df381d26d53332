"""Every row of the input as compact arrays, and a lattice over each image that can have one."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.check import UNKNOWN_UNIT, repeated_cells
from terrazzo.niches.sites import Ground, lay
from terrazzo.tissue.frame import frame_of_cells
from terrazzo.tissue.lattice import MIN_ISLAND_CELLS
from terrazzo.tissue.sources import Image, Source
from terrazzo.tissue.survey import CHANGED, Survey, digest
from terrazzo_kernels.arrays import Doubles, Integers

# Why a cell has no niche. A result stores the index, so add to the end.
REASONS = "", "unclassified", "repeated", "isolated", "image skipped", "not labelled yet"
_PROBES, _NTH_NEAREST = 200, 5
_OTHER_UNIT, _ODD_GAP = 10.0, 2.5  # times the median image's gap between cells, either way


@dataclass
class Gathered:
    """The cells in input order, and the images in the survey's."""

    points: Doubles  # (cell, y and x)
    labels: NDArray[np.int16]  # into the survey's classes; −1 for none
    images: NDArray[np.int16]
    rows: list[Integers]  # of each image's cells
    frames: list[str]  # JSON
    faults: list[str]  # why each image is skipped, in words
    reasons: NDArray[np.int8]  # into REASONS
    gaps: Doubles  # each image's typical distance between cells
    grounds: dict[int, Ground] = field(default_factory=dict)  # by image

    def digest(self) -> str:
        hashed = hashlib.sha256(json.dumps([self.frames, self.faults]).encode())
        for values in (self.points, self.labels, self.images):
            hashed.update(values.data)
        return hashed.hexdigest()

    def lay_lattices(self, spacing: float) -> None:
        for image, rows in enumerate(self.rows):
            if self.faults[image]:
                continue
            self.reasons[rows] = REASONS.index("unclassified")
            rows = rows[self.labels[rows] >= 0]
            self.reasons[rows] = REASONS.index("repeated")
            rows = rows[~repeated_cells(self.points[rows], self.labels[rows])]
            self.reasons[rows] = REASONS.index("isolated")
            self.gaps[image] = _gap(self.points[rows])
            if ground := lay(self.points[rows], self.labels[rows], rows, spacing):
                self.grounds[image], self.reasons[ground.rows] = ground, 0
            else:
                self.faults[image] = (
                    f"At a spacing of {spacing:.3g}, no piece of its tissue holds "
                    f"{MIN_ISLAND_CELLS} cells."
                )


def gather(source: Source, survey: Survey) -> Gathered:
    """Read the images again, one file at a time, and keep only positions and classes."""
    count = len(survey.entries)
    frames, faults = ["{}"] * count, [entry.reason or CHANGED for entry in survey.entries]
    parts: dict[int, tuple[Integers, Doubles, NDArray[np.int16]]] = {}
    for place, image in _placed(source, survey):
        entry, table = survey.entries[place], image.refused if image.cells is None else image.cells
        if table is None or image.rows is None:
            continue
        points = np.column_stack([_numbers(table[axis]) for axis in "yx"])
        codes, names = pd.factorize(table["cell_class"])
        known = np.append(pd.Index(survey.classes).get_indexer(pd.Index(names).astype(str)), -1)
        parts[place] = image.rows, points, known[codes].astype(np.int16)
        frames[place] = json.dumps(frame_of_cells(table.attrs), sort_keys=True)
        if not entry.fault and image.cells is not None and digest(table) == entry.digest:
            faults[place] = ""
    # Of slides cut into fields, only the fields' cells are met.
    met = np.zeros(max((rows.max() + 1 for rows, _, _ in parts.values()), default=0), bool)
    for rows, _, _ in parts.values():
        met[rows] = True
    ranks, total = met.cumsum() - 1, int(met.sum())
    gathered = Gathered(
        np.empty((total, 2)),
        np.empty(total, np.int16),
        np.empty(total, np.int16),
        [np.zeros(0, np.int64)] * count,
        frames,
        faults,
        np.full(total, REASONS.index("image skipped"), np.int8),
        np.full(count, np.nan),
    )
    while parts:
        place, (rows, points, labels) = parts.popitem()
        gathered.rows[place] = rows = ranks[rows]
        gathered.points[rows], gathered.labels[rows], gathered.images[rows] = points, labels, place
    return gathered


def check_scales(gathered: Gathered, survey: Survey) -> list[str]:
    """Refuse images whose cells' density gives away another unit, and note lesser differences."""
    gaps, names = gathered.gaps, np.array([entry.name for entry in survey.entries])
    if not (gaps > 0).any():
        return []
    usual = np.quantile(gaps[gaps > 0], 0.5, method="lower")
    with np.errstate(divide="ignore"):
        factors = np.where(gaps > 0, np.maximum(gaps / usual, usual / gaps), 1)
    # A few scattered cells may lie far apart in any unit.
    many = np.array([sum(entry.counts.values()) >= _PROBES for entry in survey.entries])
    if survey.unit == UNKNOWN_UNIT and (other := many & (factors >= _OTHER_UNIT)).any():
        raise InputError(
            f"The images seem to be in different units: nearby cells lie {gaps[other][0]:.3g} "
            f"apart in {listing(names[other][:1])}, and {usual:.3g} apart in "
            f"{listing(names[gaps == usual][:1])}. Put them all in one unit. If they are, state it "
            f"with {Option('pixel_size')}."
        )
    odd = names[many & (factors >= _ODD_GAP)]
    return [
        f"In some images ({len(odd):,}), cells lie over {_ODD_GAP:g} times as far apart as in "
        f"most, or as close. Check that they are in the same unit: {listing(odd)}."
    ] * bool(len(odd))


def _placed(source: Source, survey: Survey) -> Iterator[tuple[int, Image]]:
    places = {entry.name: place for place, entry in enumerate(survey.entries)}
    return ((places[image.name], image) for image in source if image.name in places)


def _numbers(column: "pd.Series[float]") -> Doubles:
    return pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)


def _gap(points: Doubles) -> float:
    """The median distance to the fifth nearest cell, from evenly spaced cells."""
    from scipy.spatial import KDTree

    if len(points) <= _NTH_NEAREST:
        return np.nan
    ordered = np.sort(points[:, 0] + 1j * points[:, 1])[:: max(1, len(points) // _PROBES)]
    tree = KDTree(points, 64, compact_nodes=False, balanced_tree=False)
    distances = tree.query(np.column_stack([ordered.real, ordered.imag]), [_NTH_NEAREST + 1])[0]
    return float(np.median(distances))
