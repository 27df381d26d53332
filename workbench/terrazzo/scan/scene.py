"""A checked map, ready to scan, and what is needed to draw it again."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from terrazzo.errors import InputError
from terrazzo.scan.layout import GridLayout, Layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.settings import Settings, in_words
from terrazzo_kernels.arrays import Doubles, Mask

_LARGEST = 1e15  # whole numbers are exact below this


@dataclass(frozen=True)
class Scene:
    layout: Layout
    data: Likelihood
    settings: Settings  # with the score chosen
    frame: xr.Dataset  # the input's part of the result: `value`, `scanned` and so on


def build_scene(
    frame: xr.Dataset,
    settings: Settings,
    lay_out: Callable[[Mask], Layout],
    name_of: Callable[[int], str],
    notes: list[str],
) -> Scene:
    """Check a frame's `value`, `scanned` and perhaps `population`, and settle the score.

    `name_of` names the site at a flat index, for messages.
    """
    values, scanned = frame["value"].values.astype(float), frame["scanned"].values.copy()
    counted = "population" in frame
    population = frame["population"].values if counted else np.ones(values.shape)

    def refuse(faulty: Mask, fault: str, advice: str) -> None:
        if (where := np.flatnonzero(faulty & scanned)).size:
            own = f"{values.flat[where[0]]:g}"
            own += f" in a population of {population.flat[where[0]]:g}" * counted
            others = f", and so do {where.size - 1:,} more" * (where.size > 1)
            raise InputError(f"{name_of(int(where[0]))} has {fault} ({own}){others}. {advice}")

    mend = "Mend it, or leave it out."
    refuse(~(np.abs(values) < _LARGEST), "an infinite or enormous value", mend)
    refuse(~(np.abs(population) < _LARGEST), "an infinite or enormous population", mend)
    refuse(population < 0, "a negative population", mend)
    refuse((population == 0) & (values != 0), "cases but a population of zero", mend)
    if empty := int((scanned & (population == 0)).sum()):
        notes.append(f"Left out, for a population of zero: {empty:,} of {scanned.sum():,}.")
    scanned &= population > 0
    if scanned.sum() < 2:
        raise InputError(
            f"There is nothing to scan: {scanned.sum()} of {scanned.size:,} places are left once "
            "those that are masked, missing or of zero population are taken out."
        )

    score = settings.score
    if score == "auto" and settings.null in ("gaussian", "spectrum"):
        score = "gaussian"
    elif score == "auto":
        counts = counted or settings.null in ("poisson", "bell") or _like_counts(values[scanned])
        score = "poisson" if counts else "gaussian"
        score = "binomial" if settings.null == "binomial" else score
        if score == "gaussian":
            notes.append(
                "The values are negative, fractional or too even to be counts, so they are "
                "scanned as measurements, with the Gaussian score."
            )
    if score != "gaussian":
        refuse(values < 0, "a negative count", "For measurements, choose the Gaussian score.")
    if "binomial" in (score, settings.null):
        if not counted:
            raise InputError("The binomial model needs each count's total, as its population.")
        poisson = "If these are expected counts or person-years, choose the Poisson score."
        refuse(population % 1 != 0, "a fractional population", poisson)
        refuse(values > population, "more cases than its population", poisson)
    if {"binomial", "bell"} & {score, settings.null}:
        refuse(values % 1 != 0, "a fractional count", "This model needs whole counts.")
    if score == "poisson" and counted and (above := (values > population)[scanned].sum()):
        notes.append(
            f"The cases exceed the population in {above:,} of {scanned.sum():,} places, so it is "
            "taken as an expected count or another measure of exposure."
        )

    layout, data = lay_out(scanned), Likelihood(score, values[scanned], population[scanned])
    settings = replace(settings, score=score)
    _check_choices(layout, data, settings)
    frame = frame.assign(scanned=frame["scanned"].copy(data=scanned))
    return Scene(layout, data, settings, frame.assign_attrs(notes="\n".join(notes)))


def _like_counts(values: Doubles) -> bool:
    whole = values.min() >= 0 and not (values % 1).any()
    return bool(whole and (values.mean() < 5 or values.var() > values.mean() / 2))


def _check_choices(layout: Layout, data: Likelihood, settings: Settings) -> None:
    score, null = settings.score, settings.null
    if not data.equal and (score == "gaussian" or null in ("gaussian", "permutation", "spectrum")):
        choice = "Gaussian score" if score == "gaussian" else f"{in_words(null)} null"
        raise InputError(f"The {choice} needs equal populations, and these differ. Choose another.")
    for_counts, for_measurements = ("poisson", "binomial", "bell"), ("gaussian", "spectrum")
    unsuited = {"gaussian": for_counts, "binomial": ("poisson", "bell", *for_measurements)}
    if null in unsuited.get(score, for_measurements):
        raise InputError(
            f"The {in_words(null)} null does not draw the kind of values that the "
            f"{in_words(score)} score takes. Leave one of the two at its default."
        )
    if null == "spectrum" and not isinstance(layout, GridLayout):
        raise InputError("The spectrum null is for images. The default null suits regions.")
    if settings.search == "circular" and layout.points is None:
        raise InputError(
            "The circular scan needs a position in one plane for every place. For regions, give "
            "columns of x and y, or polygons. For a stack, take one slice."
        )
    if score == "poisson" and (data.values % 1).any() and data.values.sum() < data.values.size / 50:
        raise InputError(
            f"The cases are fractions that add up to only {data.values.sum():.3g}, so they look "
            "like rates. Give the counts, or scan rates with the Gaussian score and no population."
        )
