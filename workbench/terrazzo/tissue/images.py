"""One image of a source: its cells as a table, and as the arrays that a survey looks at."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo_kernels.arrays import Doubles, Integers


class Coded(NamedTuple):
    """A column of names."""

    codes: Integers  # into `names`; −1 where missing
    names: list[str]  # those that occur, in alphabetical order

    @classmethod
    def of(cls, column: "pd.Series[str]") -> "Coded":
        codes, names = pd.factorize(column, sort=True)
        return cls(codes.astype(np.int64, copy=False), list(map(str, names)))

    def counts(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.codes + 1)[1:].tolist(), strict=True))


class Arrays(NamedTuple):
    points: Doubles  # (cell, y and x)
    labels: Integers  # into `classes`; −1 if unclassified
    classes: list[str]
    attrs: dict[Any, Any]

    @classmethod
    def of(cls, cells: pd.DataFrame) -> "Arrays":
        points = np.column_stack([cells[axis].to_numpy(float) for axis in "yx"])
        return cls(points, *Coded.of(cells["cell_class"]), cells.attrs)

    def digest(self) -> str:
        """Hash all that a fit takes from an image's cells."""
        frame = self.attrs.get("unit", UNKNOWN_UNIT), self.attrs.get("y_down", True)
        text = repr([self.classes, *map(str, frame), self.attrs.get("pixel_size")])
        return _hashed(text, self.points.astype("<f8", copy=False), self.labels)


@dataclass(frozen=True)
class Image:
    """One image's checked cells, or why it has none. Unknown groups are empty."""

    name: str
    cells: pd.DataFrame | None = None  # with a column `within`, if the source has regions for it
    fault: str = ""  # the template of an InputError
    patient: str = ""
    slide: str = ""
    rows: Integers | None = None  # of its cells in the input, whose files count in their order
    refused: pd.DataFrame | None = None  # its cells as they were given, if they failed the check
    region_fault: str = ""  # why it has no regions, though the source has

    @cached_property
    def arrays(self) -> Arrays:
        """Only of an image with no `fault`."""
        assert self.cells is not None
        return Arrays.of(self.cells)

    @cached_property
    def digest(self) -> str:
        return "" if self.fault else self.arrays.digest()

    @cached_property
    def regions(self) -> Coded | None:
        cells = self.cells
        return Coded.of(cells["within"]) if cells is not None and "within" in cells else None

    @property
    def region_digest(self) -> str:
        return _hashed(repr(self.regions.names), self.regions.codes) if self.regions else ""


def _hashed(text: str, *arrays: Doubles | Integers) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    total.update(text.encode())
    return total.hexdigest()
