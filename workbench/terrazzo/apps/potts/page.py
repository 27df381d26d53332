"""Fit one cell map: choose the cells, watch the chains, explore the result and keep it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import arviz_stats.base  # noqa: F401  Loading this mid-run would freeze the maps for a second.
import pandas as pd
import panel_material_ui as mui
import xarray as xr

from terrazzo import potts
from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.page import MethodPage, Plan
from terrazzo.apps.potts import data as sources
from terrazzo.apps.potts.backdrop import Backdrop
from terrazzo.apps.potts.choice import BIOPSY, Choice, at_first_image, laid
from terrazzo.apps.potts.comparisons import Compare, Kept, Truth
from terrazzo.apps.potts.data import Data
from terrazzo.apps.potts.interactions import Interactions
from terrazzo.apps.potts.overview import MAP_HEIGHT, Overview
from terrazzo.apps.potts.picker import Picker
from terrazzo.apps.widgets.controls import ENTRY, UNCHOSEN, Fold, column
from terrazzo.apps.widgets.settings import SettingsForm
from terrazzo.apps.widgets.text import heading, hint
from terrazzo.errors import InputError
from terrazzo.io.cells.check import UNKNOWN_UNIT, unit_name
from terrazzo.io.cells.notes import notes_of
from terrazzo.io.results import require_method, settings_of
from terrazzo.outputs import View
from terrazzo.plots.neighbours.beside import Beside
from terrazzo.plots.page import Page
from terrazzo.plots.potts.tissue import TissueMaps
from terrazzo.plots.reports import report_page
from terrazzo.potts.settings import Settings

_KEPT_RUNS = 4
_FIRST_FINDINGS = 60  # iterations
_FINDINGS_SECONDS = 2.0  # between live findings, unless they are costly
_COARSER = 1.5
_PRINTED = ["region", "class_a", "class_b", "mean", "low", "high"]
_LATTICE_OPTIONS = "model", "spacing"
_ADVANCED = (
    *(
        "spacings",
        "regions",
        "chains",
        "iterations",
        "max_iterations",
        "target_ess",
        "target_r_hat",
    ),
    *("auxiliary_sweeps", "seed", "aoi_share", "e", "f", "d", "tau"),
)
_CHOICES: dict[str, dict[str, Any]] = {
    "model": {"Default": "default", "Published (Li et al. 2019)": "published"},
    "regions": {"Background and area of interest": 2, "One for the whole image": 1},
}


@dataclass(frozen=True)
class Findings:
    """The part of a frame that takes time to work out."""

    table: pd.DataFrame | None = None
    sentences: list[str] = field(default_factory=list)


class PottsPage(MethodPage):
    """The workbench for one image. After Run, `result` is the fit's Dataset.

    Args:
        cells: A table of cells, or a result to explore. By default, the bundled biopsy.
        truth: A simulation's truth, to score fits against.
        within: The table's column of regions, each of which then gets its own θ.
        options: Starting values of the controls, named as in `terrazzo.potts.fit`.
    """

    method = "potts"
    invitation = "Press Run to find which classes mix, and where."

    def __init__(
        self,
        cells: pd.DataFrame | xr.Dataset | None = None,
        truth: xr.Dataset | None = None,
        *,
        within: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.settings = SettingsForm(Settings, _LATTICE_OPTIONS, _ADVANCED, choices=_CHOICES)
        if unknown := set(options) - set(self.settings.controls):
            raise InputError(f"The page has no control for {', '.join(sorted(unknown))}.")
        Settings.among(options)
        self.settings.fill(options)
        self.record = self.hold(_first_choice(cells, truth, within, options))
        self.picker = Picker(self.tasks, self.record)
        self.forms = self.settings, self.picker.columns
        self.backdrop = Backdrop(self.tasks, self.record)
        self.overview, self.interactions = Overview(self._steered), Interactions(self.push)
        self._counted: object = None  # the cells and the spacing of the enrichment
        self.truth = Truth()
        self.compare = Compare(
            {"Run the other model": self._other_model, "Run at a wider spacing": self._wider}
        )
        self.runs: list[Kept] = []
        self.earlier = mui.Select(label="Back to a run", visible=False, **ENTRY)
        self._notes = hint()
        self._findings, self._latest = Findings(), Findings()  # as shown; as worked out
        self._findings_due, self._run_number, self._numbers = 0.0, 0, count(1)
        self._last: Kept | None = None  # the run that was last shown
        self.arrange(
            [
                column(
                    heading("Data"),
                    self.picker.layout,
                    self.backdrop.layout,
                    Fold("Notes on the data", self._notes),
                ),
                column(heading("Model"), self.settings.layout),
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
        for name in _LATTICE_OPTIONS:
            self.record.bind(self.settings.controls[name], partial(_with_setting, name))
        self.record.draw(self._draw_controls)
        self.record.follow(self._follow)
        self._mapped: Data | None = None  # the cells that the maps show
        if isinstance(cells, xr.Dataset):
            self.open(cells)
        else:
            self._preview(self.record.value, _maps(self.record.value))

    @property
    def cells(self) -> pd.DataFrame:
        """The cells that Run fits, after any merging of classes."""
        return self.record.value.data.cells.copy()

    def plan(self) -> Plan:
        now = self.record.value
        options = self.settings.read(**now.options).changed()
        self.remark(*self.remarks, *now.unused)
        self._latest, self._findings_due = Findings(), 0.0
        self._run_number = next(self._numbers)
        start = partial(potts.start, now.data.cells, progress=False, **options)
        return Plan(start, now.data.code)

    def digest(self, result: xr.Dataset) -> Findings:
        began = time.monotonic()
        due = result.attrs["iterations"] >= _FIRST_FINDINGS and began >= self._findings_due
        if due or result.attrs["status"] != "running":
            self._latest = Findings(potts.summary(result), potts.describe(result))
            self._findings_due = began + max(_FINDINGS_SECONDS, 10 * (time.monotonic() - began))
        return self._latest

    def set_aside(self, result: xr.Dataset) -> None:
        self._run_number = next(self._numbers)
        self._restore(result, _saved(result, self.opened, self.loading))

    def show(self, result: xr.Dataset, digest: Findings) -> None:
        self._findings = digest
        if result.attrs["status"] != "running" and self._kept() is None:
            self._remember(result)
        self._last = self._kept() or self._last
        self._draw_tab()

    def view(self, result: xr.Dataset) -> View:
        return self._cut(result)

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        within = {"within": self.record.value.data.within}
        options = Settings.among(settings_of(result) | within).changed()
        if result.attrs["status"] == "stopped":
            options["iterations"] = int(result.attrs["iterations"])
        lines = (
            inputs or self.record.value.data.code,
            f"result = {call('tz.potts.fit', 'cells', **options)}",
            f"table = tz.potts.summary(result)[{_PRINTED!r}]",
            "print(table.round(2).to_string(index=False))",
            call("tz.report", "result", '"report.html"', **self._cut(result), overwrite=True),
        )
        return "\n".join(lines)

    def report(self, result: xr.Dataset) -> Callable[[], Page]:
        rule = self._cut(result)
        return partial(report_page, result, cut=rule.get("cut"), fdr=rule.get("fdr"))

    def _cut(self, result: xr.Dataset) -> dict[str, float]:
        return self.overview.cut if "aoi_probability" in result else {}

    def _steered(self) -> None:
        if not self.runner.active:
            self.offer_files()
        self.push()

    def _draw_controls(self, now: Choice) -> None:
        frame = now.data.cells.attrs
        self.settings.fill({"model": now.model, "spacing": now.spacing})
        self.tabs.offer("Truth", now.data.truth is not None)
        self._notes.say(*notes_of(now.data.cells) or ["Nothing had to be assumed."])
        unit = unit_name(frame.get("unit", UNKNOWN_UNIT))
        self.settings.controls["spacing"].entry.label = f"Spacing ({unit})"

    def _follow(self, old: Choice, new: Choice) -> None:
        if new.data is not old.data:
            self.clear()
            self.tasks.submit("Drawing the cells", partial(_maps, new), partial(self._preview, new))
        elif new.data is self._mapped:
            # A run that is being watched goes on, whatever the spacing of the next.
            if new.tissue is not old.tissue and not self.runner.active:
                self._show_lattice()
            self._underlay()

    def _preview(self, drawn: Choice, maps: TissueMaps) -> None:
        if drawn.data is self.record.value.data and drawn.data is not self._mapped:
            self._use(maps)
            self._show_lattice()

    def _use(self, maps: TissueMaps) -> None:
        self._mapped = self.record.value.data
        self.overview.use(maps)
        self._underlay()

    def _underlay(self) -> None:
        now = self.record.value
        if (picture := now.picture) is not None:
            side = now.side or now.usual_side
            self.overview.maps.underlay(picture.pixels, picture.width * side, picture.height * side)

    def _show_lattice(self) -> None:
        assert self.record.value.tissue is not None
        self.clear()
        self._findings = Findings()
        self.overview.preview(self.record.value.tissue)
        self._list_runs()
        self._draw_tab()

    def _restore(self, result: xr.Dataset, made_from: Choice) -> None:
        """Make the controls say how a result was made."""
        settings = settings_of(result)
        recorded = {name: settings[name] for name in _LATTICE_OPTIONS}
        self.record.put(replace(made_from, tissue=None, **recorded))
        self.settings.fill(settings)
        self._use(_maps(made_from))

    def _kept(self) -> Kept | None:
        return next((run for run in self.runs if run.result is self.result), None)

    def _remember(self, result: xr.Dataset) -> None:
        assert self._findings.table is not None
        # A run that was continued takes the place of its stopped self.
        others = [run for run in self.runs if run.number != self._run_number]
        table, made_from = self._findings.table, self.record.value
        kept = Kept(self._run_number, result, table, made_from, self.runner.stopped)
        self.runs = [*others, kept][-_KEPT_RUNS:]
        self.compare.offer(self.runs)
        self._list_runs()

    def _list_runs(self) -> None:
        others = [run.label for run in reversed(self.runs) if run.result is not self.result]
        self.earlier.param.update(options=[UNCHOSEN, *others], value=UNCHOSEN, visible=bool(others))

    def _go_back(self, event: Any) -> None:
        for run in self.runs:
            if run.label == event.new:
                self._run_number = run.number
                self._restore(run.result, run.choice)
                findings = Findings(run.table, potts.describe(run.result))
                self.settle_on(run.result, findings, run.choice.data.code, run.stopped)
                self._list_runs()
                self.push()

    def _draw_tab(self, event: object = None) -> None:
        """Draw the view in sight. The others catch up when they are opened."""
        title, table = self.tabs.active, self._findings.table
        if title == "Interactions":
            self._count_neighbours()
        if title == "Maps" and self.result is not None:
            self.overview.show(self.result, self._findings.sentences)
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

    def _count_neighbours(self) -> None:
        """At the spacing of the result that is shown, or else of the next."""
        now = self.record.value
        if self.result is not None:
            spacing = self.result.attrs["spacing_y"], self.result.attrs["spacing_x"]
        elif now.tissue is not None:
            spacing = tuple(now.tissue.lattice.spacing)
        else:
            return
        if (now.data, spacing) != self._counted:
            self._counted = now.data, spacing
            self.interactions.set_beside(None)
            work = partial(Beside.of, now.data.cells, spacing)
            self.tasks.submit("Counting neighbours", work, self.interactions.set_beside)

    def _to_compare_with(self) -> xr.Dataset | None:
        """The last run of these cells. The controls may have been changed since."""
        if self.result is None and self._last and self._last.choice.data is self.record.value.data:
            return self._last.result
        return self.result  # type: ignore[no-any-return]

    def _other_model(self) -> None:
        last = self._to_compare_with()
        model = self.record.value.model if last is None else settings_of(last)["model"]
        published = model == "published"
        self.settings.fill(
            {"model": "default", "d": None, "tau": 0.0} if published else {"model": "published"}
        )
        self.run()

    def _wider(self) -> None:
        if (last := self._to_compare_with()) is not None:
            spacing = last.attrs["spacing_x"]
        else:
            assert self.record.value.tissue is not None
            spacing = self.record.value.tissue.lattice.spacing[1]
        self.settings.fill({"spacing": float(f"{_COARSER * spacing:.3g}")})
        self.run()


def _first_choice(
    cells: pd.DataFrame | xr.Dataset | None,
    truth: xr.Dataset | None,
    within: str | None,
    options: dict[str, Any],
) -> Choice:
    if isinstance(cells, xr.Dataset):
        require_method(cells, "potts")
        return _saved(cells, None, "result")
    whole = sources.biopsy() if cells is None else sources.from_table(cells, truth, within)
    recorded = {name: options[name] for name in _LATTICE_OPTIONS if name in options}
    return at_first_image(Choice(whole, whole, BIOPSY if cells is None else None, **recorded))


def _saved(result: xr.Dataset, name: str | None, loading: str) -> Choice:
    data = sources.from_result(result, name, loading)
    return Choice(data, data)


def _with_setting(name: str, old: Choice, value: Any) -> Choice:
    return laid(old, **{name: value})


def _maps(choice: Choice) -> TissueMaps:
    return TissueMaps(choice.data.cells, height=MAP_HEIGHT)
