"""Fit one cell map, and watch it."""

from functools import partial

import xarray as xr

from terrazzo import examples, potts
from terrazzo.apps.controls import column, plot, row
from terrazzo.apps.keep import Tables, call
from terrazzo.apps.page import MethodPage, Plan
from terrazzo.apps.text import Text, heading, hint
from terrazzo.plots.maps import cell_map
from terrazzo.plots.potts.fields import AoiMap


class PottsPage(MethodPage):
    method = "potts"

    def __init__(self) -> None:
        super().__init__()
        self._cells = examples.cervix_biopsy()
        self._aoi: AoiMap | None = None
        self._map, self._reading = plot(), Text()
        views = {"Maps": column(row(plot(cell_map(self._cells)), self._map), self._reading)}
        self.arrange([heading("Data"), hint(examples.CERVIX_CREDIT)], views)

    def plan(self) -> Plan:
        start = partial(potts.start, self._cells, progress=False)
        return Plan(start, "cells = tz.examples.cervix_biopsy()")

    def show(self, result: xr.Dataset, digest: None) -> None:
        if self._aoi is None:
            self._aoi = AoiMap(result)
            self._map.object = self._aoi.figure
        self._aoi.show(result)
        if result.attrs["status"] != "running":
            self._reading.say(*potts.describe(result))

    def tables(self, result: xr.Dataset) -> Tables:
        return {"summary.csv": ("θ for each region and pair.", partial(potts.summary, result))}

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        return f"{inputs}\nresult = {call('tz.potts.fit', 'cells')}"
