"""Gather the images' records into the Dataset that is a cohort's result."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.cohort.records import STATISTICS, Record
from terrazzo.cohort.survey import Entry, Survey
from terrazzo.io.results import provenance

THETA_VARIABLES = dict(
    zip(STATISTICS, ("theta", "theta_sd", "theta_low", "theta_high", "r_hat", "ess"), strict=True)
)
_BY_THETA, _BY_SITE = ("image", "region", "pair"), ("image", "map_row", "map_column")


def to_dataset(
    survey: Survey,
    records: Mapping[tuple[str, int], Record],
    options: Mapping[str, Any],
    *,
    stopped: bool,
) -> xr.Dataset:
    """Build a result from the records by image and count of regions. See docs/cohort.md."""
    entries, names = sorted(survey.entries, key=lambda entry: entry.name), np.array(survey.classes)
    kinds = [2, 1] if options["regions"] == 2 else [1]
    fits = []
    for entry in entries:
        found = [records[entry.name, kind] for kind in kinds if (entry.name, kind) in records]
        fits.append(found if len(found) == len(kinds) and not entry.reason else [])
    state = [
        "fitted" if found else "skipped" if entry.reason else "waiting"
        for entry, found in zip(entries, fits, strict=True)
    ]
    converged = [bool(found) and all(fit["converged"] for fit in found) for found in fits]
    regions = ["background", "aoi", "whole"] if 2 in kinds else ["whole"]
    first, second = np.triu_indices(names.size, 1)
    files = [[str(fit.get("fit_file", "")) for fit in found] or [""] * len(kinds) for found in fits]
    inputs = json.dumps([(entry.name, entry.patient, entry.digest) for entry in entries])
    study = xr.Dataset(
        {
            **_interactions(entries, fits, survey.classes, len(regions)),
            **_maps(fits, survey.classes),
            "state": ("image", state),
            "reason": ("image", np.array([entry.reason for entry in entries], object)),
            "converged": ("image", converged),
            "cells": (
                ("image", "cell_class"),
                [[entry.counts.get(name, 0) for name in survey.classes] for entry in entries],
            ),
            "aoi_share": ("image", [(found or [{}])[0].get("aoi_share", np.nan) for found in fits]),
            "fit_file": (("image", "fit"), np.array(files, object)),
        },
        coords={
            "image": [entry.name for entry in entries],
            "image_patient": ("image", [entry.patient for entry in entries]),
            "image_slide": ("image", [entry.slide for entry in entries]),
            "patient": sorted({entry.patient for entry in entries} - {""}),
            "region": regions,
            "class_a": ("pair", names[first]),
            "class_b": ("pair", names[second]),
            "cell_class": names,
            "fit": kinds,
        },
        attrs={
            **provenance("cohort", options, hashlib.sha256(inputs.encode()).hexdigest()),
            **survey.input_names,
            "unit": survey.unit,
            "y_down": int(survey.y_down),
            "spacing": float(options["spacing"]),
            "notes": json.dumps(survey.notes),
            **_ending(state, sum(converged), options, stopped),
        },
    )
    study["theta"].attrs["description"] = "Positive: the classes mix. Negative: they keep apart."
    return study


def _interactions(
    entries: list[Entry], fits: list[list[Record]], classes: list[str], n_regions: int
) -> dict[str, Any]:
    first, second = np.triu_indices(len(classes), 1)
    shape = len(entries), n_regions, first.size
    theta, mixing = np.full((*shape, len(STATISTICS)), np.nan), np.full(shape[::2], np.nan)
    # Notes repeat, so each is kept once. A note's code is its place in `texts`.
    codes, texts = np.zeros(shape, np.int32), {"": 0}

    def code(text: str) -> int:
        return texts.setdefault(text, len(texts))

    for index, (entry, found) in enumerate(zip(entries, fits, strict=True)):
        if not found:
            codes[index] = code("the image was skipped" if entry.reason else "not fitted yet")
            continue
        present = np.isin(classes, found[0]["classes"])
        for absent in np.flatnonzero(~present):
            missing = f"{classes[absent]} is missing from the image"
            codes[index][:, (first == absent) | (second == absent)] = code(missing)
        # Both lists of classes are sorted, so an image's pairs are in the cohort's order.
        pairs = present[first] & present[second]
        theta[index][:, pairs] = np.concatenate([fit["theta"] for fit in found])
        notes = np.concatenate([fit["note"] for fit in found]).tolist()
        codes[index][:, pairs] = [list(map(code, row)) for row in notes]
        mixing[index, pairs] = found[-1]["mixing"]
    return {
        **{name: (_BY_THETA, theta[..., at]) for at, name in enumerate(THETA_VARIABLES.values())},
        "estimable": (_BY_THETA, np.isfinite(theta[..., 0])),
        "note_code": (_BY_THETA, codes),
        "note_text": ("note", np.array(list(texts), object)),
        "mixing": (("image", "pair"), mixing),
    }


def _maps(fits: list[list[Record]], classes: list[str]) -> dict[str, Any]:
    shape = np.max([(2, 2), *(found[0]["class_map"].shape for found in fits if found)], axis=0)
    class_map, aoi_map = np.full((2, len(fits), *shape), -1, np.int8)
    frames = np.full((len(fits), 3), np.nan)
    for index, found in enumerate(fits):
        if found:
            fit = found[0]
            place = index, *map(slice, fit["class_map"].shape)
            labels = np.array([*map(classes.index, fit["classes"].tolist()), -1])
            class_map[place], aoi_map[place] = labels[fit["class_map"]], fit.get("aoi_map", -1)
            frames[index] = fit["map_frame"]
    return {
        "class_map": (_BY_SITE, class_map),
        "aoi_map": (_BY_SITE, aoi_map),
        **{
            name: ("image", frames[:, at]) for at, name in enumerate(("map_y", "map_x", "map_step"))
        },
    }


def _ending(
    state: list[str], n_converged: int, options: Mapping[str, Any], stopped: bool
) -> dict[str, str | int]:
    fitted, skipped, waiting = map(state.count, ("fitted", "skipped", "waiting"))
    verdict = f"Fitted {fitted:,} of {len(state):,} images"
    verdict += f", and skipped {skipped:,}." if skipped else "."
    if n_converged < fitted:
        length = options["iterations"] or options["max_iterations"]
        verdict += f" {fitted - n_converged:,} had not converged after {length:,} iterations."
    elif fitted:
        verdict += " Every fit converged."
    if waiting:
        status = "stopped" if stopped else "running"
        verdict = f"{'Stopped' if stopped else 'Running'}, with {waiting:,} to go. {verdict}"
    elif options["iterations"]:
        status = "completed"
    else:
        status = "converged" if n_converged == fitted else "capped"
    converged = int(n_converged == fitted and not waiting)
    return {"status": status, "converged": converged, "verdict": verdict}
