"""The numbers behind the Cohort page's plots, for the pair and the groups that it shows."""

from functools import partial

import pandas as pd
import xarray as xr

from terrazzo import cohort
from terrazzo.cohort import parts
from terrazzo.cohort.feature_tables import is_pair, measured
from terrazzo.cohort.overview import Shown
from terrazzo.cohort.summaries import outcome_table
from terrazzo.cohort.units import units_of
from terrazzo.outputs import File
from terrazzo.plots.cohort.report import PATIENT_GROUP


def shown_tables(study: xr.Dataset, shown: Shown | None) -> dict[str, File]:
    files = {}
    if shown is not None and shown.pair is not None:
        names = " and ".join(shown.pair)
        files["pair_patients.csv"] = File(
            f"Each patient's value for {names}.", partial(_points, study, shown)
        )
        if parts.has(study, "neighbours"):
            files["pair_distances.csv"] = File(
                f"Each patient's enrichment of {names}, at each radius.",
                partial(cohort.distance_curves, study, shown.pair),
            )
        if "time" in study:
            files["pair_curves.csv"] = File(
                f"The Kaplan-Meier curves for {names}, split at the median.",
                lambda: _named(cohort.kaplan_meier(_halves(study, shown)), shown),
            )
    if PATIENT_GROUP in study:
        groups = outcome_table(study).assign(group=study[PATIENT_GROUP].values)
        groups = groups.astype({"group": "Int64"})
        files["patient_groups.csv"] = File("The groups of patients with like θ.", lambda: groups)
        if "time" in study:
            files["patient_curves.csv"] = File(
                "Those groups' Kaplan-Meier curves.", partial(cohort.kaplan_meier, groups)
            )
    return files


def _halves(study: xr.Dataset, shown: Shown) -> pd.DataFrame:
    return cohort.halves(study, pair=shown.pair, region=shown.region, measure=shown.measure)


def _points(study: xr.Dataset, shown: Shown) -> pd.DataFrame:
    assert shown.pair is not None
    measure, units = str(shown.measure), units_of(study, "group")
    found = measured(study, measure, units, [shown.region])
    table = units.labels.assign(value=found.values[is_pair(found.names, measure, shown.pair)][0])
    if "time" in study:
        halves = _halves(study, shown).set_index("patient").rename(columns={"group": "half"})
        table = table.join(halves[["time", "event", "half"]], on="patient")
    return _named(table, shown)


def _named(table: pd.DataFrame, shown: Shown) -> pd.DataFrame:
    first, second = shown.pair or ("", "")
    return table.assign(measure=shown.measure, region=shown.region, class_a=first, class_b=second)
