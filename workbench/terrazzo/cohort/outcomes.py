"""Give a cohort its patients' outcomes. `comparisons` tests them."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort.feature_tables import named_pair
from terrazzo.cohort.measures import as_study
from terrazzo.cohort.outcome_settings import OutcomeSettings
from terrazzo.cohort.patient_groups import PATIENT_GROUP
from terrazzo.cohort.summaries import find_region
from terrazzo.errors import InputError, Option
from terrazzo.io.content import file_names
from terrazzo.io.results import require_method, settings_of
from terrazzo.io.tables.table import TableSource
from terrazzo.outcomes.curves import LogRank as LogRank
from terrazzo.outcomes.curves import kaplan_meier as kaplan_meier
from terrazzo.outcomes.curves import log_rank as log_rank
from terrazzo.outcomes.follow_up import level_name
from terrazzo.outcomes.joining import Joined, join
from terrazzo.outcomes.regression import survival as survival
from terrazzo.outcomes.settings import Level
from terrazzo.settings import documented

_FOLLOW_UP = ["time", "event"]
_OUTCOMES = [*_FOLLOW_UP, "covariates", "covariate", "group", "image_group", "image_covariates"]
_STAND_INS = "image_stand_in"  # what counted as each image's patient, before a table named them


class UnmatchedWarning(UserWarning):
    """Some of a cohort's patients have no row in its table of patients."""


@documented(OutcomeSettings)
def add_outcomes(
    study: xr.Dataset,
    patients: TableSource,
    *,
    time: str | None = OutcomeSettings.time,
    event: str | None = OutcomeSettings.event,
    covariates: Sequence[str] = OutcomeSettings.covariates,
    group: str | None = OutcomeSettings.group,
    reference: Any = OutcomeSettings.reference,
    order: Sequence[Any] | None = OutcomeSettings.order,
    pair: Sequence[str] | None = OutcomeSettings.pair,
    images: TableSource | None = None,
    patient_id: str | None = OutcomeSettings.patient_id,
    event_value: Any = OutcomeSettings.event_value,
    patient_decimal: str | None = OutcomeSettings.patient_decimal,
    patient_sheet: str | None = OutcomeSettings.patient_sheet,
    level: Level = OutcomeSettings.level,
    tested: Sequence[str] = OutcomeSettings.tested,
    allow_unmatched: bool = OutcomeSettings.allow_unmatched,
) -> xr.Dataset:
    """Return a copy of a cohort's result with its patients' outcomes, joined by id.

    `hazards`, `compare` and the report then use them. Imaged patients with no row give an
    `UnmatchedWarning`. `notes` names them, and the rows with no image.

    Args:
        study: A cohort's result, or a neighbours or a niches result.
        patients: A file or a DataFrame with one row a patient. Or one with a row an image, and a
            column named image: a patient may then be in several groups.
        images: A table with a row an image, for the columns that `patients` lacks.
        {settings}
    """
    settings = OutcomeSettings(
        time=time,
        event=event,
        covariates=_names(covariates),
        group=group,
        reference=None if reference is None else level_name(reference),
        order=_names(order),
        pair=_names(pair),
        patient_id=patient_id,
        event_value=event_value,
        patient_decimal=patient_decimal,
        patient_sheet=patient_sheet,
        level=level,
        tested=_names(tested),
        allow_unmatched=allow_unmatched,
    )
    return join_outcomes(study, patients, settings, images=images, warn=True)


def _names(given: Sequence[Any] | None) -> list[str]:
    return [] if given is None else [given] if isinstance(given, str) else [*map(level_name, given)]


def join_outcomes(
    study: xr.Dataset,
    patients: TableSource | None,
    settings: OutcomeSettings,
    *,
    images: TableSource | None = None,
    warn: bool = False,
) -> xr.Dataset:
    """Do what `add_outcomes` does, from either table or both. Callers that show the notes need no
    warning.
    """
    study = without_outcomes(given := as_study(study))
    settings = replace(
        settings,
        covariates=list(dict.fromkeys(settings.covariates)),
        tested=list(dict.fromkeys(settings.tested)) or ["whole"],
        order=list(settings.order),
        pair=list(named_pair(study, settings.pair)) if settings.pair else [],
    )
    for region in settings.tested:
        find_region(study, region)
    joined = join(imaged_table(study), patients, settings, images)
    if warn and joined.warning:
        warnings.warn(joined.warning, UnmatchedWarning, stacklevel=3)
    if list(joined.owners) != list(before := study["image_patient"].values):
        study = _with_patients(study, joined.owners.tolist())
        study[_STAND_INS] = "image", before.astype(object)
    if PATIENT_GROUP in given and given["image_patient"].equals(study["image_patient"]):
        study[PATIENT_GROUP] = given[PATIENT_GROUP]
    joined.by_patient = joined.by_patient.reindex(study["patient"].values)
    if settings.time:
        for name in _FOLLOW_UP:
            study[name] = "patient", joined.by_patient[name].to_numpy(float)
        study["event"].attrs["meaning"] = joined.event_value
    if settings.time or settings.covariates:
        _add_covariates(study, joined)
    if joined.levels:
        _add_groups(study, joined)
        study["group"].attrs["levels"] = json.dumps(joined.levels)
    saved = settings_of(study) | vars(settings)
    saved["allow_unmatched_patients"] = bool(saved.pop("allow_unmatched"))
    saved["patients"] = next(iter(file_names(images if patients is None else patients)), None)
    return study.assign_attrs(
        settings=json.dumps(saved, default=str), outcome_notes=json.dumps(joined.notes)
    )


def imaged_table(study: xr.Dataset) -> pd.DataFrame:
    """The images, with their patients and slides as they were before any outcomes."""
    patients = _STAND_INS if _STAND_INS in study else "image_patient"
    stored = {"image": "image", "patient": patients, "slide": "image_slide"}
    return pd.DataFrame({name: study[one].values.astype(object) for name, one in stored.items()})


def _with_patients(study: xr.Dataset, owners: list[str]) -> xr.Dataset:
    study = study.drop_vars(PATIENT_GROUP, errors="ignore")  # it was of other patients
    return study.assign_coords(image_patient=("image", owners), patient=sorted(set(owners) - {""}))


def _add_covariates(study: xr.Dataset, joined: Joined) -> None:
    own, by_image = (
        table.drop(columns=[*_FOLLOW_UP, "group"], errors="ignore")
        for table in (joined.by_patient, joined.by_image)
    )
    if not by_image.empty:
        both = own.reindex(joined.owners).set_axis(by_image.index).join(by_image)
        study["image_covariates"] = ("image", "covariate"), both.to_numpy(float)
        own = own.join(by_image.groupby(joined.owners).mean())
    study["covariate"] = np.array(own.columns, str)
    study["covariates"] = ("patient", "covariate"), own.to_numpy(float)


def _add_groups(study: xr.Dataset, joined: Joined) -> None:
    """Where a patient is in several groups, only the images have one."""
    if "group" in joined.by_image:
        study["image_group"] = "image", joined.by_image["group"].fillna("").to_numpy(object)
        own = joined.by_image["group"].groupby(joined.owners)
        groups = own.first().reindex(joined.by_patient.index)
        if (own.nunique() > 1).any():
            groups[:] = ""
    else:
        groups = joined.by_patient["group"]
    study["group"] = "patient", groups.fillna("").to_numpy(object)


def without_outcomes(study: xr.Dataset) -> xr.Dataset:
    """Undo `add_outcomes`."""
    added = {*OutcomeSettings.declared(), "patients", "allow_unmatched_patients"}
    settings = {name: value for name, value in settings_of(study).items() if name not in added}
    bare = study.drop_vars(_OUTCOMES, errors="ignore").assign_attrs(settings=json.dumps(settings))
    bare.attrs.pop("outcome_notes", None)
    if _STAND_INS in bare:
        return _with_patients(bare.drop_vars(_STAND_INS), bare[_STAND_INS].values.tolist())
    return bare


def require_outcome(study: xr.Dataset, variable: str) -> None:
    require_method(study, "cohort", "neighbours", "niches")
    if variable not in study:
        options = f"{Option(variable)}" + f" and {Option('event')}" * (variable == "time")
        raise InputError(f"This needs the patients' outcomes: call add_outcomes with {options}.")
