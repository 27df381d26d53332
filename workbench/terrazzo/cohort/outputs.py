"""The tables of a cohort. Its images' own files are in `exports`."""

from collections.abc import Callable

import pandas as pd
import xarray as xr

from terrazzo.cohort.comparisons import compare, hazards
from terrazzo.cohort.exports import AOI
from terrazzo.cohort.feature_tables import hot_spot_table
from terrazzo.cohort.parts import has, result_of, standings
from terrazzo.cohort.summaries import outcome_table, summary
from terrazzo.cohort.wide_tables import image_table, patient_table
from terrazzo.outcomes.curves import kaplan_meier
from terrazzo.outputs import Content, Output, Outputs, outputs_of


def _of_measure(
    name: str, measure: str, about: str, table: Callable[[xr.Dataset], Content]
) -> Output:
    """A measure's own table. It is there from the start, so no stale one can be left."""

    def make(study: xr.Dataset, _: object) -> Content:
        if has(study, measure):
            return table(study)
        state, reason = standings(study)[measure]
        return pd.DataFrame({"note": [f"{state}: {reason or 'the run has not come so far'}"]})

    return Output(name, about, make, when=lambda study: measure in standings(study))


def _of_method(name: str, measure: str, own_name: str, about: str) -> Output:
    def table(study: xr.Dataset) -> Content:
        return outputs_of(measure)(result_of(study, measure))[own_name].make()

    return _of_measure(name, measure, about, table)


outputs = Outputs(
    Output("summary.csv", "θ for each image, region and pair.", lambda study, _: summary(study)),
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
        "survival.csv",
        "The hazard ratio of each feature.",
        lambda study, _: hazards(study),
        when=lambda study: "time" in study,
    ),
    Output(
        "groups.csv",
        "Each feature, compared between the groups.",
        lambda study, _: compare(study),
        when=lambda study: "group" in study,
    ),
    Output(
        "group_curves.csv",
        "The groups' Kaplan-Meier curves.",
        lambda study, _: kaplan_meier(outcome_table(study)),
        when=lambda study: "time" in study and "group" in study and any(study["group"].values),
    ),
    folders=[AOI],
)
