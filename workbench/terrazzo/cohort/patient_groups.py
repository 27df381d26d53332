"""Groups of patients with like θ, as a study keeps them."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo import mixture
from terrazzo.cohort import parts
from terrazzo.cohort.summaries import outcome_table
from terrazzo.io.results import notes
from terrazzo.mixture.outputs import with_groups
from terrazzo.run import Progress

PATIENT_GROUP = "patient_group"  # the variable: from 1, or NaN for a patient in none


def add_patient_groups(
    study: xr.Dataset, k: int, *, seed: int | None = 0, progress: Progress = True
) -> xr.Dataset:
    """Return a copy of a cohort's result with its patients grouped by their θ, blind to outcomes.

    The report then shows the groups and their survival. See `terrazzo.mixture.group_patients`.

    Args:
        study: A cohort's result, with θ.
        k: The number of groups. Choose it before you look at survival.
        seed: The same seed gives the same groups.
        progress: True for a bar, False for silence, or a function that takes each `Status`.
    """
    parts.require(study, "theta")
    return with_clusters(study, mixture.group_patients(study, seed=seed, progress=progress), k)


def with_clusters(study: xr.Dataset, clustered: xr.Dataset, k: int) -> xr.Dataset:
    """Keep `k` groups of a result of `group_patients`, and what it says of how real they are."""
    groups = mixture.clusters(clustered, k).reindex(study["patient"].values).to_numpy(float)
    said = [*mixture.describe(with_groups(clustered, k)), *notes(clustered)]
    said += [clustered.attrs["verdict"]] * (not clustered.attrs["converged"])
    return study.assign({PATIENT_GROUP: ("patient", groups, {"findings": json.dumps(said)})})


def with_blank_groups(study: xr.Dataset) -> xr.Dataset:
    """Mark groups as asked for, so that a study has their files from the start."""
    return study.assign({PATIENT_GROUP: ("patient", np.full(study.sizes["patient"], np.nan))})


def group_count(study: xr.Dataset) -> int:
    return int(study[PATIENT_GROUP].fillna(0).values.max()) if PATIENT_GROUP in study else 0


def group_sentences(study: xr.Dataset) -> list[str]:
    """What the clustering found. Earlier releases kept only the groups."""
    return list(json.loads(study[PATIENT_GROUP].attrs.get("findings", "[]")))


def grouped_outcomes(study: xr.Dataset) -> pd.DataFrame:
    """Each patient's group and any follow-up, as `kaplan_meier` takes them."""
    table = outcome_table(study).filter(["patient", "time", "event"])
    table.insert(1, "group", pd.Series(study[PATIENT_GROUP].values, dtype="Int64"))
    return table


def group_table(study: xr.Dataset) -> pd.DataFrame:
    """`grouped_outcomes`, with the mean θ of each pair by which the patients were grouped."""
    means = mixture.interaction_profiles(study).mean("replicate")
    columns = [f"θ[{pair}]" for pair in means["condition"].values]
    profiles = pd.DataFrame(means.values, means["gene"].values, columns)
    return grouped_outcomes(study).join(profiles, on="patient")
