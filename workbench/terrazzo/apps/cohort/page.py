"""The cohort page: measure many images, then see what differs between their patients."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from terrazzo import cohort
from terrazzo.apps.cohort.choice import CELLS, PATIENTS, Choice, relabelled, start_options
from terrazzo.apps.cohort.fit import FitControls
from terrazzo.apps.cohort.groups import PatientGroups
from terrazzo.apps.cohort.inputs import CellFiles, PatientTable
from terrazzo.apps.cohort.patients import given_patients, lacking, outcome_options
from terrazzo.apps.cohort.views import FINDINGS, THETA, Drawing, Views
from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.page import MethodPage, Plan
from terrazzo.apps.frame.tasks import Message
from terrazzo.apps.widgets.columns import class_counts
from terrazzo.apps.widgets.controls import column
from terrazzo.apps.widgets.files import Files, by_name
from terrazzo.apps.widgets.surveys import stretch_of
from terrazzo.apps.widgets.text import heading
from terrazzo.cohort.measures import as_study
from terrazzo.cohort.outcome_settings import OutcomeSettings
from terrazzo.cohort.outcomes import join_outcomes, without_outcomes
from terrazzo.cohort.overview import Shown
from terrazzo.cohort.parts import standings
from terrazzo.cohort.settings import Settings
from terrazzo.cohort.simulation import CLASSES, draw_patients
from terrazzo.errors import InputError
from terrazzo.io.results import settings_of
from terrazzo.outputs import View
from terrazzo.plots.page import Page
from terrazzo.plots.reports import report_page
from terrazzo.tissue.sources import CohortSource
from terrazzo.tissue.survey import Survey

_GROUPS = "Patient groups"
_EXAMPLE: dict[str, Any] = {"patients": 40, "effect": -4.0}
_EXAMPLE_OUTCOMES = {"time": "days", "event": "died", "covariates": ["age"]}
# By outcome: the table's name, its function, and its column of effects.
_TABLES = {
    "group": ("groups", "compare", "effect"),
    "time": ("survival", "hazards", "hazard_ratio"),
}
_ABOUT_EXAMPLE = (
    "This is a simulated cohort: 40 patients with two images each. Those whose stroma and "
    "tumour mix more were made to live longer, and a run should find that."
)


class _Digest(NamedTuple):
    patients: Files | None  # that it was made with
    drawing: Drawing
    fault: Message = ""


class CohortPage(MethodPage):
    """Give `cells` as for `terrazzo.cohort.fit`, and a DataFrame of `patients`; or upload them."""

    method = "cohort"
    invitation = "Press Run to measure every image."
    live = False

    def __init__(
        self, cells: CohortSource | None = None, patients: pd.DataFrame | None = None
    ) -> None:
        super().__init__()
        self.record = self.hold(_first_choice(cells, patients))
        self._read_with: dict[str, Any] = {}
        self._spacing: float | None = None  # as it was given to the last run
        self._of_one_measure = False  # whether the opened result was a method's own
        self.cells = CellFiles(self.tasks, self.record)
        self.patients = PatientTable(self.tasks, self.record, lambda: self.result)
        self.fit = FitControls(quick=cells is None)
        if isinstance(cells, pd.DataFrame):
            self.fit.offer_columns(
                _spare(cells.columns, ["x", "y", "cell_class", "image", "patient"])
            )
            self.fit.offer_classes(sorted(class_counts(cells)) if "cell_class" in cells else ())
        elif cells is None:
            self.fit.offer_classes(CLASSES)
        self.forms = self.patients, self.cells, self.fit
        self.views = Views(self.tasks, self._offer_if_ended, self._redraw)
        self.pair, self.region = self.views.pair, self.views.region
        self.patient_groups = PatientGroups(self.tasks, self._keep_groups)
        self.arrange(
            [
                column(heading("Cells"), self.cells.layout),
                column(heading("Patients"), self.patients.layout),
                self.fit.layout,
            ],
            {**self.views.tabs, _GROUPS: self.patient_groups, **self.views.notes},
        )
        self.tabs.param.watch(lambda event: self.views.open_tab(event.new), "active")
        self.views.blank(_ABOUT_EXAMPLE if cells is None else "")
        self.record.follow(self._follow)

    def plan(self) -> Plan:
        now = self.record.value
        if now.saved is not None:
            raise InputError("A saved result does not hold its cells. Upload them to fit again.")
        self.remark(*self.remarks, *now.unused)
        files = now.files.get(CELLS)
        self._read_with = {} if files is None else start_options(files)
        options: dict[str, Any] = self._read_with | self.fit.read().changed()
        self._spacing = options.get("spacing")
        options |= {"progress": False, "early": lambda _: self.runner.refresh()}
        if files is not None:
            return Plan(partial(cohort.start, files.source, **options), f"cells = {files.code}")
        if now.given is not None:
            return Plan(partial(cohort.start, now.given, **options), "")
        return Plan(
            lambda: cohort.start(cohort.simulate(**_EXAMPLE).cells, **options),
            f"cells, patients = {call('tz.cohort.simulate', **_EXAMPLE)}",
        )

    def accept(self, result: xr.Dataset) -> xr.Dataset:
        study = as_study(result)
        self._of_one_measure = study is not result
        return study

    def digest(self, result: xr.Dataset) -> _Digest:
        now, wanted = self.record.value, self.views.wanted
        if (patients := now.files.get(PATIENTS)) is None:
            # A saved result keeps its own outcomes until it is given a table.
            kept = result if now.saved is not None else without_outcomes(result)
            return _Digest(None, Drawing.of(kept, wanted))
        fault: Message = ""
        if options := outcome_options(patients):
            try:
                settings = OutcomeSettings(**options)
                joined = join_outcomes(result, patients.source, settings, images=now.sheet)
                return _Digest(patients, Drawing.of(joined, wanted))
            except InputError as error:
                fault = error
        return _Digest(patients, Drawing.of(without_outcomes(result), wanted), fault)

    def digest_saved(self, result: xr.Dataset) -> _Digest:
        return _Digest(None, Drawing.of(result, Shown()))

    def set_aside(self, result: xr.Dataset) -> None:
        self.record.put(Choice(saved=settings_of(result)))
        self.fit.layout.visible, self.views.wanted = False, Shown()
        self.patient_groups.show(None)  # or those of the same fits would replace the file's own

    def show(self, result: xr.Dataset, digest: _Digest) -> None:
        self.result = digest.drawing.study
        self.views.show(digest.drawing, self.worded(digest.fault) or lacking(digest.patients))
        self.patient_groups.show(None if result.attrs["status"] == "running" else self.result)
        for title in THETA, _GROUPS:
            self.tabs.offer(title, "theta" in standings(result))
        self.fit.offer_classes(list(map(str, result["cell_class"].values)))
        self.record.amend(lambda now: now)  # its form offers this result's classes
        if digest.patients is not self.record.value.files.get(PATIENTS):  # changed meanwhile
            self._redraw()
        elif digest.fault:
            self.complain(digest.fault)

    def report(self, result: xr.Dataset) -> Callable[[], Page]:
        return partial(report_page, result, show=self._show_option())

    def view(self, result: xr.Dataset) -> View:
        return {"shown": self.views.shown}

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        settings, now = settings_of(result), self.record.value
        lines = [f"study = {self.loading}"]
        if inputs is not None:
            # The result records the spacing that was chosen. Given back, θ's would not be rounded.
            options = Settings.among(settings | {"spacing": self._spacing}).changed()
            options |= by_name(self._read_with)
            options["reading"] = by_name(options.get("reading", {})) or None
            fit = call("tz.cohort.fit", "cells", out="cohort", **options)
            lines = [inputs or "# cells are those that the page was given.", f"study = {fit}"]
        if "tested" in settings and PATIENTS in now.files:
            joining = (outcome_options(now.files[PATIENTS]) or {}) | by_name({"images": now.sheet})
            join = call("tz.cohort.add_outcomes", "study", now.files[PATIENTS].code, **joining)
            lines.append(f"study = {join}")
        for outcome, (name, function, effect) in _TABLES.items():
            if outcome in result:
                columns = ["measure", "feature", effect, "low", "high", "p", "q"]
                lines += [
                    f"{name} = tz.cohort.{function}(study)",
                    f"columns = {columns!r}",
                    f'print({name}.sort_values(["q", "p"])[columns].head(10).to_string())',
                ]
        if not any(outcome in result for outcome in _TABLES):
            lines.append('print(*tz.cohort.describe(study), sep="\\n")')
        if self.patient_groups.result is not None:
            options = {"k": self.patient_groups.groups.value, "seed": result.attrs["seed"] or None}
            lines.append(f"study = {call('tz.cohort.add_patient_groups', 'study', **options)}")
        # Only outcomes make a study, whose report takes a pair, of a method's own result.
        is_study = inputs is not None or not self._of_one_measure or "tested" in settings
        if show := self._show_option() if is_study else None:
            lines.append(f"show = {call('dict', **show)}")
        shown = ["show=show"] * bool(show)
        return "\n".join(
            [*lines, call("tz.report", "study", '"report.html"', *shown, overwrite=True)]
        )

    def _show_option(self) -> dict[str, Any] | None:
        """What the visitor has chosen to see, as `tz.report` takes it."""
        if self.views.wanted == Shown() or (shown := self.views.shown) is None:
            return None
        return {
            key: one for key, one in shown._asdict().items() if (key, one) != ("region", "whole")
        }

    def _offer_if_ended(self) -> None:
        if not self.runner.active:
            self.offer_files()

    def _keep_groups(self, study: xr.Dataset) -> None:
        self.result = study
        self._offer_if_ended()

    def _follow(self, old: Choice, new: Choice) -> None:
        redraw = new.files.get(PATIENTS) is not old.files.get(PATIENTS)
        if new.survey is not None and new.survey is not old.survey:
            if old.is_example or old.saved is not None:
                self.fit.length.value, self.fit.layout.visible = "converged", True
            files = new.files[CELLS]
            self.fit.offer_columns(_spare(files.columns, [*files.guesses.values()]))
            self.fit.offer_classes(new.survey.classes)
            same = files.is_from(old.files.get(CELLS)) and not self.runner.active
            kept = relabelled(self.result, old.survey, new.survey) if same else None
            if kept is None:
                self.views.wanted = self.views.wanted if same else Shown()
                self._describe(new.survey)
                if old.first is not None and new.first is not None:
                    stretch = stretch_of(old.files[CELLS], old.first, files, new.first)
                    self.remark(*self.remarks, *self.fit.carry_lengths(stretch))
            else:
                self.result, self._read_with, redraw = kept, start_options(files), True
                self.runner.rest(kept)
        if redraw:
            self._redraw()
            self.complain(new.fault)

    def _describe(self, found: Survey) -> None:
        self.clear()
        self.tabs.active = FINDINGS
        total = len(found.entries)
        skipped = [
            InputError(f"Will skip {entry.name}: {entry.fault}")
            for entry in found.entries
            if entry.fault
        ]
        self.views.blank(*found.notes, *map(self.worded, skipped[:10]))
        self.patient_groups.show(None)
        self.views.facts.facts(
            {
                "Images": f"{total - len(skipped):,} of {total:,} can be measured",
                "Patients": f"{len({entry.patient for entry in found.entries} - {''}):,}",
                "Cells": f"{sum(sum(entry.counts.values()) for entry in found.entries):,}",
                "Classes": ", ".join(found.classes),
            }
        )

    def _redraw(self) -> None:
        if self.result is not None and self.runner.active:
            self.runner.refresh()
        elif self.result is not None:
            work = partial(self.digest, self.result)
            self.tasks.submit("Drawing", work, partial(self._redrawn, self.views.drawing))

    def _redrawn(self, before: Drawing | None, digest: _Digest) -> None:
        if self.result is not None and self.views.drawing is before:
            self.show(digest.drawing.study, digest)
            self._offer_if_ended()


def _spare(columns: Any, taken: list[Any]) -> list[str]:
    """The columns that have no role. Several may share one."""
    used = {
        name
        for role in taken
        for name in (role if isinstance(role, list) else [role])
        if isinstance(name, str)
    }
    return [str(name) for name in columns if name not in used]


def _first_choice(cells: CohortSource | None, patients: pd.DataFrame | None) -> Choice:
    if patients is not None:
        return Choice(given=cells).using(PATIENTS, given_patients(patients, "your table"))
    if cells is not None:
        return Choice(given=cells)
    example = given_patients(draw_patients(**_EXAMPLE), "simulated patients", **_EXAMPLE_OUTCOMES)
    return Choice(example_patients=example).using(PATIENTS, example)
