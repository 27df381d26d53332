"""Cell classes: from a column, from marker columns, or merged from other classes."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.check import check_cells
from terrazzo.io.tables.columns import columns_found, name_key, named_column
from terrazzo.io.tables.values import MISSING, NO, YES, identifiers, numbers, texts

Markers = Sequence[str] | Mapping[str, str]

_MOST_NUMBERED_CLASSES = 50
_CLUSTER_NAME = re.compile(r"clust|leiden|louvain|kmeans|type|class|group", re.IGNORECASE)
_MARKER_COLUMN = re.compile(
    r"phenotype[\W_]+(.+)|(.+?)[\W_]+positive(?:[\W_]+classification)?", re.IGNORECASE
)
CLASS_ADVICE = (
    f"Name a column of classes with {Option('cell_class')}, join a second table with "
    f"{Option('labels')}, or make classes from positive/negative columns with {Option('markers')}."
)


def column_classes(column: pd.Series, columns: Sequence[str], *, guessed: bool) -> pd.Series:
    """Return a column's classes, unless it looks like a measurement or a cell number."""
    classes = identifiers(column)
    names = pd.Series([name for name in classes.unique() if name.lower() not in MISSING])
    values = numbers(names).fillna(numbers(names, ","))
    if values.empty or values.isna().mean() > 0.5:
        return classes
    fractional = (values.dropna() % 1 != 0).any() if np.isfinite(values.dropna()).all() else True
    many = len(values) > _MOST_NUMBERED_CLASSES
    all_different = len(values) == len(classes) > 5
    clusters = _CLUSTER_NAME.search(str(column.name)) and 2 * len(values) <= len(classes)
    if guessed and name_key(str(column.name)) == "z" and not _counts_up(values.dropna()):
        raise InputError(
            f"The column {column.name!r} holds {listing(names, 3)}, so it looks like a depth and "
            f"not like classes. {CLASS_ADVICE} {columns_found(columns)}"
        )
    if (fractional and many) or (
        guessed and (fractional or all_different or (many and not clusters))
    ):
        raise InputError(
            f"The column {column.name!r} holds {len(values):,} different numbers, such as "
            f"{listing(names, 3)}, so it looks like a measurement and not like classes. "
            f"{CLASS_ADVICE} {columns_found(columns)}"
        )
    return classes


def _counts_up(values: pd.Series) -> bool:
    """Tell whether these are small whole numbers from 0 or 1, with a few left out at most."""
    small = values.isin(range(min(2 * len(values), _MOST_NUMBERED_CLASSES) + 1)).all()
    return bool(small and np.gcd.reduce(values.astype(int)) <= 1 and values.min() <= 1)


def marker_columns(columns: Sequence[str]) -> dict[str, str]:
    """Map columns such as `CD8 Positive` and `Phenotype CD8` to their markers."""
    matches = {column: _MARKER_COLUMN.fullmatch(column) for column in columns}
    return {column: match[1] or match[2] for column, match in matches.items() if match}


def chosen_markers(columns: Sequence[str], markers: Markers) -> dict[str, str]:
    """Map the column of each marker that the user named to the class it gives."""
    known = marker_columns(columns)
    by_marker = {name_key(marker): column for column, marker in known.items()}
    chosen = {}
    for name in [markers] if isinstance(markers, str) else markers:
        # `CD8` means `CD8 Positive`, even where a column `CD8` holds the intensity.
        column = by_marker.get(name_key(str(name))) or named_column(columns, name, "markers")
        # The user's spelling names the class, so that files whose headers differ in case agree.
        default = marker_columns([str(name)]).get(name, str(name)).rstrip("+") + "+"
        chosen[column] = markers[name] if isinstance(markers, Mapping) else default
    if not chosen:
        raise InputError(f"{Option('markers')} names no column. {columns_found(columns)}")
    return chosen


def marker_classes(
    frame: pd.DataFrame, names: Mapping[str, str], *, first_wins: bool, negative: str | None
) -> tuple[pd.Series, list[str]]:
    """Return each cell's class from the markers it is positive for, and notes on that."""
    calls = np.column_stack([_marker_calls(frame[column]) for column in names])
    patterns, pattern_of_cell = np.unique(calls, axis=0, return_inverse=True)
    classes = []
    for pattern in patterns:
        positive = [name for name, call in zip(names.values(), pattern, strict=True) if call > 0]
        otherwise = negative if negative and (pattern == 0).all() else ""
        classes.append(" ".join(map(str, positive[:1] if first_wins else positive)) or otherwise)
    counts = (calls > 0).sum(axis=1)
    notes = [f"Classes are made from the marker columns {listing(names)}."]
    if several := (counts > 1).sum():
        rule = "take the first one's class" if first_wins else "get a class that names them all"
        notes.append(f"{several:,} cells are positive for several markers and {rule}.")
    if not negative and (none := (calls == 0).all(axis=1).sum()):
        notes.append(
            f"{none:,} cells are positive for no marker; naming a negative class keeps them."
        )
    return pd.Series(np.array(classes, dtype=object)[pattern_of_cell.ravel()], frame.index), notes


def _marker_calls(column: pd.Series) -> np.ndarray:
    """Return 1 for positive, 0 for negative and -1 for missing."""
    words = texts(column)
    calls = {}
    for word in words.unique():
        plain = re.sub(r"[.,]0+$", "", word.lower())
        if plain in YES | {"pos", "positive"} or plain.endswith("+"):
            calls[word] = 1
        elif plain in NO | {"neg", "negative", "other"} or plain.endswith(("-", "−")):
            calls[word] = 0
        elif plain in MISSING:
            calls[word] = -1
        else:
            raise InputError(
                f"The marker column {column.name!r} holds {word[:60]!r}. {Option('markers')} "
                "needs columns of 0/1, TRUE/FALSE or +/-: apply a threshold to an intensity "
                "first."
            )
    return words.map(calls).to_numpy(np.int8)


def recode_classes(cells: pd.DataFrame, mapping: Mapping[str, str | None]) -> pd.DataFrame:
    """Return a copy with classes renamed or merged.

    Args:
        cells: A table of cells.
        mapping: From old names to new. Classes mapped to None become unclassified.
    """
    checked = check_cells(cells)
    changes = {str(old): new for old, new in mapping.items()}
    require_classes(changes, sorted(checked["cell_class"].dropna().unique()))
    recoded, notes = renamed_classes(checked, changes), recoding_notes(changes)
    more = {key: [*cells.attrs.get(key, []), *notes] for key in ("notes", "recoding")}
    recoded.attrs = dict(cells.attrs, **more)
    return recoded


def renamed_classes(cells: pd.DataFrame, changes: Mapping[str, str | None]) -> pd.DataFrame:
    """Recode checked cells, which need not have every class that is named."""
    names = {name: changes.get(name, name) for name in cells["cell_class"].dropna().unique()}
    return check_cells(cells.assign(cell_class=cells["cell_class"].map(names)))


def require_classes(named: Iterable[str], present: Collection[str]) -> None:
    if absent := [name for name in named if name not in present]:
        raise InputError(
            f"No cell has the class {listing(absent)}. The classes are {listing(present, 60)}."
        )


def recoding_notes(changes: Mapping[str, str | None]) -> list[str]:
    return [
        f"Class {old!r} is dropped." if new is None else f"Class {old!r} counts as {new!r}."
        for old, new in changes.items()
    ]
