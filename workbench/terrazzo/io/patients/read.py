"""Tables with one row a patient: follow-up time, outcome and covariates."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.cells.formats import PATIENT_NAMES
from terrazzo.io.tables.columns import (
    UNNAMED,
    columns_found,
    guessed_column,
    name_key,
    named_column,
)
from terrazzo.io.tables.table import COMMA_NOTE, TableSource, open_table
from terrazzo.io.tables.values import (
    MISSING,
    NO,
    YES,
    as_text,
    decimal_mark,
    identifiers,
    is_missing,
    numbers,
    texts,
)

_ID_NAMES = (*PATIENT_NAMES, ("id", "pid", "case", "patient_number", "patient_no"))
_USUAL_COLUMNS = ("time", "event", "status", "age", "sex", "stage")
_EVENT = frozenset({"dead", "died", "death", "deceased", "event", "1:deceased"})
_NO_EVENT = frozenset({"alive", "living", "censored", "no event", "0:living"})
_REVERSED_NAME = re.compile(r"cens|cnsr|alive|living|survived", re.IGNORECASE)
_PLAIN_TIME = re.compile(
    r"(time|followup(time)?|survivaltime)(in)?(days|months|years)?|days|months"
)
_ANY_TIME = re.compile(r"time|followup|days|months")
_PLAIN_EVENT = re.compile(r"event|died|dead|death")
_ANY_EVENT = re.compile(r"event|died|dead|death|status|cens|relapse|recur|progress")


def guess_follow_up(columns: Sequence[str]) -> dict[str, str]:
    """Return the time and event columns if both are plainly named and have no rival, or else {}.

    A table with two endpoints must not have the time of one paired with the event of the other.
    """
    found = {}
    roles = {"time": (_ANY_TIME, _PLAIN_TIME), "event": (_ANY_EVENT, _PLAIN_EVENT)}
    for role, (possible, plain) in roles.items():
        names = [name for name in columns if possible.search(name_key(name))]
        if len(names) != 1 or not plain.fullmatch(name_key(names[0])):
            return {}
        found[role] = names[0]
    return found


def read_patients(
    source: TableSource,
    *,
    patient: str | None = None,
    event: str | None = None,
    event_value: object = None,
    columns: Iterable[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a table of patients. Its id column, as text, comes first and is named `patient`.

    Columns of numbers become floats; the others stay text. Missing values are NaN. Each name in
    `columns` must be there, in any spelling, and the result spells it as given. So must `event`,
    which becomes 1 for an event and 0 for a censored time: see `event_flags`.
    `attrs` has columns (the file's name of the id column) and notes.
    """
    needed = [*([columns] if isinstance(columns, str) else columns), *([event] if event else [])]
    ids = [name for rank in _ID_NAMES for name in rank] + ([str(patient)] if patient else [])
    table = open_table(source, wanted=[*ids, *_USUAL_COLUMNS, *needed], sheet=sheet)
    if patient:
        id_column: str | None = named_column(table.columns, patient, "patient")
    else:
        id_column = guessed_column(table.columns, _ID_NAMES, "patient")
    if id_column is None:
        raise InputError(
            f"{table.name} has no column known to hold patient ids. Name it with patient=. "
            f"{columns_found(table.columns)}"
        )
    names = {"patient": "patient (other)"}
    for name in needed:
        names[named_column(table.columns, name, "event" if name == event else "columns")] = name
    frame = table.load()
    patients = _ids(table.name, frame.pop(id_column))
    frame = frame[[name for name in frame.columns if not _is_padding(frame[name])]]

    numeric = [name for name in frame.columns if _share_of_numbers(frame[name]) == 1]
    mark = decimal_mark(frame[numeric], decimal, point=table.decimal_point)
    notes = [*table.notes, *([COMMA_NOTE] * (mark == ","))]
    parsed = {"patient": patients}
    for name in frame.columns:
        column = frame[name].mask(is_missing(frame[name]))
        values = numbers(column, mark).where(np.isfinite)
        stray = column[values.isna() & column.notna()]
        if name not in numeric or len(stray):
            if len(stray) and _share_of_numbers(column) > 0.5:
                notes.append(f"{name!r} is kept as text, since it holds {listing(stray, 3)}.")
            values = texts(column).astype(str).where(column.notna())
        parsed[names.get(name, name)] = values
    if event:
        if event not in parsed or event == "patient":
            raise InputError(f"event={event!r} names the column of patient ids.")
        flags = event_flags(parsed[event].rename(event), event_value=event_value)
        if event_value is not None:
            others = listing(sorted(set(texts(parsed[event][~flags.fillna(True)]))), 20)
            notes += [f"These values of {event!r} count as censored: {others}."] * bool(others)
        parsed[event] = flags.astype(float)
    result = pd.DataFrame(parsed)
    result.attrs = {"columns": {"patient": id_column}, "notes": notes}
    return result


def _ids(name: str, column: pd.Series) -> pd.Series:
    ids = identifiers(column)
    if (ids == "").any():
        raise InputError(
            f"{name}: {column.name!r} is blank in row {(ids == '').argmax() + 1:,} below the "
            "header. Fill it in, remove the row, or name another column with patient=."
        )
    if ids.duplicated().any():
        raise InputError(
            f"{name} has several rows for {listing(ids[ids.duplicated()].unique())}. Keep one row "
            "a patient, or name another column with patient=."
        )
    return ids.astype(str)


def _is_padding(column: pd.Series) -> bool:
    return str(column.name).startswith(UNNAMED) and bool(is_missing(column).all())


def _share_of_numbers(column: pd.Series) -> float:
    """Return the share of a column's values that are numbers with one decimal mark or the other."""
    present = column[~is_missing(column)]
    return float((numbers(present).notna() | numbers(present, ",").notna()).mean())


def event_flags(column: pd.Series, *, event_value: object = None) -> pd.Series:
    """Return True where the event happened, False where censored, and NA where missing.

    Reads 0/1, TRUE/FALSE, yes/no and dead/alive. For any other coding, `event_value` is the value,
    or the list of values, that means the event.
    """
    words = texts(column).map(_word)
    missing = words.isin(MISSING)
    present = set(words[~missing])
    found = f"The event column {column.name!r} holds {listing(sorted(present)) or 'nothing'}"
    advice = "Give the value that means the event with event_value=."
    if event_value is not None:
        values = event_value if isinstance(event_value, list | tuple | set) else [event_value]
        events = {_word(as_text(value)) for value in values}
        if not events <= present:
            raise InputError(f"{found}, but not {listing(sorted(events - present))}. {advice}")
    else:
        events = set(YES | _EVENT)
        if not present or present - events - NO - _NO_EVENT:
            raise InputError(f"{found}, which does not say who had the event. {advice}")
        if present & (YES | NO) and _REVERSED_NAME.search(str(column.name)):
            raise InputError(f"{found}, and by its name a 1 or a yes may mean no event. {advice}")
    return words.isin(events).astype("boolean").mask(missing)


def _word(text: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+$", "", text.lower())
