"""Group a cohort's patients by their interaction profiles, with their images as replicates.

A study is read by the variables that docs/cohort.md lists.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, listing
from terrazzo.io.results import require_method, settings_of
from terrazzo.mixture.fitting import fit
from terrazzo.mixture.profiles import DIMENSIONS
from terrazzo.mixture.summaries import clusters
from terrazzo.run import Progress

_FEWEST_PATIENTS = 3


def interaction_profiles(study: xr.Dataset, *, region: str = "whole") -> xr.DataArray:
    """Each image's θ, as `fit` takes it: patients for genes, and pairs of classes for conditions.

    A θ that is not estimable is missing. Pairs that fewer than three patients have are left out,
    and so are patients who have no other.

    Args:
        study: A cohort's result, with θ.
        region: Which θ: "whole", "aoi" or "background".
    """
    require_method(study, "cohort")
    if region not in (regions := list(study["region"].values)):
        raise InputError(f"This cohort has θ for {listing(regions)}, not for {region!r}.")
    theta = study["theta"].values[:, regions.index(region)]
    codes = pd.Index(study["patient"].values).get_indexer(pd.Index(study["image_patient"].values))
    fitted = study["state"].values == "fitted"
    images = np.flatnonzero(fitted & (codes >= 0) & np.isfinite(theta).any(axis=1))
    replicates = pd.Series(codes[images]).groupby(codes[images]).cumcount().to_numpy()
    values = np.full(
        (study.sizes["patient"], study.sizes["pair"], replicates.max(initial=0) + 1), np.nan
    )
    values[codes[images], :, replicates] = theta[images]
    known = np.isfinite(values).any(axis=2)
    pairs = known.sum(axis=0) >= _FEWEST_PATIENTS
    if not pairs.any():
        raise InputError(
            f"Grouping needs a θ that is estimable in at least {_FEWEST_PATIENTS} patients."
        )
    patients = known[:, pairs].any(axis=1)
    names = (
        study["patient"].values.astype(object),
        (study["class_a"].astype(object) + " | " + study["class_b"].astype(object)).values,
    )
    notes = [
        f"{kind} with too few estimates are left out: {listing(labels[~kept])}."
        for kind, labels, kept in zip(("Patients", "Pairs"), names, (patients, pairs), strict=True)
        if not kept.all()
    ]
    words = {"item": "patient", "quantity": f"θ ({region})", "notes": notes}
    return xr.DataArray(
        values, dict(zip(DIMENSIONS, names, strict=False)), DIMENSIONS, attrs=words
    )[patients, pairs]


def group_patients(
    study: xr.Dataset,
    *,
    region: str = "whole",
    seed: int | None = 0,
    progress: Progress = True,
    **options: Any,
) -> xr.Dataset:
    """Cluster the `interaction_profiles`, blind to outcomes.

    Args:
        study: A cohort's result, with θ.
        region: Which θ: "whole", "aoi" or "background".
        seed, progress, options: As for `fit`.

    Returns:
        A mixture's result, with patients in place of genes.
    """
    return fit(interaction_profiles(study, region=region), seed=seed, progress=progress, **options)


def patient_groups(study: xr.Dataset, result: xr.Dataset, k: int | None = None) -> pd.DataFrame:
    """One row a patient: group, cluster, confidence, and time and event if the study has them.

    `terrazzo.cohort.kaplan_meier` and `log_rank` take it as it is.

    Args:
        study: The cohort's result.
        result: From `group_patients`.
        k: That many groups in place of the clusters, as for `clusters`.
    """
    require_method(study, "cohort")
    groups, outcomes = clusters(result, k), _follow_up(study)
    if len(strangers := groups.index.difference(outcomes.index)):
        raise InputError(f"The result is not of this cohort, which lacks {listing(strangers)}.")
    table = pd.DataFrame(
        {"group": groups, "cluster": clusters(result), "confidence": result["confidence"].values}
    )
    table = table.join(outcomes).rename_axis("patient").reset_index()
    table.attrs = outcomes.attrs
    return table


def _follow_up(study: xr.Dataset) -> pd.DataFrame:
    """By patient: time and event, if any, marked as read so that curves say what meant an event."""
    table = pd.DataFrame(index=study["patient"].values.astype(object))
    if "time" in study:
        table = table.assign(time=study["time"].values, event=study["event"].values)
        # Results of the first release know only the options that were given.
        given = settings_of(study)
        value = "1, yes or dead" if given.get("event_value") is None else given["event_value"]
        meaning = study["event"].attrs.get("meaning", f"{given.get('event', 'event')} = {value}")
        table.attrs = {"checked": True, "event": {"column": "event", "meaning": str(meaning)}}
    return table
