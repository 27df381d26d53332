"""Give a cohort its patients' outcomes, and hand its θ to the tests of `terrazzo.outcomes`."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort import summaries
from terrazzo.cohort.settings import OutcomeSettings
from terrazzo.cohort.summaries import Pair, find_pair, find_region
from terrazzo.errors import InputError, Option
from terrazzo.io.content import file_names
from terrazzo.io.results import require_method, settings_of
from terrazzo.io.tables.table import TableSource
from terrazzo.outcomes import features
from terrazzo.outcomes.curves import LogRank as LogRank
from terrazzo.outcomes.curves import kaplan_meier as kaplan_meier
from terrazzo.outcomes.curves import log_rank as log_rank
from terrazzo.outcomes.features import Feature
from terrazzo.outcomes.joining import join
from terrazzo.outcomes.regression import survival as survival
from terrazzo.outcomes.settings import Level
from terrazzo.settings import documented

_Place = tuple[int, int]  # of a θ: its region and its pair
_OUTCOMES = ["time", "event", "covariates", "covariate", "group"]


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
        study: A cohort's result.
        patients: A file or a DataFrame with one row a patient.
        {settings}
    """
    settings = OutcomeSettings(
        time=time,
        event=event,
        covariates=_names(covariates),
        group=group,
        patient_id=patient_id,
        event_value=event_value,
        patient_decimal=patient_decimal,
        patient_sheet=patient_sheet,
        level=level,
        tested=_names(tested),
        allow_unmatched=allow_unmatched,
    )
    return join_outcomes(study, patients, settings, warn=True)


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


def join_outcomes(
    study: xr.Dataset, patients: TableSource, settings: OutcomeSettings, *, warn: bool = False
) -> xr.Dataset:
    """Do what `add_outcomes` does. Callers that show the notes need no warning."""
    require_method(study, "cohort")
    covariates, tested = (list(dict.fromkeys(n)) for n in (settings.covariates, settings.tested))
    settings = replace(settings, covariates=covariates, tested=tested)
    for region in tested or [""]:
        find_region(study, region)
    joined = join(study["patient"].values.tolist(), study["image"].values, patients, settings)
    if warn and joined.warning:
        warnings.warn(joined.warning, UnmatchedWarning, stacklevel=3)
    study = without_outcomes(study)
    if settings.group:
        study["group"] = "patient", joined.outcomes["group"].fillna("").to_numpy(object)
    if settings.time:
        for name in ("time", "event"):
            study[name] = "patient", joined.outcomes[name].to_numpy(float)
        study["event"].attrs["meaning"] = joined.event_value
        study["covariate"] = np.array(joined.covariates.columns, str)
        study["covariates"] = ("patient", "covariate"), joined.covariates.to_numpy(float)
    saved = settings_of(study) | vars(settings)
    saved["allow_unmatched_patients"] = bool(saved.pop("allow_unmatched"))
    saved["patients"] = next(iter(file_names(patients)), None)
    return study.assign_attrs(
        settings=json.dumps(saved, default=str), outcome_notes=json.dumps(joined.notes)
    )


def without_outcomes(study: xr.Dataset) -> xr.Dataset:
    """Undo `add_outcomes`."""
    added = {*OutcomeSettings.declared(), "patients", "allow_unmatched_patients"}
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
    places, level = _tested(study), settings_of(study)["level"]
    tests = features.hazards(*_feature_table(study, places, level), level)
    events, meaning = summaries.events_read(study)
    return _labelled(study, places, tests).assign(events_read=events, event_value=meaning)


def hazard_model(study: xr.Dataset, *, pair: Pair = None, region: str = "whole") -> pd.DataFrame:
    """The whole regression behind one row of `hazards`: θ, the shares and the covariates."""
    require_outcome(study, "time")
    place, level = (find_region(study, region), find_pair(study, pair)), settings_of(study)["level"]
    table, (feature,) = _feature_table(study, [place], level)
    return features.hazard_model(table, feature, level)


def halves(study: xr.Dataset, *, pair: Pair = None, region: str = "whole") -> pd.DataFrame:
    """Group the patients at the median of one θ, as a table for `kaplan_meier` and `log_rank`."""
    require_outcome(study, "time")
    table, (feature,) = _feature_table(
        study, [(find_region(study, region), find_pair(study, pair))]
    )
    return features.halves(table, feature).rename(columns={feature.column: "theta"})


def compare(study: xr.Dataset) -> pd.DataFrame:
    """Compare the patients' θ between their groups, by ranks.

    One row for each tested region and pair: each group's `patients[g]` and `median[g]`, p
    (Mann-Whitney, or Kruskal-Wallis for more than two), p_adjusted (Holm) and note. With two
    groups, auc is the chance that a patient of the second has the higher θ.
    """
    require_outcome(study, "group")
    places = _tested(study)
    return _labelled(study, places, features.compare(*_feature_table(study, places)))


def require_outcome(study: xr.Dataset, variable: str) -> None:
    require_method(study, "cohort")
    if variable not in study:
        options = f"{Option(variable)}" + f" and {Option('event')}" * (variable == "time")
        raise InputError(f"This needs the patients' outcomes: call add_outcomes with {options}.")


def _tested(study: xr.Dataset) -> list[_Place]:
    regions = [find_region(study, region) for region in settings_of(study)["tested"]]
    return [(region, pair) for region in regions for pair in range(study.sizes["pair"])]


def _feature_table(
    study: xr.Dataset, places: list[_Place], level: Level = "patient"
) -> tuple[pd.DataFrame, list[Feature]]:
    """The outcomes, the class shares and these θ, in a row a patient or a row an image."""
    outcomes, counts = summaries.outcome_table(study), study["cells"].values
    codes = summaries.patient_codes(study)
    if level == "patient":
        counts = summaries.patient_totals(study, counts)
    else:
        outcomes, counts = outcomes.iloc[codes[codes >= 0]], counts[codes >= 0]
    columns, described = summaries.share_columns(study, counts), []
    pairs, labels = summaries.class_pairs(study), summaries.pair_labels(study)
    covariates = list(map(str, study["covariate"].values)) if "time" in study else []
    for region, pair in places:
        name = f"{study['region'].values[region]}[{labels[pair]}]"
        if level == "patient":
            columns[name] = summaries.pooled_theta(study, region, pair)[0]
        else:
            columns[name] = study["theta"].values[codes >= 0, region, pair]
            columns[f"{name}_sd"] = study["theta_sd"].values[codes >= 0, region, pair]
        shares = [f"share[{cell_class}]" for cell_class in pairs[pair]]
        described.append(Feature(name, "θ", [*shares, *covariates]))
    table = pd.DataFrame(dict(outcomes.items()) | columns)
    table.attrs = outcomes.attrs
    return table, described


def _labelled(study: xr.Dataset, places: list[_Place], tests: pd.DataFrame) -> pd.DataFrame:
    pairs = summaries.class_pairs(study)
    names = [(str(study["region"].values[region]), *pairs[pair]) for region, pair in places]
    return pd.DataFrame(names, columns=["region", "class_a", "class_b"]).join(tests)
