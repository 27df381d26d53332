"""Check the columns of a table that survival methods use."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.patients.columns import ColumnReader, stray_text
from terrazzo.io.patients.events import read_events
from terrazzo.io.patients.missing import is_unknown

MAX_LEVELS = 20  # of a text covariate or a grouping
_MOST_NUMBERED_LEVELS = 5  # text with more different numbers is a measurement


def require_columns(table: pd.DataFrame, names: Sequence[str]) -> None:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected a DataFrame, not a {type(table).__name__}.")
    for name in names:
        if list(table.columns).count(name) != 1:
            raise InputError(
                f"The table needs one column named {name!r}. It has {listing(table.columns, 60)}."
            )


def require_one_role(**roles: str | Sequence[str] | None) -> None:
    """Refuse a column that two of these options name."""
    taken: dict[str, str] = {}
    for role, names in roles.items():
        for name in filter(None, [names] if isinstance(names, str) else names or ()):
            if taken.setdefault(name, role) != role:
                raise InputError(
                    f"{name!r} is given as both {Option(taken[name])} and {Option(role)}. Choose "
                    "another column for one of them."
                )


def follow_up(
    table: pd.DataFrame,
    time: str,
    event: str,
    patient: str | None,
    *,
    event_value: object = None,
    decimal: str | None = None,
    terms: Sequence[str] = (),
    group: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the columns patient, time and event (0 or 1), and a table of the terms or the group.

    Both are read as `read_patients` would, unless `attrs["checked"]` says that they have been.
    Rows are numbered from 0. The first table's `attrs` has event_value and notes.
    """
    require_columns(table, [time, event])
    require_one_role(patient=patient, time=time, event=event, group=group, terms=terms)
    if patient and patient not in table:
        raise InputError(
            f"The table has no column {patient!r}. Name the column of ids with "
            f"{Option('patient')}. It has {listing(table.columns, 60)}."
        )
    require_columns(table, [patient] if patient else [])
    table = table.reset_index(drop=True)
    ids = table[patient] if patient else table.index.to_series()
    if ids.isna().any():
        raise InputError(f"{patient!r} is missing in {ids.isna().sum():,} rows.")
    reader = ColumnReader(decimal, patients=ids)
    checked = table.attrs.get("checked")
    times = table[time] if checked and table[time].dtype == float else reader.numbers(table[time])
    others = table[[group] if group else list(terms)].copy()
    if not checked:
        for name in others.columns:
            others[name] = reader.levels(table[name]) if group else _term(table[name], reader)
    if times is None or (times < 0).any():
        found = stray_text(table[time]) if times is None else times[times < 0].map(level_name)
        raise InputError(
            f"{time!r} must hold follow-up times, as numbers from 0 up, not "
            f"{listing((found if len(found) else table[time]).unique(), 3)}. Mend those or leave "
            f"them blank, or name another column with {Option('time')}."
        )
    events = read_events(table[event], event_value, table.attrs.get("event"))
    rows = pd.DataFrame({"patient": ids.astype(str), "time": times, "event": events.flags})
    require_constant(rows["time"].rename(time), rows["patient"])
    require_constant(rows["event"].rename(event), rows["patient"])
    if not checked:
        require_times_of_both(rows, time)
    rows.attrs = {"event_value": events.meaning, "notes": [*reader.notes, *events.notes]}
    return rows, others


def _term(column: pd.Series, reader: ColumnReader) -> pd.Series:
    column = column.infer_objects()
    if not pd.api.types.is_numeric_dtype(column):
        count = column[~is_unknown(column)].nunique() - len(stray_text(column))
        if column.dtype == "category" or count <= _MOST_NUMBERED_LEVELS:
            return reader.levels(column)
    values = reader.numbers(column)
    return column.mask(is_unknown(column)) if values is None else values


def require_times_of_both(rows: pd.DataFrame, time: str) -> None:
    """TCGA and GDC give the dead and the living their times in different columns."""
    patients = rows.groupby("patient").first()
    lacking = patients["time"].isna().groupby(patients["event"]).agg(["mean", "sum", "size"])
    if len(lacking) == 2 and np.ptp(lacking["mean"]) > 0.5 and lacking["sum"].max() >= 3:
        worst = lacking.sort_values("mean").iloc[-1]
        raise InputError(
            f"{time!r} is missing for {worst['sum']:,.0f} of the {worst['size']:,.0f} patients "
            f"{'with' if worst.name else 'without'} an event, and leaving them out would bias the "
            "result. Make one column of the times to the event or else to the last follow-up, "
            f"and name it with {Option('time')}."
        )


def require_constant(values: pd.Series, patients: pd.Series) -> None:
    counts = values.groupby(patients).nunique()
    if (counts > 1).any():
        raise InputError(
            f"{values.name!r} differs between the rows of patient "
            f"{listing(counts.index[counts > 1])}. A patient can have only one value of it."
        )


def levels_of(column: pd.Series) -> list[object]:
    """The values of a grouping: in a categorical's own order, or else sorted."""
    levels = list(pd.Categorical(column).remove_unused_categories().categories)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{column.name!r} has {len(levels):,} different values ({listing(levels, 5)}), past "
            f"the limit of {MAX_LEVELS} groups. If it is a measurement, make every value a number."
        )
    return levels


def level_name(level: object) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def coded(table: pd.DataFrame) -> pd.DataFrame:
    """Turn terms into numbers. Text gives a 0/1 column, such as `sex[M]`, for all but one level."""
    columns = {}
    for name, column in table.items():
        values = column.infer_objects()
        if values.dtype.kind in "biuf":
            columns[str(name)] = values.astype(float)
            if np.isinf(columns[str(name)]).any():
                raise InputError(f"{name!r} holds an infinite value.")
            continue
        levels = levels_of(values)
        is_number = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").notna()
        if is_number.sum() > _MOST_NUMBERED_LEVELS and values.dtype != "category":
            text = [level for level, number in zip(levels, is_number, strict=True) if not number]
            raise InputError(
                f"{name!r} looks like a measurement, but is text: {listing(text or levels, 3)}. "
                "Make every value a number, or leave it blank."
            )
        if len(levels) < 2:
            raise InputError(f"{name!r} is the same for every patient, so it explains nothing.")
        for level in levels[1:]:
            flags = values.isin([level]).astype(float)
            columns[f"{name}[{level_name(level)}]"] = flags.where(values.notna())
    return pd.DataFrame(columns, index=table.index)
