"""Cox regression on plain arrays: clustered errors, Firth's penalty, and a test of drift."""

from typing import NamedTuple

import numpy as np
from scipy import special

from terrazzo.outcomes.features import ALPHA, gram, padded, standardised
from terrazzo.outcomes.likelihood import FollowUp, Likelihood, Models
from terrazzo_kernels.arrays import Doubles, Integers, Mask

Z_95 = float(special.ndtri(1 - ALPHA / 2))
_MAX_STEPS = 100
_LARGEST_STEP = 2.0  # of a coefficient, per standard deviation of its term
_SETTLED = 1e-9  # the gain in log likelihood that one more step promises
_STILL_MOVING = 1e-3


class CoxFit(NamedTuple):
    """By term. A coefficient whose likelihood rises without end is NaN throughout."""

    coef: Doubles
    se: Doubles
    drift: Doubles  # chi-square, on one degree of freedom, for an effect that changes with time


class Peak(NamedTuple):
    """By feature, where a likelihood is highest."""

    coef: Doubles
    value: Doubles
    gradient: Doubles
    step: Doubles  # the next, which is tiny once it has settled


def fit_cox(x: Doubles, time: Doubles, event: Mask, clusters: Integers | None = None) -> CoxFit:
    """Fit (row, term) values. With `clusters`, the errors are Lin and Wei's sandwich estimate.

    Raises LinAlgError if the terms cannot be told apart among those at risk.
    """
    models, scale, order = prepare(x.T[None], np.ones((1, len(x)), bool), time, event)
    if models.unused.any() or not identified(models)[0]:
        raise np.linalg.LinAlgError("The information matrix is singular.")
    coef, se, drift = fit_models(models, None if clusters is None else clusters[order])
    return CoxFit(coef[0] / scale[0], se[0] / scale[0], drift[0])


def prepare(
    x: Doubles, known: Mask, time: Doubles, event: Mask
) -> tuple[Models, Doubles, Integers]:
    """Standardise (feature, term, row) values. Also returns their scales, and the rows' order."""
    order = np.argsort(time, kind="stable")
    x, scale = standardised(x[..., order], known[:, order])
    follow_up = FollowUp(time[order], event[order])
    return Models(x, known[:, order], np.isnan(scale), follow_up), scale, order


def identified(models: Models) -> Mask:
    """Mark the models whose terms can be told apart among those at risk."""
    information = Likelihood(models, np.zeros(models.unused.shape)).information
    return np.asarray(np.linalg.eigvalsh(information)[:, 0] > 1e-9 * models.follow_up.deaths.size)


def fit_models(
    models: Models, clusters: Integers | None = None, *, penalised: bool = False
) -> CoxFit:
    """Fit each feature's model. The results are (feature, term)."""
    peak = _maximise(models, np.zeros(models.unused.shape), penalised)
    finite = np.where(~models.unused & (penalised | (np.abs(peak.step) < _STILL_MOVING)), 1, np.nan)
    fitted = Likelihood(models, peak.coef)
    covariance = fitted.covariance
    if clusters is not None:
        order = np.argsort(clusters, kind="stable")
        starts = np.unique(clusters[order], return_index=True)[1]
        influence = np.add.reduceat((covariance @ fitted.scores())[..., order], starts, axis=2)
        covariance = gram(influence, influence)
    se = np.sqrt(finite * np.abs(covariance.diagonal(axis1=1, axis2=2)))
    return CoxFit(finite * (peak.coef + peak.step), se, finite * fitted.drift())


def profile(
    models: Models, fit: CoxFit, term: int, *, penalised: bool
) -> tuple[Doubles, Doubles, Doubles]:
    """A term's 95% interval and its p, from the likelihood with the other terms at their best."""
    best = np.nan_to_num(fit.coef)
    top = _objective(Likelihood(models, best), penalised)[0]

    def held(features: Integers, start: Doubles, value: Doubles | float) -> Peak:
        start = start.copy()
        start[:, term] = value
        return _maximise(models.of(features), start, penalised, term)

    def bound(side: int) -> Doubles:
        """Newton's method on the root of the fall in likelihood, kept within a bracket."""
        distance, coef = np.minimum(Z_95 * fit.se[:, term], _LARGEST_STEP), best.copy()
        inner, outer, open_ = np.zeros(len(best)), np.full(len(best), np.inf), np.arange(len(best))
        for _ in range(_MAX_STEPS):
            tried = distance[open_]
            peak = held(open_, coef[open_], best[open_, term] + side * tried)
            root = np.sqrt(np.maximum(2 * (top[open_] - peak.value), 1e-12))
            coef[open_] = peak.coef
            inner[open_] = np.where(root < Z_95, tried, inner[open_])
            outer[open_] = np.where(root < Z_95, outer[open_], tried)
            with np.errstate(divide="ignore", invalid="ignore"):
                new = tried + (root - Z_95) * root / (side * peak.gradient[:, term])
            sound = (new >= inner[open_]) & (new <= np.minimum(outer[open_], 3 * tried))
            halved = np.minimum((inner[open_] + outer[open_]) / 2, 2 * tried)
            distance[open_] = np.where(sound, new, halved)
            open_ = open_[np.abs(distance[open_] - tried) > 1e-3 * tried]
            if not open_.size:
                break
        distance[open_] = np.inf
        return np.asarray(best[:, term] + side * distance)

    null = held(np.arange(len(best)), np.zeros_like(best), 0.0)
    return bound(-1), bound(1), special.chdtrc(1, np.maximum(2 * (top - null.value), 0))


def _objective(likelihood: Likelihood, penalised: bool) -> tuple[Doubles, Doubles]:
    value, gradient = likelihood.penalty() if penalised else (0.0, 0.0)
    return likelihood.value + value, likelihood.gradient + gradient


def _maximise(models: Models, start: Doubles, penalised: bool, held: int | None = None) -> Peak:
    """Newton's method, halving a step that goes down. The term `held` keeps its start."""
    peak = Peak(start.copy(), np.full(len(start), -np.inf), *np.zeros((2, *start.shape)))
    fixed = (np.arange(start.shape[1]) == held)[None]
    open_ = np.arange(len(start))
    for _ in range(_MAX_STEPS):
        coef = peak.coef[open_] + peak.step[open_]
        tried = Likelihood(models.of(open_), coef)
        value, gradient = _objective(tried, penalised)
        information = padded(tried.information * ~(fixed | fixed.T), fixed)
        step = np.linalg.solve(information, (gradient * ~fixed)[..., None])[..., 0]
        gain = np.abs((gradient * step).sum(axis=1))
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LARGEST_STEP, 1)
        better = value >= peak.value[open_] - _SETTLED
        peak.step[open_[~better]] /= 2
        for kept, new in zip(peak, (coef, value, gradient, step), strict=True):
            kept[open_[better]] = new[better]
        open_ = open_[~(better & (gain < _SETTLED))]
        if not open_.size:
            break
    return peak
