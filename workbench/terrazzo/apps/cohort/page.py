"""The cohort page: fit many images, then explore them and their patients' outcomes."""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import pandas as pd
import panel_material_ui as mui
import xarray as xr

from terrazzo import cohort
from terrazzo.apps.cohort.groups import PatientGroups
from terrazzo.apps.cohort.inputs import CELL_COLUMNS, PATIENT_COLUMNS, CellFiles, PatientTable
from terrazzo.apps.controls import FIELD, Edits, Fold, Number, checkbox, column, plot, row
from terrazzo.apps.keep import Tables, call
from terrazzo.apps.page import SAVED, MethodPage, Plan
from terrazzo.apps.text import Text, heading, hint
from terrazzo.cohort import reading
from terrazzo.cohort.exports import table_makers
from terrazzo.cohort.outcomes import join_outcomes, without_outcomes
from terrazzo.cohort.simulation import draw_patients
from terrazzo.cohort.sources import CohortSource, Source
from terrazzo.cohort.survey import Survey, survey
from terrazzo.cohort.tables import ranked_pairs
from terrazzo.errors import InputError
from terrazzo.io.results import settings_of
from terrazzo.plots.cohort.report import account_sections, leading_pairs, outcome_sections
from terrazzo.plots.cohort.viewer import explorer
from terrazzo.plots.page import Section
from terrazzo.potts.reading import REGION_NAMES, SIGN
from terrazzo.run import Run

_EXAMPLE: dict[str, Any] = {"patients": 40, "effect": -4.0}
_EXAMPLE_OUTCOMES = {"time": "days", "event": "died", "covariates": ["age"]}
_ABOUT_EXAMPLE = (
    "A simulated cohort is ready: 40 patients with two images each. Those whose stroma and "
    "tumour mix more were made to live longer. Press Run to see whether the fit finds that, or "
    "upload your own cells."
)
_QUICK = {"iterations": 300, "chains": 2}
_LENGTHS = {"Until converged": "converged", "A quick look": "quick"}
_LEADING, _WHOLE = "The leading pair", REGION_NAMES["whole"]
_OPTIONS = "model regions spacing chains iterations max_iterations recode fields field_side seed"


class _Choices(NamedTuple):
    """What the controls say, for use on another thread."""

    patients: Any = None
    outcomes: dict[str, Any] | None = None
    pair: str = _LEADING
    region: str = "whole"


class _Drawing(NamedTuple):
    study: xr.Dataset
    fault: str
    sentences: list[str]
    explorer: Any
    outcomes: list[Section]


def _pairs(study: xr.Dataset) -> dict[str, int]:
    names = study["class_a"].values, study["class_b"].values
    return {f"{names[0][pair]} | {names[1][pair]}": int(pair) for pair in ranked_pairs(study)}


class CohortPage(MethodPage):
    """Give `cells` as for `terrazzo.cohort.fit`, and a DataFrame of `patients`; or upload them."""

    method = "cohort"
    invitation = "Press Run to fit every image."
    live = False
    option_labels: ClassVar[dict[str, str]] = {
        **CELL_COLUMNS,
        **PATIENT_COLUMNS,
        "markers": "Marker columns",
        "pixel_size": "µm a pixel",
        "images": "Upload the images’ patients",
        "patient_id": "Patient id",
        "event_value": "Value that means the event",
    }

    def __init__(
        self, cells: CohortSource | None = None, patients: pd.DataFrame | None = None
    ) -> None:
        super().__init__()
        self._given, self._choices, self._edits = cells, _Choices(), Edits()
        self._example: pd.DataFrame | None = None
        self._read_with: dict[str, Any] = {}
        self.cells = CellFiles(self.tasks, self._look_through)
        self.patients = PatientTable(self.tasks, self._redraw)
        self.patient_groups = PatientGroups(self.tasks)
        length = "quick" if cells is None else "converged"
        self.length = mui.Select(
            label="Length of each fit", options=_LENGTHS, value=length, **FIELD
        )
        self.find_aoi = checkbox("Look for areas of interest", True)
        self._spacing = Number("Spacing")
        self._seed = mui.IntInput(label="Seed", value=0, start=0, **FIELD)
        self.pair = mui.Select(label="Classes", options=[_LEADING], value=_LEADING, **FIELD)
        self.region = mui.Select(label="θ in the", options=[_WHOLE], value=_WHOLE, **FIELD)
        self._edits.watch(self._redraw, self.pair, self.region)
        self._facts, self._reading, self._explorer = Text(), Text(), plot()
        self._outcomes, self._accounts, self._table = column(), column(), Text()
        self._drawn = column(
            hint(f"{SIGN} Click a dot or a tile to see that image."), self._explorer, self._table
        )
        self._pickers = row(self.pair, self.region, max_width=620, margin=(6, 0, 0, 0))
        about = hint(
            "The side of a lattice square. Left empty, it is the median of the images' own."
        )
        advanced = self._spacing, about, self._seed
        self._saved = hint()
        self._fitting = column(
            heading("Fit"), self.length, self.find_aoi, Fold("Advanced", *advanced)
        )
        self.arrange(
            [
                *(heading("Cells"), self.cells, self._saved),
                *(heading("Patients"), self.patients, self._fitting),
            ],
            {
                "Images": column(self._facts, self._reading, self._drawn),
                "Outcomes": self._outcomes,
                "Patient groups": self.patient_groups,
                "Notes": self._accounts,
            },
        )
        self.tabs.body.insert(0, self._pickers)
        self.tabs.param.watch(lambda _: self._place_pickers(), "active")
        self._blank(_ABOUT_EXAMPLE if cells is None else "")
        if patients is not None:
            self.patients.use(patients, list(map(str, patients.columns)), {})
        elif cells is None:
            self._example = draw_patients(**_EXAMPLE)
            self.patients.use(self._example, list(self._example.columns), _EXAMPLE_OUTCOMES)
        self._note_choices()

    def plan(self) -> Plan:
        if not self._fitting.visible:
            raise InputError("A saved result does not hold its cells. Upload them to fit again.")
        options = {
            "regions": 1 + self.find_aoi.value,
            "spacing": self._spacing.value,
            "seed": self._seed.value,
            "progress": False,
            **(_QUICK if self.length.value == "quick" else {}),
        }
        self._read_with = self.cells.options() if self.cells.files else {}
        source, options = self._source(), options | self._read_with

        def start() -> Run:
            cells = cohort.simulate(**_EXAMPLE).cells if source is None else source
            return cohort.start(cells, **options)

        if source is None:
            return Plan(start, f"cells, patients = {call('tz.cohort.simulate', **_EXAMPLE)}")
        names = [file.name for file in self.cells.files]
        return Plan(start, f"cells = {names[0] if len(names) == 1 else names!r}" if names else "")

    def digest(self, result: xr.Dataset) -> _Drawing:
        return self._drawing(result, self._choices)

    def digest_saved(self, result: xr.Dataset) -> _Drawing:
        return self._drawing(result, _Choices())

    def set_aside(self, result: xr.Dataset) -> None:
        self.cells.set_aside()
        self.patients.set_aside(settings_of(result))
        self._saved.say(SAVED)
        self._fitting.visible = False
        with self._edits.muted():
            self.pair.value, self.region.value = _LEADING, _WHOLE

    def _drawing(self, result: xr.Dataset, choices: _Choices) -> _Drawing:
        # A saved result keeps its own outcomes until it is given a table.
        result, fault = result if choices.patients is None else without_outcomes(result), ""
        if choices.outcomes is not None:
            regions = list(result["region"].values)
            tested = ["whole", *({choices.region} & set(regions))]
            try:
                result = join_outcomes(result, choices.patients, tested=tested, **choices.outcomes)
            except InputError as error:
                fault = str(error)
        pair = _pairs(result).get(choices.pair)
        region = choices.region if choices.region in result["region"].values else "whole"
        return _Drawing(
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
        self._offer_choices(study)
        self.patient_groups.show(study)
        self._facts.facts(reading.facts(study))
        self._reading.say(*digest.sentences)
        self._explorer.object, self._drawn.visible = digest.explorer, True
        self._table.table(reading.interaction_text(study))
        self._outcomes.objects = self._laid_out(digest.outcomes) or [
            Text(self.in_page_words(digest.fault) or self.patients.lacking)
        ]
        self._accounts.objects = self._laid_out(account_sections(study)) or [
            Text("Nothing was assumed or left out.")
        ]
        self._place_pickers()
        if digest.fault:
            self.complain(digest.fault)

    def tables(self, result: xr.Dataset) -> Tables:
        return table_makers(result)

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        settings = settings_of(result)
        options = {name: settings[name] for name in _OPTIONS.split()}
        if inputs is not None:
            options |= {name: getattr(v, "name", v) for name, v in self._read_with.items()}
        fit = call("tz.cohort.fit", "cells", out="cohort", **options)
        lines = [inputs or "cells = ...", f"study = {fit}"]
        if "tested" in settings:
            names = "time", "event", "covariates", "group", "patient_id", "event_value", "level"
            joining = {name: settings[name] or None for name in (*names, "tested")}
            table = self.patients.table
            source = "patients" if isinstance(table, pd.DataFrame | None) else repr(table.name)
            lines.append(f"study = {call('tz.cohort.add_outcomes', 'study', source, **joining)}")
        return "\n".join([*lines, 'tz.report(study, "report.html")'])

    def _source(self) -> CohortSource | None:
        files = self.cells.files
        return files[0] if len(files) == 1 else files or self._given

    def _look_through(self) -> None:
        if not self.cells.files:
            return
        if self.patients.table is None or self.patients.table is self._example:
            self.patients.use(None, [], {})
            self._note_choices()
        if self._example is not None or not self._fitting.visible:
            # The example or the saved result goes, even if these files cannot be read.
            self.length.value, self._example, self._fitting.visible = "converged", None, True
            for text in self._saved, self._facts:
                text.say()
            self.clear()
            self._blank()
        given, options = self._source(), self.cells.options()

        def look() -> Survey:
            assert given is not None
            source = Source(given, options["reading"] or {}, slide=options["slide"])
            return survey(source, source, options["images"], 1.0)

        self.tasks.submit("Reading the cells", look, self._describe)

    def _describe(self, found: Survey) -> None:
        self.clear()
        self.tabs.active = "Images"
        total = len(found.entries)
        skipped = [
            f"Will skip {entry.name}: {entry.reason}" for entry in found.entries if entry.reason
        ]
        self._blank(*map(self.in_page_words, [*found.notes, *skipped[:10]]))
        self._facts.facts(
            {
                "Images": f"{total - len(skipped):,} of {total:,} can be fitted",
                "Patients": f"{len({entry.patient for entry in found.entries} - {''}):,}",
                "Cells": f"{sum(sum(entry.counts.values()) for entry in found.entries):,}",
                "Classes": ", ".join(found.classes),
            }
        )

    def _blank(self, *paragraphs: str) -> None:
        self._reading.say(*paragraphs)
        self.patient_groups.show(None)
        self._explorer.object, self._drawn.visible = None, False
        for view in (self._outcomes, self._accounts):
            view.objects = [Text("This appears when a run has ended or is stopped.")]
        self._place_pickers()

    def _place_pickers(self) -> None:
        self._pickers.visible = self._drawn.visible and self.tabs.active in ("Images", "Outcomes")

    def _note_choices(self) -> None:
        table, options = self.patients.table, self.patients.options()
        region = next(key for key, name in REGION_NAMES.items() if name == self.region.value)
        self._choices = _Choices(table, options, self.pair.value, region)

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

    def _laid_out(self, sections: list[Section]) -> list[Any]:
        parts: list[Any] = []
        for section in sections:
            parts += [heading(section.title), hint(section.text), row(*map(plot, section.figures))]
            if section.table is not None:
                parts.append(Text().table(section.table.map(lambda v: self.in_page_words(str(v)))))
        return parts
