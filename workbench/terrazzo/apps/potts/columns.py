"""The form that corrects how a file of cells is read."""

from collections.abc import Callable, Mapping
from typing import Any

import panel_material_ui as mui

from terrazzo.apps.controls import FIELD, Edits, Fold, Number, column, many, relist
from terrazzo.apps.tasks import Tasks
from terrazzo.apps.text import hint
from terrazzo.apps.uploads import FileChooser, Source

LABELS = {
    "x": "x column",
    "y": "y column",
    "cell_class": "Class column",
    "image": "Image column",
    "markers": "Marker columns",
    "negative": "Class of cells with no marker",
    "pixel_size": "µm a pixel",
    "y_down": "y grows downwards",
    "decimal": "Decimal mark",
    "sheet": "Sheet",
    "labels": "Upload a table of classes",
    "cell_id": "Cell id column",
    "label_id": "Id column of that table",
}
_GUESS, _NONE = " guess", " none"  # no column's name starts with a space
_MAX_LISTED = 2000


class ColumnForm:
    """`changed()` is called after each edit, and `options()` are then those of `read_cells`."""

    def __init__(self, tasks: Tasks, changed: Callable[[], None]) -> None:
        self._changed, self._edits = changed, Edits()
        self._labels: Source | None = None
        self._roles = {
            role: mui.Select(label=LABELS[role], options={"guess": _GUESS}, **FIELD)
            for role in ("x", "y", "cell_class", "image", "cell_id")
        }
        marks = {"guess": _GUESS, "point": ".", "comma": ","}
        self.fields = self._roles | {
            "markers": many(LABELS["markers"]),
            "pixel_size": Number(LABELS["pixel_size"], empty="unknown"),
            "y_down": mui.Switch(label=LABELS["y_down"], value=True, size="small", margin=(4, 14)),
            "decimal": mui.Select(label=LABELS["decimal"], options=marks, **FIELD),
            **{
                name: mui.TextInput(label=LABELS[name], **FIELD)
                for name in ("negative", "sheet", "label_id")
            },
        }
        self._blank = {name: field.value for name, field in self.fields.items()}
        self._about = hint()
        self.labels = FileChooser(tasks, LABELS["labels"], self._join)
        self._label_column = mui.TextInput(label="Class column of that table", **FIELD)
        self._edits.watch(changed, *self.fields.values(), self._label_column)
        self._joining = column(
            *self._pick("cell_id", "label_id"), self._label_column, visible=False
        )
        self.fold = Fold(
            "Columns and units",
            self._about,
            *self._pick("x", "y", "cell_class", "image", "pixel_size", "y_down"),
            hint("With no class column, make classes from positive/negative markers:"),
            *self._pick("markers", "negative"),
            hint("Or join classes from a second file, by cell id:"),
            self.labels,
            self._joining,
            *self._pick("decimal", "sheet"),
        )
        self.fold.layout.visible = False

    def reset(self) -> None:
        """Go back to guessing, for a new file."""
        with self._edits.muted():
            for name, field in self.fields.items():
                field.value = self._blank[name]
            self._label_column.value = ""
        self._labels, self._joining.visible = None, False

    def offer(self, name: str, guesses: Mapping[str, str | None]) -> None:
        """List a file's columns, as `list_columns` gives them."""
        names = list(guesses)[:_MAX_LISTED]
        with self._edits.muted():
            for role, field in self._roles.items():
                guessed = ", ".join(name for name, guess in guesses.items() if guess == role)
                first = {f"{guessed} (guessed)" if guessed else "not found": _GUESS}
                none = {"none: it is one image": _NONE} if role == "image" else {}
                relist(field, first | none | {name: name for name in names}, field.value)
            self.fields["markers"].options = names
        self._about.say(f"How to read {name}:")
        self.fold.layout.visible = True

    def options(self) -> dict[str, Any]:
        values = {name: field.value for name, field in self.fields.items()}
        options = {name: value for name, value in values.items() if value != self._blank[name]}
        if options.get("image") == _NONE:
            options["image"] = ""
        if self._labels is not None:
            options.pop("cell_class", None)
            options["labels"] = self._labels
            if self._label_column.value:
                options["cell_class"] = self._label_column.value
        return options

    def _pick(self, *names: str) -> list[Any]:
        return [self.fields[name] for name in names]

    def _join(self, source: Source) -> None:
        self._labels, self._joining.visible = source, True
        self._changed()
