"""Join a cohort with its table of patients, and test every pair's θ against it."""

import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort import tables
from terrazzo.errors import InputError, listing
from terrazzo.io.content import file_names
from terrazzo.io.patients.read import read_clinical
from terrazzo.io.results import require_method, settings_of
from terrazzo.io.tables.keys import match_ids, require_most_matched
from terrazzo.io.tables.table import TableSource
from terrazzo.outcomes.curves import LogRank as LogRank
from terrazzo.outcomes.curves import kaplan_meier as kaplan_meier
from terrazzo.outcomes.curves import log_rank as log_rank
from terrazzo.outcomes.follow_up import (
    coded,
    follow_up,
    level_name,
    levels_of,
    require_times_of_both,
)
from terrazzo.outcomes.regression import NO_FINITE_ESTIMATE, Level, holm, require_level
from terrazzo.outcomes.regression import survival as survival

MIN_PATIENTS = 10  # with a θ, for its Cox regression
MIN_GROUP = 3
_IN_TABLE = "in the table of patients"  # marks the notes on unmatched ids
_NO_ROW = f"have images but no row {_IN_TABLE}"
_COLUMNS = (
    "time",
    "event",
    "covariates",
    "group",
    "patient_id",
    "event_value",
    "patient_decimal",
    "patient_sheet",
)
_OUTCOMES = ["time", "event", "covariates", "covariate", "group"]
_HAZARD_COLUMNS = "coef se hazard_ratio low high p p_adjusted proportional_p patients events note"


class UnmatchedWarning(UserWarning):
    """Some of a cohort's patients have no row in its table of patients."""


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(map(str, given)))


def _read_outcomes(
    patients: TableSource,
    imaged: pd.Series,
    *,
    time: str | None,
    event: str | None,
    covariates: list[str],
    group: str | None,
    patient_id: str | None,
    event_value: object,
    patient_decimal: str | None,
    patient_sheet: str | None,
) -> pd.DataFrame:
    """Read and check a table of patients: by id, its time, event, group and covariates."""
    if bool(time) != bool(event) or not (time or group) or (covariates and not time):
        raise InputError(
            "Name the patients' columns: time= and event= for survival, group= to compare groups."
        )
    if taken := [name for name in covariates if name in (time, event, "patient", "time", "event")]:
        raise InputError(f"{listing(taken)} cannot be a covariate.")
    columns = [name for name in (time, *covariates, group) if name]
    try:
        table = read_clinical(
            patients,
            patient_id,
            event,
            event_value,
            columns,
            patient_decimal,
            patient_sheet,
            imaged,
        )
    except InputError as error:
        # The reader's own options have other names here, where the cells have them too.
        message = re.sub(r"\b(decimal|sheet)=", r"patient_\1=", str(error))
        message = message.replace("patient=", "patient_id=").replace("columns=", "")
        raise InputError(message) from error
    read = {"notes": table.attrs["notes"], "id": table.attrs["columns"]["patient"]}
    result = table[["patient"]]
    if time and event:
        table.attrs["checked"] = True
        rows = follow_up(table, time, event, "patient")[0]
        require_times_of_both(rows, time)
        read["meaning"] = rows.attrs["event_value"]
        # A covariate may itself be called group.
        named = table[covariates].rename(columns={"group": "group (covariate)"})
        result = pd.concat([rows, named], axis=1)
    if group:
        names = {level: level_name(level) for level in levels_of(table[group])}
        result = result.assign(group=table[group].map(names))
    result = result.set_index("patient")
    result.attrs = dict(read.items())
    return result


def add_outcomes(
    study: xr.Dataset,
    patients: TableSource,
    *,
    time: str | None = None,
    event: str | None = None,
    covariates: Sequence[str] = (),
    group: str | None = None,
    patient_id: str | None = None,
    event_value: object = None,
    patient_decimal: str | None = None,
    patient_sheet: str | None = None,
    level: Level = "patient",
    tested: Sequence[str] = ("whole",),
    allow_unmatched: bool = False,
) -> xr.Dataset:
    """Return a copy of a cohort's result with its patients' outcomes, joined by id.

    `hazards`, `compare` and the report then use them. Imaged patients with no row give an
    `UnmatchedWarning`. `notes` names them, and the rows with no image.

    Args:
        study: A cohort's result.
        patients: A file or a DataFrame with one row a patient.
        time: Its column of follow-up times,
        event: and of events: 0/1, TRUE/FALSE or dead/alive.
        covariates: Columns to adjust for.
        group: A column of groups whose θ to compare.
        patient_id: Its column of ids, where the guess fails.
        event_value: The value that means the event, for any other coding.
        patient_decimal: Its decimal mark, where the numbers leave it open.
        patient_sheet: Its sheet, in a workbook of several.
        level: "patient" pools a patient's images. "image" clusters their rows by patient.
        tested: The regions whose θ are tested. Each one adds to the correction.
        allow_unmatched: Go on although over half of the imaged patients have no row.
    """
    options = {name: value for name, value in locals().items() if name not in ("study", "patients")}
    joined = join_outcomes(study, patients, **options)
    unmatched = [note for note in tables.notes(joined) if _IN_TABLE in note]
    if any(_NO_ROW in note for note in unmatched):
        warnings.warn(" ".join(unmatched), UnmatchedWarning, stacklevel=2)
    return joined


def join_outcomes(
    study: xr.Dataset,
    patients: TableSource,
    *,
    level: Level = "patient",
    tested: Sequence[str] = ("whole",),
    allow_unmatched: bool = False,
    **columns: Any,
) -> xr.Dataset:
    """Do what `add_outcomes` does, for callers that show the notes and so need no warning."""
    require_method(study, "cohort")
    require_level(level)
    tested = _names(tested)
    for region in tested or [""]:
        tables.find_region(study, region)
    named: dict[str, Any] = dict.fromkeys(_COLUMNS) | columns
    named["covariates"] = _names(columns.get("covariates", ()))
    ids = pd.Series(study["patient"].values.astype(object))
    ids.name = "image" if ids.isin(study["image"].values).all() else "patient"
    table = _read_outcomes(patients, ids, **named)
    read, listed = table.attrs, table.index.to_series()
    places = match_ids(ids, listed)
    _require_match(places, ids, listed, read["id"], allow_unmatched)
    notes = [*read["notes"], *_unmatched(places, ids, listed)]
    table = table.reset_index(drop=True).reindex(places).reset_index(drop=True)
    if lacking := list(ids[table.isna().any(axis=1) & (places >= 0)]):
        notes.append(
            f"{len(lacking):,} patients have missing values, and are left out of the tests that "
            f"need them: {listing(lacking, 50)}."
        )
    study = without_outcomes(study)
    if named["group"]:
        study["group"] = "patient", table.pop("group").fillna("").to_numpy(object)
    if named["time"]:
        for name in ("time", "event"):
            study[name] = "patient", table.pop(name).to_numpy(float)
        study["event"].attrs["meaning"] = read["meaning"]
        design = coded(table)
        study["covariate"] = np.array(design.columns, str)
        study["covariates"] = ("patient", "covariate"), design.to_numpy(float)
    settings = settings_of(study) | named | {"level": level, "tested": tested}
    settings["allow_unmatched_patients"] = bool(allow_unmatched)
    settings["patients"] = next(iter(file_names(patients)), None)
    return study.assign_attrs(
        settings=json.dumps(settings, default=str), outcome_notes=json.dumps(notes)
    )


def without_outcomes(study: xr.Dataset) -> xr.Dataset:
    """Undo `add_outcomes`."""
    added = {*_COLUMNS, "level", "tested", "patients", "allow_unmatched_patients"}
    settings = {name: value for name, value in settings_of(study).items() if name not in added}
    bare = study.drop_vars(_OUTCOMES, errors="ignore").assign_attrs(settings=json.dumps(settings))
    bare.attrs.pop("outcome_notes", None)
    return bare


def hazards(study: xr.Dataset) -> pd.DataFrame:
    """Regress survival on each pair's θ, adjusted for its classes' shares and the covariates.

    One row for each tested region and pair: the columns of `survival` for one unit of θ,
    p_adjusted (Holm's correction for all the rows), patients, events and note. Every row also
    has events_read, in the whole cohort, and event_value, which says what meant one.
    """
    require_outcome(study, "time")
    rows: list[dict[Any, Any]] = []
    for names, region, pair in _tests(study):
        try:
            model = hazard_model(study, pair=pair, region=names["region"])
        except InputError as error:
            count = (tables.pooled_theta(study, region, pair)[2] > 0).sum()
            rows.append(names | {"patients": count, "note": str(error)})
            continue
        row, counts = model.iloc[0].to_dict(), model.attrs
        remarks = [note for note in counts["notes"] if not note.startswith("Left out")]
        if np.isnan(row["coef"]):  # what is wrong with the other terms is then beside the point
            remarks = [f"θ has {NO_FINITE_ESTIMATE}."]
        remarks += ["The effect may change with time."] * bool(row["proportional_p"] < 0.05)
        rows.append(names | row | counts | {"note": " ".join(remarks)})
    table = pd.DataFrame(rows, columns=["region", "class_a", "class_b", *_HAZARD_COLUMNS.split()])
    events, meaning = tables.events_read(study)
    return table.assign(p_adjusted=holm(table["p"]), events_read=events, event_value=meaning)


def hazard_model(
    study: xr.Dataset, *, pair: tables.Pair = None, region: str = "whole"
) -> pd.DataFrame:
    """The whole regression behind one row of `hazards`: θ, the shares and the covariates."""
    require_outcome(study, "time")
    place = tables.find_region(study, region), tables.find_pair(study, pair)
    table, level = tables.outcome_table(study), settings_of(study)["level"]
    term, counts = f"{region}[{tables.pair_labels(study)[place[1]]}]", study["cells"].values
    if level == "patient":
        table[term] = tables.pooled_theta(study, *place)[0]
        counts = tables.patient_totals(study, counts)
    else:
        codes = tables.patient_codes(study)
        table, counts = table.iloc[codes[codes >= 0]].copy(), counts[codes >= 0]
        table[term] = study["theta"].values[codes >= 0, *place]
        table[f"{term}_sd"] = study["theta_sd"].values[codes >= 0, *place]
    shares = tables.share_columns(study, counts)
    own = [f"share[{study[side].values[place[1]]}]" for side in ("class_a", "class_b")]
    table = table.assign(**{name: shares[name] for name in own})
    covariates = list(map(str, study["covariate"].values))
    complete = table.dropna(subset=["time", "event", term, *covariates])
    if (count := complete["patient"].nunique()) < MIN_PATIENTS:
        raise InputError(
            f"Too few patients have this θ and an outcome ({count} of the {MIN_PATIENTS} needed)."
        )
    # The second share follows from the first where there are no other classes, and a level of a
    # covariate may be absent among the patients who have this θ.
    terms = _independent(complete.groupby("patient")[[term, *own, *covariates]].mean())
    if term not in terms:
        raise InputError("This θ is the same for every patient.")
    return survival(table, time="time", event="event", terms=terms, level=level)


def halves(study: xr.Dataset, *, pair: tables.Pair = None, region: str = "whole") -> pd.DataFrame:
    """Group the patients at the median of one θ, as a table for `kaplan_meier` and `log_rank`."""
    require_outcome(study, "time")
    place = tables.find_region(study, region), tables.find_pair(study, pair)
    table = tables.outcome_table(study)[["patient", "time", "event"]]
    table = table.assign(theta=tables.pooled_theta(study, *place)[0]).dropna()
    upper = (table["theta"] > table["theta"].median()).to_numpy(int)
    return table.assign(group=pd.Categorical.from_codes(upper, pd.Index(["lower θ", "higher θ"])))


def compare(study: xr.Dataset) -> pd.DataFrame:
    """Compare the patients' θ between their groups, by ranks.

    One row for each tested region and pair: each group's `patients[g]` and `median[g]`, p
    (Mann-Whitney, or Kruskal-Wallis for more than two), p_adjusted (Holm) and note. With two
    groups, auc is the chance that a patient of the second has the higher θ.
    """
    from scipy import stats

    require_outcome(study, "group")
    groups, rows = study["group"].values, []
    levels = sorted(set(groups) - {""})
    for names, region, pair in _tests(study):
        theta = tables.pooled_theta(study, region, pair)[0]
        samples = {level: theta[(groups == level) & np.isfinite(theta)] for level in levels}
        row: dict[str, Any] = dict(names)
        for level, sample in samples.items():
            row[f"patients[{level}]"] = sample.size
            row[f"median[{level}]"] = np.median(sample) if sample.size else np.nan
        large = [sample for sample in samples.values() if sample.size >= MIN_GROUP]
        row |= {"auc": np.nan, "p": np.nan, "p_adjusted": np.nan, "note": ""}
        if len(large) < max(len(levels), 2):
            row["note"] = f"Groups with fewer than {MIN_GROUP} patients are not tested."
        if len(large) == 2:
            test = stats.mannwhitneyu(large[1], large[0])
            area = test.statistic / (large[0].size * large[1].size)
            row |= {"auc": area if len(levels) == 2 else np.nan, "p": test.pvalue}
        elif len(large) > 2:
            row["p"] = stats.kruskal(*large).pvalue
        rows.append(row)
    table = pd.DataFrame(rows)
    return table.assign(p_adjusted=holm(table["p"]))


def require_outcome(study: xr.Dataset, variable: str) -> None:
    require_method(study, "cohort")
    if variable not in study:
        options = "time= and event=" if variable == "time" else "group="
        raise InputError(f"This needs the patients' outcomes: call add_outcomes with {options}.")


def _tests(study: xr.Dataset) -> list[tuple[dict[str, Any], int, int]]:
    return [
        ({"region": region, "class_a": a, "class_b": b}, tables.find_region(study, region), pair)
        for region in settings_of(study)["tested"]
        for pair, (a, b) in enumerate(tables.class_pairs(study))
    ]


def _independent(table: pd.DataFrame) -> list[str]:
    """The columns that add something to those before them."""
    kept: list[str] = []
    scaled = (table - table.mean()) / table.abs().max().replace(0, 1)
    for name in table.columns:
        if np.linalg.matrix_rank(scaled[[*kept, name]].to_numpy(), tol=1e-8) > len(kept):
            kept.append(name)
    return kept


def _require_match(
    places: np.ndarray, imaged: pd.Series, listed: pd.Series, column: str, allow_unmatched: bool
) -> None:
    advice = (
        "Name the table's column of ids with patient_id=, or give each image's patient with "
        "images=."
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
        (_NO_ROW, imaged[places < 0], len(imaged)),
        (f"have a row {_IN_TABLE} but no image", spare, 50),
    ]
    return [
        f"{len(ids):,} patients {fault}: {listing(ids, limit)}."
        for fault, ids, limit in sides
        if len(ids)
    ]
