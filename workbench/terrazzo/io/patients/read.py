"""Tables with one row a patient: follow-up time, outcome and covariates."""

import re
from collections.abc import Hashable, Iterable, Sequence

import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.patients.columns import ColumnReader, proven_marks
from terrazzo.io.patients.events import event_keys, read_events
from terrazzo.io.patients.ids import ID_NAMES, guess_id_column, id_role_error
from terrazzo.io.tables.columns import UNNAMED, distinct_names, matching, name_key, named_column
from terrazzo.io.tables.table import Table, TableSource, open_table
from terrazzo.io.tables.values import identifiers, is_missing, texts

_USUAL_COLUMNS = ("time", "event", "status", "age", "sex", "stage")
_HEADER_ROWS = 5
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
    """Read a table of patients. See docs/outcomes.md.

    Args:
        source: A file or a DataFrame.
        patient: The column of ids, where the guess fails or is wrong.
        event: A column that becomes 1 for an event and 0 for a censored time.
        event_value: The value, or several, that means the event, where the column leaves it open.
        columns: Names that must be there, in any spelling. The result spells them, and `event`, as
            given.
        decimal: The decimal mark, where the numbers leave it open.
        sheet: The sheet of a workbook, where several could fit.

    Returns:
        One row a patient. Its id, as text, comes first and is named `patient`. Columns of numbers
        become floats; the others stay text. Missing values are NaN. `attrs` has columns (the file's
        name of the id column), notes, and event (what meant one).
    """
    names = [columns] if isinstance(columns, str) else list(columns)
    return read_clinical(source, patient, event, event_value, names, decimal, sheet)


def read_clinical(
    source: TableSource,
    patient: str | None,
    event: str | None,
    event_value: object,
    columns: list[str],
    decimal: str | None,
    sheet: str | None,
    imaged: pd.Series | None = None,
) -> pd.DataFrame:
    """Do what `read_patients` does. To join the `imaged` patients, read only the named columns."""
    needed = [*columns, *([event] if event else [])]
    table, frame = _load(source, [*needed, *([str(patient)] if patient else [])], sheet)
    if patient:
        id_column = named_column(list(frame.columns), patient, "patient")
    else:
        id_column = guess_id_column(table.name, frame, imaged)
    names = {"patient": "patient (other)"}
    names |= _spellings(list(frame.columns), needed, event, id_column)
    patients = _ids(table.name, frame.pop(id_column))
    shown = proven_marks(column for _, column in frame.items())
    reader = ColumnReader(decimal, shown, table.decimal_point, patients, list(table.notes))
    frame = frame.rename(columns=names)

    parsed = {"patient": patients}
    attrs: dict[Hashable, object] = {}
    for name in map(str, frame.columns):
        if name == event:
            earlier = source.attrs.get("event") if isinstance(source, pd.DataFrame) else None
            parsed[name], meaning, notes = read_events(frame[name], event_value, earlier)
            attrs["event"] = {"column": name, "meaning": meaning, "given": event_keys(event_value)}
            reader.notes += notes
        elif name in needed or (imaged is None and not _is_padding(frame[name])):
            parsed[name] = reader.read(frame[name])
    result = _one_row_each(
        table.name, pd.DataFrame(parsed), needed if columns else [], reader.notes
    )
    result.attrs = {"columns": {"patient": id_column}, "notes": reader.notes, **attrs}
    return result


def _spellings(
    columns: list[str], needed: list[str], event: str | None, id_column: str
) -> dict[str, str]:
    """The name by which each needed column was asked for."""
    names: dict[str, str] = {}
    for name in needed:
        column = named_column(columns, name, "event" if name == event else "columns")
        if column == id_column:
            raise id_role_error(name, "patients")
        if names.setdefault(column, name) != name:
            raise InputError(f"{names[column]!r} and {name!r} are the same column. Name it once.")
    return names


def _load(source: TableSource, needed: list[str], sheet: str | None) -> tuple[Table, pd.DataFrame]:
    """Load the rows below a header, which may itself have several."""
    ids = [name for rank in ID_NAMES for name in rank]
    table = open_table(source, wanted=[*ids, *_USUAL_COLUMNS, *needed], sheet=sheet)
    frame = table.load()
    top = frame.head(_HEADER_ROWS).apply(texts)
    remarks = int(top.iloc[:, 0].str.startswith("#").cumprod().sum())
    if table.columns[0].startswith("#") and 0 < remarks < len(top):
        # cBioPortal's titles stand above its names. A column that is asked for by title keeps it.
        names = distinct_names(top.iloc[remarks])
        titles = [name for name in needed if not matching(names, [name])]
        pairs = zip(table.columns, names, strict=True)
        frame = frame.set_axis([old if old in titles else new for old, new in pairs], axis=1)
        return table, frame[remarks + 1 :].reset_index(drop=True)
    # TCGA's biotab files have other names, and then the ids of their data elements, below theirs.
    elements = top.index[top.map(lambda text: str(text).startswith("CDE_ID:")).any(axis=1)]
    return table, frame[max(elements, default=-1) + 1 :].reset_index(drop=True)


def _ids(name: str, column: pd.Series) -> pd.Series:
    ids = identifiers(column)
    if ids.empty:
        raise InputError(f"{name} has no rows below its header.")
    if (ids == "").any():
        raise InputError(
            f"{name}: {column.name!r} is blank in row {(ids == '').argmax() + 1:,} below the "
            f"header. Fill it in, remove the row, or name another column with {Option('patient')}."
        )
    return ids.astype(str)


def _one_row_each(
    name: str, table: pd.DataFrame, needed: list[str], notes: list[str]
) -> pd.DataFrame:
    """GDC repeats a patient for each treatment, and cBioPortal for each sample."""
    if table["patient"].is_unique:
        return table
    differ = table.groupby("patient", sort=False).nunique(dropna=False) > 1
    vital = differ[needed or differ.columns]
    if vital.any(axis=None):
        raise InputError(
            f"{name} has several rows for {listing(vital.index[vital.any(axis=1)])}, which differ "
            f"in {listing(vital.columns[vital.any()])}. Keep one row a patient, or name another "
            f"column with {Option('patient')}."
            + f" Or name the columns you need with {Option('columns')}."
            * (not needed)
        )
    varying = differ.columns[differ.any()]
    notes.append("A patient's rows count as one.")
    if len(varying):
        notes.append(f"Columns in which they differ are left out: {listing(varying)}.")
    return table.drop(columns=varying).drop_duplicates("patient", ignore_index=True)


def _is_padding(column: pd.Series) -> bool:
    return str(column.name).startswith(UNNAMED) and bool(is_missing(column).all())
