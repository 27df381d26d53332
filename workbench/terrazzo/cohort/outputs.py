"""The tables of a cohort. Its images' own files are in `exports`.

Its view may hold `shown`, the settled pair that a page draws. By default, that is the report's.
A study has all its files from the start, so that no stale one can be left.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import pandas as pd
import xarray as xr

from terrazzo.cohort import plotted
from terrazzo.cohort.comparisons import compare, hazards
from terrazzo.cohort.exports import AOI
from terrazzo.cohort.feature_tables import hot_spot_table
from terrazzo.cohort.overview import Shown, settled, tests_of
from terrazzo.cohort.parts import has, result_of, standings
from terrazzo.cohort.patient_groups import PATIENT_GROUP, group_count, group_table, grouped_outcomes
from terrazzo.cohort.summaries import outcome_table, summary
from terrazzo.cohort.wide_tables import image_table, patient_table
from terrazzo.errors import InputError, Option
from terrazzo.outcomes.curves import kaplan_meier
from terrazzo.outputs import Content, File, Output, Outputs, View, outputs_of

_When = Callable[[xr.Dataset], bool]


def _or_why(table: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """A plot may be empty, as when no patient has both a value and a time. Its file says why."""
    try:
        return table()
    except InputError as error:
        return _note(error.worded(Option.in_words))


def _note(text: str) -> pd.DataFrame:
    return pd.DataFrame({"note": [text]})


def _of_measure(
    name: str, measure: str, about: str, table: Callable[[xr.Dataset], Content]
) -> Output:
    def make(study: xr.Dataset, _: object) -> Content:
        if has(study, measure):
            return table(study)
        state, reason = standings(study)[measure]
        return _note(f"{state}: {reason or 'the run has not come so far'}")

    return Output(name, about, make, when=lambda study: measure in standings(study))


def _of_method(name: str, measure: str, own_name: str, about: str) -> Output:
    def table(study: xr.Dataset) -> Content:
        return outputs_of(measure)(result_of(study, measure))[own_name].make()

    return _of_measure(name, measure, about, table)


def _of_pair(
    name: str, about: str, table: Callable[[xr.Dataset, Shown], pd.DataFrame], when: _When
) -> Output:
    def worded(_: xr.Dataset, view: View) -> str:
        shown = view.get("shown")
        return about.format(" and ".join(shown.pair) if shown else "the leading pair")

    def make(study: xr.Dataset, view: View) -> Content:
        if (shown := view.get("shown") or view["leading"]()) is None:
            return _note("No pair of classes has been measured.")
        return _or_why(lambda: table(study, shown))

    return Output(name, worded, make, when)


def _of_patient_groups(
    name: str, about: str, table: Callable[[xr.Dataset], pd.DataFrame], *needs: str
) -> Output:
    def make(study: xr.Dataset, _: object) -> Content:
        if not group_count(study):
            return _note("The patients have not been grouped.")
        return _or_why(lambda: table(study))

    return Output(name, about, make, lambda study: {PATIENT_GROUP, *needs} <= set(study))


def _has_pairs(study: xr.Dataset) -> bool:
    return bool({"neighbours", "theta"} & set(standings(study)))


def _about_summary(study: xr.Dataset, _: object) -> str:
    if has(study, "theta"):
        return "θ for each image, region and pair."
    return "Any mixing scores. Its θ are blank."


class _WithLeadingPair(Outputs):
    """Finding that pair takes all the tests, so its files share it."""

    def __call__(self, result: xr.Dataset, **view: Any) -> dict[str, File]:
        leading = cache(lambda: settled(result, tests_of(result), Shown()))
        return super().__call__(result, **view, leading=leading)


outputs = _WithLeadingPair(
    Output(
        "survival.csv",
        "The hazard ratio of each feature, with p and q.",
        lambda study, _: hazards(study),
        when=lambda study: "time" in study,
    ),
    Output(
        "groups.csv",
        "The tests between the groups, with p and q.",
        lambda study, _: compare(study),
        when=lambda study: "group" in study,
    ),
    Output("summary.csv", _about_summary, lambda study, _: summary(study)),
    _of_method(
        "neighbours.csv",
        "neighbours",
        "summary.csv",
        "Enrichment and nearest distances, for each image and pair.",
    ),
    _of_method("niches.csv", "niches", "summary.csv", "Each niche's mix of classes."),
    _of_method("niche_shares.csv", "niches", "shares.csv", "Each niche's share of each image."),
    _of_measure(
        "hot_spots.csv", "hot_spots", "Hot spots, for each image and class.", hot_spot_table
    ),
    Output(
        "by_image.csv",
        "One row an image, with the reason for any skip.",
        lambda study, _: image_table(study),
    ),
    Output(
        "by_patient.csv",
        "One row a patient, pooled over its images.",
        lambda study, _: patient_table(study),
    ),
    Output(
        "by_group.csv",
        "One row for each patient in each group of images.",
        lambda study, _: plotted.by_group(study),
        when=lambda study: "image_group" in study,
    ),
    Output(
        "medians.csv",
        "Each feature's quartiles over the patients.",
        lambda study, _: plotted.medians(study),
    ),
    Output(
        "group_curves.csv",
        "The groups' Kaplan-Meier curves.",
        lambda study, _: _or_why(lambda: kaplan_meier(outcome_table(study))),
        when=lambda study: "time" in study and "group" in study and any(study["group"].values),
    ),
    _of_pair(
        "pair_patients.csv", "Each patient's value for {}.", plotted.pair_patients, _has_pairs
    ),
    _of_pair(
        "pair_distances.csv",
        "Each patient's enrichment of {}, at each radius.",
        plotted.pair_distances,
        lambda study: "neighbours" in standings(study),
    ),
    _of_pair(
        "pair_curves.csv",
        "The Kaplan-Meier curves for {}, split at the median.",
        plotted.pair_curves,
        lambda study: _has_pairs(study) and "time" in study,
    ),
    _of_patient_groups("patient_groups.csv", "The groups of patients with like θ.", group_table),
    _of_patient_groups(
        "patient_curves.csv",
        "Those groups' Kaplan-Meier curves.",
        lambda study: kaplan_meier(grouped_outcomes(study)),
        "time",
    ),
    folders=[AOI],
)
