"""Find the niches that images share, watch them settle, and explore them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr

from terrazzo import niches
from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.page import MethodPage, Plan
from terrazzo.apps.niches import data
from terrazzo.apps.niches.data import Cells, DataControls
from terrazzo.apps.niches.explore import Explore, Shown
from terrazzo.apps.niches.views import Drawing, Views, drawing, live_sheet
from terrazzo.apps.widgets import columns
from terrazzo.apps.widgets.controls import column
from terrazzo.apps.widgets.files import Files, by_name
from terrazzo.apps.widgets.settings import SettingsForm
from terrazzo.apps.widgets.surveys import stretch_of
from terrazzo.apps.widgets.text import heading
from terrazzo.errors import InputError
from terrazzo.io.results import settings_of
from terrazzo.niches.exports import has_unread_ids, keeping_ids
from terrazzo.niches.settings import Settings
from terrazzo.niches.shapes import Geometry
from terrazzo.outputs import View
from terrazzo.plots.niches.sheet import Sheet
from terrazzo.tissue.sources import CohortSource, Source

_NAMED_SKIPS = 10


class NichesPage(MethodPage):
    """Give `cells` as for `terrazzo.niches.fit`, or nothing to start from an example."""

    method = "niches"
    invitation = "Press Run to look for niches."

    def __init__(self, cells: CohortSource | None = None) -> None:
        super().__init__()
        first = (
            data.with_example(Cells(), data.BIOPSY) if cells is None else data.given_cells(cells)
        )
        self.record, self.shown = self.hold(first), self.hold(Shown())
        self._read_with: dict[str, Any] = {}
        self._source: Callable[[], Source]
        self.data = DataControls(self.tasks, self.record)
        self.settings = SettingsForm(Settings, ["k"], ["spacing", "beta", "sample", "seed"])
        self.forms = self.settings, self.data
        self.explore, self.views = Explore(self.shown), Views()
        self._fitting = column(heading("Fit"), self.settings.layout)
        self.arrange(
            [column(heading("Cells"), self.data.layout), self._fitting, self.explore.layout],
            {"Maps": self.views.maps, "Details": self.views.details, "Notes": self.views.notes},
        )
        self._preview(first)
        self.record.follow(self._follow_cells)
        self.shown.follow(self._follow_shown)

    def plan(self) -> Plan:
        now = self.record.value
        if (files := now.used) is None:
            raise InputError("A saved result is shown. Choose or upload cells to fit.")
        settings = self.settings.read().changed()
        self.shown.put(Shown().remarking(*now.unused))
        self._read_as(files)
        start = partial(niches.start, files.source, progress=False, **self._read_with, **settings)
        given = "# cells are those that the page was given."
        return Plan(start, given if files.code == data.GIVEN else f"cells = {files.code}")

    def digest(self, result: xr.Dataset) -> Sheet | Drawing:
        if result.attrs["status"] == "running":
            return live_sheet(result)
        return drawing(self._with_ids(result))

    def digest_saved(self, result: xr.Dataset) -> Drawing:
        return drawing(result)

    def set_aside(self, result: xr.Dataset) -> None:
        self.record.put(Cells())
        self._fitting.visible = False

    def show(self, result: xr.Dataset, digest: Sheet | Drawing) -> None:
        if isinstance(digest, Sheet):
            if self.shown.value.found is not None:  # a stopped run goes on
                self.shown.put(Shown())
            self.views.settle(result, digest)
            return
        self.result = digest.found
        self.shown.put(Shown(digest.found).remarking(*self.remarks))
        self.views.show(digest)

    def view(self, result: xr.Dataset) -> View:
        return {"download": True, "margin": self.shown.value.margin, "geometry": Geometry(result)}

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        now, lines = self.shown.value, [f"found = {self.loading}"]
        if inputs is not None:
            options = Settings.among(settings_of(result)).changed() | by_name(self._read_with)
            options["reading"] = by_name(options.get("reading", {})) or None
            lines = [inputs, f"found = {call('tz.niches.fit', 'cells', **options)}"]
        lines += *now.steps, "labels = tz.niches.labels(found)"
        if now.margin:
            distance = call("tz.niches.edge_distance", "found", repr(list(now.margin)))
            lines.append(f'labels["edge_distance"] = {distance}')
        return "\n".join(lines)

    def _read_as(self, files: Files) -> None:
        self._read_with = options = data.start_options(files)
        self._source = partial(Source, files.source, options.get("reading", {}))

    def _with_ids(self, found: xr.Dataset) -> xr.Dataset:
        return keeping_ids(found, self._source()) if has_unread_ids(found) else found

    def _follow_cells(self, old: Cells, new: Cells) -> None:
        if new.survey is old.survey:
            return
        if self.shown.value.found is not None and not self.runner.active and new.fits_as(old):
            self._keep_niches(new)
            return
        spacing, said = self.settings.controls["spacing"], list[str]()
        if isinstance(spacing.value, int | float) and old.used and old.first:
            assert new.used is not None
            assert new.first is not None
            stretch = stretch_of(old.used, old.first, new.used, new.first)
            spacing.value, said = columns.carried_length(spacing.value, stretch, spacing.label)
        self.clear()
        self.shown.put(Shown().remarking(*self.remarks, *said))
        self._fitting.visible = True
        self._preview(new)

    def _keep_niches(self, now: Cells) -> None:
        """Only the columns that the result names, and its cells' ids, may have changed."""
        assert now.used is not None
        assert now.survey is not None
        self._read_as(now.used)
        self.runner.rest(self.result)  # a stopped run would go on with the earlier reading
        names, remarks = now.survey.input_names, self.remarks

        def read_again(old: Shown) -> Shown:
            if old.found is None:
                return old
            found = old.found.drop_vars("cell_ids", errors="ignore").assign_attrs(names)
            return replace(old, found=self._with_ids(found)).remarking(*remarks)

        self.shown.edit(read_again)

    def _preview(self, now: Cells) -> None:
        assert now.survey is not None
        faults = [f"Will skip {one.name}: {one.fault}" for one in now.survey.entries if one.fault]
        skips = [self.worded(InputError(fault)) for fault in faults[:_NAMED_SKIPS]]
        self.views.preview(now, [*skips, *now.survey.notes])

    def _follow_shown(self, old: Shown, new: Shown) -> None:
        if new.found is None:
            return
        self.result = new.found
        self.offer_files()
        if new.found is not old.found:
            self.tasks.submit("Drawing", partial(drawing, new.found), self._redrawn)

    def _redrawn(self, drawn: Drawing) -> None:
        if drawn.found is self.shown.value.found:
            self.views.show(drawn)
