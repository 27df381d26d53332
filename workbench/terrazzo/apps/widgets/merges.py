"""Merge, rename or drop classes of cells."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd
import panel_material_ui as mui

from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.record import Record
from terrazzo.apps.widgets.controls import ENTRY, Fold, button, many, row
from terrazzo.apps.widgets.entries import Edit, Entry
from terrazzo.apps.widgets.files import Files
from terrazzo.apps.widgets.text import hint
from terrazzo.errors import InputError, listing
from terrazzo.io.cells.classes import recode_classes

TITLE = "Merge or drop classes"
_MAX_LISTED = 500

Merges = Mapping[str, str | None]  # a file's classes to their new names, or to None if dropped


class Change(NamedTuple):
    names: list[str]  # as they are called now
    new: str | None


def changed_merges(merges: Merges, classes: Iterable[str], change: Change | None) -> Merges:
    """Add a change to the merges of a file's classes. None undoes them all."""
    if change is None:
        return {}
    chosen = [name for name in classes if merges.get(name, name) in change.names]
    if not chosen:
        raise InputError("First choose the classes to change.")
    return {**merges, **dict.fromkeys(chosen, change.new)}


def surviving(merges: Merges, classes: Iterable[str]) -> tuple[Merges, list[str]]:
    """Return the merges of these classes, and a remark if there were others."""
    gone = set(merges) - set(classes)
    remark = f"The merging or dropping of {listing(sorted(gone))} no longer applies, and is undone."
    return {old: new for old, new in merges.items() if old not in gone}, [remark] * bool(gone)


def recoded(cells: pd.DataFrame, code: str, merges: Merges) -> tuple[pd.DataFrame, str]:
    """Apply the merges of those classes that the cells have, and add the step to their Python."""
    present = set(cells["cell_class"].unique()) if merges else set()
    if not (changes := {old: new for old, new in merges.items() if old in present}):
        return cells, code
    step = call("recode_classes", "cells", repr(changes))
    return recode_classes(cells, changes), f"{code}\ncells = tz.{step}"


class ClassEditor:
    """Calls `send` with a `Change`, or with None to undo all."""

    def __init__(self, send: Callable[[Change | None], None]) -> None:
        self._send = send
        self.classes = many("Classes to change")
        self.new_name = mui.TextInput(label="New name (optional)", **ENTRY)
        self._made = hint()
        actions = {"Merge": self.merge, "Drop": self.drop, "Undo all": self.undo}
        size: dict[str, Any] = {"sizing_mode": "stretch_width", "margin": 3, "sx": {"px": 0}}
        buttons = row(*(button(*action, **size) for action in actions.items()), margin=(0, 7, 6, 7))
        self.layout = Fold(TITLE, self.classes, self.new_name, buttons, self._made).layout

    def merge(self) -> None:
        names = list(self.classes.value)
        self._send(Change(names, self.new_name.value.strip() or " + ".join(names)))

    def drop(self) -> None:
        self._send(Change(list(self.classes.value), None))

    def undo(self) -> None:
        self._send(None)

    def show(self, classes: Mapping[str, int], merges: Merges) -> None:
        counts: dict[str, int] = {}
        for name, count in classes.items():
            if (current := merges.get(name, name)) is not None:
                counts[current] = counts.get(current, 0) + count
        options = {f"{name} ({counts[name]:,})": name for name in sorted(counts)[:_MAX_LISTED]}
        if options != self.classes.options:
            self.classes.value, self.new_name.value = [], ""
            self.classes.options = options
        self._made.say(
            *(
                f"{old} is dropped." if new is None else f"{old} → {new}"
                for old, new in merges.items()
            )
        )


class Recode(Entry):
    """The editor as an entry of a form, which shows once the classes are known."""

    def __init__(self) -> None:
        self._send: Callable[[Change | None], None]
        super().__init__("recode", TITLE, ClassEditor(lambda change: self._send(change)))
        self.view = self.widget.layout

    def connect(self, record: Record[Any], edit: Edit) -> None:
        self._send = lambda change: record.edit(lambda old: edit(old, change))

    def changed(self, files: Files, value: Change | None) -> Files:
        merges = changed_merges(files.options.get("recode", {}), files.classes, value)
        return files.given(recode=merges or None)

    def show(self, files: Files) -> None:
        self.view.visible = bool(files.classes)
        self.widget.show(files.classes, files.options.get("recode", {}))
