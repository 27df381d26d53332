"""Tidy tables that are read off a cohort's result."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, listing, require_choice
from terrazzo.io import results
from terrazzo.io.results import require_method, settings_of
from terrazzo.outcomes.pooling import pool
from terrazzo.outcomes.regression import Z_95
from terrazzo.outcomes.settings import Level
from terrazzo.potts.estimability import BORROWED
from terrazzo_kernels.arrays import Doubles, Integers, Mask

Pair = tuple[str, str] | int | None


def summary(study: xr.Dataset, *, by: str = "image") -> pd.DataFrame:
    """Tabulate θ for each image, region and pair. docs/potts.md says how to read its sign.

    Args:
        study: A cohort's result.
        by: "image", or "patient" to pool each patient's images, allowing for their uncertainty.

    Returns:
        By image, the columns image, patient, slide, those of `terrazzo.potts.summary`, and the
        neighbour `mixing` score on the rows of the whole image. Skipped images have rows too. By
        patient, the columns patient, region, class_a, class_b, mean, sd, low, high, images (how
        many had an estimate that does not rest on other pairs) and spacing.
    """
    require_method(study, "cohort")
    require_choice("by", by, Level)
    shape = study.sizes[by], study.sizes["region"], study.sizes["pair"]
    row, region, pair = np.indices(shape).reshape(3, -1)
    names = {
        "region": study["region"].values[region],
        "class_a": study["class_a"].values[pair],
        "class_b": study["class_b"].values[pair],
    }
    if by == "patient":
        pooled = np.array([pooled_theta(study, *place) for place in np.ndindex(shape[1:])])
        mean, sd, count = pooled.transpose(1, 2, 0).reshape(3, -1)
        table = pd.DataFrame({"patient": study["patient"].values[row], **names})
        interval = {"low": mean - Z_95 * sd, "high": mean + Z_95 * sd}
        return table.assign(
            mean=mean, sd=sd, **interval, images=count.astype(int), spacing=theta_spacing(study)
        )
    notes = study["note_text"].values.astype(object)[study["note_code"].values.ravel()]
    reasons = study["reason"].values.astype(object)[row]
    mixing = study["mixing"].values[row, pair]
    return pd.DataFrame(
        {
            **{name: values[row] for name, values in identity_columns(study).items()},
            **names,
            "mean": study["theta"].values.ravel(),
            **{name: study[f"theta_{name}"].values.ravel() for name in ("sd", "low", "high")},
            **{name: study[name].values.ravel() for name in ("r_hat", "ess", "estimable")},
            "note": np.where(reasons == "", notes, "skipped: " + reasons),
            "spacing": theta_spacing(study),
            "mixing": np.where(names["region"] == "whole", mixing, np.nan),
        }
    )


def outcome_table(study: xr.Dataset) -> pd.DataFrame:
    """The patients, with whatever `add_outcomes` gave them."""
    table = pd.DataFrame({"patient": study["patient"].values.astype(object)})
    if "time" in study:
        table = table.assign(time=study["time"].values, event=study["event"].values)
        table[list(study["covariate"].values)] = study["covariates"].values
        meaning = events_read(study)[1]
        table.attrs = {"checked": True, "event": {"column": "event", "meaning": meaning}}
    if "group" in study:
        groups = pd.Series(study["group"].values.astype(object))
        table["group"] = groups.where(groups != "")
    return table


def events_read(study: xr.Dataset) -> tuple[int, str]:
    """Count the events of the patients who have a time, and say what meant one."""
    events = study["event"].values[study["time"].notnull()]
    # Results of the first release know only the options that were given.
    settings = settings_of(study)
    value = "1, yes or dead" if settings.get("event_value") is None else settings["event_value"]
    meaning = study["event"].attrs.get("meaning", f"{settings.get('event', 'event')} = {value}")
    return int(np.nansum(events)), str(meaning)


def notes(study: xr.Dataset) -> list[str]:
    """What was assumed or left out, such as ids that matched nothing.

    Args:
        study: A cohort's result.
    """
    require_method(study, "cohort")
    return [*results.notes(study), *json.loads(study.attrs.get("outcome_notes", "[]"))]


def class_pairs(study: xr.Dataset) -> list[tuple[str, str]]:
    return list(
        zip(study["class_a"].values.tolist(), study["class_b"].values.tolist(), strict=True)
    )


def pair_labels(study: xr.Dataset) -> list[str]:
    return [f"{first}|{second}" for first, second in class_pairs(study)]


def find_pair(study: xr.Dataset, pair: Pair) -> int:
    """The index of two classes, in either order. None is the pair most often estimable."""
    if pair is None:
        return int(ranked_pairs(study)[0])
    if isinstance(pair, int | np.integer):
        return int(pair)
    for index, names in enumerate(class_pairs(study)):
        if sorted(names) == sorted(map(str, pair)):
            return index
    raise InputError(
        f"{pair!r} is not two of the classes {listing(study['cell_class'].values, 32)}."
    )


def find_region(study: xr.Dataset, region: str) -> int:
    regions = list(study["region"].values)
    if region not in regions:
        raise InputError(f"This cohort has θ for {listing(regions)}, not for {region!r}.")
    return regions.index(region)


def ranked_pairs(study: xr.Dataset) -> Integers:
    """The pairs, from the one that most images have a whole-image θ for."""
    return np.argsort(-study["estimable"].values[:, -1].sum(axis=0), kind="stable")


def measured(study: xr.Dataset) -> Mask:
    """Mark the images that count. In formats 1 and 2, those are the ones with a θ."""
    return study["measured"].values if "measured" in study else study["state"].values == "fitted"


def patient_codes(study: xr.Dataset) -> Integers:
    """Each image's place among the patients; −1 if it has no patient, or no measure took it."""
    codes = pd.Index(study["patient"].values).get_indexer(pd.Index(study["image_patient"].values))
    return np.where(measured(study), codes, -1)


def patient_totals(study: xr.Dataset, values: np.ndarray) -> np.ndarray:
    codes = patient_codes(study)
    totals = np.zeros((study.sizes["patient"], *values.shape[1:]), values.dtype)
    np.add.at(totals, codes[codes >= 0], values[codes >= 0])
    return totals


def theta_spacing(study: xr.Dataset) -> float:
    return float(study["theta"].attrs.get("spacing", study.attrs["spacing"]))


def own_theta(study: xr.Dataset, place: Any) -> tuple[Doubles, Doubles]:
    """Index θ and its sd. A borrowed θ is NaN: a test of it would be one of its classes' others."""
    borrowed = np.array([BORROWED in note for note in study["note_text"].values])
    lost = borrowed[study["note_code"].values[place]]
    mean, sd = (np.where(lost, np.nan, study[name].values[place]) for name in ("theta", "theta_sd"))
    return mean, sd


def pooled_theta(study: xr.Dataset, region: int, pair: int) -> tuple[Doubles, Doubles, Integers]:
    """Each patient's θ, its standard error, and the count of images behind it."""
    codes, n_patients = patient_codes(study), study.sizes["patient"]
    mean, sd = own_theta(study, (slice(None), region, pair))
    known = (codes >= 0) & np.isfinite(mean)
    pooled = pool(mean[known], sd[known], codes[known], n_patients)
    return *pooled, np.bincount(codes[known], minlength=n_patients)


def share_columns(study: xr.Dataset, counts: Integers) -> dict[str, Doubles]:
    totals = counts.sum(axis=1)
    shares = counts.T / np.where(totals > 0, totals, np.nan)
    return dict(zip((f"share[{name}]" for name in study["cell_class"].values), shares, strict=True))


def identity_columns(study: xr.Dataset) -> dict[str, np.ndarray]:
    stored = {"image": "image", "patient": "image_patient", "slide": "image_slide"}
    return {name: study[coordinate].values.astype(object) for name, coordinate in stored.items()}
