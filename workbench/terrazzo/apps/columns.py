"""Read a file of cells, with the form that corrects how."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import panel_material_ui as mui

from terrazzo.apps.controls import FIELD, Edits, Fold, Number, column, many, relist
from terrazzo.apps.keep import call
from terrazzo.apps.tasks import Tasks
from terrazzo.apps.text import hint
from terrazzo.apps.uploads import FileChooser, Source
from terrazzo.errors import InputError
from terrazzo.io.cells.formats import MICRONS
from terrazzo.io.cells.read import read_cells
from terrazzo.io.read import list_columns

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
READING = "Reading the cells"
_GUESS, _NONE = " guess", " none"  # no column's name starts with a space
_MAX_LISTED = 2000


class ColumnForm:
    """Calls `loaded(name, cells, code)` when its file has been read, and again after each edit."""

    def __init__(self, tasks: Tasks, loaded: Callable[[str, pd.DataFrame, str], None]) -> None:
        self._tasks, self._loaded, self._edits = tasks, loaded, Edits()
        self._file: Source | None = None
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
        self._edits.watch(self._read, *self.fields.values(), self._label_column)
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

    def open(self, source: Source) -> None:
        """Read a new file, going back to guessing."""
        self._file = source
        with self._edits.muted():
            for name, field in self.fields.items():
                field.value = self._blank[name]
            self._label_column.value = ""
        self._labels, self._joining.visible = None, False
        self._read()

    def close(self) -> None:
        """Forget the file, even if it is still being read."""
        self._file, self.fold.layout.visible = None, False

    def _read(self) -> None:
        source, options = self._file, self._options()
        assert source is not None

        def read() -> tuple[Any, pd.DataFrame | InputError]:
            guesses: dict[str, str | None] = {}
            try:
                guesses = list_columns(source, sheet=options.get("sheet"))
                return guesses, read_cells(source, **options)
            except InputError as error:
                return guesses, error

        def use(answer: tuple[Any, pd.DataFrame | InputError]) -> None:
            if source is not self._file:
                return
            guesses, found = answer
            self._offer(source.name, guesses)
            if isinstance(found, InputError):
                self.fold.open(len(guesses) > 1 or bool(options))
                raise found
            # Positions in µm need a pixel size only for export, and the Keep tab asks for that.
            converts = found.attrs["unit"] != MICRONS or "pixel_size" in options
            self.fields["pixel_size"].field.visible = converts
            named = options | ({"labels": options["labels"].name} if "labels" in options else {})
            code = f"cells = {call('tz.read_cells', repr(source.name), **named)}"
            self._loaded(source.name, found, code)

        self._tasks.submit(READING, read, use)

    def _offer(self, name: str, guesses: Mapping[str, str | None]) -> None:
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

    def _options(self) -> dict[str, Any]:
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
        self._read()
