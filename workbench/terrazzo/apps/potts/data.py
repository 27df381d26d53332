"""The cells that the page can fit, each with the Python that makes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import pandas as pd
import xarray as xr

from terrazzo import examples, potts
from terrazzo.apps.frame.keep import call
from terrazzo.apps.widgets.columns import class_counts, image_names
from terrazzo.apps.widgets.merges import recoded
from terrazzo.io.cells.check import check_cells
from terrazzo.io.results import settings_of


@dataclass(frozen=True, eq=False)
class Data:
    """A table of cells. It is never changed, so visitors can share an example."""

    name: str
    cells: pd.DataFrame
    code: str
    truth: xr.Dataset | None = None
    lattice: tuple[int, int] | None = None  # to use unless a spacing is given
    within: str | None = None  # the column of regions

    @cached_property
    def images(self) -> list[str]:
        return image_names(self.cells)

    @cached_property
    def classes(self) -> dict[str, int]:
        return class_counts(self.cells)

    def of_image(self, image: str) -> "Data":
        return replace(
            self,
            name=f"{self.name}, {image}",
            cells=self.cells[self.cells["image"] == image],
            code=f'{self.code}\ncells = cells[cells["image"] == {image!r}]',
        )

    def recoded(self, mapping: Mapping[str, str | None]) -> "Data":
        """Merge or drop classes. A simulation's truth does not hold for the new ones."""
        cells, code = recoded(self.cells, self.code, mapping)
        return self if cells is self.cells else replace(self, cells=cells, code=code, truth=None)


@cache
def biopsy() -> Data:
    return Data("Cervix biopsy", examples.cervix_biopsy(), "cells = tz.examples.cervix_biopsy()")


def simulated(**options: Any) -> Data:
    cells, truth = potts.simulate(**options)
    cells.attrs["notes"] = ["Drawn from the model, so a fit can be checked against the truth."]
    code = f"cells, truth = {call('tz.potts.simulate', **options)}"
    return Data("Simulation", cells, code, truth, (truth.sizes["row"], truth.sizes["column"]))


def from_table(cells: pd.DataFrame, truth: xr.Dataset | None, within: str | None) -> Data:
    lattice = None if truth is None else (truth.sizes["row"], truth.sizes["column"])
    code = "# cells is the table that the page was given."
    return Data("Your table", check_cells(cells), code, truth, lattice, within)


def from_result(result: xr.Dataset, name: str | None, loading: str) -> Data:
    """`name` is of any file that it came from, and `loading` its Python."""
    lattice = settings_of(result)["lattice"]
    cells = potts.cell_table(result).filter(["cell_id", "x", "y", "cell_class", "region"])
    within = "region" if "region" in cells else None
    if "input_image" in result.attrs:
        cells = cells.assign(image=result.attrs["input_image"])
    code = f"cells = tz.potts.cell_table({loading})"
    return Data(
        name or "Your result", cells, code, lattice=lattice and tuple(lattice), within=within
    )
