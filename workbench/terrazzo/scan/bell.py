"""The Bell distribution: counts with one parameter t, and more spread than Poisson's.

P(Y = y) = t^y exp(1 − e^t) B(y) / y!, where B(y) is a Bell number (Castellares, Ferrari and
Lemonte 2018).
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, lambertw, logsumexp, xlogy

from terrazzo.errors import InputError
from terrazzo_kernels.arrays import Doubles, Integers


def parameter(mean: ArrayLike) -> Doubles:
    """The t that gives a mean: Lambert's W of it.

    Args:
        mean: Of the counts.
    """
    return _plain(lambertw(_non_negative("The mean", mean), k=0).real)


def mean(t: ArrayLike) -> Doubles:
    """The mean of the counts, t e^t.

    Args:
        t: The distribution's parameter.
    """
    t = _non_negative("t", t)
    return _plain(t * np.exp(t))


def variance(t: ArrayLike) -> Doubles:
    """The variance of the counts, which is 1 + t times their mean.

    Args:
        t: The distribution's parameter.
    """
    return _plain(mean(t) * (1 + _non_negative("t", t)))


def log_pmf(counts: ArrayLike, t: ArrayLike) -> Doubles:
    """The log-probability of whole counts.

    Args:
        counts: Whole numbers, not below 0.
        t: The distribution's parameter.
    """
    counts, t = _whole(counts), _non_negative("t", t)
    distinct, where = np.unique(counts, return_inverse=True)
    numbers = np.array([_log_bell_number(count) for count in distinct])[where]
    return _plain(xlogy(counts, t) - np.expm1(t) + numbers - gammaln(counts + 1))


def pmf(counts: ArrayLike, t: ArrayLike) -> Doubles:
    """The probability of whole counts.

    Args:
        counts: Whole numbers, not below 0.
        t: The distribution's parameter.
    """
    return _plain(np.exp(log_pmf(counts, t)))


def fit(counts: ArrayLike) -> float:
    """The maximum-likelihood t of a sample.

    Args:
        counts: Whole numbers, not below 0.
    """
    counts = _whole(counts)
    if not counts.size:
        raise InputError("There are no counts to fit.")
    return float(parameter(counts.mean()))


def fit_rate(counts: Doubles, population: Doubles) -> float:
    """The maximum-likelihood r, where each count has mean r × its population.

    Args:
        counts: Whole numbers, not below 0.
        population: That of each count.
    """
    rate = float(counts.sum() / population.sum())
    for _ in range(100):
        weights = 1 / (1 + parameter(rate * population))
        rate, previous = float(weights @ counts / (weights @ population)), rate
        if abs(rate - previous) <= 1e-13 * rate:
            break
    return rate


def sample(
    t: ArrayLike,
    size: int | tuple[int, ...] | None = None,
    *,
    seed: int | np.random.Generator | None = 0,
) -> Integers:
    """Draw counts as a compound Poisson: e^t − 1 clumps on average, of zero-truncated Poisson size.

    Clumps of size k are Poisson(t^k / k!) in number, so each size needs one draw.

    Args:
        t: The distribution's parameter.
        size: The shape of the result. By default, that of t.
        seed: The same seed gives the same counts.
    """
    t, rng = _non_negative("t", t), np.random.default_rng(seed)
    counts = np.zeros(t.shape if size is None else size, np.int64)
    clump, expected = 1, t
    while clump <= t.max(initial=0) or expected.max(initial=0) > 1e-12:
        counts += clump * rng.poisson(expected, counts.shape)
        clump += 1
        expected = expected * t / clump
    return counts


def _plain(values: ArrayLike) -> Doubles:
    """An array, or a number if the arguments were numbers."""
    return np.asarray(values)[()]


def _log_bell_number(count: float) -> float:
    """Dobinski's sum of k^y / k!, over the terms near its peak."""
    if count == 0:
        return 0.0
    peak = float(np.exp(parameter(count)))
    reach = 10 * np.sqrt(peak) + 20
    terms = np.arange(max(1, int(peak - reach)), peak + reach)
    return float(logsumexp(count * np.log(terms) - gammaln(terms + 1))) - 1


def _non_negative(name: str, values: ArrayLike) -> Doubles:
    array = np.asarray(values, float)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise InputError(f"{name} must be finite, and not negative.")
    return array


def _whole(counts: ArrayLike) -> Doubles:
    array = _non_negative("Counts", counts)
    if (array % 1).any():
        raise InputError("Bell counts must be whole numbers.")
    return array
