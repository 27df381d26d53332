"""One figure for each pair of classes: a lone image's own, or the mean over a cohort's patients."""

from math import isqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from terrazzo.io.results import require_method
from terrazzo.neighbours.image import NEAREST
from terrazzo.neighbours.summaries import at_main_radius
from terrazzo_kernels.arrays import Doubles, Integers

FALSE_DISCOVERY_RATE = 0.05
_ESTIMATE = "enrichment", "enrichment_low", "enrichment_high"
_HALF_WEIGHT = 20  # expected pairs, with which a patient counts half as much as one with many


class Units(NamedTuple):
    """What counts as independent evidence."""

    noun: str
    of_image: Integers  # −1 for an image that does not count

    @property
    def number(self) -> int:
        return int(self.of_image.max()) + 1


class Average(NamedTuple):
    """Each is over pairs."""

    enrichment: Doubles
    low: Doubles
    high: Doubles
    p: Doubles
    units: Integers


def units_of(result: xr.Dataset) -> Units:
    """The patients, or the images if they are all of one."""
    measured, patients = result["measured"].values, result["image_patient"].values
    codes = pd.factorize(pd.Series(patients).where(measured & (patients != "")))[0]
    if codes.max() > 0:
        return Units("patient", codes)
    return Units("image", np.where(measured, measured.cumsum() - 1, -1))


def overview(result: xr.Dataset, *, region: str | None = None) -> pd.DataFrame:
    """A row for each ordered pair of classes, over all the images, at the main radius.

    Of one image, the figures are its own. Of a cohort, `enrichment` is the log of the patients'
    mean ratio of observed to expected pairs, and its interval comes from how the patients differ.
    The distances are the patients' medians. `units` counts the patients that have the pair, or the
    images if there is one patient. `q` tests against chance, with Benjamini and Hochberg's
    correction over the pairs.

    Args:
        result: From `terrazzo.neighbours.measure`.
        region: As for `summary`.
    """
    require_method(result, "neighbours")
    chosen, units = at_main_radius(result, region), units_of(result)
    found = average(chosen, units)
    table = {name: result[name].values for name in ("class_a", "class_b")}
    table |= {"enrichment": found.enrichment, "low": found.low, "high": found.high}
    table |= {"q": _q_values(found.p), "units": found.units}
    for name in NEAREST:
        table[name] = _by_unit(chosen[name].values, units).mean().median().to_numpy(float)
    return pd.DataFrame(table)


def agreement(result: xr.Dataset) -> pd.DataFrame:
    """Like an `overview`, but of what holds in every image that has the pair, if two or more do.

    Each row is that of the least clear image, so it says nothing of patients who were not seen.
    """
    chosen = at_main_radius(result)
    value, low, high = (chosen[name].values.astype(float) for name in _ESTIMATE)
    p = _p_of_interval(value, low, high)
    least = np.nan_to_num(p, nan=-1).argmax(axis=0), np.arange(p.shape[1])
    split = (value > 0).any(axis=0) & (value <= 0).any(axis=0)
    worst = np.where(np.isfinite(p).sum(axis=0) > 1, np.where(split, 1, p[least]), np.nan)
    table = {name: result[name].values for name in ("class_a", "class_b")}
    table |= {"enrichment": value[least], "low": low[least], "high": high[least]}
    return pd.DataFrame(table | {"q": _q_values(worst)})


def average(result: xr.Dataset, units: Units) -> Average:
    """`result` is at one radius."""
    known = np.isfinite(result["enrichment"].values)
    if units.number > 1:
        sums = (
            _by_unit(np.where(known, result[name].values, 0.0), units).sum().to_numpy(float)
            for name in ("observed", "expected")
        )
        return _mean_ratio(*sums)
    image = units.of_image.argmax()
    value, low, high = (result[name].values[image].astype(float) for name in _ESTIMATE)
    p = _p_of_interval(value, low, high)
    return Average(value, low, high, p, known[image].astype(np.int64))


def _p_of_interval(value: Doubles, low: Doubles, high: Doubles) -> Doubles:
    """The p that agrees with an image's interval. A count's cube root is nearly normal."""
    root, bound = np.exp(value / 3), np.exp(np.where(value > 0, low, high) / 3)
    z = ndtri(0.975) * np.abs(root - 1) / np.maximum(np.abs(root - bound), 1e-12)
    return np.asarray(2 * ndtr(-z))


def _q_values(p: Doubles) -> Doubles:
    """Of ordered pairs, whose mirror images are no further tests."""
    from scipy.stats import false_discovery_control

    square = p.reshape(isqrt(p.size), -1)
    q = np.full(square.shape, np.nan)
    if (tested := np.triu(np.isfinite(square))).any():
        q[tested] = false_discovery_control(square[tested])
    return np.asarray(np.fmin(q, q.T).ravel())


def _by_unit(values: Doubles, units: Units) -> "pd.api.typing.DataFrameGroupBy[Any, Any]":
    counts = units.of_image >= 0
    return pd.DataFrame(values[counts]).groupby(units.of_image[counts])


def _mean_ratio(observed: Doubles, expected: Doubles) -> Average:
    """From (unit, pair). A mean of logs would lie below 0 by chance alone, where pairs are few."""
    scale = (expected > 0) / (expected + _HALF_WEIGHT)
    weights, units = scale * expected, (expected > 0).sum(axis=0)
    total = np.where(units > 0, weights.sum(axis=0), np.nan)
    found = (scale * observed).sum(axis=0)
    # As in one image, half a pair stands in for none.
    half = (scale * weights).sum(axis=0) / total / 2
    ratio = np.where(found > 0, found / total, half / (total + half))
    # A unit's residual is small by as much as it weighs, so it is judged against the others alone.
    others = np.maximum(1 - weights / total, 1e-9)
    between = ((scale * (observed - ratio * expected)) ** 2 / others).sum(axis=0)
    counting = (scale**2 * observed).sum(axis=0) + 2 * half**2 * (found == 0)
    error = np.sqrt(np.maximum(between, counting)) / np.where(found > 0, found, half)
    effective = total**2 / np.maximum((weights**2).sum(axis=0), 1e-300)
    freedom = np.where(units > 1, np.maximum(effective - 1, 1), np.nan)
    value, reach = np.log(ratio), stdtrit(freedom, 0.975) * error
    p = 2 * stdtr(freedom, -np.abs(value) / error)
    return Average(value, value - reach, value + reach, p, units)
