"""The controls that choose cells: an example, a simulation or a file; one image; its classes."""

from functools import partial
from typing import Any

import panel_material_ui as mui

from terrazzo.apps.frame.record import Record
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.potts import choice
from terrazzo.apps.potts.choice import BIOPSY, SCENARIOS, Choice
from terrazzo.apps.widgets import columns
from terrazzo.apps.widgets.controls import ENTRY, Fold, column, offer
from terrazzo.apps.widgets.entries import Column
from terrazzo.apps.widgets.merges import ClassEditor, Recode
from terrazzo.apps.widgets.slot import Add, Slot
from terrazzo.apps.widgets.text import hint
from terrazzo.apps.widgets.uploads import FileChooser

_OWN = "own"
_EXAMPLES = {name: name for name in (BIOPSY, *SCENARIOS)}


class Picker:
    def __init__(self, tasks: Tasks, record: Record[Choice]) -> None:
        self.example = mui.Select(label="Cells", options=_EXAMPLES, **ENTRY)
        self.image = mui.Select(label="Image", **ENTRY)
        self.columns = Slot(
            record,
            choice.SLOT,
            form=lambda add: [add(Recode()), *columns.cell_form(tasks, add, _regions(add))],
            inspect=columns.with_columns,
            adopt=choice.with_files,
            title=columns.TITLE,
        )
        self.chooser = FileChooser(tasks, "Upload a cell table", self.columns.take)
        patterns = {"Even": "poisson", "Patchy": "cox"}
        self.simulation = {
            "classes": mui.IntInput(label="Number of classes", value=3, start=2, end=8, **ENTRY),
            "positions": mui.Select(label="Density of cells", options=patterns, **ENTRY),
            "seed": mui.IntInput(label="Simulation seed", value=0, start=0, **ENTRY),
        }
        self._simulating = Fold("Simulation", *self.simulation.values()).layout
        self.editor = ClassEditor(
            lambda change: record.edit(lambda old: choice.with_change(old, change))
        )
        self.layout = column(
            self.example,
            self.image,
            self.chooser,
            self.columns.waiting,
            self._simulating,
            self.columns.form,
            self.editor.layout,
        )
        record.bind(self.example, choice.with_example)
        record.bind(self.image, choice.with_image)
        for name, control in self.simulation.items():
            record.bind(control, partial(_simulated, name))
        record.draw(self._draw)

    def _draw(self, now: Choice) -> None:
        name = now.whole.name + " (shown)" * (now.whole.name in _EXAMPLES)
        own = {} if now.example else {name: _OWN}
        offer(self.example, own | _EXAMPLES, now.example or _OWN)
        offer(self.image, now.whole.images if now.image is not None else [], now.image)
        self.image.visible = now.image is not None
        self._simulating.visible = now.example in SCENARIOS
        for option, control in self.simulation.items():
            control.value = now.simulation[option]
        self.editor.show(now.whole.classes, now.merges)


def _regions(add: Add) -> list[Any]:
    about = "Each region in this column gets its own θ, and no area of interest is looked for."
    return [add(Column("keep", "Regions column", guessed=False)), hint(about)]


def _simulated(option: str, old: Choice, value: Any) -> Choice:
    return choice.with_example(old, old.example, **{option: value})
