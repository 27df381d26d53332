"""Read a table of patients, and find in it those who were imaged."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.patients.read import read_clinical
from terrazzo.io.tables.keys import match_ids, require_most_matched
from terrazzo.io.tables.table import TableSource
from terrazzo.outcomes.follow_up import (
    coded,
    follow_up,
    level_name,
    levels_of,
    require_times_of_both,
)
from terrazzo.outcomes.settings import Settings

# The reader's own options have other names here, where the cells have them too.
READER_OPTIONS = {"patient": "patient_id", "decimal": "patient_decimal", "sheet": "patient_sheet"}


class Joined(NamedTuple):
    """Each table has a row for each imaged patient, in their order."""

    outcomes: pd.DataFrame  # time and event, group, or all three
    covariates: pd.DataFrame  # as numbers
    event_value: str  # what meant an event
    notes: list[str]
    warning: str  # if some imaged patients have no row


def join(
    patients: Collection[str], images: Collection[str], source: TableSource, settings: Settings
) -> Joined:
    """Join a table to the `patients` by id. The `images` tell whether those are only images."""
    imaged = pd.Series(list(patients), dtype=object)
    imaged.name = "image" if imaged.isin(images).all() else "patient"
    table = _read(source, imaged, settings)
    read, listed = table.attrs, table.index.to_series()
    places = match_ids(imaged, listed)
    _require_match(places, imaged, listed, read["id"], settings.allow_unmatched)
    unmatched = _unmatched(places, imaged, listed)
    notes = [*read["notes"], *unmatched]
    table = table.reset_index(drop=True).reindex(places).reset_index(drop=True)
    if lacking := list(imaged[table.isna().any(axis=1) & (places >= 0)]):
        notes.append(
            f"{len(lacking):,} patients have missing values, and are left out of the tests that "
            f"need them: {listing(lacking, 50)}."
        )
    outcomes = table.filter(["time", "event", "group"])
    covariates = coded(table.drop(columns=outcomes.columns))
    warning = " ".join(unmatched) if (places < 0).any() else ""
    return Joined(outcomes, covariates, read.get("event_value", ""), notes, warning)


def _read(source: TableSource, imaged: pd.Series, settings: Settings) -> pd.DataFrame:
    """Read and check a table of patients: by id, its time, event, group and covariates."""
    time, event, group = settings.time, settings.event, settings.group
    covariates = list(settings.covariates)
    if bool(time) != bool(event) or not (time or group) or (covariates and not time):
        raise InputError(
            f"Name the patients' columns: {Option('time')} and {Option('event')} for survival, "
            f"{Option('group')} to compare groups."
        )
    if taken := [name for name in covariates if name in (time, event, "patient", "time", "event")]:
        raise InputError(f"{listing(taken)} cannot be a covariate.")
    try:
        table = read_clinical(
            source,
            settings.patient_id,
            event,
            settings.event_value,
            [name for name in (time, *covariates, group) if name],
            settings.patient_decimal,
            settings.patient_sheet,
            imaged,
        )
    except InputError as error:
        raise InputError(error.worded(_as_joining)) from error
    read = {"notes": table.attrs["notes"], "id": table.attrs["columns"]["patient"]}
    result = table[["patient"]]
    if time and event:
        table.attrs["checked"] = True
        rows = follow_up(table, time, event, "patient")[0]
        require_times_of_both(rows, time)
        read["event_value"] = rows.attrs["event_value"]
        # A covariate may itself be called group.
        named = table[covariates].rename(columns={"group": "group (covariate)"})
        result = pd.concat([rows, named], axis=1)
    if group:
        names = {level: level_name(level) for level in levels_of(table[group])}
        result = result.assign(group=table[group].map(names))
    result = result.set_index("patient")
    result.attrs = dict(read.items())
    return result


def _as_joining(option: Option) -> str:
    if option.name == "columns":  # several options here fill that one
        return repr(option.value)
    return f"{replace(option, name=READER_OPTIONS.get(option.name, option.name))}"


def _require_match(
    places: np.ndarray, imaged: pd.Series, listed: pd.Series, column: str, allow_unmatched: bool
) -> None:
    advice = (
        f"Name the table's column of ids with {Option('patient_id')}, or give each image's "
        f"patient with {Option('images')}."
    )
    if (places < 0).all():
        raise InputError(
            f"No patient of the table ({column!r}: {listing(listed[:4], 3)}) is in the cohort "
            f"({listing(imaged, 3)}). {advice}"
        )
    require_most_matched(
        places,
        imaged,
        listed,
        what="imaged patients",
        table=f"the table's {column!r}",
        advice=advice,
        allow_unmatched=allow_unmatched,
    )


def _unmatched(places: np.ndarray, imaged: pd.Series, listed: pd.Series) -> list[str]:
    spare = listed[~np.isin(np.arange(len(listed)), places)]
    sides = [
        ("have images but no row in the table of patients", imaged[places < 0], len(imaged)),
        ("have a row in the table of patients but no image", spare, 50),
    ]
    return [
        f"{len(ids):,} patients {fault}: {listing(ids, limit)}."
        for fault, ids, limit in sides
        if len(ids)
    ]
