"""The numbers behind a study's plots, for many pairs at once; and which pair to draw first."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.cohort import parts
from terrazzo.cohort.comparisons import compare, hazards
from terrazzo.cohort.feature_tables import OF_PAIRS, is_pair, measured, measures_of, named_pair
from terrazzo.cohort.summaries import find_region
from terrazzo.cohort.text_tables import ranked
from terrazzo.cohort.units import Units, units_of
from terrazzo.errors import InputError, require_choice
from terrazzo.io.results import settings_of
from terrazzo_kernels.arrays import Doubles

MEDIAN = "median"  # what is drawn against no outcome
Tests = Mapping[str, pd.DataFrame]  # by outcome: "groups" and "survival"


class Shown(NamedTuple):
    """What the plots open on. What is None follows the named pair, or else the smallest q."""

    pair: tuple[str, str] | None = None
    measure: str | None = None
    region: str = "whole"  # of θ
    against: str | None = None  # "groups", "survival" or "median"

    @property
    def is_of_one_class(self) -> bool:
        return self.pair is not None and self.pair[0] == self.pair[1]


def tests_of(study: xr.Dataset) -> dict[str, pd.DataFrame]:
    outcomes = ("groups", "group", compare), ("survival", "time", hazards)
    return {name: test(study) for name, variable, test in outcomes if variable in study}


def pair_measures(study: xr.Dataset) -> list[tuple[str, str]]:
    """Each measure of pairs that has numbers, with each of its regions."""
    regions = {"theta": list(map(str, study["region"].values[::-1]))}
    names = [measure for measure in measures_of(study) if measure in OF_PAIRS]
    return [(measure, region) for measure in names for region in regions.get(measure, ["whole"])]


def checked(study: xr.Dataset, show: Mapping[str, Any]) -> Shown:
    """Read a user's wishes."""
    for key in show:
        require_choice("show", key, Shown._fields)
    wanted = Shown(**show)
    find_region(study, wanted.region)
    if wanted.measure is not None:
        require_choice("measure", wanted.measure, OF_PAIRS)
        parts.require(study, "theta" if wanted.measure == "theta" else "neighbours")
    if wanted.against is not None:
        require_choice("against", wanted.against, ("groups", "survival", MEDIAN))
    if wanted.region != "whole" and wanted.measure not in (None, "theta"):
        raise InputError(f"Only θ has regions, so {wanted.measure} has no {wanted.region!r}.")
    wanted = wanted._replace(pair=None if wanted.pair is None else named_pair(study, wanted.pair))
    of_theta = wanted.measure == "theta" or wanted.region != "whole"
    if wanted.is_of_one_class and (of_theta or not parts.has(study, "neighbours")):
        raise InputError("θ is of two different classes. Only neighbours pair a class with itself.")
    return wanted


def settled(study: xr.Dataset, tests: Tests, wanted: Shown) -> Shown | None:
    """Fill in what is left open, and what this study cannot show. None if it has no pairs."""
    if not (offered := pair_measures(study)):
        return None
    pair = wanted.pair if set(wanted.pair or ()) <= set(study["cell_class"].values) else None
    pair = pair or tuple(settings_of(study).get("pair") or ()) or None
    places = [one for one in offered if one[1] == wanted.region] or offered
    places = [one for one in places if one[0] == wanted.measure] or places
    if pair is not None:
        places = places[:1]  # and not whichever measure flatters the pair
        pair = None if places[0][0] == "theta" and pair[0] == pair[1] else pair
    outcomes = [wanted.against] if wanted.against in (*tests, MEDIAN) else list(tests)
    rows = [
        table[(table["measure"] == measure) & (table["region"] == region)].assign(against=name)
        for name, table in tests.items()
        for measure, region in places
        if name in outcomes
    ]
    found = pd.concat(rows, ignore_index=True) if rows else pd.DataFrame()
    if len(found) and pair is not None:
        own = found[is_pair(found, places[0][0], pair)]
        return Shown(pair, *places[0], ranked(own)["against"].iloc[0])
    if len(found) and found["p"].notna().any():
        best = ranked(found[found["p"].notna()]).iloc[0]
        names = best["class_a"], best["class_b"]
        return Shown(names, best["measure"], best["region"], best["against"])
    against = wanted.against if len(found) and wanted.against in tests else MEDIAN
    return Shown(pair or _most_marked(study, *places[0]), *places[0], against)


def _most_marked(study: xr.Dataset, measure: str, region: str) -> tuple[str, str]:
    """Of the pairs of two classes that many patients have, the one whose median is largest."""
    found = measured(study, measure, units_of(study, "patient"), [region])
    first, second = found.names["class_a"], found.names["class_b"]
    counts = np.isfinite(found.values).sum(axis=1) * (first != second).to_numpy()
    sizes = np.nan_to_num(np.abs(quartiles(found.values)[1]))
    best = np.lexsort((sizes, counts >= 0.9 * counts.max()))[-1]
    return str(first[best]), str(second[best])


def quartiles(values: Doubles) -> Doubles:
    """The three quartiles along the last axis, of what is known. `nanquantile` would loop."""
    padded = np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)
    rising = np.sort(padded, axis=-1)
    places = np.maximum(np.isfinite(values).sum(axis=-1) - 1, 0)[..., None] * [0.25, 0.5, 0.75]
    below, above = (
        np.take_along_axis(rising, rounded(places).astype(int), axis=-1)
        for rounded in (np.floor, np.ceil)
    )
    return np.asarray(np.moveaxis(below + (above - below) * (places % 1), -1, 0))


def enrichment_curves(study: xr.Dataset, units: Units) -> tuple[Doubles, Doubles]:
    """The radii, and `distance_curves` for every feature of enrichment: (feature, radius, row)."""
    radii, own = study["neighbours_radius"].values, json.loads(study.attrs["neighbours_attributes"])
    curves = []
    for radius in radii.tolist():
        moved = study.assign_attrs(neighbours_attributes=json.dumps(own | {"radius": radius}))
        curves.append(measured(moved, "enrichment", units, ["whole"]).values)
    return radii, np.stack(curves, axis=1)


def half_curves(values: Doubles, time: Doubles, event: Doubles) -> tuple[Doubles, dict[str, Any]]:
    """The Kaplan-Meier curves of `halves`, for all the (feature, patient) values.

    Returns the times from 0; and as (feature, time), the `lower` and the `upper` half's survival,
    NaN after its last patient, and the same where one was censored: `lower_lost`, `upper_lost`.
    """
    followed = np.isfinite(time + event)
    values, died = values[:, followed], event[followed] == 1
    times, places = np.unique(np.r_[0.0, time[followed]], return_inverse=True)
    middle, curves = quartiles(values)[1][:, None], {}
    for name, members in ("lower", values <= middle), ("upper", values > middle):
        leaving, events = np.zeros((2, times.size, len(values)))
        np.add.at(leaving, places[1:], members.T)
        np.add.at(events, places[1:], (members & died).T)
        at_risk = leaving[::-1].cumsum(axis=0)[::-1]
        surviving = np.cumprod(1 - events / np.where(at_risk > 0, at_risk, np.nan), axis=0)
        curves[name] = surviving.T
        curves[f"{name}_lost"] = np.where(leaving > events, surviving, np.nan).T
    return times, curves
