"""Classes from a second table, joined to the cells by id and never by row order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.classes import column_classes
from terrazzo.io.cells.formats import CLASS_NAMES, ID_NAMES, IMAGE_NAMES, PLAIN, known_names
from terrazzo.io.cells.spare import spare_columns
from terrazzo.io.tables.columns import (
    UNNAMED,
    columns_found,
    guessed_column,
    matching,
    named_column,
)
from terrazzo.io.tables.keys import match_ids, require_most_matched
from terrazzo.io.tables.table import Table, TableSource, open_table
from terrazzo.io.tables.values import joined_text, numbers, texts

Key = tuple[str, str]  # a column of the cells, and its counterpart in the labels
_ADVICE = (
    f"Check that both come from one segmentation, or name the id columns with {Option('cell_id')} "
    f"and {Option('label_id')}. If only the image names differ, give {Option('image', '')}."
)


@dataclass(frozen=True)
class Labels:
    """What the labels say of each cell."""

    classes: pd.Series  # named for its column
    others: pd.DataFrame  # columns that the cells lack, and that could tell images apart
    notes: list[str]


def open_labels(source: TableSource, chosen: Sequence[str]) -> Table:
    return open_table(source, wanted=[*known_names(), *chosen])


def id_columns(columns: Sequence[str]) -> list[str]:
    """Return every column whose name says that it may hold cell ids, likeliest first."""
    return [column for rank in ID_NAMES for column in matching(columns, rank)]


def join_labels(
    frame: pd.DataFrame,
    table: Table,
    *,
    ids: Sequence[str],
    scopes: Sequence[str],
    label_id: str | None,
    cell_class: str | None,
    wanted: Sequence[str],
    allow_unmatched: bool,
) -> Labels:
    """Join by one of the cells' `ids`, within their `scopes`: images, fields or patients."""
    pairs = _id_pairs(table, ids, label_id)
    always = _scope_pairs(table, scopes, list(frame.columns))
    keyed = [theirs for _, theirs in (*pairs, *always)]
    class_column = _class_column(table, [*keyed, *matching(table.columns, scopes)], cell_class)
    used = [*keyed, class_column, *wanted]
    loaded = table.load([*used, *spare_columns(table, used)])
    classes = column_classes(loaded[class_column], table.columns, guessed=not cell_class)
    shared = [
        pair
        for pair in _same_names(list(frame.columns), list(loaded.columns))
        if pair[1] != class_column
    ]

    # An id may need other columns to be unique: most programs count afresh in each image.
    joins = []
    for pair in pairs:
        keys = [*(key for key in always if key != pair), pair]
        for more in (key for key in shared if key not in (*pairs, *always)):
            if _repeats(frame, loaded, [more, *keys]) < _repeats(frame, loaded, keys):
                keys.insert(0, more)
        own, theirs = (list(names) for names in zip(*keys, strict=True))
        joins.append((own, theirs, match_ids(frame[own], loaded[theirs])))
    own, theirs, places = _choose(joins, frame, classes, table)

    cell_ids, label_ids = joined_text(frame, own), joined_text(loaded, theirs)
    _refuse_repeats(frame[own], loaded[theirs], classes, table)
    if not label_id and theirs[-1] == UNNAMED and (numbers(loaded[UNNAMED]).diff()[1:] == 1).all():
        raise InputError(
            f"The unnamed column of {table.name} may hold row numbers. If they are cell ids, say "
            f"so with {Option('label_id', UNNAMED)}. {columns_found(table.columns)}"
        )
    require_most_matched(
        places,
        cell_ids,
        label_ids,
        what="cells",
        table=table.name,
        advice=_ADVICE,
        allow_unmatched=allow_unmatched,
    )
    if not allow_unmatched and (places < 0).any():
        _refuse_shifted(frame[own[-1]], loaded[theirs[-1]], table)
    matched, offered = int((places >= 0).sum()), label_ids[label_ids != ""].nunique()
    notes = [
        *(f"{table.name}: {note}" for note in dict.fromkeys(table.notes)),
        f"Classes come from {class_column!r} of the labels, joined by {listing(theirs)}.",
        f"{len(frame) - matched:,} of {len(frame):,} cells have no label, and "
        f"{offered - matched:,} of {offered:,} labels match no cell.",
    ]
    extra = [
        n
        for n in loaded.columns
        if n not in (*theirs, class_column) and not matching(list(frame.columns), [n])
    ]
    joined = loaded[extra].assign(**{class_column: classes}).reset_index(drop=True)
    joined = joined.reindex(places).set_axis(frame.index)
    return Labels(joined.pop(class_column), joined, notes)


def _same_names(own: Sequence[str], theirs: Sequence[str]) -> list[Key]:
    """Pair columns by name. Exact spelling goes first: CosMx has `cell_id` and `cell_ID`."""
    return [
        (name, other)
        for other in theirs
        for name in ([other] if other in own else matching(own, [other]))
    ]


def _id_pairs(table: Table, ids: Sequence[str], label_id: str | None) -> list[Key]:
    if label_id:
        theirs = [named_column(table.columns, label_id, "label_id")]
    else:
        theirs = [other for _, other in _same_names(ids, table.columns)]
        theirs = [*theirs, *id_columns(table.columns)] or matching(table.columns, [UNNAMED])
    if not theirs:
        raise InputError(
            f"{table.name} has no column known to hold cell ids. Name it with "
            f"{Option('label_id')}. {columns_found(table.columns)}"
        )
    return [(own, other) for other in dict.fromkeys(theirs) for own in ids]


def _scope_pairs(table: Table, scopes: Sequence[str], own: Sequence[str]) -> list[Key]:
    if pairs := _same_names(scopes, table.columns):
        return pairs
    # Each table may have its own word for an image. But a field's number is not a slide's.
    names = [name for rank in IMAGE_NAMES for name in matching(table.columns, rank)]
    theirs = [name for name in names if not matching(own, [name])]
    if not (scopes and theirs) or len(matching([scopes[0], theirs[0]], PLAIN.fields)) == 1:
        return []
    return [(scopes[0], theirs[0])]


def _repeats(frame: pd.DataFrame, loaded: pd.DataFrame, keys: Sequence[Key]) -> int:
    own, theirs = (list(dict.fromkeys(names)) for names in zip(*keys, strict=True))
    return int(frame[own].duplicated().sum() + loaded[theirs].duplicated().sum())


def _choose(
    joins: list[tuple[list[str], list[str], np.ndarray]],
    frame: pd.DataFrame,
    classes: pd.Series,
    table: Table,
) -> tuple[list[str], list[str], np.ndarray]:
    """Take the join that works. One between columns of the same name outranks the others."""
    usable = [join for join in joins if (join[2] >= 0).any()] or joins
    usable = [join for join in usable if not frame[join[0]].duplicated().any()] or usable
    usable = [join for join in usable if matching(join[0][-1:], join[1][-1:])] or usable
    best = max(usable, key=lambda join: (join[2] >= 0).sum())
    for own, theirs, places in usable:
        both = (places >= 0) & (best[2] >= 0)
        differ = classes.to_numpy()[places[both]] != classes.to_numpy()[best[2][both]]
        if 2 * both.sum() > (best[2] >= 0).sum() and differ.any():
            raise InputError(
                f"The cells' {best[0][-1]!r} fits {best[1][-1]!r} of {table.name}, and their "
                f"{own[-1]!r} fits {theirs[-1]!r}, with different classes. Choose with "
                f"{Option('cell_id')} and {Option('label_id')}."
            )
    return best


def _refuse_repeats(
    own: pd.DataFrame, theirs: pd.DataFrame, classes: pd.Series, table: Table
) -> None:
    def first(keys: pd.DataFrame, marked: pd.Series) -> str:
        text = "_".join(texts(keys[marked].iloc[0]))
        rounded = "E+" in text.upper() or (text.isdigit() and len(text) > 15)
        return repr(text) + ", which a spreadsheet may have rounded" * rounded

    if (twice := own.duplicated() & (texts(own.iloc[:, -1]) != "")).any():
        raise InputError(
            f"Several cells have the id {first(own, twice)}. Name a column of unique ids with "
            f"{Option('cell_id')}, or give both tables an image column. "
            f"{columns_found(table.columns)}"
        )
    rows = pd.concat([theirs, classes.to_frame()], axis=1, ignore_index=True)
    if (
        twice := theirs.duplicated() & ~rows.duplicated() & (texts(theirs.iloc[:, -1]) != "")
    ).any():
        raise InputError(
            f"{table.name} gives more than one class to the id {first(theirs, twice)}. Keep one, "
            "or give both tables an image column."
        )


def _refuse_shifted(own: pd.Series, theirs: pd.Series, table: Table) -> None:
    """Numbers from 0 and numbers from 1 nearly all match, and each gets its neighbour's class."""
    first, second = (np.unique(numbers(ids.drop_duplicates())) for ids in (own, theirs))
    alike = len(first) > 2 and np.array_equal(first - first[0], second - second[0])
    if alike and {first[0], second[0]} == {0, 1}:
        raise InputError(
            f"The cells' ids count from {first[0]:g} and those of {table.name} from "
            f"{second[0]:g}, so each cell would get another's class. Number both alike. If "
            f"they are right as they stand, give {Option('allow_unmatched', True)}."
        )


def _class_column(table: Table, keys: Sequence[str], cell_class: str | None) -> str:
    if cell_class:
        return named_column(table.columns, cell_class, "cell_class")
    others = [column for column in table.columns if column not in keys]
    # Xenium Explorer writes a group and its colour.
    ranks = (*CLASS_NAMES, ("group",))
    found = others[0] if len(others) == 1 else guessed_column(others, ranks, "cell_class")
    if found is None:
        raise InputError(
            f"{table.name} has no column known to hold classes. Name it with "
            f"{Option('cell_class')}. {columns_found(table.columns)}"
        )
    return found
