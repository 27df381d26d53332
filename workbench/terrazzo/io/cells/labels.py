"""Classes from a second table, joined to the cells by id and never by row order."""

from collections.abc import Sequence

import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.cells.classes import column_classes
from terrazzo.io.cells.formats import CLASS_NAMES, ID_NAMES, IMAGE_NAMES, known_names
from terrazzo.io.tables.columns import (
    UNNAMED,
    columns_found,
    guessed_column,
    matching,
    named_column,
)
from terrazzo.io.tables.table import Table, TableSource, open_table
from terrazzo.io.tables.values import joined_text, numbers


def join_labels(
    frame: pd.DataFrame,
    source: TableSource,
    *,
    id_columns: Sequence[str],
    image_columns: Sequence[str],
    label_id: str | None,
    cell_class: str | None,
) -> tuple[pd.Series, list[str]]:
    """Return the class of each row of `frame`, named for its column, and notes on the join."""
    chosen = [str(name) for name in (label_id, cell_class) if name]
    table = open_table(source, wanted=[*known_names(), *id_columns, *chosen])
    own, theirs = list(id_columns), _id_columns(table, id_columns, label_id)
    if images := _image_columns(table, image_columns):  # most programs count afresh in each image
        own, theirs = [*image_columns, *own], [*images, *theirs]
    ids = joined_text(frame, own)
    if ids.duplicated().any():
        raise InputError(
            f"Several cells have the id {ids[ids.duplicated()].iloc[0]!r}. Name a column of unique "
            f"ids with cell_id=, or give both tables an image column. "
            f"{columns_found(table.columns)}"
        )
    class_column = _class_column(table, theirs, cell_class)
    loaded = table.load([*theirs, class_column])
    if not label_id and UNNAMED in theirs and (numbers(loaded[UNNAMED]).diff()[1:] == 1).all():
        raise InputError(
            f"The unnamed column of {table.name} may hold row numbers. If they are cell ids, say "
            f"so with label_id={UNNAMED!r}. {columns_found(table.columns)}"
        )
    classes = column_classes(loaded[class_column], table.columns, guessed=not cell_class)
    pairs = pd.DataFrame({"id": joined_text(loaded, theirs), "class": classes}).drop_duplicates()
    labels = pairs[pairs["id"] != ""].set_index("id")["class"]
    if labels.index.has_duplicates:
        twice = labels.index[labels.index.duplicated()][0]
        raise InputError(f"{table.name} gives the id {twice!r} more than one class. Keep one.")
    matched = int(ids.isin(labels.index).sum())
    if not matched:
        raise InputError(
            f"No id in {table.name} ({listing(labels.index[:4], 3)}) is the id of a cell "
            f"({listing(ids[:4], 3)}). Check that both come from one segmentation, or name the id "
            "columns with cell_id= and label_id=. If only the image names differ, give image=''. "
            f"{columns_found(table.columns)}"
        )
    notes = [
        *(f"{table.name}: {note}" for note in table.notes),
        f"Classes come from {class_column!r} of the labels, joined by {listing(theirs)}.",
        f"{len(ids) - matched:,} of {len(ids):,} cells have no label, and "
        f"{len(labels) - matched:,} of {len(labels):,} labels match no cell.",
    ]
    return ids.map(labels).rename(class_column), notes


def _id_columns(table: Table, id_columns: Sequence[str], label_id: str | None) -> list[str]:
    if label_id:
        return [named_column(table.columns, label_id, "label_id")]
    if all(matching(table.columns, [name]) for name in id_columns):
        return [named_column(table.columns, name, "label_id") for name in id_columns]
    if found := guessed_column(table.columns, [*ID_NAMES, [UNNAMED]], "label_id"):
        return [found]
    raise InputError(
        f"{table.name} has no column known to hold cell ids. Name it with label_id=. "
        f"{columns_found(table.columns)}"
    )


def _image_columns(table: Table, image_columns: Sequence[str]) -> list[str]:
    if all(matching(table.columns, [name]) for name in image_columns):
        return [named_column(table.columns, name, "image") for name in image_columns]
    found = guessed_column(table.columns, IMAGE_NAMES, "image")
    return [found] if found else []


def _class_column(table: Table, keys: Sequence[str], cell_class: str | None) -> str:
    if cell_class:
        return named_column(table.columns, cell_class, "cell_class")
    others = [column for column in table.columns if column not in keys]
    found = others[0] if len(others) == 1 else guessed_column(others, CLASS_NAMES, "cell_class")
    if found is None:
        raise InputError(
            f"{table.name} has no column known to hold classes. Name it with cell_class=. "
            f"{columns_found(table.columns)}"
        )
    return found
