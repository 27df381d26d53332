"""The image, the patient and the id of each cell."""

from collections.abc import Mapping

import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.tables.values import identifiers, joined_text


def is_blank(values: pd.Series) -> pd.Series:
    """Mark the names that name nothing."""
    return values.isin(["", "NA", "#N/A", "N/A", "n/a", "NaN", "nan"])


def optional_names(column: pd.Series) -> "pd.Series[str]":
    """Return a column as text, missing where it names nothing."""
    names = identifiers(column)
    return pd.Series(names.mask(is_blank(names)).to_numpy(), column.index, dtype=str)


def _names(frame: pd.DataFrame, columns: list[str], role: str) -> pd.Series:
    joined = joined_text(frame, columns)
    if role != "image" or len(columns) == 1:
        return joined
    parts = pd.DataFrame({name: identifiers(frame[name]) for name in columns})
    if len(parts.drop_duplicates()) > joined.nunique():  # as `1_1` and `1` do with `1` and `1_1`
        joined = parts.iloc[:, 0].str.cat(parts.iloc[:, 1:], sep=" | ")
    return joined.mask(parts.apply(is_blank).all(axis=1), "")


def cell_groups(
    frame: pd.DataFrame, found: Mapping[str, list[str]], *, by_patient: bool
) -> tuple[dict[str, pd.Series], list[str]]:
    """Return those of image, patient and cell_id that the table has, as text, and notes."""
    groups, notes = {}, []
    for role in ("image", "patient", "cell_id"):
        values = _names(frame, found[role], role) if found[role] else pd.Series([""])
        blank = is_blank(values)
        if blank.all():
            continue
        if blank.any() and role != "cell_id":
            raise InputError(
                f"{listing(found[role])} is blank or NA for {blank.sum():,} cells, first in data "
                f"row {blank.index[blank][0] + 1:,}. Fill it in, remove those rows, or ignore "
                f"the column with {Option(role, '')}."
            )
        groups[role] = values
    counts = {role: groups[role].nunique() for role in ("image", "patient") if role in groups}
    # Cells of two patients never share an image, whatever the images are called.
    if by_patient and counts.get("patient", 0) > 1:
        if "image" not in groups:
            groups = {"image": groups["patient"], **groups}
            notes.append("There is no image column, so each patient counts as one image.")
        elif groups["patient"].groupby(groups["image"]).nunique().max() > 1:
            groups["image"] = groups["patient"] + "_" + groups["image"]
            counts["image"] = groups["image"].nunique()
            notes.append("Image names recur among patients, so each begins with its patient.")
    for role, count in counts.items():
        if count > 1:
            notes.append(f"There are {count:,} {role}s, by {listing(found[role])}.")
    if "cell_id" in groups:
        named = pd.DataFrame(groups)[~is_blank(groups["cell_id"])]
        if repeats := int(named.duplicated().sum()):
            notes.append(
                f"{repeats:,} cells repeat the id of another in their image. If the table stacks "
                "several images, name the column that tells them apart."
            )
    return {role: values.astype(str) for role, values in groups.items()}, notes
