"""Read a file of cells, with the form that corrects how."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets import entries
from terrazzo.apps.widgets.entries import Column, Columns, Companion, Entry, FurtherColumns
from terrazzo.apps.widgets.files import Files, by_name
from terrazzo.apps.widgets.slot import Add
from terrazzo.apps.widgets.text import hint
from terrazzo.io.cells.formats import MICRONS
from terrazzo.io.cells.read import read_cells
from terrazzo.io.cells.settings import CellSettings
from terrazzo.io.content import as_file
from terrazzo.io.read import list_columns

TITLE = "Columns and units"
_DECLARED = CellSettings.declared()


def cell_form(tasks: Tasks, add: Add, groups: Sequence[Any] = ()) -> list[Any]:
    """The entries of `CellSettings`. `groups` are a page's own parts, to follow the image's."""

    def named(make: Callable[..., Entry], name: str, *arguments: Any, **rules: Any) -> Any:
        label = _DECLARED[name].label + " column" * (make is Column)
        return add(make(name, label, *arguments, **rules))

    def explained(name: str) -> Any:
        return hint(_DECLARED[name].help)

    from_labels = "cell_class", "markers", "recode", "label_id", "allow_unmatched"
    return [
        named(Column, "x", partner="y"),
        named(Column, "y", partner="x"),
        named(Column, "cell_class", among=_class_columns, ousts=("markers", "recode")),
        named(Column, "image", none="none: it is one image", among=_all_columns),
        add(FurtherColumns("image", "Further image columns")),
        *groups,
        named(entries.number, "pixel_size", "unknown"),
        named(entries.tick, "y_down", True),
        named(Columns, "markers", ousts=("cell_class", "labels", "recode")),
        explained("markers"),
        named(entries.words, "negative"),
        named(Companion, "labels", tasks, ousts=from_labels),
        explained("labels"),
        named(Column, "cell_id"),
        named(Column, "label_id", among=_joined_columns, reported=False, needs=("labels",)),
        named(entries.tick, "allow_unmatched", needs=("labels", "images")),
        add(entries.decimal_mark()),
        named(entries.words, "sheet", opens=True),
    ]


def _class_columns(files: Files) -> tuple[str, ...]:
    return files.joined_columns or files.columns


def _all_columns(files: Files) -> tuple[str, ...]:
    return files.columns + files.joined_columns


def _joined_columns(files: Files) -> tuple[str, ...]:
    return files.joined_columns


def with_columns(files: Files) -> Files:
    """List the columns, of the largest file if there are several, and guess from their names."""
    largest = max(files.sources, key=lambda source: as_file(source).size)
    roles = list_columns(largest, sheet=files.options.get("sheet"))
    guesses = {role: [name for name in roles if roles[name] == role] for role in roles.values()}
    labels = files.options.get("labels")
    return replace(
        files,
        columns=tuple(roles),
        joined_columns=() if labels is None else tuple(list_columns(labels)),
        classes={},
        guesses={role: names for role, names in guesses.items() if role},
    )


def read_files(files: Files) -> tuple[Files, pd.DataFrame, str]:
    """Return the files with the columns that were really taken, their cells, and the Python."""
    cells = read_cells(files.source, **files.options)
    # Positions in µm need a pixel size only for export, and the Keep tab asks for that.
    converts = cells.attrs["unit"] != MICRONS or "pixel_size" in files.options
    idle = frozenset(() if converts else ["pixel_size"])
    code = f"cells = {call('tz.read_cells', files.code, **by_name(files.options))}"
    return replace(files, guesses=cells.attrs["columns"], idle=idle), cells, code


def image_names(cells: pd.DataFrame) -> list[str]:
    return list(cells["image"].dropna().unique()) if "image" in cells else []


def class_counts(cells: pd.DataFrame) -> dict[str, int]:
    return {str(name): int(count) for name, count in cells["cell_class"].value_counts().items()}


def same_role(role: str, before: Files, files: Files) -> bool:
    """Whether two readings take a role from the same columns, so that its values mean the same."""
    same_sheet = before.options.get("sheet") == files.options.get("sheet")
    same_labels = role != "cell_class" or before.options.get("labels") is files.options.get(
        "labels"
    )
    same_columns = before.guesses.get(role) == files.guesses.get(role)
    return files.is_from(before) and same_sheet and same_labels and same_columns


def stretch_between(before: pd.DataFrame, cells: pd.DataFrame) -> float | None:
    """The factor by which the same positions have grown, or None if they are other positions."""
    old, new = (table[["x", "y"]].to_numpy(float) for table in (before, cells))
    if old.shape != new.shape or not old.any():
        return None
    factor = float(abs(new).sum() / abs(old).sum())
    return factor if np.allclose(new, old * factor) else None


def carried_length(length: Any, stretch: float | None, label: str) -> tuple[Any, list[str]]:
    """Keep a length that the visitor typed the same on the tissue, and say what became of it."""
    if length is None or stretch == 1:
        return length, []
    if stretch is None:
        return None, [f"“{label}” was {length:g} for other positions, and is automatic again."]
    new = float(f"{length * stretch:.6g}")
    return new, [f"“{label}” is now {new:g}: the same length as {length:g} was, in the new unit."]
