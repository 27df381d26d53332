"""The Niches page's record of its cells, and the controls that edit it."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import panel_material_ui as mui

from terrazzo import examples, niches
from terrazzo.apps.frame.page import SAVED
from terrazzo.apps.frame.record import Record, UnfinishedError
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets import columns
from terrazzo.apps.widgets.controls import ENTRY, UNCHOSEN, Fold, column, offer
from terrazzo.apps.widgets.entries import Column, Companion
from terrazzo.apps.widgets.files import Files, WithFiles
from terrazzo.apps.widgets.merges import Recode, surviving
from terrazzo.apps.widgets.slot import Add, Slot
from terrazzo.apps.widgets.text import hint
from terrazzo.apps.widgets.uploads import FileChooser, UploadButton
from terrazzo.errors import InputError
from terrazzo.tissue.sources import CohortSource, Image, Source
from terrazzo.tissue.survey import MAX_CLASSES, Survey, survey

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
    reading, sheet = options.get("reading", {}), options.get("images")
    source, undone = Source(files.source, reading, slide=options.get("slide")), list[str]()
    classes: Counter[str] = Counter()
    first: list[Image] = []

    def looked_at(images: Source, counts: Counter[str]) -> Iterator[Image]:
        first.clear()
        for image in images:
            if image.cells is not None:
                counts.update(columns.class_counts(image.cells))
                first[:] = first or [image]
            yield image

    images = looked_at(source, classes)
    if "recode" in options:  # which merges still apply is known only after one reading
        all(images)
        merges, undone = surviving(options["recode"], classes)
        files, source.recode = files.given(recode=merges or None), merges
        images = looked_at(source, Counter())
    try:
        found = survey(source, images, sheet, 1.0, allow_unmatched="allow_unmatched" in reading)
    except InputError as error:
        if len({source.recode.get(name, name) for name in classes}) <= MAX_CLASSES:
            raise
        # Merging some classes can settle it, so the form must list them.
        waiting = old.awaiting(CELLS, replace(files, classes=classes))
        raise UnfinishedError(error.template, waiting) from error
    guesses = json.loads(found.input_names.get("input_columns", "{}"))
    new = old.using(CELLS, replace(files, classes=classes, guesses=guesses))
    return replace(new, survey=found, first=first[0]).remarking(*undone)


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
