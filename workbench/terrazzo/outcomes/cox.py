"""Cox regression on plain arrays: Efron's ties, clustered errors, and a test of its assumption."""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Mask

_MAX_STEPS = 60
_LARGEST_STEP = 2.0  # of a coefficient, per standard deviation of its term
_SETTLED = 1e-9  # the gain in log likelihood that one more step promises
_STILL_MOVING = 1e-3


class CoxFit(NamedTuple):
    """By term. A coefficient whose likelihood rises without end is NaN throughout."""

    coef: Doubles
    se: Doubles
    drift: Doubles  # chi-square, on one degree of freedom, for an effect that changes with time


class _Likelihood:
    """The partial likelihood at one value of the coefficients. Rows are in order of time."""

    def __init__(self, x: Doubles, time: Doubles, event: Mask, coef: Doubles) -> None:
        self._x, self._event = x, event
        self._moment = np.unique(time, return_inverse=True)[1]
        self._died_at = self._moment[event]
        self._deaths = np.bincount(self._died_at, minlength=self._moment[-1] + 1)
        # Efron: the k-th of d tied deaths sees a risk set that k/d of them have left.
        earlier = np.arange(self._died_at.size) - np.searchsorted(self._died_at, self._died_at)
        self._gone = (earlier / self._deaths[self._died_at])[:, None]
        predictor = x @ coef
        predictor -= predictor.max()
        self._risk = np.exp(np.maximum(predictor, -300))[:, None]

        weighted = self._risk * np.column_stack([np.ones(len(x)), x])
        at_risk = self._by_moment(self._moment, weighted)[::-1].cumsum(axis=0)[::-1]
        dying = self._by_moment(self._died_at, weighted[event])
        sums = at_risk[self._died_at] - self._gone * dying[self._died_at]
        self._total, self._mean = sums[:, :1], sums[:, 1:] / sums[:, :1]
        self.value = float(predictor[event].sum() - np.log(self._total).sum())
        self.schoenfeld = x[event] - self._mean

    def information(self, weight: Doubles | float = 1.0) -> Doubles:
        """Sum the risk sets' covariances, each with a weight for its death."""
        outer = (self._x * self._exposure(weight / self._total)).T @ self._x
        return np.asarray(outer - (self._mean * weight).T @ self._mean)

    def scores(self) -> Doubles:
        """Each row's share of the gradient."""
        scores = self._exposure(self._mean / self._total)
        scores -= self._x * self._exposure(1 / self._total)
        tied = self._by_moment(self._died_at, self._mean)[self._died_at]
        scores[self._event] += self._x[self._event] - tied / self._deaths[self._died_at, None]
        return np.asarray(scores)

    def survival_before_deaths(self) -> Doubles:
        """The Kaplan-Meier estimate just before each death."""
        at_risk = np.bincount(self._moment)[::-1].cumsum()[::-1]
        return np.append(1.0, np.cumprod(1 - self._deaths / at_risk))[self._died_at, None]

    def _exposure(self, by_death: Doubles) -> Doubles:
        """For each row, its risk times the sum of a value over the risk sets that it is in."""
        passed = self._by_moment(self._died_at, by_death).cumsum(axis=0)[self._moment]
        missed = self._by_moment(self._died_at, self._gone * by_death)[self._moment]
        return np.asarray(self._risk * (passed - self._event[:, None] * missed))

    def _by_moment(self, moments: Integers, values: Doubles) -> Doubles:
        sums = np.zeros((self._deaths.size, values.shape[1]))
        np.add.at(sums, moments, values)
        return sums


def fit_cox(x: Doubles, time: Doubles, event: Mask, clusters: Integers | None = None) -> CoxFit:
    """Fit (row, term) values. With `clusters`, the errors are Lin and Wei's sandwich estimate.

    Raises LinAlgError if the terms cannot be told apart among those at risk.
    """
    order, scale = np.argsort(time, kind="stable"), x.std(axis=0)
    x, time, event = ((x - x.mean(axis=0)) / scale)[order], time[order], event[order]
    coef = np.zeros(x.shape[1])
    current = _Likelihood(x, time, event, coef)
    if np.linalg.eigvalsh(current.information())[0] < 1e-9 * event.sum():
        raise np.linalg.LinAlgError("The information matrix is singular.")
    for _ in range(_MAX_STEPS):
        gradient = current.schoenfeld.sum(axis=0)
        step = np.linalg.solve(current.information(), gradient)
        if gradient @ step < _SETTLED:
            break
        step /= max(1, np.abs(step).max() / _LARGEST_STEP)
        while (tried := _Likelihood(x, time, event, coef + step)).value < current.value - _SETTLED:
            step /= 2
        coef, current = coef + step, tried

    covariance = np.linalg.inv(current.information())
    variance = np.diag(covariance)
    if clusters is not None:
        influence = np.zeros((clusters.max() + 1, coef.size))
        np.add.at(influence, clusters[order], current.scores() @ covariance)
        variance = (influence**2).sum(axis=0)
    finite = np.where(np.abs(step) < _STILL_MOVING, 1, np.nan)
    se = np.sqrt(finite * variance) / scale
    return CoxFit(finite * (coef + step) / scale, se, finite * _drift(current, covariance))


def _drift(fitted: _Likelihood, covariance: Doubles) -> Doubles:
    """Grambsch and Therneau's score test of each term times the Kaplan-Meier time scale."""
    clock = fitted.survival_before_deaths()
    clock = clock - clock.mean()
    mixed = fitted.information(clock)
    variance = np.diag(fitted.information(clock**2) - mixed @ covariance @ mixed)
    score = (clock * fitted.schoenfeld).sum(axis=0)
    return np.asarray(score**2 / np.where(variance > 1e-12, variance, np.nan))
