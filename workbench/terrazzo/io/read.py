"""Read a table of cells as a pathology or spatial-omics program wrote it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, require_positive
from terrazzo.io.cells import UNKNOWN_UNIT, check_cells, listing
from terrazzo.io.classes import (
    CLASS_ADVICE,
    Markers,
    chosen_markers,
    column_classes,
    marker_classes,
    marker_columns,
)
from terrazzo.io.columns import columns_found
from terrazzo.io.formats import MICRONS, known_names
from terrazzo.io.labels import join_labels, joined_text
from terrazzo.io.roles import ROLES, Choice, Roles, chosen_names, recognize
from terrazzo.io.table import Table, TableSource, open_table
from terrazzo.io.values import decimal_mark, numbers


def read_cells(
    source: TableSource,
    *,
    x: Choice = None,
    y: Choice = None,
    cell_class: str | None = None,
    image: Choice = None,
    patient: Choice = None,
    cell_id: Choice = None,
    pixel_size: float | None = None,
    y_down: bool | None = None,
    labels: TableSource | None = None,
    label_id: str | None = None,
    markers: Markers | None = None,
    negative: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read cells from a file, a DataFrame or an AnnData object.

    Parameters
    ----------
    x, y, cell_class, image, patient, cell_id
        Column names, where the guess fails or is wrong. "" means that there is no such column.
        Several columns are averaged for a position, and joined for an image or an id.
    pixel_size
        Microns a pixel. Positions that are not in microns already are converted.
    y_down
        False if y grows upwards.
    labels, label_id
        A second table with the classes, and its id column. `cell_class` then names its column.
    markers, negative
        Positive/negative columns to make classes from, and the class of cells with no marker.
        A list gives classes such as `CD8+ PD1+`. A mapping to class names takes the first positive.
    decimal
        "." or ",", where the numbers leave it open.
    sheet
        The sheet of a workbook, where several could be the table.

    Returns
    -------
    One row a cell, in the file's order: x, y, cell_class (missing where unclassified), and image,
    patient and cell_id where known. `attrs` has unit, pixel_size, y_down, format, columns (the
    file's name for each role) and notes (what was assumed).
    """
    if pixel_size is not None:
        require_positive("pixel_size", pixel_size)
    if markers is not None and (labels is not None or cell_class):
        raise InputError("markers= makes the classes, so leave out labels= and cell_class=.")
    choices = (x, y, cell_class, image, patient, cell_id)
    table = _open(source, [name for choice in choices for name in chosen_names(choice)], sheet)
    roles = recognize(table, x)
    found = {
        "x": roles.coordinates("x", x),
        "y": roles.coordinates("y", y),
        "cell_class": [],
        "image": roles.find("image", image),
        "patient": roles.find("patient", patient),
        "cell_id": _id_columns(roles, cell_id, needed=labels is not None),
    }
    marker_names: dict[str, str] = {}
    if labels is None:
        found["cell_class"], marker_names = _class_columns(roles, cell_class, markers)
    frame = table.load([name for names in found.values() for name in names])

    if labels is not None:
        classes, notes = join_labels(
            frame,
            labels,
            id_columns=found["cell_id"],
            image_columns=found["image"],
            label_id=label_id,
            cell_class=cell_class,
        )
        found["cell_class"] = [str(classes.name)]
    elif marker_names:
        first_wins = isinstance(markers, Mapping)
        classes, notes = marker_classes(
            frame, marker_names, first_wins=first_wins, negative=negative
        )
    else:
        column = frame[found["cell_class"][0]]
        classes = column_classes(column, table.columns, guessed=cell_class is None)
        classes = classes.mask(classes.isin(roles.format.unclassified), "")
        notes = [f"Classes come from {column.name!r}."]

    # Cells that are read a second time must not be converted twice.
    earlier = source.attrs if isinstance(source, pd.DataFrame) and found["x"] == ["x"] else {}
    unit = earlier.get("unit") or roles.unit(found["x"][0])
    pixel_size = pixel_size or earlier.get("pixel_size")
    y_down = earlier.get("y_down") if y_down is None else y_down
    scale = 1.0 if pixel_size is None or unit == MICRONS else float(pixel_size)
    positions = _positions(table, frame, found, decimal, notes)
    groups = _groups(frame, found, notes, by_patient=image is None)
    cells = check_cells((positions * scale).assign(cell_class=classes, **groups))
    cells.attrs = {
        "unit": unit if pixel_size is None else MICRONS,
        "pixel_size": None if pixel_size is None else float(pixel_size),
        "y_down": True if y_down is None else bool(y_down),
        "format": roles.format.name,
        "columns": {
            role: names[0] if len(names) == 1 else names for role, names in found.items() if names
        },
        "notes": [
            *table.notes,
            *_position_notes(roles, found, unit, pixel_size, y_down),
            *notes,
            *_class_notes(cells["cell_class"]),
        ],
    }
    return cells


def list_columns(source: TableSource, *, sheet: str | None = None) -> dict[str, str | None]:
    """Map each column, in order, to the option of `read_cells` it is guessed to fill, or None."""
    table = _open(source, [], sheet)
    roles = recognize(table)
    guesses: dict[str, str | None] = dict.fromkeys(table.columns)
    guesses.update(dict.fromkeys(marker_columns(table.columns), "markers"))
    for role in ROLES:
        with suppress(InputError):  # an ambiguous role stays open
            guesses.update(dict.fromkeys(roles.find(role), role))
    return guesses


def _open(source: TableSource, chosen: Sequence[str], sheet: str | None) -> Table:
    return open_table(source, wanted=[*known_names(), *chosen], sheet=sheet)


def _id_columns(roles: Roles, choice: Choice, *, needed: bool) -> list[str]:
    found = roles.find("cell_id", choice)
    if needed and not found:
        raise InputError(
            f"labels= joins by id, but {roles.table.name} has no column known to hold cell ids. "
            f"Name it with cell_id=. {columns_found(roles.table.columns)}"
        )
    return found


def _class_columns(
    roles: Roles, cell_class: str | None, markers: Markers | None
) -> tuple[list[str], dict[str, str]]:
    """Return the columns that give the classes, and if they are markers, each one's class."""
    columns = roles.table.columns
    if markers is None:
        if found := roles.find("cell_class", cell_class):
            return found, {}
        markers = list(marker_columns(columns))
        if not (markers and roles.format.markers_are_classes):
            offer = f" Its markers are {listing(marker_columns(columns).values(), 40)}."
            raise InputError(
                f"{roles.table.name} has no column known to hold cell classes. {CLASS_ADVICE}"
                f"{offer if markers else ''} {columns_found(columns)}"
            )
    names = chosen_markers(columns, markers)
    return list(names), names


def _positions(
    table: Table,
    frame: pd.DataFrame,
    found: Mapping[str, list[str]],
    decimal: str | None,
    notes: list[str],
) -> pd.DataFrame:
    if set(found["x"]) & set(found["y"]):
        raise InputError(f"x= and y= name the same column. {columns_found(table.columns)}")
    written = frame[found["x"] + found["y"]]
    mark = decimal_mark(written, decimal, point=table.decimal_point)
    if mark == ",":
        notes.append("Commas in numbers are read as decimal marks.")
    parsed = {}
    for name, column in written.items():
        parsed[name] = values = numbers(column, mark).to_numpy()
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            first = str(column.iloc[bad[0]])[:60]
            fault = f"{first!r}, which is not a finite number" if first else "missing"
            raise InputError(
                f"{table.name}: {name!r} of cell {bad[0] + 1:,} is {fault}. In all, {bad.size:,} "
                f"of {values.size:,} cells have no usable {name!r}. Mend or remove those rows, or "
                f"choose other columns with x= and y=. {columns_found(table.columns)}"
            )
    return pd.DataFrame(
        {axis: sum(parsed[name] / len(found[axis]) for name in found[axis]) for axis in "xy"}
    )


def _groups(
    frame: pd.DataFrame, found: dict[str, list[str]], notes: list[str], *, by_patient: bool
) -> dict[str, pd.Series]:
    """Return image, patient and cell_id as text. Blank columns are taken out of `found`."""
    groups = {}
    for role in ("image", "patient", "cell_id"):
        values = joined_text(frame, found[role]) if found[role] else pd.Series([""])
        blank = (values == "").to_numpy()
        if blank.all():
            found[role] = []
        elif blank.any() and role != "cell_id":
            raise InputError(
                f"{listing(found[role])} is blank for {blank.sum():,} cells, first for cell "
                f"{blank.argmax() + 1:,}. Fill it in, or ignore the column with {role}=''."
            )
        else:
            groups[role] = values
    # Cells of two patients never share an image, whatever the images are called.
    if "patient" in groups and by_patient and groups["patient"].nunique() > 1:
        if "image" not in groups:
            groups = {"image": groups["patient"], **groups}
            notes.append("There is no image column, so each patient counts as one image.")
        elif groups["patient"].groupby(groups["image"]).nunique().max() > 1:
            groups["image"] = groups["patient"] + "_" + groups["image"]
            notes.append("Image names recur among patients, so each begins with its patient.")
    for role in ("image", "patient"):
        if found[role] and (count := groups[role].nunique()) > 1:
            notes.append(f"There are {count:,} {role}s, by {listing(found[role])}.")
    return {role: values.astype(str) for role, values in groups.items()}


def _position_notes(
    roles: Roles,
    found: Mapping[str, list[str]],
    unit: str,
    pixel_size: float | None,
    y_down: bool | None,
) -> list[str]:
    notes = [f"Positions come from {listing(found['x'] + found['y'])}."]
    if roles.format.note and roles.position:
        notes.append(roles.format.note)
    if pixel_size is not None and unit != MICRONS:
        notes.append(f"Positions are taken as pixels and converted at {pixel_size:g} µm a pixel.")
    elif pixel_size is not None:
        notes.append("Positions are in µm already; the pixel size serves only for exports.")
    elif unit == UNKNOWN_UNIT:
        notes.append("The unit of length is not stated. If it is pixels, pixel_size= gives µm.")
    if y_down is None and not (roles.format.y_known_down and roles.position):
        notes.append("y is taken to grow downwards, as in an image; y_down=False turns it.")
    return notes


def _class_notes(classes: pd.Series) -> list[str]:
    notes = []
    if unclassified := int(classes.isna().sum()):
        notes.append(
            f"{unclassified:,} of {len(classes):,} cells are unclassified and left out of fits."
        )
    if named_na := int((classes == "NA").sum()):
        notes.append(
            f"'NA' is kept as a class, of {named_na:,} cells. Drop it if it means missing."
        )
    return notes
