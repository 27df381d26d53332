"""Find a cohort's images, and their patients, in a table with a row an image."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.patients.ids import PATIENT_ID_NAMES, id_role_error
from terrazzo.io.patients.missing import is_unknown
from terrazzo.io.tables.columns import matching, named_column
from terrazzo.io.tables.keys import match_ids, require_most_matched
from terrazzo.io.tables.table import Table
from terrazzo.io.tables.values import identifiers
from terrazzo.outcomes.settings import Settings
from terrazzo.tissue.sources import plain_name

IMAGE_NAMES = "image", "image_id", "image_name", "file", "file_name", "filename"


class ImageRows(NamedTuple):
    rows: pd.DataFrame  # the table's, indexed by the cohort's names of the images
    owners: pd.Series  # each of the cohort's images' patient
    notes: list[str]
    warning: str


def has_stand_ins(imaged: pd.DataFrame) -> bool:
    """Whether no patients were named, so that images or slides count as patients."""
    named = imaged[imaged["patient"] != ""]
    return bool(((named["patient"] == named["image"]) | (named["patient"] == named["slide"])).all())


def image_column(table: Table, imaged: pd.DataFrame) -> str | None:
    """The column that names some of the cohort's images, if there is one."""
    named = [column for name in IMAGE_NAMES for column in matching(table.columns, [name])]
    return next(
        (one for one in named if (_places(imaged, table.load([one])[one]) >= 0).any()), None
    )


def image_rows(table: Table, imaged: pd.DataFrame, settings: Settings) -> ImageRows:
    """Match a table to the `imaged`, which has the columns image, patient and slide."""
    if (column := image_column(table, imaged)) is None:
        raise InputError(
            f"{table.name} needs a column named image, with the cohort's images "
            f"({listing(imaged['image'], 3)})."
        )
    frame, images = table.load(), imaged["image"]
    places, counting = _places(imaged, frame[column]), (imaged["patient"] != "").to_numpy()
    require_most_matched(
        places[counting],
        images[counting],
        frame[column],
        what="images",
        table=table.name,
        advice="Give each image a row, under the name that it has here.",
        allow_unmatched=settings.allow_unmatched,
    )
    # An image that is listed twice keeps both its rows, so that the reader can see if they differ.
    ids = identifiers(frame[column])
    names = pd.DataFrame({"id": ids.to_numpy()[places], "image": images})[places >= 0]
    found = names.merge(pd.DataFrame({"id": ids, "row": np.arange(len(ids))}))
    rows = frame.iloc[found["row"]].set_axis(pd.Index(found["image"]))
    owners = imaged.set_index("image")["patient"]
    notes: list[str] = []
    if (patients := _patient_column(table, settings.patient_id, column)) is not None:
        given = identifiers(rows[patients]).mask(is_unknown(rows[patients]), "")
        given = given[~given.index.duplicated()].reindex(owners.index).fillna("")
        owners, notes = _owners(owners, given, table.name, has_stand_ins(imaged))
    if settings.group and matching([column, patients or column], [settings.group]):
        raise id_error(settings.group)
    for name in filter(None, [settings.time, settings.event, *settings.covariates]):
        if matching([column], [name]):
            raise id_role_error(name, "images")
    lost = images[(places < 0) & counting]
    warning = f"{len(lost):,} images have no row in {table.name}: {listing(lost, 50)}."
    warning *= bool(len(lost))
    return ImageRows(rows, owners, [*notes, *filter(None, [warning])], warning)


def id_error(group: str) -> InputError:
    return InputError(
        f"{group!r} has another value for every patient, as an id has, so it makes no groups. "
        f"Name a column such as the treatment or the stage with {Option('group')}."
    )


def _places(imaged: pd.DataFrame, column: pd.Series) -> np.ndarray:
    """Each image's row, by its name with or without a suffix. A slide's row is its fields' too."""
    ids, images = identifiers(column), imaged["image"]
    is_field = [
        one.startswith(f"{slide} field ") for one, slide in imaged[["image", "slide"]].values
    ]
    places = np.full(len(imaged), -1)
    for names in (images, imaged["slide"].where(np.array(is_field, bool), "")):
        for listed in (ids, ids.map(plain_name)):
            places = np.where(places < 0, match_ids(names, listed), places)
    return places


def _patient_column(table: Table, named: str | None, images: str) -> str | None:
    if named:
        return (
            None if (found := named_column(table.columns, named, "patient_id")) == images else found
        )
    return next((one for rank in PATIENT_ID_NAMES for one in matching(table.columns, rank)), None)


def _owners(
    known: pd.Series, given: pd.Series, table: str, stand_ins: bool
) -> tuple[pd.Series, list[str]]:
    """The table names the patients where the cohort has none. Otherwise the two must agree."""
    both = pd.DataFrame({"known": known, "given": given})[(known != "") & (given != "")]
    split = both.groupby("known")["given"].transform("nunique") > 1
    merged = both.groupby("given")["known"].transform("nunique") > 1
    if not (split | merged).any():
        return known, []
    if not stand_ins:
        raise InputError(
            f"{table} and the cohort disagree on the patients of the images "
            f"{listing(both.index[split | merged])}. Mend the table, or drop that column."
        )
    owners = given.where(known != "", "")
    return owners, [
        f"The images' {owners[owners != ''].nunique():,} patients are those of {table}."
    ]
