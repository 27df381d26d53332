"""A bounded sample of each image's cells, from which a result draws its images."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo_kernels.arrays import Doubles, Integers, Singles

MAX_IMAGE_DOTS = 12_000
MAX_DOTS = 600_000  # in a whole cohort


@dataclass(frozen=True)
class Dots:
    """Rare classes are kept whole, and the common ones thinned."""

    points: Singles  # (dot, y and x), from `origin`
    origin: Doubles
    labels: Integers  # into the image's own classes, in alphabetical order
    draws: Singles  # uniform on (0, 1). Thinning keeps the lowest.
    counts: Integers  # of each class, before any thinning

    @classmethod
    def of(cls, points: Doubles, labels: Integers, most: int) -> "Dots":
        counts, origin = np.bincount(labels[labels >= 0]), points.min(axis=0)
        # A draw follows from the position, so the order of rows does not matter.
        draws = (np.sin((points - origin) @ (12.9898, 78.233)) * 43758.5453 % 1).astype(np.float32)
        kept = np.flatnonzero((labels >= 0) & (draws <= _kept_shares(counts, most)[labels]))
        kept = kept[np.lexsort((labels[kept], draws[kept]))]
        offsets = (points[kept] - origin).astype(np.float32)
        return cls(offsets, origin, labels[kept].astype(np.int16), draws[kept], counts)

    def thinned(self, most: int) -> "Dots":
        kept = self.draws <= _kept_shares(self.counts, most)[self.labels]
        return replace(
            self, points=self.points[kept], labels=self.labels[kept], draws=self.draws[kept]
        )


def room_for_each(n_images: int) -> int:
    return min(MAX_IMAGE_DOTS, MAX_DOTS // max(n_images, 1))


def dots_of(result: xr.Dataset, image: int) -> pd.DataFrame:
    """The x, y and cell_class of the cells that a result keeps of one image, by its place."""
    counts = result["dot_count"].values
    own = slice(start := int(counts[:image].sum()), start + int(counts[image]))
    table = {
        axis: result[f"dot_{axis}"].values[own] + result[f"dot_origin_{axis}"].values[image]
        for axis in "xy"
    }
    classes = pd.Categorical.from_codes(
        result["dot_label"].values[own], pd.Index(result["cell_class"].values)
    )
    return pd.DataFrame(table).assign(cell_class=classes)


def _kept_shares(counts: Integers, most: int) -> Doubles:
    """Give every class the same allowance, the largest that the total allows."""
    rising = np.sort(counts)
    smaller = np.cumsum(rising) - rising
    allowance = np.max((most - smaller) / np.arange(len(rising), 0, -1))
    return np.ones(len(counts)) if counts.sum() <= most else allowance / np.maximum(counts, 1)
