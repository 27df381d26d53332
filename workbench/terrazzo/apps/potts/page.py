"""Fit one cell map: choose the cells, watch the chains, explore the result and keep it."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import arviz_stats.base  # noqa: F401  Loading this mid-run would freeze the maps for a second.
import pandas as pd
import panel_material_ui as mui
import xarray as xr

from terrazzo import potts
from terrazzo.apps.columns import LABELS
from terrazzo.apps.controls import FIELD, UNCHOSEN, Edits, Fold
from terrazzo.apps.keep import Tables, call
from terrazzo.apps.page import MethodPage, Plan
from terrazzo.apps.potts import data as sources
from terrazzo.apps.potts.backdrop import Backdrop
from terrazzo.apps.potts.comparisons import Compare, Kept, Truth
from terrazzo.apps.potts.data import Data
from terrazzo.apps.potts.interactions import Interactions
from terrazzo.apps.potts.overview import MAP_HEIGHT, Overview
from terrazzo.apps.potts.picker import Picker
from terrazzo.apps.potts.settings import SettingsForm, as_settings, changed
from terrazzo.apps.text import heading, hint
from terrazzo.errors import InputError
from terrazzo.io.cells.check import UNKNOWN_UNIT, unit_name
from terrazzo.io.results import settings_of
from terrazzo.plots.potts.tissue import TissueMaps
from terrazzo.potts.exports import labelled_cells
from terrazzo.potts.tissue import Tissue, prepare

_KEPT_RUNS = 4
_FIRST_READING = 60  # iterations
_READING_SECONDS = 2.0  # between live readings, unless they are costly
_COARSER = 1.5
_LATTICE_OPTIONS = "model", "spacing"


@dataclass(frozen=True)
class Reading:
    """The part of a frame that takes time to work out."""

    table: pd.DataFrame | None = None
    sentences: list[str] = field(default_factory=list)


class PottsPage(MethodPage):
    """The workbench for one image. After Run, `result` is the fit's Dataset.

    Args:
        cells: A table of cells, or a result to explore. By default, the bundled biopsy.
        truth: A simulation's truth, to score fits against.
        options: Starting values of the controls, named as in `terrazzo.potts.fit`.
    """

    method = "potts"
    invitation = "Press Run to find which classes mix, and where."
    option_labels = LABELS

    def __init__(
        self,
        cells: pd.DataFrame | xr.Dataset | None = None,
        truth: xr.Dataset | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.picker, self.settings = Picker(self.tasks, self._propose), SettingsForm()
        self.backdrop = Backdrop(self.tasks, self.push)
        self.overview, self.interactions = Overview(self.push), Interactions(self.push)
        self.truth = Truth()
        self.compare = Compare(
            {"Run the other model": self._other_model, "Run at a wider spacing": self._wider}
        )
        self.runs: list[Kept] = []
        self.earlier = mui.Select(label="Back to a run", visible=False, **FIELD)
        self._notes = hint()
        self._reading, self._latest = Reading(), Reading()  # as shown; as worked out
        self._reading_due, self._run_number = 0.0, 0
        self._edits = Edits()
        if unknown := set(options) - set(self.settings.fields):
            raise InputError(f"The page has no control for {', '.join(sorted(unknown))}.")
        as_settings(options)
        self.settings.fill(options)
        self.arrange(
            [
                heading("Data"),
                self.picker.layout,
                self.backdrop.layout,
                Fold("Notes on the data", self._notes),
                heading("Model"),
                self.settings.layout,
            ],
            {
                "Maps": self.overview.layout,
                "Interactions": self.interactions.layout,
                "Compare": self.compare.layout,
                "Truth": self.truth.layout,
            },
            earlier=[self.earlier],
        )
        self.tabs.param.watch(self._draw_tab, "active")
        self.earlier.param.watch(self._go_back, "value")
        self._edits.watch(self._lay_again, *map(self.settings.fields.get, _LATTICE_OPTIONS))
        self._data: Data = sources.biopsy()
        if isinstance(cells, xr.Dataset):
            self.open(cells)
        else:
            whole = sources.biopsy() if cells is None else sources.from_table(cells, truth)
            data = self.picker.restart(whole)
            self._accept(_laid(lambda: data, self._lattice_options()), fresh=False)

    @property
    def cells(self) -> pd.DataFrame:
        """The cells that Run fits, after any merging of classes."""
        return self._data.cells.copy()

    def plan(self) -> Plan:
        options = self.settings.options(self._data.lattice)
        as_settings(options)
        self._latest, self._reading_due = Reading(), 0.0
        self._run_number += 1
        start = partial(potts.start, self._data.cells, progress=False, **options)
        return Plan(start, self._data.code)

    def digest(self, result: xr.Dataset) -> Reading:
        began = time.monotonic()
        due = result.attrs["iterations"] >= _FIRST_READING and began >= self._reading_due
        if due or result.attrs["status"] != "running":
            self._latest = Reading(potts.summary(result), potts.describe(result))
            self._reading_due = began + max(_READING_SECONDS, 10 * (time.monotonic() - began))
        return self._latest

    def set_aside(self, result: xr.Dataset) -> None:
        self._run_number += 1
        self._restore(result, sources.from_result(result))

    def show(self, result: xr.Dataset, digest: Reading) -> None:
        self._reading = digest
        if result.attrs["status"] != "running" and self._kept() is None:
            self._remember(result)
        self._draw_tab()

    def tables(self, result: xr.Dataset) -> Tables:
        files: dict[str, Any] = {
            "summary.csv": ("θ for each region and pair.", partial(potts.summary, result)),
            "cell_aoi.csv": (
                "Each cell, with its probability of being in the area of interest.",
                partial(labelled_cells, result, self._data.cells),
            ),
            "sites.csv": (
                "Each site's hidden class, and whether it is within the outline.",
                lambda: _by_site(result, self.overview.cut),
            ),
        }
        if "aoi_probability" in result:
            files["aoi.geojson"] = (
                "The outline, to drag onto the image in QuPath.",
                partial(self._outline, result),
            )
        return files

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        options = changed(settings_of(result))
        if "lattice" in options:
            options["lattice"] = tuple(options["lattice"])
        if result.attrs["status"] == "stopped":
            options["iterations"] = int(result.attrs["iterations"])
        return (
            f"{inputs or self._data.code}\nresult = {call('tz.potts.fit', 'cells', **options)}\n"
            'print(tz.potts.summary(result))\ntz.report(result, "report.html")'
        )

    def _outline(self, result: xr.Dataset) -> bytes:
        options = self.overview.cut | self.keep.scale.options()
        return json.dumps(potts.aoi_geojson(result, **options)).encode()

    def _lattice_options(self) -> dict[str, Any]:
        return {name: self.settings.fields[name].value for name in _LATTICE_OPTIONS}

    def _propose(self, make: Callable[[], Data], fresh: bool) -> None:
        # Other cells may be in another unit, so a spacing does not carry over to them.
        options = self._lattice_options() | ({"spacing": None} if fresh else {})
        laying = partial(_laid, make, options)
        self.tasks.submit("Drawing the cells", laying, partial(self._accept, fresh=fresh))

    def _accept(self, laid: tuple[Data, Tissue, TissueMaps], *, fresh: bool) -> None:
        data, tissue, maps = laid
        if fresh:
            self._fill({"spacing": None})
        self._use(data, maps)
        self._preview(tissue)

    def _use(self, data: Data, maps: TissueMaps) -> None:
        frame = data.cells.attrs
        same_tissue = data.cells[["x", "y"]].equals(self._data.cells[["x", "y"]])
        self._data = data
        self.picker.accept(data)
        self.overview.use(maps)
        self.backdrop.attach(maps, pixel_size=frame.get("pixel_size"), same_tissue=same_tissue)
        self.tabs.offer("Truth", data.truth is not None)
        notes = [self.in_page_words(note) for note in frame.get("notes", [])]
        self._notes.say(*notes or ["Nothing had to be assumed."])
        unit = unit_name(frame.get("unit", UNKNOWN_UNIT))
        self.settings.fields["spacing"].field.label = f"Spacing ({unit})"

    def _lay_again(self) -> None:
        """Show the lattice for a new spacing, unless a run is being watched."""

        def show(tissue: Tissue) -> None:
            if not self.runner.active and data is self._data:
                self._preview(tissue)

        if not self.runner.active:
            data, options = self._data, self._lattice_options()
            self.tasks.submit("Laying the lattice", partial(_tissue, data, options), show)

    def _preview(self, tissue: Tissue) -> None:
        self.clear()
        self._reading, self._spacing = Reading(), float(tissue.lattice.spacing[1])
        self.overview.preview(tissue)
        self._list_runs()
        self._draw_tab()

    def _restore(self, result: xr.Dataset, data: Data) -> None:
        """Make the controls say how a result was made."""
        self._fill(settings_of(result))
        maps = TissueMaps(data.cells, height=MAP_HEIGHT)
        self._use(self.picker.restart(data), maps)

    def _fill(self, options: dict[str, Any]) -> None:
        with self._edits.muted():
            self.settings.fill(options)

    def _kept(self) -> Kept | None:
        return next((run for run in self.runs if run.result is self.result), None)

    def _remember(self, result: xr.Dataset) -> None:
        assert self._reading.table is not None
        # A run that was continued takes the place of its stopped self.
        others = [run for run in self.runs if run.number != self._run_number]
        kept = Kept(self._run_number, result, self._reading.table, self._data)
        self.runs = [*others, kept][-_KEPT_RUNS:]
        self.compare.offer(self.runs)
        self._list_runs()

    def _list_runs(self) -> None:
        others = [run.label for run in reversed(self.runs) if run.result is not self.result]
        self.earlier.param.update(options=[UNCHOSEN, *others], value=UNCHOSEN, visible=bool(others))

    def _go_back(self, event: Any) -> None:
        for run in self.runs:
            if run.label == event.new:
                self._restore(run.result, run.data)
                self.open(run.result, inputs=run.data.code)
                self._list_runs()

    def _draw_tab(self, event: object = None) -> None:
        """Draw the view in sight. The others catch up when they are opened."""
        title, table = self.tabs.active, self._reading.table
        if title == "Maps" and self.result is not None:
            self.overview.show(self.result, self._reading.sentences)
        elif title == "Interactions" and table is not None:
            self.interactions.show(self.result, table)
        elif title == "Interactions":
            self.interactions.clear()
        elif title == "Compare":
            self.compare.draw()
        elif title == "Truth":
            self.truth.show(self._kept())
        if event is not None:
            self.push()

    def _other_model(self) -> None:
        published = self.settings.fields["model"].value == "published"
        self._fill(
            {"model": "default", "d": None, "tau": 0.0} if published else {"model": "published"}
        )
        self.run()

    def _wider(self) -> None:
        spacing = self._spacing if self.result is None else self.result.attrs["spacing_x"]
        self._fill({"spacing": float(f"{_COARSER * spacing:.3g}")})
        self.run()


def _tissue(data: Data, options: dict[str, Any]) -> Tissue:
    lattice = data.lattice if options["spacing"] is None else None
    return prepare(data.cells, as_settings(options | {"lattice": lattice}))


def _laid(make: Callable[[], Data], options: dict[str, Any]) -> tuple[Data, Tissue, TissueMaps]:
    data = make()
    return data, _tissue(data, options), TissueMaps(data.cells, height=MAP_HEIGHT)


def _by_site(result: xr.Dataset, cut: dict[str, float]) -> pd.DataFrame:
    maps = {"hidden_class": potts.class_map(result), "tissue": result["tissue"]}
    if "aoi_probability" in result:
        maps |= {"aoi_probability": result["aoi_probability"], "in_aoi": potts.aoi(result, **cut)}
    sites = xr.Dataset(maps).to_dataframe()
    return sites.loc[sites["tissue"], ["x", "y", *(name for name in maps if name != "tissue")]]
