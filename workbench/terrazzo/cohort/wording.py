"""Say in plain words what a cohort showed."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort.outcomes import compare, hazards
from terrazzo.cohort.summaries import class_pairs, events_read, pooled_theta, ranked_pairs
from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import require_method, settings_of
from terrazzo.outcomes.wording import events_text, p_phrase, p_text, ratio_text
from terrazzo.potts.wording import REGION_NAMES, signed

_NAMED_PAIRS = 3
_MOST_UNCONVERGED = 0.25  # of the images; the verdict gives the count in any case


def facts(study: xr.Dataset) -> dict[str, str]:
    """Return what went into a cohort, by heading."""
    fitted, unit = study["state"].values == "fitted", study.attrs["unit"]
    found = {
        "Images": f"{fitted.sum():,} of {fitted.size:,} fitted",
        "Patients": f"{study.sizes['patient']:,}",
        "Cells": f"{study['cells'].values[fitted].sum():,} in {study.sizes['cell_class']} classes",
        "Spacing": with_unit(f"{study.attrs['spacing']:.4g}", unit),
        "Model": settings_of(study)["model"],
    }
    if "event" in study:
        found["Follow-up"] = events_text(*events_read(study))
    if patients := settings_of(study).get("patients"):
        found["Outcomes"] = patients
    return found


def describe(study: xr.Dataset) -> list[str]:
    """Return a few sentences on what a cohort showed."""
    require_method(study, "cohort")
    typical, fitted = [], study["state"].values == "fitted"
    for pair in ranked_pairs(study)[:_NAMED_PAIRS]:
        theta = pooled_theta(study, -1, pair)[0]
        if np.isfinite(theta).any():
            names = " and ".join(class_pairs(study)[pair])
            typical.append(f"{signed(np.nanmedian(theta))} for {names}")
    sentences = [
        f"Over whole images, the median patient's θ is {'; '.join(typical)}."
        if typical
        else "No interaction could be estimated for any patient."
    ]
    if "time" in study:
        sentences += [_survival(study), events_sentence(study)]
    if "group" in study:
        sentences.append(_groups(study))
    if study.attrs["status"] in ("running", "stopped"):
        sentences.insert(0, "Not every image is fitted yet, so all of this is provisional.")
    elif (fitted & ~study["converged"].values).sum() > _MOST_UNCONVERGED * fitted.sum():
        sentences.insert(0, "Many fits have not converged, so all of this is provisional.")
    return sentences


def events_sentence(study: xr.Dataset) -> str:
    return f"The follow-up has {events_text(*events_read(study))}."


def interaction_text(study: xr.Dataset) -> pd.DataFrame:
    """The spread of each θ over the images, as text for people."""
    rows, pairs = [], class_pairs(study)
    for pair in ranked_pairs(study):
        for index, region in list(enumerate(study["region"].values))[::-1]:
            theta = study["theta"].values[:, index, pair]
            if (known := theta[np.isfinite(theta)]).size:
                low, median, high = map(signed, np.quantile(known, [0.25, 0.5, 0.75]))
                names = " | ".join(pairs[pair])
                rows.append([names, REGION_NAMES[region], median, f"{low} to {high}", known.size])
    return pd.DataFrame(rows, columns=["Classes", "Region", "Median θ", "Middle half", "Images"])


def hazard_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table of `hazards` as text for people, from the smallest p."""
    rows = []
    for row in table.sort_values("p", kind="stable").to_dict("records"):
        numbers = ["", ""]
        if np.isfinite(row["coef"]):
            interval = f"{ratio_text(row['low'])} to {ratio_text(row['high'])}"
            numbers = [ratio_text(row["hazard_ratio"]), interval]
        tests = [p_text(row[name]) for name in ("p", "p_adjusted", "proportional_p")]
        rows.append([*_names(row), *numbers, *tests, row["patients"], row["note"]])
    columns = "Classes,Region,Hazard ratio,95% interval,p,Corrected p,PH p,Patients,Note"
    return pd.DataFrame(rows, columns=columns.split(","))


def group_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table of `compare` as text for people, from the smallest p."""
    groups = [name[7:-1] for name in table.columns if name.startswith("median[")]
    rows = []
    for row in table.sort_values("p", kind="stable").to_dict("records"):
        medians = [
            f"{signed(row[f'median[{name}]'])} ({count})"
            if (count := row[f"patients[{name}]"])
            else ""
            for name in groups
        ]
        area = "" if np.isnan(row["auc"]) else f"{row['auc']:.2f}"
        tests = p_text(row["p"]), p_text(row["p_adjusted"])
        rows.append([*_names(row), *medians, area, *tests, row["note"]])
    heads = [f"{name}: median θ (patients)" for name in groups]
    return pd.DataFrame(
        rows, columns=["Classes", "Region", *heads, "AUC", "p", "Corrected p", "Note"]
    )


def skipped_text(study: xr.Dataset) -> pd.DataFrame:
    """The images that were skipped, and why."""
    table = pd.DataFrame(
        {
            "Image": study["image"].values,
            "Patient": study["image_patient"].values,
            "Reason": study["reason"].values,
        }
    )
    return table.iloc[np.flatnonzero(study["state"].values == "skipped")]


def _names(row: dict[Hashable, str]) -> tuple[str, str]:
    return f"{row['class_a']} | {row['class_b']}", REGION_NAMES[row["region"]]


def _subject(row: pd.Series) -> str:
    where = "" if row["region"] == "whole" else f" in the {REGION_NAMES[row['region']]}"
    return f"{row['class_a']} and {row['class_b']}{where}"


def _corrected(row: pd.Series, count: int) -> str:
    return p_phrase(row["p_adjusted"]) + f" after correcting for {count} tests" * (count > 1)


def _survival(study: xr.Dataset) -> str:
    table = hazards(study)
    tested = table.dropna(subset="p").sort_values("p")
    if tested.empty:
        return f"No θ could be tested against survival. {table['note'].iloc[0]}"
    best, found = tested.iloc[0], int((tested["p_adjusted"] < 0.05).sum())
    adjusted = ", ".join(["the two classes' shares", *settings_of(study)["covariates"]])
    figures = (
        f"hazard ratio {ratio_text(best['hazard_ratio'])} for one unit of θ, 95% interval "
        f"{ratio_text(best['low'])} to {ratio_text(best['high'])}, "
        f"{_corrected(best, len(tested))}; adjusted for {adjusted}"
    )
    if not found:
        nearest = f"Nearest: {_subject(best)} ({figures}). {best['note']}".strip()
        return f"No θ is clearly linked with survival. {nearest}"
    return (
        f"More mixing of {_subject(best)} goes with {'shorter' if best['coef'] > 0 else 'longer'} "
        f"survival ({figures}). {best['note']}".strip()
        + f" {found - 1} more θ pass the test too." * (found > 1)
    )


def _groups(study: xr.Dataset) -> str:
    tested, name = compare(study).dropna(subset="p").sort_values("p"), settings_of(study)["group"]
    if tested.empty:
        return f"Too few patients have a θ to compare them by {name}."
    best = tested.iloc[0]
    figures = f"{_subject(best)} ({_corrected(best, len(tested))})"
    if best["p_adjusted"] < 0.05:
        return f"By {name}, patients differ most clearly in the θ of {figures}. {_extremes(best)}"
    return f"No θ clearly differs by {name}. Nearest: {figures}."


def _extremes(row: pd.Series) -> str:
    medians = row.filter(like="median[").dropna().astype(float).sort_values()
    low, high = (f"{signed(medians[name])} for {name[7:-1]}" for name in medians.index[[0, -1]])
    return f"Its median runs from {low} to {high}."
