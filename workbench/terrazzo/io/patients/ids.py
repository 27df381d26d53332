"""The column that identifies a table's patients."""

import re

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.formats import PATIENT_NAMES
from terrazzo.io.patients.events import name_words
from terrazzo.io.tables.columns import columns_found, guessed_column, matching
from terrazzo.io.tables.keys import match_ids
from terrazzo.io.tables.values import identifiers, numbers, texts

_VAGUE_NAMES = ("id", "pid", "case")
# TCGA's barcodes come first, since its tables also have a part of each as `patient_id`, and a
# UUID as `case_id`.
PATIENT_ID_NAMES = (
    ("patient",),
    ("bcr_patient_barcode",),
    ("case_submitter_id", "cases.submitter_id"),
    *PATIENT_NAMES,
    ("submitter_id", "usubjid", "patient_identifier"),
)
ID_NAMES = (*PATIENT_ID_NAMES, (*_VAGUE_NAMES, "patient_number", "patient_no"))
_ID_LIKE = re.compile(r"patient|subject|barcode|\b(id|pt|pat|mrn|case|code|no|nr|number)\b")
_INDEX_NAME = re.compile(r"\(?unnamed|index|row|x$", re.IGNORECASE)  # as R and pandas write them


def guess_id_column(name: str, frame: pd.DataFrame, imaged: pd.Series | None) -> str:
    """Choose by the columns' names, and by the ids of the `imaged` patients if they are known.

    That series is named `image` where images stand in for unnamed patients.
    """
    columns = list(frame.columns)
    usual = [column for rank in PATIENT_ID_NAMES for column in matching(columns, rank)]
    guess = guessed_column(columns, ID_NAMES, "patient")
    if guess is None:
        raise InputError(
            f"{name} has no column known to hold patient ids. Name it with {Option('patient')}. "
            f"{columns_found(columns)}"
        )
    if imaged is not None and guess in usual:
        guess = next((key for key in usual if (_places(imaged, frame[key]) >= 0).any()), guess)
    in_doubt = matching([guess], _VAGUE_NAMES) or (imaged is not None and imaged.name == "image")
    if in_doubt and (rivals := _rivals(frame, guess, imaged)):
        raise InputError(
            f"In {name}, the patients' ids may be in {guess!r} or in {listing(rivals)}, and these "
            f"disagree. Name their column with {Option('patient')}."
        )
    return guess


def id_role_error(column: str, whose: str) -> InputError:
    return InputError(
        f"{column!r} holds the {whose}' ids, so it can have no other role. Choose another column."
    )


def _places(imaged: pd.Series, column: pd.Series) -> np.ndarray:
    return match_ids(imaged, identifiers(column))


def _rivals(frame: pd.DataFrame, guess: str, imaged: pd.Series | None) -> list[str]:
    """Find other columns that could be the key, and would give the patients other rows."""
    written = {str(name): texts(column) for name, column in frame.items()}
    others = [name for name, ids in written.items() if not ids.equals(written[guess])]
    named = [name for name in others if _ID_LIKE.search(name_words(name))]
    distinct = [name for name in others if written[name][written[name] != ""].is_unique]
    if imaged is None:
        return [name for name in named if name in distinct] if _counts_rows(frame[guess]) else []
    own, rivals = _places(imaged, frame[guess]), []
    for name in dict.fromkeys([*named, *distinct]):
        places = _places(imaged, frame[name])
        is_index = _INDEX_NAME.match(name) and _counts_rows(frame[name])
        if not is_index and (places >= 0).mean() > 0.5 and (places != own)[places >= 0].any():
            rivals.append(name)
    return rivals


def _counts_rows(column: pd.Series) -> bool:
    return bool((numbers(column) - np.arange(len(column))).isin([0, 1]).all())
