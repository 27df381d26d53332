"""Relate many features of the patients to their survival, each in a Cox regression of its own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from terrazzo.errors import counted
from terrazzo.outcomes import cox
from terrazzo.outcomes.features import batches, stacked
from terrazzo.outcomes.likelihood import Models
from terrazzo.outcomes.regression import FEW_EVENTS
from terrazzo_kernels.arrays import Doubles, Integers, Mask

MIN_PATIENTS, MIN_EVENTS = 10, 5  # with a feature; below these its estimate is withheld
MIN_DIFFERING = 5  # patients who have other than the commonest value, which is often 0
AMPLE_EVENTS = 10  # or `FEW_EVENTS` for each term; below that comes Firth's penalty
WALD, CLUSTERED, FIRTH = "Cox", "Cox, clustered", "Cox, Firth"
_NUMBERS = "coef", "se", "low", "high", "p", "proportional_p"


class Followed(NamedTuple):
    """By patient."""

    time: Doubles
    event: Doubles
    covariates: Doubles  # term, patient


class Rows(NamedTuple):
    """The features, and what each is adjusted for besides the covariates."""

    values: Doubles  # feature, row
    terms: Doubles  # feature, term, row
    patients: Integers


def hazards(
    followed: Followed, pooled: Rows, images: Rows | None = None, *, term: int = -1
) -> pd.DataFrame:
    """Fit each feature, with a row a patient. With `images`, fit those, clustered by patient.

    A row a feature: coef, se, hazard_ratio, low and high, all for `sd`, which is the spread of the
    patients; p, proportional_p, patients, events, test and note. They are those of the feature
    itself, unless `term` is the place of another among its terms and then the covariates.
    """
    count, width = len(pooled.values), pooled.terms.shape[1] + len(followed.covariates) + 1
    parts = []
    for part in batches(count, width * (images or pooled).values.shape[1]):
        own = [rows and _of(rows, part) for rows in (pooled, images)]
        parts.append(pd.DataFrame(_hazards(followed, own[0], own[1], term)))  # type: ignore[arg-type]
    table = pd.concat(parts, ignore_index=True)
    with np.errstate(over="ignore"):
        table.insert(2, "hazard_ratio", np.exp(table["coef"]))
        return table.assign(low=np.exp(table["low"]), high=np.exp(table["high"]))


def whole_model(
    followed: Followed, pooled: Rows, images: Rows | None, names: Sequence[str]
) -> pd.DataFrame:
    """Every term of one feature's regression, per unit. `names` has the feature's own first."""
    rows = [hazards(followed, pooled, images, term=term) for term in range(-1, len(names) - 1)]
    table = pd.concat(rows).set_axis(pd.Index(names, name="term"))
    table[["coef", "se"]] = table[["coef", "se"]].div(table["sd"], axis=0)
    ratios = ["hazard_ratio", "low", "high"]
    with np.errstate(over="ignore"):
        table[ratios] = table[ratios].pow(1 / table["sd"], axis=0)
    return table


def _of(rows: Rows, part: slice) -> Rows:
    return rows._replace(values=rows.values[part], terms=rows.terms[part])


def _prepare(followed: Followed, rows: Rows) -> tuple[Models, Doubles, Integers]:
    """The models, with the feature as the last term; their scales; and the rows' patients."""
    time, event = followed.time[rows.patients], followed.event[rows.patients]
    covariates = followed.covariates[:, rows.patients]
    x = stacked(len(rows.values), rows.terms, covariates, rows.values[:, None])
    known = np.isfinite(x).all(axis=1) & np.isfinite(time + event)
    models, scale, order = cox.prepare(x, known, np.nan_to_num(time), event == 1)
    return models, scale, rows.patients[order]


def _hazards(followed: Followed, pooled: Rows, images: Rows | None, term: int) -> dict[str, Any]:
    models, scale, _ = _prepare(followed, pooled)
    term %= scale.shape[1]
    patients, events = models.known.sum(axis=1), models.known[:, models.follow_up.event].sum(axis=1)
    width = (~models.unused).sum(axis=1)
    notes = np.array(
        list(map(_withheld, patients, events, width, models.unused[:, -1], pooled.values)), object
    )
    able = np.flatnonzero(notes == "")
    if able.size:
        notes[able[~cox.identified(models.of(able))]] = "Its terms cannot be told apart."
    table: dict[str, Any] = {name: np.full(len(notes), np.nan) for name in _NUMBERS}
    tests = np.full(len(notes), "", object)

    def enter(features: Mask, fit: cox.CoxFit, test: str, unit: Doubles | float = 1.0) -> None:
        coef, se = fit.coef[:, term] * unit, fit.se[:, term] * unit
        found = coef, se, coef - cox.Z_95 * se, coef + cox.Z_95 * se, _two_sided(coef / se)
        for name, values in zip(_NUMBERS, found, strict=False):
            table[name][features] = values
        tests[features] = test
        # The test of proportional hazards needs independent rows, so it stays the patients'.
        if test != CLUSTERED:
            table["proportional_p"][features] = special.chdtrc(1, fit.drift[:, term])

    penalised = (notes == "") & (events < np.maximum(AMPLE_EVENTS, FEW_EVENTS * width))
    plain = (notes == "") & ~penalised
    notes[penalised] = [
        f"With only {count} events, Firth's penalty is used." for count in events[penalised]
    ]
    if plain.any():
        fit = cox.fit_models(models.of(plain))
        enter(plain, fit, WALD)
        endless = np.flatnonzero(plain)[np.isnan(fit.coef[:, -1])]
        penalised[endless], plain[endless] = True, False
        notes[endless] = "It orders the events perfectly, so Firth's penalty is used."
    if images is not None and plain.any():
        by_image, image_scale, owners = _prepare(followed, images)
        plain &= ~by_image.unused[:, -1] & by_image.known[:, by_image.follow_up.event].any(axis=1)
        fit = cox.fit_models(by_image.of(plain), owners)
        enter(plain, fit, CLUSTERED, (scale / image_scale)[plain, term])
    if (penalised := penalised & ~models.unused[:, term]).any():
        fit = cox.fit_models(own := models.of(penalised), penalised=True)
        enter(penalised, fit, FIRTH)
        found = cox.profile(own, fit, term, penalised=True)
        table["low"][penalised], table["high"][penalised], table["p"][penalised] = found
    drifting = table["proportional_p"] < 0.05
    notes[drifting] = [f"{one} The effect may change with time.".strip() for one in notes[drifting]]
    counts = {"sd": scale[:, term], "patients": patients, "events": events}
    return {**table, **counts, "test": tests, "note": notes}


def _two_sided(z: Doubles) -> Doubles:
    return np.asarray(2 * special.ndtr(-np.abs(z)))


def _withheld(patients: int, events: int, terms: int, redundant: bool, values: Doubles) -> str:
    if patients < MIN_PATIENTS:
        return f"Too few patients have it and an outcome ({patients} of the {MIN_PATIENTS} needed)."
    if events < (needed := max(MIN_EVENTS, terms + 1)):
        return f"Withheld: {counted(int(events), 'event')}, of the {needed} needed."
    counts = np.unique(values[np.isfinite(values)], return_counts=True)[1]
    # The fit would hang on those few, and their places in the order of events.
    if 0 < (others := int(counts.sum() - counts.max())) < MIN_DIFFERING:
        return f"Withheld: it is the same for all but {counted(others, 'patient')}."
    if not redundant:
        return ""
    if np.nanmin(values) == np.nanmax(values):
        return "It is the same for every patient."
    return "It cannot be told apart from what it is adjusted for."
