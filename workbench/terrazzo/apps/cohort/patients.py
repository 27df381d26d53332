"""A cohort's table of patients: its form, and the edits of it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from terrazzo.apps.cohort.choice import PATIENTS, Choice
from terrazzo.apps.widgets import entries
from terrazzo.apps.widgets.controls import Fold
from terrazzo.apps.widgets.entries import Column, Columns
from terrazzo.apps.widgets.files import Files
from terrazzo.apps.widgets.slot import Add, names_option
from terrazzo.cohort.outcomes import imaged_table
from terrazzo.errors import InputError
from terrazzo.io.patients.read import guess_follow_up, read_patients
from terrazzo.io.tables.table import open_table
from terrazzo.outcomes.joining import READER_OPTIONS, join
from terrazzo.outcomes.settings import Settings

LABELS = {name: declared.label for name, declared in Settings.declared().items()}
_WANTED = "patient", "patient_id", "id", "time", "event", "status", "age", "sex"
_FOR_SURVIVAL = "time", "event", "covariates", "level", "event_value"
# A column that is refused for want of one of these stays chosen, so that it can be given.
_SETTLING = "event_value", "patient_decimal", "patient_id", "allow_unmatched"


def patient_form(add: Add) -> list[Any]:
    levels = {"One a patient": "patient", "Images, clustered": "image"}
    return [
        add(Column("time", LABELS["time"], guessed=False)),
        add(Column("event", LABELS["event"], guessed=False, ousts=("event_value",))),
        add(entries.words("event_value", LABELS["event_value"], needs=("event",))),
        add(Columns("covariates", LABELS["covariates"])),
        add(Column("group", LABELS["group"], guessed=False)),
        Fold(
            "More",
            add(Column("patient_id", LABELS["patient_id"])),
            add(entries.tick("allow_unmatched", entries.UNMATCHED)),
            add(entries.choice("level", LABELS["level"], levels)),
            add(entries.decimal_mark("patient_decimal")),
            add(entries.words("patient_sheet", LABELS["patient_sheet"], opens=True)),
        ),
    ]


def given_patients(table: pd.DataFrame, name: str, **options: Any) -> Files:
    return Files((table,), name, "patients", options, columns=tuple(map(str, table.columns)))


def with_patient_columns(files: Files) -> Files:
    """A table's first opening chooses its time and event, if they are plain."""
    table = open_table(files.source, wanted=_WANTED, sheet=files.options.get("patient_sheet"))
    if not files.columns:
        files = files.given(**guess_follow_up(table.columns))
    return replace(files, columns=tuple(table.columns))


def outcome_options(files: Files | None) -> dict[str, Any] | None:
    """The options of `cohort.add_outcomes`, or None until enough columns are chosen."""
    if files is None:
        return None
    if "time" in files.options and "event" in files.options:
        return dict(files.options)
    others = {name: value for name, value in files.options.items() if name not in _FOR_SURVIVAL}
    return others if "group" in others else None


def lacking(files: Files | None) -> str:
    """What the visitor has still to give, for there to be outcomes."""
    if files is None:
        return "Upload a table of patients, and choose its time and event, or its groups."
    unchosen = [f"“{LABELS[name]}”" for name in ("time", "event") if name not in files.options]
    return f"Under Patients, choose {' and '.join(unchosen)} for survival, or “{LABELS['group']}”."


def with_patients(old: Choice, files: Files, study: xr.Dataset | None) -> Choice:
    """Use a table. One that gives outcomes makes way only for another that does.

    `study` is the result that the page shows, if any.
    """
    before, options = old.files.get(PATIENTS), outcome_options(files)
    same = files.is_from(before)
    at_stake = not same and not old.fault and outcome_options(old.own_patients) is not None
    new = replace(old, fault="").using(PATIENTS, files)
    if options is None:
        if at_stake:
            raise InputError(f"{files.name} gives no outcome yet. {lacking(files)}")
        return new
    try:
        _try_join(_imaged(old, study), files, options)
    except InputError as error:
        spoilt = before is not None and same and not old.fault and _resettled(before, files)
        if at_stake or spoilt or not names_option(error, _SETTLING):
            raise
        return replace(new, fault=error)
    return new


def _resettled(before: Files, files: Files) -> bool:
    """Whether the visitor changed one of the settling options, and not the column it is about."""
    same_event = before.pick(["event"]) == files.pick(["event"])
    return same_event and before.pick(_SETTLING) != files.pick(_SETTLING)


def _imaged(old: Choice, study: xr.Dataset | None) -> dict[str, list[str]]:
    """The cohort's images and patients. Empty, where the table's cells may be still to come."""
    if old.survey is not None:
        entries = old.survey.entries
        return {
            "image": [entry.name for entry in entries],
            "patient": [entry.patient for entry in entries],
            "slide": [entry.slide for entry in entries],
        }
    if study is None or old.is_example:
        return {}
    return {str(name): list(column) for name, column in imaged_table(study).items()}


def _try_join(imaged: Mapping[str, list[str]], files: Files, options: Mapping[str, Any]) -> None:
    """Join the table to the cohort's names, so that a fault shows before Run."""
    if not imaged:
        reading: dict[str, Any] = {
            "patient": options.get("patient_id"),
            "sheet": options.get("patient_sheet"),
        }
        try:
            ids = read_patients(files.source, **reading)["patient"]
        except InputError as error:
            raise error.renamed(**READER_OPTIONS) from error
        imaged = {"image": [""] * len(ids), "patient": list(ids), "slide": [""] * len(ids)}
    join(pd.DataFrame(dict(imaged)), files.source, Settings(**options))
