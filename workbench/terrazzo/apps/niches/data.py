"""The Niches page's record of its cells, and the controls that edit it."""

from dataclasses import dataclass, replace
from typing import Any

import panel_material_ui as mui

from terrazzo import examples, niches
from terrazzo.apps.frame.page import SAVED
from terrazzo.apps.frame.record import Record
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets import columns
from terrazzo.apps.widgets.controls import ENTRY, UNCHOSEN, Fold, column, offer
from terrazzo.apps.widgets.entries import Column, Companion
from terrazzo.apps.widgets.files import Files, WithFiles
from terrazzo.apps.widgets.merges import Recode
from terrazzo.apps.widgets.slot import Add, Slot
from terrazzo.apps.widgets.surveys import owners, same_cells, surveyed
from terrazzo.apps.widgets.text import hint
from terrazzo.apps.widgets.uploads import FileChooser, UploadButton
from terrazzo.tissue.sources import CohortSource, Image, Source
from terrazzo.tissue.survey import Survey

CELLS = "cells"  # the slot
BIOPSY, SIMULATED = "A cervix biopsy", "A simulated cohort"
_EXAMPLES = {
    BIOPSY: (examples.cervix_biopsy, "tz.examples.cervix_biopsy()"),
    SIMULATED: (lambda: niches.simulate().cells, "tz.niches.simulate().cells"),
}
GIVEN = "cells"  # the Python for a caller's own
_IN_MEMORY = GIVEN, *(code for _, code in _EXAMPLES.values())
_BESIDE_READING = "slide", "images", "recode"


@dataclass(frozen=True, eq=False)
class Cells(WithFiles):
    """With a saved result there are no files. An example, or a caller's cells, count as some."""

    survey: Survey | None = None
    first: Image | None = None  # to show before a run

    @property
    def used(self) -> Files | None:
        return self.files.get(CELLS)

    def uses(self, example: str) -> bool:
        return self.used is not None and self.used.code == _EXAMPLES[example][1]

    def fits_as(self, old: "Cells") -> bool:
        """Whether it gives the same niches. They are judged by how they recur among patients."""
        if not (self.used and self.used.is_from(old.used) and self.survey and old.survey):
            return False
        return same_cells(old.survey, self.survey) and owners(old.survey) == owners(self.survey)


def start_options(files: Files) -> dict[str, Any]:
    """The options of `niches.start` that say how to read the files."""
    reading = {key: value for key, value in files.options.items() if key not in _BESIDE_READING}
    return files.pick(_BESIDE_READING) | ({"reading": reading} if reading else {})


def with_example(old: Cells, name: str) -> Cells:
    if name not in _EXAMPLES:
        return old
    make, code = _EXAMPLES[name]
    return with_cells(old, Files((make(),), name, code)).awaiting(CELLS, None)


def given_cells(cells: CohortSource) -> Cells:
    return with_cells(Cells(), Files((cells,), "your cells", GIVEN))


def with_cells(old: Cells, files: Files) -> Cells:
    """Look through files of cells, or through the same ones in another way."""
    options = start_options(files)
    source = Source(files.source, options.get("reading", {}), slide=options.get("slide"))
    seen = surveyed(old, CELLS, files, source)
    new = replace(old.using(CELLS, seen.files), survey=seen.survey, first=seen.first)
    return new.remarking(*seen.remarks)


def _inspected(files: Files) -> Files:
    return columns.with_columns(files) if files.code not in _IN_MEMORY else files


class DataControls(Slot[Cells]):
    def __init__(self, tasks: Tasks, record: Record[Cells]) -> None:
        folds: list[Fold] = []

        def form(add: Add) -> list[Any]:
            groups = (
                Column("patient", "Patient", none="none"),
                Column("slide", "Slide", guessed=False),
                Companion("images", "Upload the images’ patients", tasks),
            )
            folds.append(Fold(columns.TITLE, *columns.cell_form(tasks, add, [*map(add, groups)])))
            return [folds[-1].layout, add(Recode())]

        super().__init__(record, CELLS, form=form, inspect=_inspected, adopt=with_cells)
        self._columns, waiting = folds
        waiting.open()
        self.example = mui.Select(label="Example", options=list(_EXAMPLES), **ENTRY)
        self.about = hint()
        self.layout = column(
            self.example,
            FileChooser(tasks, "Upload a cell table", self.take),
            UploadButton(tasks, "Upload several image tables", self.take, multiple=True),
            self.waiting,
            self.about,
            self.form,
        )
        record.bind(self.example, with_example)
        record.draw(self._describe)

    def _describe(self, now: Cells) -> None:
        example = next((name for name in _EXAMPLES if now.uses(name)), UNCHOSEN)
        offer(self.example, [UNCHOSEN] * (example == UNCHOSEN) + list(_EXAMPLES), example)
        self._columns.layout.visible = now.used is not None and now.used.code not in _IN_MEMORY
        if now.used is None:
            self.about.say(SAVED)
        else:
            self.about.say(f"In use: {now.used.name}" * (example == UNCHOSEN))
