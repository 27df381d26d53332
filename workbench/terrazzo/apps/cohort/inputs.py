"""The cohort page's two inputs: files of cells, and a table of patients."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import panel as pn
import panel_material_ui as mui

from terrazzo.apps.controls import FIELD, Edits, Fold, Number, column, many
from terrazzo.apps.tasks import Tasks
from terrazzo.apps.text import hint
from terrazzo.apps.uploads import FileChooser, Source, UploadButton
from terrazzo.io.content import Upload
from terrazzo.io.patients.read import guess_follow_up
from terrazzo.io.read import list_columns
from terrazzo.io.tables.table import open_table

AUTOMATIC, NONE = "(automatic)", "(none)"
CELL_COLUMNS = {
    "x": "x",
    "y": "y",
    "cell_class": "Class",
    "image": "Image",
    "patient": "Patient",
    "slide": "Slide",
}
PATIENT_COLUMNS = {"time": "Follow-up time", "event": "Event", "group": "Groups to compare"}


class CellFiles(pn.viewable.Viewer):
    """`on_change` is called when the files, or the way to read them, have changed."""

    def __init__(self, tasks: Tasks, on_change: Callable[[], None]) -> None:
        super().__init__()
        self._tasks, self._on_change = tasks, on_change
        self.files: list[Source] = []
        self._sheet: Source | None = None
        self.columns = {
            name: mui.Select(label=label, options=[AUTOMATIC], value=AUTOMATIC, **FIELD)
            for name, label in CELL_COLUMNS.items()
        }
        self._markers = many("Marker columns")
        self._pixel_size = Number("µm a pixel", empty="unknown")
        self._edits = Edits()
        self._edits.watch(on_change, *self.columns.values(), self._markers, self._pixel_size)
        self._reading = Fold(
            "Columns and units",
            *self.columns.values(),
            self._markers,
            self._pixel_size,
            FileChooser(tasks, "Upload the images’ patients", self.take_sheet),
            hint("If the cells do not say: a table with the columns image and patient."),
        ).layout
        self._reading.visible = False
        self._layout = column(
            FileChooser(tasks, "Upload a table of many images", self.take),
            UploadButton(tasks, "Upload several image tables", self.take, multiple=True),
            self._reading,
        )

    def take(self, *files: Source) -> None:
        def offer(names: list[str]) -> None:
            self.files, self._sheet, self._reading.visible = list(files), None, True
            with self._edits.muted():
                for name, widget in self.columns.items():
                    none = [NONE] * (name in ("image", "patient"))
                    widget.param.update(options=[AUTOMATIC, *none, *names], value=AUTOMATIC)
                self._markers.param.update(options=names, value=[])
                self._pixel_size.value = None
            self._on_change()

        self._tasks.submit(
            "Opening the files", lambda: list(list_columns(max(files, key=_size))), offer
        )

    def set_aside(self) -> None:
        self.files, self._sheet, self._reading.visible = [], None, False

    def take_sheet(self, file: Source) -> None:
        self._sheet = file
        self._on_change()

    def options(self) -> dict[str, Any]:
        """The options of `cohort.start` that say how to read the files."""
        reading: dict[str, Any] = {
            name: "" if widget.value == NONE else widget.value
            for name, widget in self.columns.items()
            if widget.value != AUTOMATIC
        }
        if self._markers.value:
            reading["markers"] = list(self._markers.value)
        if self._pixel_size.value is not None:
            reading["pixel_size"] = self._pixel_size.value
        return {
            "slide": reading.pop("slide", None),
            "reading": reading or None,
            "images": self._sheet,
        }

    def __panel__(self) -> pn.Column:
        return self._layout


def _size(file: Source) -> int:
    return len(file.content) if isinstance(file, Upload) else file.stat().st_size


class PatientTable(pn.viewable.Viewer):
    """`on_change` is called when the table, or the choice of its columns, has changed."""

    def __init__(self, tasks: Tasks, on_change: Callable[[], None]) -> None:
        super().__init__()
        self._tasks, self._on_change = tasks, on_change
        self.table: Source | pd.DataFrame | None = None
        self.columns = {
            name: mui.Select(label=label, options=[NONE], value=NONE, **FIELD)
            for name, label in PATIENT_COLUMNS.items()
        }
        self.covariates = many("Adjust for")
        self._id = mui.Select(label="Patient id", options=[AUTOMATIC], value=AUTOMATIC, **FIELD)
        self._event_value = mui.TextInput(label="Value that means the event", **FIELD)
        levels = {"One a patient": "patient", "Images, clustered": "image"}
        self._level = mui.Select(
            label="Rows of the regression", options=levels, value="patient", **FIELD
        )
        rare = self._id, self._event_value, self._level
        self._edits = Edits()
        self._edits.watch(on_change, *self.columns.values(), self.covariates, *rare)
        time, event, group = self.columns.values()
        self._choices = column(
            time, event, self.covariates, group, Fold("More", *rare), visible=False
        )
        chooser = FileChooser(tasks, "Upload a table of patients", self.take)
        self.about = hint()
        self._layout = column(chooser, self.about, self._choices)

    def take(self, file: Source) -> None:
        def offer(names: list[str]) -> None:
            self.use(file, names, guess_follow_up(names))
            self._on_change()

        wanted = "patient", "patient_id", "id", "time", "event", "status", "age", "sex"
        self._tasks.submit(
            "Opening the table", lambda: open_table(file, wanted=wanted).columns, offer
        )

    def use(
        self, table: Source | pd.DataFrame | None, names: list[str], chosen: Mapping[str, Any]
    ) -> None:
        """Offer a table's columns, with some chosen."""
        self.table, self._choices.visible = table, bool(names)
        self.about.say(table.name if isinstance(table, Source) else "")
        with self._edits.muted():
            for name, widget in self.columns.items():
                widget.param.update(options=[NONE, *names], value=chosen.get(name, NONE))
            self.covariates.param.update(options=names, value=list(chosen.get("covariates", ())))
            self._id.param.update(options=[AUTOMATIC, *names], value=AUTOMATIC)
            self._event_value.value = ""

    def set_aside(self, saved: Mapping[str, Any]) -> None:
        """Drop the table, and say which columns a saved result's settings name."""
        self.use(None, [], {})
        if "tested" in saved:
            used = {label: saved[name] for name, label in PATIENT_COLUMNS.items() if saved[name]}
            if saved["time"]:
                used["Adjusted for"] = ", ".join(saved["covariates"]) or "no other column"
            self.about.say("As saved:", *(f"{label}: {name}" for label, name in used.items()))

    @property
    def lacking(self) -> str:
        """What the visitor has still to give, for there to be outcomes."""
        if self.table is None:
            return "Upload a table of patients, and choose its time and event, or its groups."
        time, event, group = (f"“{label}”" for label in PATIENT_COLUMNS.values())
        unchosen = [
            label
            for name, label in (("time", time), ("event", event))
            if self.columns[name].value == NONE
        ]
        return f"Under Patients, choose {' and '.join(unchosen)} for survival, or {group}."

    def options(self) -> dict[str, Any] | None:
        """The options of `cohort.add_outcomes`, or None until enough columns are chosen."""
        chosen = {name: w.value for name, w in self.columns.items() if w.value != NONE}
        if "time" in chosen and "event" in chosen:
            chosen |= {"covariates": list(self.covariates.value), "level": self._level.value}
            chosen["event_value"] = self._event_value.value or None
        else:
            chosen = {name: value for name, value in chosen.items() if name == "group"}
        if not chosen or self.table is None:
            return None
        return chosen | {"patient_id": None if self._id.value == AUTOMATIC else self._id.value}

    def __panel__(self) -> pn.Column:
        return self._layout
