"""The cohort page: fit many images, then explore them and their patients' outcomes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import panel_material_ui as mui
import xarray as xr

from terrazzo import cohort
from terrazzo.apps.cohort.choice import CELLS, PATIENTS, Choice, start_options
from terrazzo.apps.cohort.groups import PatientGroups
from terrazzo.apps.cohort.inputs import CellFiles, PatientTable
from terrazzo.apps.cohort.patients import given_patients, lacking, outcome_options
from terrazzo.apps.cohort.report import report_as_shown
from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.page import MethodPage, Plan
from terrazzo.apps.frame.tasks import Message
from terrazzo.apps.widgets.controls import ENTRY, Edits, checkbox, column, plot, row
from terrazzo.apps.widgets.files import Files, by_name
from terrazzo.apps.widgets.settings import SettingsForm
from terrazzo.apps.widgets.text import Text, heading, hint
from terrazzo.cohort import wording
from terrazzo.cohort.outcome_settings import OutcomeSettings
from terrazzo.cohort.outcomes import join_outcomes, without_outcomes
from terrazzo.cohort.settings import Settings
from terrazzo.cohort.simulation import draw_patients
from terrazzo.cohort.summaries import ranked_pairs
from terrazzo.errors import InputError
from terrazzo.io.results import settings_of
from terrazzo.plots.cohort.report import account_sections, leading_pairs, outcome_sections
from terrazzo.plots.cohort.viewer import explorer
from terrazzo.plots.page import Page, Section
from terrazzo.potts.wording import REGION_NAMES, SIGN
from terrazzo.tissue.sources import CohortSource
from terrazzo.tissue.survey import Survey

_EXAMPLE: dict[str, Any] = {"patients": 40, "effect": -4.0}
_EXAMPLE_OUTCOMES = {"time": "days", "event": "died", "covariates": ["age"]}
_ABOUT_EXAMPLE = (
    "This is a simulated cohort: 40 patients with two images each. Those whose stroma and "
    "tumour mix more were made to live longer, and a fit should find that."
)
_QUICK = {"iterations": 300, "chains": 2}
_LENGTHS = {"Until converged": "converged", "A quick look": "quick"}
_LEADING, _WHOLE = "The leading pair", REGION_NAMES["whole"]


class _Choices(NamedTuple):
    """What the controls say, for use on another thread."""

    patients: Files | None = None
    pair: str = _LEADING
    region: str = "whole"


class _Drawing(NamedTuple):
    choices: _Choices
    study: xr.Dataset
    fault: Message
    sentences: list[str]
    explorer: Any
    outcomes: list[Section]


def _pairs(study: xr.Dataset) -> dict[str, int]:
    names = study["class_a"].values, study["class_b"].values
    return {f"{names[0][pair]} | {names[1][pair]}": int(pair) for pair in ranked_pairs(study)}


def _place(study: xr.Dataset, choices: _Choices) -> tuple[int | None, str]:
    """The pair and the region to draw."""
    region = choices.region if choices.region in study["region"].values else "whole"
    return _pairs(study).get(choices.pair), region


class CohortPage(MethodPage):
    """Give `cells` as for `terrazzo.cohort.fit`, and a DataFrame of `patients`; or upload them."""

    method = "cohort"
    invitation = "Press Run to fit every image."
    live = False

    def __init__(
        self, cells: CohortSource | None = None, patients: pd.DataFrame | None = None
    ) -> None:
        super().__init__()
        self.record, self._edits = self.hold(_first_choice(cells, patients)), Edits()
        self._choices = _Choices()
        self._read_with: dict[str, Any] = {}
        self.cells = CellFiles(self.tasks, self.record)
        self.patients = PatientTable(self.tasks, self.record, lambda: self.result)
        self.patient_groups = PatientGroups(self.tasks)
        length = "quick" if cells is None else "converged"
        self.length = mui.Select(
            label="Length of each fit", options=_LENGTHS, value=length, **ENTRY
        )
        self.find_aoi = checkbox("Look for areas of interest", True)
        self.settings = SettingsForm(Settings, folded=["spacing", "seed"])
        self.forms = self.patients, self.cells, self.settings
        self.pair = mui.Select(label="Classes", options=[_LEADING], value=_LEADING, **ENTRY)
        self.region = mui.Select(label="θ in the", options=[_WHOLE], value=_WHOLE, **ENTRY)
        self._edits.watch(self._redraw, self.pair, self.region)
        self._facts, self._findings, self._explorer = Text(), Text(), plot()
        self._outcomes, self._accounts, self._table = column(), column(), Text()
        self._drawn = column(
            hint(f"{SIGN} Click a dot or a tile to see that image."), self._explorer, self._table
        )
        self._pickers = row(self.pair, self.region, max_width=620, margin=(6, 0, 0, 0))
        self._fitting = column(heading("Fit"), self.length, self.find_aoi, self.settings.layout)
        self.arrange(
            [
                *(heading("Cells"), self.cells.layout),
                *(heading("Patients"), self.patients.layout, self._fitting),
            ],
            {
                "Images": column(self._facts, self._findings, self._drawn),
                "Outcomes": self._outcomes,
                "Patient groups": self.patient_groups,
                "Notes": self._accounts,
            },
        )
        self.tabs.body.insert(0, self._pickers)
        self.tabs.param.watch(lambda _: self._place_pickers(), "active")
        self._blank(_ABOUT_EXAMPLE if cells is None else "")
        self._note_choices()
        self.record.follow(self._follow)

    def plan(self) -> Plan:
        now = self.record.value
        if now.saved is not None:
            raise InputError("A saved result does not hold its cells. Upload them to fit again.")
        self.remark(*self.remarks, *now.unused)
        files = now.files.get(CELLS)
        self._read_with = {} if files is None else start_options(files)
        length = _QUICK if self.length.value == "quick" else {}
        settings = self.settings.read(regions=1 + self.find_aoi.value, **length)
        options: dict[str, Any] = self._read_with | settings.changed() | {"progress": False}
        if files is not None:
            return Plan(partial(cohort.start, files.source, **options), f"cells = {files.code}")
        if now.given is not None:
            return Plan(partial(cohort.start, now.given, **options), "")
        return Plan(
            lambda: cohort.start(cohort.simulate(**_EXAMPLE).cells, **options),
            f"cells, patients = {call('tz.cohort.simulate', **_EXAMPLE)}",
        )

    def digest(self, result: xr.Dataset) -> _Drawing:
        return self._drawing(result, self._choices)

    def digest_saved(self, result: xr.Dataset) -> _Drawing:
        return self._drawing(result, _Choices())

    def set_aside(self, result: xr.Dataset) -> None:
        self.record.put(Choice(saved=settings_of(result)))
        self._fitting.visible = False
        with self._edits.muted():
            self.pair.value, self.region.value = _LEADING, _WHOLE
        self._note_choices()

    def _drawing(self, result: xr.Dataset, choices: _Choices) -> _Drawing:
        # A saved result keeps its own outcomes until it is given a table.
        result = result if choices.patients is None else without_outcomes(result)
        fault: Message = ""
        if choices.patients is not None and (outcomes := outcome_options(choices.patients)):
            regions = list(result["region"].values)
            tested = ["whole", *({choices.region} & set(regions))]
            try:
                result = join_outcomes(
                    result, choices.patients.source, OutcomeSettings(tested=tested, **outcomes)
                )
            except InputError as error:
                fault = error
        pair, region = _place(result, choices)
        return _Drawing(
            choices,
            result,
            fault,
            cohort.describe(result),
            explorer(
                result, pairs=leading_pairs(result)[:1] if pair is None else [pair], region=region
            ),
            outcome_sections(result, pair, region),
        )

    def show(self, result: xr.Dataset, digest: _Drawing) -> None:
        self.result = study = digest.study
        if digest.choices != self._choices:  # changed as the run ended
            self._redraw()
        self._offer_choices(study)
        self.patient_groups.show(study)
        self._facts.facts(wording.facts(study))
        self._findings.say(*digest.sentences)
        self._explorer.object, self._drawn.visible = digest.explorer, True
        self._table.table(wording.interaction_text(study))
        self._outcomes.objects = _laid_out(digest.outcomes) or [
            Text(self.worded(digest.fault) or lacking(self._choices.patients))
        ]
        self._accounts.objects = _laid_out(account_sections(study)) or [
            Text("Nothing was assumed or left out.")
        ]
        self._place_pickers()
        if digest.fault:
            self.complain(digest.fault)

    def report(self, result: xr.Dataset) -> Callable[[], Page]:
        return partial(report_as_shown, result, *_place(result, self._choices))

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        settings, table = settings_of(result), self._choices.patients
        options = Settings.among(settings).changed()
        if inputs is not None:
            options |= by_name(self._read_with)
            options["reading"] = by_name(options.get("reading", {})) or None
        fit = call("tz.cohort.fit", "cells", out="cohort", **options)
        lines = [inputs or "cells = ...", f"study = {fit}"]
        if "tested" in settings:
            saved = OutcomeSettings.among(
                settings | {"allow_unmatched": settings.get("allow_unmatched_patients")}
            )
            joining = {name: value for name, value in saved.changed().items() if value != []}
            source = "patients" if table is None else table.code
            lines.append(f"study = {call('tz.cohort.add_outcomes', 'study', source, **joining)}")
        return "\n".join([*lines, 'tz.report(study, "report.html")'])

    def _follow(self, old: Choice, new: Choice) -> None:
        if new.survey is not None and new.survey is not old.survey:
            if old.is_example or old.saved is not None:
                self.length.value, self._fitting.visible = "converged", True
            self._describe(new.survey)
        if new.files.get(PATIENTS) is not old.files.get(PATIENTS):
            self._redraw()
            self.complain(new.fault)

    def _describe(self, found: Survey) -> None:
        self.clear()
        self.tabs.active = "Images"
        total = len(found.entries)
        skipped = [
            InputError(f"Will skip {entry.name}: {entry.fault}")
            for entry in found.entries
            if entry.fault
        ]
        self._blank(*found.notes, *map(self.worded, skipped[:10]))
        self._facts.facts(
            {
                "Images": f"{total - len(skipped):,} of {total:,} can be fitted",
                "Patients": f"{len({entry.patient for entry in found.entries} - {''}):,}",
                "Cells": f"{sum(sum(entry.counts.values()) for entry in found.entries):,}",
                "Classes": ", ".join(found.classes),
            }
        )

    def _blank(self, *paragraphs: str) -> None:
        self._findings.say(*paragraphs)
        self.patient_groups.show(None)
        self._explorer.object, self._drawn.visible = None, False
        for view in (self._outcomes, self._accounts):
            view.objects = [Text("This appears when a run has ended or is stopped.")]
        self._place_pickers()

    def _place_pickers(self) -> None:
        self._pickers.visible = self._drawn.visible and self.tabs.active in ("Images", "Outcomes")

    def _note_choices(self) -> None:
        region = next(key for key, name in REGION_NAMES.items() if name == self.region.value)
        self._choices = _Choices(self.record.value.files.get(PATIENTS), self.pair.value, region)

    def _redraw(self) -> None:
        self._note_choices()
        if (result := self.result) is not None and not self.runner.active:
            self.tasks.submit(
                "Drawing", partial(self.digest, result), partial(self._redrawn, result)
            )

    def _redrawn(self, result: xr.Dataset, drawing: _Drawing) -> None:
        if (
            self.result is not None
            and self.result.attrs["input_hash"] == result.attrs["input_hash"]
        ):
            self.show(result, drawing)
            self.offer_files()

    def _offer_choices(self, study: xr.Dataset) -> None:
        regions = [REGION_NAMES[name] for name in study["region"].values[::-1]]
        offered = {self.pair: [_LEADING, *_pairs(study)], self.region: regions}
        with self._edits.muted():
            for widget, options in offered.items():
                kept = widget.value if widget.value in options else options[0]
                widget.param.update(options=options, value=kept)
        self._note_choices()


def _laid_out(sections: list[Section]) -> list[Any]:
    parts: list[Any] = []
    for section in sections:
        parts += [heading(section.title), hint(section.text), row(*map(plot, section.figures))]
        if section.table is not None:
            parts.append(Text().table(section.table))
    return parts


def _first_choice(cells: CohortSource | None, patients: pd.DataFrame | None) -> Choice:
    if patients is not None:
        return Choice(given=cells).using(PATIENTS, given_patients(patients, "your table"))
    if cells is not None:
        return Choice(given=cells)
    example = given_patients(draw_patients(**_EXAMPLE), "simulated patients", **_EXAMPLE_OUTCOMES)
    return Choice(example_patients=example).using(PATIENTS, example)
