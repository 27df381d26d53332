"""The numbers behind a study's plots, as tables. Those of a pair take a settled `Shown`."""

import pandas as pd
import xarray as xr

from terrazzo.cohort.comparisons import halves
from terrazzo.cohort.feature_tables import distance_curves, is_pair, measured, measures_of
from terrazzo.cohort.overview import Shown
from terrazzo.cohort.text_tables import spread_table
from terrazzo.cohort.units import units_of
from terrazzo.outcomes.curves import kaplan_meier
from terrazzo_kernels.arrays import Doubles

_SPREAD = [
    "measure",
    "feature",
    "region",
    "class_a",
    "class_b",
    "patients",
    "low",
    "median",
    "high",
]


def medians(study: xr.Dataset) -> pd.DataFrame:
    """Each feature's quartiles over the patients."""
    regions = list(map(str, study["region"].values))
    # Before anything is measured, θ's blank rows still give the table its columns.
    tables = [spread_table(study, measure, regions) for measure in measures_of(study) or ["theta"]]
    table = pd.concat(tables, ignore_index=True)[_SPREAD]
    return table.rename(columns={"low": "lower_quartile", "high": "upper_quartile"})


def by_group(study: xr.Dataset) -> pd.DataFrame:
    """A row for each patient in each group of images, with `patient_table`'s names of features."""
    units, columns = units_of(study, "group"), dict[str, Doubles]()
    for measure in measures_of(study):
        found = measured(study, measure, units, list(map(str, study["region"].values)))
        kinds = found.names["region"] if measure == "theta" else measure
        columns |= dict(zip(kinds + "[" + found.names["feature"] + "]", found.values, strict=True))
    return pd.concat([units.labels, pd.DataFrame(columns)], axis=1)


def pair_patients(study: xr.Dataset, shown: Shown) -> pd.DataFrame:
    assert shown.pair is not None
    measure, units = str(shown.measure), units_of(study, "group")
    found = measured(study, measure, units, [shown.region])
    table = units.labels.assign(value=found.values[is_pair(found.names, measure, shown.pair)][0])
    if "time" in study:
        split = _halves(study, shown).set_index("patient").rename(columns={"group": "half"})
        table = table.join(split[["time", "event", "half"]], on="patient")
    return _named(table, shown)


def pair_distances(study: xr.Dataset, shown: Shown) -> pd.DataFrame:
    assert shown.pair is not None
    return _named(distance_curves(study, shown.pair), Shown(shown.pair, "enrichment"))


def pair_curves(study: xr.Dataset, shown: Shown) -> pd.DataFrame:
    return _named(kaplan_meier(_halves(study, shown)), shown)


def _halves(study: xr.Dataset, shown: Shown) -> pd.DataFrame:
    return halves(study, pair=shown.pair, region=shown.region, measure=shown.measure)


def _named(table: pd.DataFrame, shown: Shown) -> pd.DataFrame:
    first, second = shown.pair or ("", "")
    return table.assign(measure=shown.measure, region=shown.region, class_a=first, class_b=second)
