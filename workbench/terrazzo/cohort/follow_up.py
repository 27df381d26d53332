"""Check the columns of a table that survival methods use."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.patients.read import event_flags

MAX_LEVELS = 20  # of a text covariate or a grouping


def require_columns(table: pd.DataFrame, names: Sequence[str]) -> None:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected a DataFrame, not a {type(table).__name__}.")
    for name in names:
        if list(table.columns).count(name) != 1:
            raise InputError(
                f"The table needs one column named {name!r}. It has {listing(table.columns, 60)}."
            )


def follow_up(table: pd.DataFrame, time: str, event: str, patient: str | None) -> pd.DataFrame:
    """Return the columns patient, time and event (0 or 1), with rows numbered from 0."""
    require_columns(table, [time, event])
    if patient and patient not in table:
        raise InputError(
            f"The table has no column {patient!r}. Name the column of ids with patient=. "
            f"It has {listing(table.columns, 60)}."
        )
    require_columns(table, [patient] if patient else [])
    table = table.reset_index(drop=True)
    times = pd.to_numeric(table[time], errors="coerce").astype(float)
    bad = table[time].notna() & ~times.between(0, np.inf, inclusive="left")
    if table[time].dtype.kind in "mM" or bad.any():
        found = table[time][bad] if bad.any() else table[time]
        raise InputError(
            f"{time!r} must hold follow-up times, as numbers from 0 up, not {listing(found, 3)}."
        )
    ids = table[patient] if patient else table.index.to_series()
    if ids.isna().any():
        raise InputError(f"{patient!r} is missing in {ids.isna().sum():,} rows.")
    events = event_flags(table[event]).astype(float)
    rows = pd.DataFrame({"patient": ids.astype(str), "time": times, "event": events})
    require_constant(rows["time"].rename(time), rows["patient"])
    require_constant(rows["event"].rename(event), rows["patient"])
    return rows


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
        if is_number.sum() > 5 and values.dtype != "category":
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
