"""Which of QuPath's objects are cells, and not outlines of tissue or spots within a cell."""

import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.cells.roles import Roles
from terrazzo.io.tables.columns import matching
from terrazzo.io.tables.segmentations import CELL_OBJECTS
from terrazzo.io.tables.values import texts

_KIND, _CLASS, _PARENT = ["Object type"], ["Classification", "Class", "Name"], ["Parent"]


def object_columns(roles: Roles) -> list[str]:
    """Return the columns that `only_cells` looks at."""
    is_qupath = roles.format.name.startswith("QuPath")
    return matching(roles.table.columns, _KIND + _CLASS + _PARENT) if is_qupath else []


def only_cells(roles: Roles, frame: pd.DataFrame) -> pd.Series:
    """Mark the rows that are cells."""

    def columns(names: list[str]) -> list[pd.Series]:
        return [texts(frame[name]) for name in matching(list(frame.columns), names)]

    kinds = next(iter(columns(_KIND)), pd.Series("cell", frame.index))
    kind = kinds.map({name: name.lower() for name in kinds.unique()})
    is_cell = kind.isin(CELL_OBJECTS) | (roles.table.kind != "table")  # GeoJSON is sifted already
    spots = pd.Series(False, frame.index)
    for names in columns(_CLASS):
        spots |= names.isin([name for name in names.unique() if name.startswith("Subcellular ")])
    for parents in columns(_PARENT):
        # A spot's parent goes by its cell's class, or by no name. A cell's parent is an outline.
        cells = kind == "cell"
        hosts = {"Cell", "PathCellObject"}.union(*(names[cells] for names in columns(_CLASS)))
        if cells.any():
            spots |= ~cells & parents.isin(hosts - {"", *parents[cells]})
    if (is_cell & ~spots).any():
        is_cell &= ~spots
    if not is_cell.any():
        raise InputError(
            f"{roles.table.name} holds no cells or detections, only {listing(kinds.unique())} "
            "objects. In QuPath, export the detections."
        )
    if others := int((~is_cell).sum()):
        roles.table.notes.append(
            f"{others:,} annotations, spots within cells and other objects are left out."
        )
    return is_cell
