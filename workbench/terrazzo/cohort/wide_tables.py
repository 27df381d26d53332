"""A study as one row an image, or a patient, with a column for each feature."""

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort import feature_tables, parts
from terrazzo.cohort.measures import as_study
from terrazzo.cohort.summaries import (
    identity_columns,
    outcome_table,
    pair_labels,
    patient_totals,
    pooled_theta,
    share_columns,
)
from terrazzo.cohort.units import Units, units_of
from terrazzo_kernels.arrays import Doubles


def image_table(study: xr.Dataset) -> pd.DataFrame:
    """One row an image: its state, cells, AOI share, and the measures that the study has.

    Their columns are named `share[a]`, `enrichment[a|b]`, `nearest[a|b]` (the log of the distance
    over its shuffled value), `mixing[a|b]`, `niche[name]`, `hot_spots[a count]`, `hot_spots[a
    area]`, `whole[a|b]` (θ) and `whole[a|b]_sd`, and likewise `aoi[a|b]` and `background[a|b]`.
    They can be the terms of `survival`.

    Args:
        study: A cohort's result, or a neighbours or a niches result.
    """
    study = as_study(study)
    counts, places = study["cells"].values, np.arange(study.sizes["image"])
    columns = {
        **identity_columns(study),
        **{name: study[name].values for name in ("state", "reason", "converged")},
        "cells": counts.sum(axis=1),
        "aoi_share": study["aoi_share"].values,
        **share_columns(study, counts),
        **_features(study, Units(places, places, pd.DataFrame())),
    }
    mixing, theta, sd = (study[name].values for name in ("mixing", "theta", "theta_sd"))
    regions = _regions(study)
    for pair, name in enumerate(pair_labels(study)):
        columns[f"mixing[{name}]"] = mixing[:, pair]
        for index, region in enumerate(regions):
            columns[f"{region}[{name}]"] = theta[:, index, pair]
            columns[f"{region}[{name}]_sd"] = sd[:, index, pair]
    return pd.DataFrame(columns)


def patient_table(study: xr.Dataset) -> pd.DataFrame:
    """One row a patient, with the columns of `image_table` pooled over its images.

    After `add_outcomes`, it also has time, event, group and the covariates.

    Args:
        study: A cohort's result, or a neighbours or a niches result.
    """
    study = as_study(study)
    counts, units = patient_totals(study, study["cells"].values), units_of(study, "patient")
    sizes = study["cells"].values.sum(axis=1, keepdims=True)
    columns = {
        "images": patient_totals(study, np.ones(sizes.size, int)),
        "cells": counts.sum(axis=1),
        "aoi_share": units.mean(study["aoi_share"].values[:, None], sizes)[0],
        **share_columns(study, counts),
        **_features(study, units),
    }
    mixing, regions = units.mean(study["mixing"].values, sizes), _regions(study)
    for pair, name in enumerate(pair_labels(study)):
        columns[f"mixing[{name}]"] = mixing[pair]
        for index, region in enumerate(regions):
            mean, sd, _ = pooled_theta(study, index, pair)
            columns |= {f"{region}[{name}]": mean, f"{region}[{name}]_sd": sd}
    table = pd.concat([outcomes := outcome_table(study), pd.DataFrame(columns)], axis=1)
    # Users add columns of their own to this table, which then need checking.
    table.attrs = {name: value for name, value in outcomes.attrs.items() if name != "checked"}
    return table


def _features(study: xr.Dataset, units: Units) -> dict[str, Doubles]:
    columns: dict[str, Doubles] = {}
    for measure in feature_tables.measures_of(study):
        if measure not in ("share", "theta"):
            found = feature_tables.measured(study, measure, units, ["whole"])
            names = (f"{measure}[{name}]" for name in found.names["feature"])
            columns |= dict(zip(names, found.values, strict=True))
    return columns


def _regions(study: xr.Dataset) -> list[str]:
    return list(study["region"].values) if parts.has(study, "theta") else []
