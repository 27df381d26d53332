"""Read a table of cells as a pathology or spatial-omics program wrote it."""

from collections.abc import Mapping, Sequence
from itertools import chain

import pandas as pd

from terrazzo.errors import InputError, listing, require_positive
from terrazzo.io.cells.check import UNKNOWN_UNIT, check_cells
from terrazzo.io.cells.classes import (
    CLASS_ADVICE,
    Markers,
    chosen_markers,
    column_classes,
    marker_classes,
    marker_columns,
)
from terrazzo.io.cells.formats import MICRONS, known_names
from terrazzo.io.cells.groups import cell_groups, is_blank
from terrazzo.io.cells.labels import join_labels
from terrazzo.io.cells.roles import Choice, Roles, chosen_names, recognize
from terrazzo.io.content import file_names
from terrazzo.io.tables.columns import columns_found, matching
from terrazzo.io.tables.segmentations import CELL_OBJECTS
from terrazzo.io.tables.table import Table, TableSource, open_table
from terrazzo.io.tables.values import joined_text, texts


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
    """Read cells from a file, an Upload, a DataFrame or an AnnData object.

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
    patient and cell_id where known. `attrs` has unit, pixel_size, y_down, format, files, columns
    (the file's name for each role) and notes (what was assumed).

    The index leads back to the source: it is a DataFrame's own, AnnData's obs_names, a feature's
    place in GeoJSON, or else the row's number from 0, not counting the header and empty rows.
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
    frame = _load_cells(roles, found, guess_image=image is None)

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
    positions = _positions(table, frame, found, decimal)
    groups, group_notes = cell_groups(frame, found, by_patient=image is None)
    cells = check_cells((positions * scale).assign(cell_class=classes, **groups))
    cells.index = _source_index(table, cells)
    used = {role: names for role, names in found.items() if names and role in cells}
    columns = {role: names[0] if len(names) == 1 else names for role, names in used.items()}
    columns |= {
        role: name for role, name in earlier.get("columns", {}).items() if columns.get(role) == role
    }
    cells.attrs = {
        "unit": unit if pixel_size is None else MICRONS,
        "pixel_size": None if pixel_size is None else float(pixel_size),
        "y_down": True if y_down is None else bool(y_down),
        "format": roles.format.name,
        "files": [*earlier.get("files", ()), *file_names(source, labels)],
        "columns": columns,
        "notes": [
            *dict.fromkeys(table.notes),  # a table that is loaded twice notes things twice
            *_position_notes(roles, found, unit, pixel_size, y_down),
            *notes,
            *_class_notes(cells["cell_class"]),
            *group_notes,
        ],
    }
    return cells


def _open(source: TableSource, chosen: Sequence[str], sheet: str | None) -> Table:
    return open_table(source, wanted=[*known_names(), *chosen], sheet=sheet)


def _id_columns(roles: Roles, choice: Choice, *, needed: bool) -> list[str]:
    try:
        found = roles.find("cell_id", choice)
    except InputError:
        if needed or choice is not None:
            raise
        return []  # a doubt about ids that nothing uses need not stop the reading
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


def _load_cells(roles: Roles, found: dict[str, list[str]], *, guess_image: bool) -> pd.DataFrame:
    """Load the rows that are cells. A guessed image column that is blank gives way in `found`."""
    table = roles.table
    kind = matching(table.columns, roles.format.object_kind)
    frame = table.load([*chain.from_iterable(found.values()), *kind])
    blank: list[str] = []
    while guess_image and found["image"] and is_blank(joined_text(frame, found["image"])).all():
        blank += found["image"]
        found["image"] = roles.find("image", besides=blank)
        if unloaded := [name for name in found["image"] if name not in frame]:
            frame = frame.join(table.load(unloaded))
    if not kind:
        return frame
    kinds = texts(frame[kind[0]])
    is_cell = kinds.str.lower().isin(CELL_OBJECTS)
    if not is_cell.any():
        raise InputError(
            f"{table.name} holds no cells or detections, only {listing(kinds.unique())} objects. "
            "In QuPath, export the detections."
        )
    if others := int((~is_cell).sum()):
        table.notes.append(f"{others:,} annotations and other objects are left out.")
    return frame[is_cell]


def _positions(
    table: Table, frame: pd.DataFrame, found: Mapping[str, list[str]], decimal: str | None
) -> pd.DataFrame:
    if set(found["x"]) & set(found["y"]):
        raise InputError(f"x= and y= name the same column. {columns_found(table.columns)}")
    advice = "Mend or remove those rows, or choose other columns with x= and y=. "
    parsed = table.numbers(
        frame[found["x"] + found["y"]], decimal, advice=advice + columns_found(table.columns)
    )
    return pd.DataFrame({axis: parsed[found[axis]].mean(axis=1) for axis in "xy"})


def _source_index(table: Table, cells: pd.DataFrame) -> pd.Index:
    if table.index is None:
        return cells.index
    index = table.index[cells.index.to_numpy()]
    # pandas refuses to group or sort by a name that both the index and a column have.
    return index.set_names([None if name in cells else name for name in index.names])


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
    names = pd.Series(classes.dropna().unique(), dtype=object)
    if alike := sorted(names[names.map(str.casefold).duplicated(keep=False)]):
        notes.append(
            f"{listing(alike)} differ only in letter case, and are kept as separate classes."
        )
    return notes
