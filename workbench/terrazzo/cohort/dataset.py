"""Gather a cohort's measures into the Dataset that is its result. See docs/cohort.md."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.cohort.measure import Measure, Record
from terrazzo.cohort.parts import NOUNS, Standing, with_result
from terrazzo.cohort.stages import ImageFits, WholeRun
from terrazzo.errors import InputError, Option, counted
from terrazzo.io.results import provenance
from terrazzo.tissue.inventory import input_hash, inventory
from terrazzo.tissue.survey import Survey

NOT_ASKED = "θ was not asked for"


def to_dataset(
    survey: Survey,
    runs: Sequence[WholeRun],
    fits: ImageFits,
    settings: Mapping[str, Any],
    *,
    stopped: bool,
) -> xr.Dataset:
    standings = {"shares": Standing("done")} if "shares" in settings["measures"] else {}
    for run in runs:
        state = "skipped" if run.fault else "done" if run.finished else "waiting"
        standings[run.name] = Standing(state, _in_words(run.fault))
    if fits.reason != NOT_ASKED:
        state = "skipped" if fits.reason else "done" if fits.finished else "waiting"
        standings["theta"] = Standing(state, fits.reason)
    study = inventory(survey).assign_attrs(provenance("cohort", settings, input_hash(survey)))
    records = [fits.records(entry) for entry in survey.entries]
    faults = [_in_words(fits.faults.get(entry.name)) for entry in survey.entries]
    study = with_fits(study, fits.measure, records, faults, fits.reason)
    for run in runs:
        if run.result is not None:
            study = with_measure(study, run.result)
    return with_ending(study, standings, fits.measure, stopped=stopped)


def with_fits(
    listed: xr.Dataset,
    measure: Measure,
    records: Sequence[Sequence[Record]],
    faults: Sequence[str],
    unfitted: str,
) -> xr.Dataset:
    """Add the images' fits to an `inventory`. `unfitted` says why there are to be none."""
    measured = listed["reason"].values == ""
    reasons = [
        f"No θ, though its other measures count. {fault}" if fault else reason
        for reason, fault in zip(listed["reason"].values, faults, strict=True)
    ]
    state = [
        "skipped" if reason else "fitted" if found or unfitted else "waiting"
        for reason, found in zip(reasons, records, strict=True)
    ]
    converged = [all(fit["converged"] for fit in found) for found in records]
    blank = [""] * len(measure.fits)
    files = [[str(fit.get("fit_file", "")) for fit in found] or blank for found in records]
    why = ["the image was skipped" if one else unfitted or "not fitted yet" for one in reasons]
    found = measure.variables(records, why, list(map(str, listed["cell_class"].values)))
    listed = listed.assign_coords(found.coords).assign(found.data_vars)
    return listed.assign(
        mixing=(("image", "pair"), np.full((len(state), found.sizes.get("pair", 0)), np.nan)),
        measured=("image", measured),
        state=("image", state),
        reason=("image", np.array(reasons, object)),
        converged=("image", np.array(converged) & (np.array(state) == "fitted")),
        fit_file=(("image", "fit"), np.array(files, object)),
    )


def with_measure(study: xr.Dataset, result: xr.Dataset) -> xr.Dataset:
    """Add a method's result. Its `mixing` score, if it has one, also stands beside each θ."""
    study = with_result(study, result)
    if "mixing" not in result:
        return study
    count = study.sizes["cell_class"]
    first, second = np.triu_indices(count, 1)
    scores = result["mixing"].values[:, first * count + second].astype(float)
    return study.assign(mixing=(("image", "pair"), scores))


def with_ending(
    study: xr.Dataset, standings: Mapping[str, Standing], measure: Measure, *, stopped: bool
) -> xr.Dataset:
    """Say how each measure stands, and how the run ended."""
    state = study["state"].values.tolist()
    fitted, skipped, to_go = map(state.count, ("fitted", "skipped", "waiting"))
    unconverged = fitted - int(study["converged"].sum())
    length, until_converged = measure.iterations
    fitting = standings.get("theta", Standing("skipped")).state != "skipped"
    verdict = f"Measured {int(study['measured'].sum()):,} of {counted(len(state), 'image')}"
    if fitting and fitted:
        verdict = f"Fitted {fitted:,} of {counted(len(state), 'image')}"
    verdict += f", and skipped {skipped:,}." if skipped else "."
    if unconverged:
        verdict += f" {unconverged:,} had not converged after {length:,} iterations."
    elif fitting and fitted:
        verdict += " Every fit converged."
    waiting = [
        f"the θ of {counted(to_go, 'image')}" if name == "theta" else NOUNS[name]
        for name, standing in standings.items()
        if standing.state == "waiting"
    ]
    if waiting:
        status = "stopped" if stopped else "running"
        verdict = f"{status.capitalize()}, with {' and '.join(waiting)} to go. {verdict}"
    elif not (fitting and until_converged):
        status = "completed"
    else:
        status = "capped" if unconverged else "converged"
    for name, standing in standings.items():
        verdict += f" No {NOUNS[name]}: {standing.reason}" * (standing.state == "skipped")
    return study.assign_attrs(
        measures=json.dumps(standings),
        status=status,
        converged=int(not (unconverged or waiting)),
        verdict=verdict,
        sampler_version=measure.version,
    )


def _in_words(fault: InputError | None) -> str:
    return "" if fault is None else fault.worded(Option.in_words)
