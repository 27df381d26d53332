"""What a reading of cells assumed, in words."""

from collections.abc import Mapping

import pandas as pd

from terrazzo.errors import listing
from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.io.cells.formats import MICRONS
from terrazzo.io.cells.roles import Roles


def position_notes(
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
        notes.append("The unit of length is not stated. If it is pixels, the pixel size gives µm.")
    if y_down is None and not (roles.format.y_known_down and roles.position):
        notes.append("y is taken to grow downwards, as in an image.")
    return notes


def notes_of(cells: pd.DataFrame) -> list[str]:
    """The reader's notes, with counts of these cells if they are only some, such as an image's."""
    notes = list(cells.attrs.get("notes") or ())
    if cells.attrs.get("cells_read", len(cells)) == len(cells):
        return notes
    others = [note for note in notes if note not in cells.attrs["class_notes"]]
    # Only the file can say how many of its rows had no label, or were no cells.
    marked = ["In the whole file, " * note[0].isdigit() + note for note in others]
    return [*marked, *class_notes(cells["cell_class"])]


def class_notes(classes: pd.Series) -> list[str]:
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
