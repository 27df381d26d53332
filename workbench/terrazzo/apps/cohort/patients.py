"""A cohort's table of patients: its form, and the edits of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import xarray as xr

from terrazzo.apps.cohort.choice import CELLS, PATIENTS, Choice
from terrazzo.apps.widgets import entries
from terrazzo.apps.widgets.controls import Fold
from terrazzo.apps.widgets.entries import Column, Columns
from terrazzo.apps.widgets.files import Files
from terrazzo.apps.widgets.slot import Add, names_option
from terrazzo.apps.widgets.text import hint
from terrazzo.cohort.outcome_settings import OutcomeSettings
from terrazzo.cohort.outcomes import imaged_table
from terrazzo.errors import InputError, listing
from terrazzo.io.cells.roles import chosen_names
from terrazzo.io.patients.read import guess_follow_up, read_patients
from terrazzo.io.tables.table import TableSource, open_table
from terrazzo.outcomes.joining import READER_OPTIONS, join, require_roles

LABELS = {name: declared.label for name, declared in OutcomeSettings.declared().items()}
_WANTED = "patient", "patient_id", "id", "time", "event", "status", "age", "sex"
_FOR_SURVIVAL = "time", "event", "level", "event_value"
_OF_COLUMNS = "time", "event", "group", "covariates", "patient_id"
_SIDES = "class_a", "class_b"  # of the pair that is named beforehand
_TESTED = {
    "Whole images": "whole",
    "Those, and areas of interest": "whole,aoi",
    "Those two, and backgrounds": "whole,aoi,background",
}
# A column that is refused for want of one of these stays chosen, so that it can be given.
_SETTLING = "event_value", "patient_decimal", "patient_id", "allow_unmatched"


@dataclass(frozen=True, eq=False)
class PatientFiles(Files):
    levels: tuple[str, ...] = ()  # of the column of groups


def _levels(files: Files) -> tuple[str, ...]:
    return files.levels if isinstance(files, PatientFiles) else ()


def patient_form(add: Add, classes: Callable[[], Sequence[str]]) -> list[Any]:
    """`classes()` gives the cohort's, as far as they are known."""
    levels = {"One a patient": "patient", "Images, clustered": "image"}
    of_groups: dict[str, Any] = {"among": _levels, "needs": ("group",)}
    of_classes: dict[str, Any] = {"among": lambda _: tuple(classes()), "guessed": False}
    return [
        add(Column("group", LABELS["group"], guessed=False, ousts=("reference", "order"))),
        add(Column("reference", LABELS["reference"], guessed=False, **of_groups)),
        add(Columns("order", LABELS["order"], **of_groups)),
        add(Column("time", LABELS["time"], guessed=False)),
        add(Column("event", LABELS["event"], guessed=False, ousts=("event_value",))),
        add(entries.words("event_value", LABELS["event_value"], needs=("event",))),
        add(Columns("covariates", LABELS["covariates"])),
        Fold(
            LABELS["pair"],
            hint("Name it before you look. It is then tested alone, with no correction."),
            add(Column("class_a", "First class", **of_classes)),
            add(Column("class_b", "Second class", **of_classes)),
        ),
        Fold(
            "More",
            add(Column("patient_id", LABELS["patient_id"])),
            add(entries.tick("allow_unmatched", entries.UNMATCHED)),
            add(entries.choice("level", LABELS["level"], levels)),
            add(entries.choice("tested", "Test θ in", _TESTED)),
            add(entries.decimal_mark("patient_decimal")),
            add(entries.words("patient_sheet", LABELS["patient_sheet"], opens=True)),
        ),
    ]


def given_patients(table: pd.DataFrame, name: str, **options: Any) -> Files:
    return Files((table,), name, "patients", options, columns=tuple(map(str, table.columns)))


def with_patient_columns(files: Files, sheet: TableSource | None) -> Files:
    """A table's first opening chooses its time and event, if they are plain."""
    table = open_table(files.source, wanted=_WANTED, sheet=files.options.get("patient_sheet"))
    if not files.columns:
        files = files.given(**guess_follow_up(table.columns))
    more = [] if sheet is None else open_table(sheet, wanted=_WANTED).columns
    return replace(files, columns=tuple(dict.fromkeys([*table.columns, *more])))


def inspected(files: Files, now: Choice) -> Files:
    """A new table keeps what was chosen, if it has those columns, as a corrected one does."""
    opened, own = with_patient_columns(files, now.sheet), now.own_patients
    if files.columns or own is None:
        return opened
    chosen = {name for names in own.pick(_OF_COLUMNS).values() for name in chosen_names(names)}
    if not chosen <= set(opened.columns):
        return opened
    if own.columns == opened.columns:
        return _with(opened, options={**own.options, **files.options}, levels=_levels(own))
    if not chosen:
        return opened
    kept = own.given(patient_sheet=None).given(**files.options).options
    guessed = opened.pick(["time", "event"])
    if own.pick(guessed) or set(guessed.values()) <= set(own.columns):  # the visitor has decided
        guessed = {}
    return _with(opened, options={**guessed, **kept}, levels=_levels(own))


def with_known_pair(now: Choice) -> Choice:
    """Forget a class of the named pair that the cells no longer have."""
    if (files := now.files.get(PATIENTS)) is None or now.survey is None:
        return now
    gone = {
        side: name for side, name in files.pick(_SIDES).items() if name not in now.survey.classes
    }
    if not gone:
        return now
    return now.using(PATIENTS, files.given(**dict.fromkeys(gone))).remarking(
        f"{listing(gone.values())} is no longer a class, so “{LABELS['pair']}” no longer has it."
    )


def outcome_options(files: Files | None) -> dict[str, Any] | None:
    """The options of `cohort.add_outcomes`, or None until enough columns are chosen."""
    if files is None:
        return None
    options = {name: value for name, value in files.options.items() if name not in _SIDES}
    if len(pair := files.pick(_SIDES)) == len(_SIDES):
        options["pair"] = list(pair.values())
    if "tested" in options:
        options["tested"] = options["tested"].split(",")
    if len(options.get("order", ())) < len(_levels(files)):  # they are picked one by one
        options.pop("order", None)
    if "time" in options and "event" in options:
        return options
    others = {name: value for name, value in options.items() if name not in _FOR_SURVIVAL}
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
    before = old.files.get(PATIENTS)
    same = files.is_from(before)
    options = outcome_options(files)
    at_stake = not same and not old.fault and outcome_options(old.own_patients) is not None
    new = replace(old, fault="").using(PATIENTS, files)
    if options is None:
        mistaken = "" if same else _mistaken(files, old)
        if at_stake:
            raise InputError(f"{files.name} gives no outcome yet. {mistaken or lacking(files)}")
        return new.remarking(mistaken) if mistaken else new
    require_roles(OutcomeSettings(**options))  # no further option could settle that
    try:
        levels = _try_join(_imaged(old, study), files, options, old.sheet)
    except InputError as error:
        spoilt = before is not None and same and not old.fault and _resettled(before, files)
        if at_stake or spoilt or not names_option(error, _SETTLING):
            raise
        return replace(new, fault=error)
    if 0 < len(files.options.get("order", ())) < len(levels):
        new = new.remarking(f"“{LABELS['order']}” counts once it has all {len(levels)} groups.")
    return new.using(PATIENTS, _with(files, levels=levels))


def _mistaken(files: Files, now: Choice) -> str:
    """A table of cells is not refused, since it may repeat its patients' outcomes in each row."""
    as_the_cells = CELLS in now.files and {*now.files[CELLS].columns} == {*files.columns}
    if not (as_the_cells or {"x", "y"} <= {name.lower() for name in files.columns}):
        return ""
    return (
        f"{files.name} looks like a table of cells. Unless its columns hold each patient's group "
        "or follow-up too, upload a table with a row a patient in its place."
    )


def _with(files: Any, **changes: Any) -> PatientFiles:
    return PatientFiles(**vars(files) | changes)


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


def _try_join(
    imaged: Mapping[str, list[str]],
    files: Files,
    options: Mapping[str, Any],
    sheet: TableSource | None,
) -> tuple[str, ...]:
    """Join the table to the cohort's names, so that a fault shows before Run. Return its groups."""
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
    joined = join(pd.DataFrame(dict(imaged)), files.source, OutcomeSettings(**options), sheet)
    return tuple(joined.levels.names) if joined.levels else ()
