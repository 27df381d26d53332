"""One image's cells, checked and as arrays: where each lies, its class, and whether it is used."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.io.cells.check import check_cells, repeated_cells
from terrazzo.io.cells.images import require_one_image
from terrazzo.io.cells.notes import notes_of
from terrazzo.tissue.frame import frame_of_cells
from terrazzo_kernels.arrays import Doubles, Integers, Mask


@dataclass(frozen=True)
class Cells:
    """Every row of the input, in its order."""

    points: Doubles  # (cell, y and x)
    labels: Integers  # index into `classes`; −1 if unclassified
    used: Mask  # classified, no repeat of an earlier row, and not left out by the method
    classes: list[str]  # in alphabetical order
    frame: dict[str, str | float] = field(default_factory=dict)  # see `frame_of_cells`
    notes: list[str] = field(default_factory=list)  # what was assumed in reading them
    outside: Mask | None = None  # left out for lying in none of some given regions

    def in_use(self) -> tuple[Doubles, Integers]:
        """The points and the labels of the cells that are used."""
        return self.points[self.used], self.labels[self.used]

    def classified(self) -> "Cells":
        """The cells that have a class, with repeats judged among those alone."""
        points, labels = self.points[self.labels >= 0], self.labels[self.labels >= 0]
        return replace(self, points=points, labels=labels, used=~repeated_cells(points, labels))

    def digest(self) -> str:
        """A SHA-256 hash of the cells, in their order."""
        parts = self.points.astype("<f8"), self.labels.astype("<i8")
        names = json.dumps(self.classes).encode()
        return hashlib.sha256(b"".join(part.tobytes() for part in parts) + names).hexdigest()

    def left_out(self) -> dict[str, int]:
        """Count the cells that are not used, by reason."""
        lost = ~self.used & (self.labels >= 0)
        repeated = lost & repeated_cells(self.points, self.labels)
        outside = np.zeros_like(lost) if self.outside is None else self.outside
        counts = {
            "unclassified": (self.labels < 0).sum(),
            "listed twice": repeated.sum(),
            "in no region": outside.sum(),
            "in scraps": (lost & ~repeated & ~outside).sum(),
        }
        return {why: int(count) for why, count in counts.items() if count}

    def describe(self) -> str:
        """Say how many cells are used, and why any are not."""
        omissions = " and ".join(f"{count:,} {why}" for why, count in self.left_out().items())
        kept = f"{self.used.sum():,} in {len(self.classes)} classes"
        return f"{kept} (left out: {omissions})" if omissions else kept

    def table(self) -> pd.DataFrame:
        """A row for each: x, y, cell_class and used."""
        names = np.array([*self.classes, None])
        classes = pd.array(names[self.labels], pd.StringDtype(na_value=np.nan))
        y, x = self.points.T
        return pd.DataFrame({"x": x, "y": y, "cell_class": classes, "used": self.used})

    def variables(self) -> dict[str, tuple[tuple[str, ...], Any]]:
        """What a result keeps of them, beside its `cell_class` coordinate."""
        signed = np.min_scalar_type(-1 - len(self.classes))
        return {
            "cell_x": (("cell",), self.points[:, 1].copy()),
            "cell_y": (("cell",), self.points[:, 0].copy()),
            "cell_label": (("cell",), self.labels.astype(signed)),
            "cell_used": (("cell",), self.used.copy()),
        } | ({} if self.outside is None else {"cell_outside": (("cell",), self.outside.copy())})

    def attributes(self) -> dict[str, str | float]:
        """What a result keeps of their frame and their reading."""
        return self.frame | ({"notes": json.dumps(self.notes)} if self.notes else {})


def take_image(table: pd.DataFrame) -> Cells:
    """Check a table of cells, which must hold one image."""
    table = check_cells(table)
    require_one_image(table)
    labels, names = pd.factorize(table["cell_class"], sort=True)
    points = table[["y", "x"]].to_numpy(float)
    name = table["image"].iloc[0] if "image" in table else None
    return Cells(
        points=points,
        labels=labels.astype(np.int64),
        used=(labels >= 0) & ~repeated_cells(points, labels),
        classes=[str(name) for name in names],
        frame=frame_of_cells(table.attrs) | ({} if pd.isna(name) else {"input_image": str(name)}),
        notes=notes_of(table),
    )


def saved_cells(result: xr.Dataset) -> Cells:
    """The reverse of `Cells.variables`."""
    return Cells(
        points=np.column_stack([result["cell_y"], result["cell_x"]]),
        labels=result["cell_label"].values.astype(np.int64),
        used=result["cell_used"].values,
        classes=list(map(str, result["cell_class"].values)),
        outside=result["cell_outside"].values if "cell_outside" in result else None,
    )
