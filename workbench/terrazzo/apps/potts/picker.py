"""The controls that choose cells: an example, a simulation or a file; one image; its classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import panel_material_ui as mui

from terrazzo.apps.columns import READING, ColumnForm
from terrazzo.apps.controls import FIELD, Edits, Fold, button, column, many, relist, row
from terrazzo.apps.potts import data as sources
from terrazzo.apps.potts.data import Data
from terrazzo.apps.tasks import Tasks
from terrazzo.apps.uploads import FileChooser
from terrazzo.errors import InputError

BIOPSY, _OWN = "Cervix biopsy", "own"
_SCENARIOS = {"Simulated: a disc": 1, "Simulated: four squares": 2}
_EXAMPLES = {name: name for name in (BIOPSY, *_SCENARIOS)}
_MAX_LISTED = 500


class Picker:
    """Calls `propose(make, fresh)`, where `make()` gives the chosen `Data` on another thread.

    `fresh` is False when only the classes or the image have changed. The page calls `accept`
    once it shows the data.
    """

    def __init__(self, tasks: Tasks, propose: Callable[[Callable[[], Data], bool], None]) -> None:
        self._tasks, self._propose = tasks, propose
        self._whole: Data  # every image and class of it
        self._mapping: dict[str, str | None] = {}
        self._edits = Edits()

        self.example = mui.Select(label="Cells", options=_EXAMPLES, **FIELD)
        self.columns = ColumnForm(tasks, self._use_file)
        self.chooser = FileChooser(tasks, "Upload a cell table", self.columns.open)
        self.image = mui.Select(label="Image", visible=False, **FIELD)
        patterns = {"Even": "poisson", "Patchy": "cox"}
        self._simulation = {
            "classes": mui.IntInput(label="Number of classes", value=3, start=2, end=8, **FIELD),
            "positions": mui.Select(label="Density of cells", options=patterns, **FIELD),
            "seed": mui.IntInput(label="Simulation seed", value=0, start=0, **FIELD),
        }
        self._simulating = Fold("Simulation", *self._simulation.values())
        self._simulating.layout.visible = False
        self._edits.watch(self._choose_example, self.example, *self._simulation.values())
        self._edits.watch(self._narrow, self.image)

        self.classes = many("Classes to change")
        self.new_name = mui.TextInput(label="New name (optional)", **FIELD)
        actions = {"Merge": self.merge, "Drop": self.drop, "Undo all": self.undo}
        size: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": 3, "sx": {"px": 0}}
        editor = row(*(button(*action, **size) for action in actions.items()), margin=(0, 7, 6, 7))
        self.layout = column(
            self.example,
            self.image,
            self.chooser,
            self._simulating,
            self.columns.fold,
            Fold("Merge or drop classes", self.classes, self.new_name, editor),
        )

    def restart(self, whole: Data) -> Data:
        """Take cells that came from outside these controls, and return the first image of them."""
        self.columns.close()
        self._simulating.layout.visible = False
        self._start_from(whole)
        return self._chosen()()

    def accept(self, data: Data) -> None:
        """Make the list of examples name the data that the page shows."""
        with self._edits.muted():
            if data.name == BIOPSY:
                self.example.param.update(options=_EXAMPLES, value=BIOPSY)
            elif not self._simulating.layout.visible:
                name = self._whole.name
                name += " (shown)" * (name in _EXAMPLES)
                relist(self.example, {name: _OWN} | _EXAMPLES, _OWN)
            else:
                self.example.options = _EXAMPLES

    def merge(self) -> None:
        self._recode(self.new_name.value.strip() or " + ".join(self.classes.value))

    def drop(self) -> None:
        self._recode(None)

    def _recode(self, new: str | None) -> None:
        with self._tasks.guard():
            if not self.classes.value:
                raise InputError("First choose the classes to change.")
            for name in self._whole.cells["cell_class"].dropna().unique():
                if self._mapping.get(name, name) in self.classes.value:
                    self._mapping[name] = new
            self._narrow()

    def undo(self) -> None:
        self._mapping = {}
        self._narrow()

    def _list_classes(self) -> None:
        counts: dict[str, int] = {}
        for name, count in self._whole.cells["cell_class"].value_counts().items():
            if (current := self._mapping.get(str(name), str(name))) is not None:
                counts[current] = counts.get(current, 0) + count
        listed = sorted(counts)[:_MAX_LISTED]
        self.classes.value, self.new_name.value = [], ""
        self.classes.options = {f"{name} ({counts[name]:,})": name for name in listed}

    def _chosen(self) -> Callable[[], Data]:
        whole, mapping = self._whole, dict(self._mapping)
        image = self.image.value if self.image.visible else None
        return lambda: (whole if image is None else whole.of_image(image)).recoded(mapping)

    def _narrow(self) -> None:
        self._list_classes()
        self._propose(self._chosen(), False)

    def _start_from(self, whole: Data) -> None:
        self._whole, self._mapping, images = whole, {}, whole.images
        with self._edits.muted():
            self.image.param.update(options=images, value=next(iter(images), None))
        self.image.visible = len(images) > 1
        self._list_classes()

    def _loaded(self, whole: Data) -> None:
        self._start_from(whole)
        self._propose(self._chosen(), True)

    def _choose_example(self) -> None:
        if self.example.value == _OWN:
            return
        self.columns.close()
        scenario = _SCENARIOS.get(self.example.value)
        self._simulating.layout.visible = scenario is not None
        if scenario is None:
            self._tasks.submit(READING, sources.biopsy, self._loaded)
        else:
            options = {name: field.value for name, field in self._simulation.items()}
            simulate = partial(sources.simulated, scenario=scenario, **options)
            self._tasks.submit("Simulating", simulate, self._loaded)

    def _use_file(self, name: str, cells: pd.DataFrame, code: str) -> None:
        self._simulating.layout.visible = False
        self._loaded(Data(name, cells, code))
