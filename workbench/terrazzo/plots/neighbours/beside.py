"""One image's enrichment, to set beside its θ."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.plotting import figure

from terrazzo.errors import InputError, Option, listing
from terrazzo.neighbours.averages import overview
from terrazzo.neighbours.fitting import measure
from terrazzo.neighbours.wording import estimate
from terrazzo.plots.neighbours.heatmap import heatmap

WHY_THEY_DIFFER = (
    "Enrichment is a plain count: the log of how often two classes lie within one spacing, over "
    "how often they would if the classes were shuffled. A dot marks a clear difference, and "
    "hatching too few cells. Enrichment need not have θ's sign. It weighs cells "
    "against chance over all regions, and θ weighs hidden sites in one region, given all the "
    "other pairs."
)
_MIX_YET_RARE = (
    "θ is above 0 but enrichment below it. Where they meet, these classes alternate more finely "
    "than patches one square wide would. They are still neighbours less often than after a "
    "shuffle, which mixes finest of all, and also spreads each class over the whole image."
)
_APART_YET_NEAR = (
    "θ is below 0 but enrichment above it. These classes lie in the same parts of the image, for "
    "instance because both avoid a third. Within those parts, each keeps to its own kind."
)


@dataclass(frozen=True)
class Beside:
    """The measures, or why there are none."""

    result: xr.Dataset | None = None
    table: pd.DataFrame | None = None
    fault: str = ""

    @classmethod
    def of(cls, cells: pd.DataFrame, spacing: Iterable[float]) -> "Beside":
        """Measure at a lattice's spacing, whose two sides may differ."""
        plain = cells[["x", "y", "cell_class"]].assign(image="image")
        try:
            result = measure(plain, radius=[geometric_mean(spacing)], progress=False)
        except InputError as error:
            return cls(fault=f"There is no enrichment. {error.worded(Option.in_words)}")
        return cls(result, overview(result))

    @property
    def text(self) -> str:
        return self.fault or WHY_THEY_DIFFER

    def figures(self) -> list[figure]:
        if self.result is None or self.table is None:
            return []
        every = np.arange(self.result.sizes["cell_class"])
        return [heatmap(self.result, self.table, every, triangle=True)]

    def of_pair(self, class_a: str, class_b: str) -> str:
        if (table := self.table) is None:
            return ""
        rows = table[(table["class_a"] == class_a) & (table["class_b"] == class_b)]
        return "".join(
            f"Over all regions, enrichment {estimate(row)}." for row in rows.to_dict("records")
        )

    def differences(self, thetas: pd.DataFrame) -> list[str]:
        """Name the pairs in a Potts summary whose θ and enrichment have clear, opposite signs."""
        if self.table is None:
            return []
        both = thetas.merge(self.table, on=["class_a", "class_b"], suffixes=("", "_counted"))
        sentences = []
        for rows, meaning in (
            (both[(both["low"] > 0) & (both["high_counted"] < 0)], _MIX_YET_RARE),
            (both[(both["high"] < 0) & (both["low_counted"] > 0)], _APART_YET_NEAR),
        ):
            if pairs := dict.fromkeys(rows["class_a"] + " | " + rows["class_b"]):
                sentences.append(f"For {listing(pairs, 4)}, {meaning}")
        return sentences
