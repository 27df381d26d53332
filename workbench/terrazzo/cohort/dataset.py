"""Gather the images' records into the Dataset that is a cohort's result."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.cohort.measure import Measure, Record
from terrazzo.cohort.survey import Survey
from terrazzo.io.results import provenance


def to_dataset(
    survey: Survey,
    measure: Measure,
    records: Mapping[tuple[str, str], Record],
    settings: Mapping[str, Any],
    *,
    stopped: bool,
) -> xr.Dataset:
    """Build a result from the records by image and kind of fit. See docs/cohort.md."""
    entries, kinds = sorted(survey.entries, key=lambda entry: entry.name), measure.fits
    fits = []
    for entry in entries:
        found = [records[entry.name, kind] for kind in kinds if (entry.name, kind) in records]
        fits.append(found if len(found) == len(kinds) and not entry.fault else [])
    state = [
        "fitted" if found else "skipped" if entry.fault else "waiting"
        for entry, found in zip(entries, fits, strict=True)
    ]
    converged = [bool(found) and all(fit["converged"] for fit in found) for found in fits]
    files = [[str(fit.get("fit_file", "")) for fit in found] or [""] * len(kinds) for found in fits]
    inputs = json.dumps([(entry.name, entry.patient, entry.digest) for entry in entries])
    measured = measure.variables(fits, [bool(entry.fault) for entry in entries], survey.classes)
    return xr.Dataset(
        {
            **measured.data_vars,
            "state": ("image", state),
            "reason": ("image", np.array([entry.reason for entry in entries], object)),
            "converged": ("image", converged),
            "cells": (
                ("image", "cell_class"),
                [[entry.counts.get(name, 0) for name in survey.classes] for entry in entries],
            ),
            "fit_file": (("image", "fit"), np.array(files, object)),
            "cells_hash": ("image", np.array([entry.digest for entry in entries], object)),
        },
        coords={
            "image": [entry.name for entry in entries],
            "image_patient": ("image", [entry.patient for entry in entries]),
            "image_slide": ("image", [entry.slide for entry in entries]),
            "patient": sorted({entry.patient for entry in entries} - {""}),
            "cell_class": survey.classes,
            **measured.coords,
        },
        attrs={
            **provenance("cohort", settings, hashlib.sha256(inputs.encode()).hexdigest()),
            **survey.input_names,
            "unit": survey.unit,
            "y_down": int(survey.y_down),
            "spacing": float(settings["spacing"]),
            "notes": json.dumps(survey.notes),
            **_ending(state, sum(converged), measure, stopped),
            "sampler_version": measure.version,
        },
    )


def _ending(
    state: list[str], n_converged: int, measure: Measure, stopped: bool
) -> dict[str, str | int]:
    fitted, skipped, waiting = map(state.count, ("fitted", "skipped", "waiting"))
    length, until_converged = measure.iterations
    verdict = f"Fitted {fitted:,} of {len(state):,} images"
    verdict += f", and skipped {skipped:,}." if skipped else "."
    if n_converged < fitted:
        verdict += f" {fitted - n_converged:,} had not converged after {length:,} iterations."
    elif fitted:
        verdict += " Every fit converged."
    if waiting:
        status = "stopped" if stopped else "running"
        verdict = f"{'Stopped' if stopped else 'Running'}, with {waiting:,} to go. {verdict}"
    elif not until_converged:
        status = "completed"
    else:
        status = "converged" if n_converged == fitted else "capped"
    converged = int(n_converged == fitted and not waiting)
    return {"status": status, "converged": converged, "verdict": verdict}
