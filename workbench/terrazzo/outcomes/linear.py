"""Linear models of many features at once: least squares, and a random intercept for a patient."""

from typing import NamedTuple

import numpy as np
from scipy import special

from terrazzo.outcomes.features import gram, padded, standardised
from terrazzo_kernels.arrays import Doubles, Integers, Mask

MIN_SPARE = 2  # rows beyond the count of coefficients
# Of the variance between patients over that within, as a logarithm.
_RATIOS = np.arange(-15.0, 16.0, 3.0)
_REFINEMENTS, _NUDGE = 16, 0.02


class Estimates(NamedTuple):
    """Of the tested terms, by (feature, term); `p` is for them all together."""

    coef: Doubles
    se: Doubles
    df: Doubles
    p: Doubles


def regress(
    values: Doubles, others: Doubles, tested: Doubles, patients: Integers | None = None
) -> Estimates:
    """Regress (feature, row) values on (feature, term, row) `others` and on `tested` terms.

    With `patients`, a patient's rows share a random intercept. A feature's estimates are NaN if a
    tested term follows from the others, or if too few rows are left.
    """
    terms = np.concatenate([others, tested], axis=1)
    known = np.isfinite(values) & np.isfinite(terms).all(axis=1)
    terms, scale = standardised(terms, known)
    y, y_scale = standardised(values[:, None], known)
    x = np.concatenate([known[:, None], terms], axis=1)
    unused = np.insert(np.isnan(scale), 0, False, axis=1)
    count, spare = tested.shape[1], known.sum(axis=1) - (~unused).sum(axis=1)
    able = ~unused[:, -count:].any(axis=1) & (spare >= MIN_SPARE) & np.isfinite(y_scale[:, 0])
    coef, se, df = np.full((3, len(values), count), np.nan)
    p = np.full(len(values), np.nan)
    if able.any():
        data = np.concatenate([x, y], axis=1)[able]
        if patients is None:
            found = _least_squares(data, unused[able], spare[able], count)
        else:
            found = _Mixed(data, unused[able], spare[able], patients).estimates(count)
        coef[able], se[able], df[able], p[able] = found
    unit = y_scale / scale[:, -count:]
    return Estimates(coef * unit, se * unit, df, p)


def _solve(products: Doubles, unused: Mask) -> tuple[Doubles, Doubles, Doubles]:
    """From the sums of products of the terms and the values: the inverse, coef and residual sum."""
    inverse = np.linalg.inv(padded(products[:, :-1, :-1], unused))
    coef = (inverse @ products[:, :-1, -1:])[..., 0]
    residual = products[:, -1, -1] - (coef * products[:, -1, :-1]).sum(axis=1)
    return inverse, coef, np.maximum(residual, 1e-14 * products[:, -1, -1])


def _joint_p(coef: Doubles, covariance: Doubles, df: Doubles) -> Doubles:
    statistic = (coef * np.linalg.solve(covariance, coef[..., None])[..., 0]).sum(axis=1)
    return np.asarray(special.fdtrc(coef.shape[1], df, statistic / coef.shape[1]))


def _least_squares(data: Doubles, unused: Mask, spare: Integers, count: int) -> Estimates:
    """The error is the usual one or the sandwich (HC2), whichever is larger.

    The usual one is too small where the smaller group varies more. The sandwich is too small where
    a few patients happen to agree.
    """
    x, y = data[:, :-1], data[:, -1]
    inverse, coef, residual = _solve(gram(data, data), unused)
    usual = inverse[:, -count:, -count:] * (residual / spare)[:, None, None]
    pull = inverse @ x
    freedom = np.maximum(1 - (pull * x).sum(axis=1), 1e-8)
    squares = (y - (coef[..., None] * x).sum(axis=1)) ** 2 / freedom
    sandwich = gram(pull[:, -count:] * squares[:, None], pull[:, -count:]) + 1e-9 * usual
    coef, df = coef[:, -count:], spare.astype(float)
    p = np.maximum(_joint_p(coef, usual, df), _joint_p(coef, sandwich, df))
    variance = np.maximum(usual, sandwich).diagonal(axis1=1, axis2=2)
    return Estimates(coef, np.sqrt(variance), df[:, None], p)


class _Mixed:
    """A random intercept by restricted likelihood, with Satterthwaite's degrees of freedom."""

    def __init__(self, data: Doubles, unused: Mask, spare: Integers, patients: Integers) -> None:
        self._unused, self._spare = unused, spare
        order = np.argsort(patients, kind="stable")
        starts = np.unique(patients[order], return_index=True)[1]
        sums = np.add.reduceat(data[..., order], starts, axis=2)
        self._rows = sums[:, 0]
        self._between = sums / np.sqrt(np.maximum(self._rows, 1))[:, None]
        self._within = gram(data, data) - gram(self._between, self._between)

    def _at(self, ratio: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """The deviance, the coefficients and their covariance."""
        inflation = 1 + self._rows * np.exp(ratio)[:, None]
        products = self._within + gram(self._between / inflation[:, None], self._between)
        inverse, coef, residual = _solve(products, self._unused)
        deviance = np.log(inflation).sum(axis=1) - np.linalg.slogdet(inverse)[1]
        covariance = inverse * (residual / self._spare)[:, None, None]
        return deviance + self._spare * np.log(residual), coef, covariance

    def _best_ratio(self) -> Doubles:
        deviances = np.array([self._at(np.full(len(self._rows), one))[0] for one in _RATIOS])
        best, lowest = _RATIOS[deviances.argmin(axis=0)], deviances.min(axis=0)
        for step in np.ptp(_RATIOS[:2]) / 2 ** np.arange(1, _REFINEMENTS + 1):
            for tried in (best - step, best + step):
                deviance = self._at(tried)[0]
                best, lowest = np.where(deviance < lowest, tried, best), np.fmin(deviance, lowest)
        return np.asarray(best)

    def estimates(self, count: int) -> Estimates:
        ratio = self._best_ratio()
        below, best, above = (self._at(ratio + nudge) for nudge in (-_NUDGE, 0, _NUDGE))
        lower, variance, upper = (
            one[2].diagonal(axis1=1, axis2=2)[:, -count:] for one in (below, best, above)
        )
        curvature = (below[0] - 2 * best[0] + above[0]) / (2 * _NUDGE**2)
        slope = np.log(upper / lower) / (2 * _NUDGE)
        # At either end of its range, the ratio is as good as known.
        doubt = slope**2 / np.where(curvature > 1e-4, curvature, np.inf)[:, None]
        df = 2 / (2 / self._spare[:, None] + doubt)
        coef = best[1][:, -count:]
        p = _joint_p(coef, best[2][:, -count:, -count:], df.min(axis=1))
        return Estimates(coef, np.sqrt(variance), df, p)
