"""A table of images, which gives each its patient and slide."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.patients.ids import PATIENT_ID_NAMES
from terrazzo.io.patients.missing import is_unknown
from terrazzo.io.tables.columns import columns_found, guessed_column
from terrazzo.io.tables.keys import match_ids, require_most_matched
from terrazzo.io.tables.table import TableSource, open_table
from terrazzo.io.tables.values import identifiers, is_missing
from terrazzo.tissue.sources import plain_name

if TYPE_CHECKING:
    from terrazzo.tissue.survey import Entry

_SHEET_NAMES = {
    "image": (("image", "image_id", "image_name"), ("file", "file_name", "filename")),
    "patient": PATIENT_ID_NAMES,
    "slide": (("slide", "slide_id"),),
}


def apply_sheet(entries: list[Entry], sheet: TableSource, allow_unmatched: bool) -> list[str]:
    name, rows = _read_sheet(sheet)
    # A row may name a whole slide, and then holds for all its fields.
    by_name = {entry.name: [entry] for entry in entries}
    for entry in entries:
        if entry.slide and entry.name.startswith(f"{entry.slide} field "):
            by_name.setdefault(entry.slide, []).append(entry)
    names = pd.Series(list(by_name))
    places = match_ids(rows["image"], names)
    places = np.where(places < 0, match_ids(rows["image"].map(plain_name), names), places)
    rows["image"] = rows["image"].where(places < 0, names.to_numpy()[places])
    rows = rows.drop_duplicates()
    if (repeated := rows["image"].duplicated()).any():
        raise InputError(f"{name} has rows that disagree on {listing(rows['image'][repeated])}.")
    known = rows["image"].isin(by_name)
    if not known.any():
        raise InputError(
            f"No image of {name} ({listing(rows['image'], 3) or 'all are blank'}) is in the "
            f"cohort ({listing(by_name, 3)})."
        )
    listed = {entry.name for image in rows["image"][known] for entry in by_name[image]}
    images = pd.Series([entry.name for entry in entries if entry.counts])
    require_most_matched(
        np.where(images.isin(listed), 0, -1),
        images,
        rows["image"],
        what="images",
        table=name,
        advice="Give each image a row, under the name that it has here.",
        allow_unmatched=allow_unmatched,
    )
    for row in rows[known].to_dict("records"):
        for entry in by_name[row["image"]]:
            entry.patient = row.get("patient") or entry.patient
            entry.slide = row.get("slide") or entry.slide
    strays = rows["image"][~known]
    note = f"Images of {name} that are not in the cohort ({len(strays):,}): {listing(strays, 20)}."
    return [note] if len(strays) else []


def _read_sheet(sheet: TableSource) -> tuple[str, pd.DataFrame]:
    """Return a table's name, and its images with their patients or slides, blank if unknown."""
    wanted = [name for ranks in _SHEET_NAMES.values() for rank in ranks for name in rank]
    try:
        table = open_table(sheet, wanted=wanted)
        found = {
            role: guessed_column(table.columns, ranks, role) for role, ranks in _SHEET_NAMES.items()
        }
    except InputError as error:
        # The options that the reader offers would apply to the cells.
        mended = error.worded(lambda _: "a table of images that has no other")
        raise InputError(mended) from error
    columns = {role: name for role, name in found.items() if name}
    if "image" not in columns or len(columns) < 2:
        raise InputError(
            f"{table.name} needs a column named image, and one named patient or slide. "
            f"{columns_found(table.columns)}"
        )
    frame = table.load(columns.values())
    rows = pd.DataFrame({role: identifiers(frame[name]) for role, name in columns.items()})
    for role in columns:
        # Or else all the images of unknown patients would be pooled as one patient's.
        rows[role] = rows[role].mask(is_missing if role == "image" else is_unknown, "")
    return table.name, rows[rows["image"] != ""].copy()
