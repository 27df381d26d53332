"""Read a table of cells as a pathology or spatial-omics program wrote it."""

from collections.abc import Mapping, Sequence
from itertools import chain

import pandas as pd

from terrazzo.errors import InputError, Option, listing, require_positive
from terrazzo.io.cells.check import check_cells, refuse_missing_codes
from terrazzo.io.cells.classes import (
    CLASS_ADVICE,
    Markers,
    chosen_markers,
    column_classes,
    marker_classes,
    marker_columns,
)
from terrazzo.io.cells.formats import MICRONS, known_names
from terrazzo.io.cells.groups import cell_groups, optional_names
from terrazzo.io.cells.images import ImageFinder
from terrazzo.io.cells.labels import id_columns, join_labels, open_labels
from terrazzo.io.cells.notes import class_notes, position_notes
from terrazzo.io.cells.objects import object_columns, only_cells
from terrazzo.io.cells.roles import ROLES, Choice, Roles, chosen_names, recognize
from terrazzo.io.cells.spare import may_name_regions, spare_columns, with_parts_of_ids
from terrazzo.io.content import file_names
from terrazzo.io.tables.columns import columns_found
from terrazzo.io.tables.table import Table, TableSource, open_table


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
    allow_unmatched: bool = False,
    markers: Markers | None = None,
    negative: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    keep: Choice = None,
) -> pd.DataFrame:
    """Read a table of cells. See docs/input-formats.md.

    Args:
        source: A file, an Upload, a DataFrame, an AnnData, or a SpatialData or its store.
        x, y, cell_class, image, patient, cell_id: Column names, where the guess fails or is wrong.
            "" means that there is no such column. Several columns are averaged for a position, and
            joined for an image or an id. Images that still lie on top of each other are split
            further, unless "" is among the names.
        pixel_size: Microns a pixel. Positions that are not in microns already are converted.
        y_down: False if y grows upwards.
        labels, label_id: A second table with the classes, and its id column. `cell_class` then
            names its column.
        allow_unmatched: Go on even if over half of the cells find no label.
        markers, negative: Positive/negative columns to make classes from, and the class of cells
            with no marker. A list gives classes such as `CD8+ PD1+`. A mapping to class names takes
            the first positive.
        decimal: "." or ",", where the numbers leave it open.
        sheet: The sheet of a workbook, or the table of a SpatialData, where there are several.
        keep: Further columns to keep as text, such as one of regions. They are not taken for
            images, unless their cells lie on top of each other.

    Returns:
        One row a cell, in the file's order, with x, y, cell_class (missing where unclassified), and
        image, patient and cell_id where known. `attrs` has unit, pixel_size, y_down, format, files,
        columns (the file's name for each role) and notes (what was assumed). The index leads back
        to the source. It is a DataFrame's own, AnnData's obs_names, a feature's place in GeoJSON,
        or else the row's number from 0, not counting the header and empty rows.
    """
    if pixel_size is not None:
        require_positive("pixel_size", pixel_size)
    if markers is not None and (labels is not None or cell_class):
        raise InputError(
            f"{Option('markers')} makes the classes, so leave out {Option('labels')} and "
            f"{Option('cell_class')}."
        )
    choices = x, y, cell_class, image, patient, cell_id, keep
    chosen = [name for choice in choices for name in chosen_names(choice)]
    table = with_parts_of_ids(open_table(source, wanted=[*known_names(), *chosen], sheet=sheet))
    roles = recognize(table, x)
    label_table = (
        None if labels is None else open_labels(labels, [*chosen, *chosen_names(label_id)])
    )
    # The labels may be the table that names the images or the patients.
    grouping = roles.with_columns_of(label_table)
    found = {
        "x": roles.coordinates("x", x),
        "y": roles.coordinates("y", y),
        "cell_class": [],
        "image": [] if image is None else grouping.find("image", image),
        "patient": grouping.find("patient", patient),
        "cell_id": _id_columns(roles, cell_id),
    }
    found["keep"] = grouping.find("keep", chosen_names(keep))
    marker_names: dict[str, str] = {}
    if labels is None:
        found["cell_class"], marker_names = _class_columns(roles, cell_class, markers)
    settled = _is_settled(image)
    frame = _load_cells(roles, found, joining=labels is not None, settled=settled)

    if label_table is not None:
        scopes = [*(roles.image_columns() if image is None else found["image"]), *found["patient"]]
        joined = join_labels(
            frame.drop(columns=found["x"] + found["y"]),
            label_table,
            ids=_join_ids(table, found["cell_id"], given=cell_id is not None),
            scopes=[name for name in (*scopes, *found["cell_id"][:-1]) if name in frame],
            label_id=label_id,
            cell_class=cell_class,
            wanted=[
                n for role in ("image", "patient", "keep") for n in found[role] if n not in frame
            ],
            allow_unmatched=allow_unmatched,
        )
        classes, notes, frame = joined.classes, joined.notes, frame.join(joined.others)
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
    y_down_given = y_down is not None or earlier.get("y_down_given", "y_down" in earlier)
    y_down = earlier.get("y_down") if y_down is None else y_down
    scale = 1.0 if pixel_size is None or unit == MICRONS else float(pixel_size)
    positions = _positions(table, frame, found, decimal, guessed=x is None)
    cells = check_cells((positions * scale).assign(cell_class=classes))

    # Of a cell with no label, the labels say nothing.
    placed = classes.notna() | (labels is None)
    if not settled:
        taken = {*found["x"], *found["y"], *found["cell_class"]} - {
            *found["image"],
            *found["patient"],
            *found["cell_id"],
        }
        others = frame.loc[placed, [name for name in frame if name not in taken]]
        regions = list(filter(may_name_regions, [*found["keep"], *earlier.get("kept", ())]))
        finder = ImageFinder(
            cells if placed.all() else cells[placed],
            others,
            roles.format,
            found["patient"],
            found["cell_id"],
            regions,
        )
        stated = roles.stated_images()
        found["image"] = finder.guess(stated) if image is None else finder.complete(found["image"])
        if "format" not in earlier:
            finder.refuse_unnamed(found["image"])
        notes += finder.notes
    borrowed = [name for name in found["image"] + found["patient"] if name not in table.columns]
    if len(frame.loc[placed, borrowed].drop_duplicates()) > 1 and borrowed and not placed.all():
        notes.append(f"Cells with no label are left out: only the labels have {listing(borrowed)}.")
        cells, frame = cells[placed], frame[placed]
    frame = frame.assign(
        **{name: frame[name].where(placed, frame[name][placed].iloc[0]) for name in borrowed}
    )
    groups, group_notes = cell_groups(frame, found, by_patient=not settled)
    cells = cells.assign(**groups)
    kept = _kept_columns(frame, found, chosen_names(keep))
    cells = cells.assign(**kept)
    cells.index = _source_index(table, cells)
    used = {
        role: names for role, names in found.items() if names and role in cells and role in ROLES
    }
    columns = {role: names[0] if len(names) == 1 else names for role, names in used.items()}
    columns |= {
        role: name for role, name in earlier.get("columns", {}).items() if columns.get(role) == role
    }
    of_classes = class_notes(cells["cell_class"])
    cells.attrs = {
        "unit": unit if pixel_size is None else MICRONS,
        "pixel_size": None if pixel_size is None else float(pixel_size),
        "y_down": True if y_down is None else bool(y_down),
        "y_down_given": bool(y_down_given),
        "source_unit": earlier.get("source_unit", unit),
        "magnification": earlier.get("magnification", table.stated.get("magnification")),
        "format": earlier.get("format", roles.format.name),
        "files": [*earlier.get("files", ()), *file_names(source, labels)],
        "columns": columns,
        **({"kept": list(kept)} if kept else {}),
        "notes": [
            *dict.fromkeys(table.notes),  # a table that is loaded twice notes things twice
            *position_notes(roles, found, unit, pixel_size, y_down),
            *notes,
            *of_classes,
            *group_notes,
        ],
        "cells_read": len(cells),
        "class_notes": of_classes,
    }
    return cells


def _kept_columns(
    frame: pd.DataFrame, found: Mapping[str, list[str]], names: Sequence[str]
) -> dict[str, pd.Series]:
    """Return the further columns, under the names that the user gave."""
    kept = {}
    for name, column in zip(names, found["keep"], strict=True):
        if name not in ROLES:
            kept[name] = optional_names(frame[column])
        elif found[name] != [column]:
            raise InputError(
                f"The column {column!r} cannot be kept, since the table of cells has its own use "
                "for that name. Rename it in the file."
            )
    return kept


def _is_settled(image: Choice) -> bool:
    """Tell whether the user has said that no other column tells images apart."""
    return image is not None and (not image or (isinstance(image, list | tuple) and "" in image))


def _id_columns(roles: Roles, choice: Choice) -> list[str]:
    try:
        return roles.find("cell_id", choice)
    except InputError:
        if choice is not None:
            raise
        return []  # a doubt about ids need not stop the reading


def _join_ids(table: Table, found: Sequence[str], *, given: bool) -> list[str]:
    """Return the columns that labels may refer to."""
    if ids := list(dict.fromkeys([*found[-1:], *([] if given else id_columns(table.columns))])):
        return ids
    raise InputError(
        f"{Option('labels')} joins by id, but {table.name} has no column known to hold cell ids. "
        f"Name it with {Option('cell_id')}. {columns_found(table.columns)}"
    )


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


def _load_cells(
    roles: Roles, found: Mapping[str, list[str]], *, joining: bool, settled: bool
) -> pd.DataFrame:
    """Load the rows that are cells, with the columns that could place them in an image."""
    table = roles.table
    names = [name for name in chain.from_iterable(found.values()) if name in table.columns]
    names += object_columns(roles)
    if joining:
        names += id_columns(table.columns)
    if joining or not settled:
        names += [*roles.image_columns(), *roles.stated_images()]
        names += spare_columns(table, names)
    frame = table.load(sorted(set(names), key=table.columns.index))
    return frame[only_cells(roles, frame)] if object_columns(roles) else frame


def _positions(
    table: Table,
    frame: pd.DataFrame,
    found: Mapping[str, list[str]],
    decimal: str | None,
    *,
    guessed: bool,
) -> pd.DataFrame:
    if set(found["x"]) & set(found["y"]):
        raise InputError(
            f"{Option('x')} and {Option('y')} name the same column. {columns_found(table.columns)}"
        )
    advice = (
        f"Mend or remove those rows, or choose other columns with {Option('x')} and {Option('y')}. "
    )
    parsed = table.numbers(
        frame[found["x"] + found["y"]], decimal, advice=advice + columns_found(table.columns)
    )
    for x, y in zip(found["x"], found["y"], strict=False):
        refuse_missing_codes(parsed[x].to_numpy(), parsed[y].to_numpy())
    if guessed and found["x"] == ["spatial_x"] and "spatial_z" in table.columns:
        depths = table.load(["spatial_z"])["spatial_z"].nunique()
        if 10 * parsed["spatial_x"].nunique() < depths:
            raise InputError(
                "The first of the three axes in obsm['spatial'] has so few values that it looks "
                f"like z. If the order is z, y, x, give {Option('x', 'spatial_z')} and "
                f"{Option('y', 'spatial_y')}."
            )
    return pd.DataFrame({axis: parsed[found[axis]].mean(axis=1) for axis in "xy"})


def _source_index(table: Table, cells: pd.DataFrame) -> pd.Index:
    if table.index is None:
        return cells.index
    index = table.index[cells.index.to_numpy()]
    # pandas refuses to group or sort by a name that both the index and a column have.
    return index.set_names([None if name in cells else name for name in index.names])
