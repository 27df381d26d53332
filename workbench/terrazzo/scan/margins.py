"""How one site's value varies under the null, as a function of a standard normal variable."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from numpy.typing import NDArray
from scipy.special import betainc, betaln, gammaln, ndtr, ndtri

from terrazzo.scan.likelihood import Likelihood
from terrazzo_kernels.arrays import Doubles, Integers, Mask
from terrazzo_kernels.scan.draws import look_up

_BINS, _REACH = 2048, 6.0
_BORDERS = np.linspace(-_REACH, _REACH, _BINS + 1)
_CENTRES = (_BORDERS[1:] + _BORDERS[:-1]) / 2
_BELOW = ndtr(_BORDERS)
_CHANCES = np.diff(_BELOW)
_MAX_CLASSES = 200
_KNOTS = 128
_SMALL_POPULATION = 2000  # up to this, beta-binomial probabilities are summed exactly


@dataclass(frozen=True)
class Margins:
    """Quantile tables, one for each class of sites with about the same population."""

    tables: Doubles  # (class, bin of the normal variable)
    classes: Integers  # by site
    ratios: Doubles  # a site's population over its class's

    def values(self, normals: NDArray[np.floating]) -> Doubles:
        maps = np.empty((len(normals), self.classes.size))
        normals = np.require(np.broadcast_to(normals, maps.shape), np.float32, ["C", "W"])
        look_up(normals, _REACH, self.tables, self.classes, self.ratios, maps)
        return maps

    def normal_scores(self, values: Doubles) -> tuple[Doubles, Doubles]:
        """Score values by rank. Also say how ties weaken the correlation of such scores.

        That is a polynomial's coefficients, from the normal variables' correlation to theirs.
        """
        scores, moments = np.empty(values.size), np.zeros(5)
        hermite = hermevander(_CENTRES, 3)[:, 1:] / np.sqrt([1, 2, 6])
        for index, table in enumerate(self.tables):
            sites = self.classes == index
            levels, repeats = np.unique(table, return_counts=True)
            own = _mid_scores(table, levels).repeat(repeats)
            seen = values[sites] / self.ratios[sites]
            centre = own @ _CHANCES
            scores[sites] = _mid_scores(
                table, np.where(self.ratios[sites] == 1, seen, seen.round())
            )
            scores[sites] -= centre
            variance = (own - centre) ** 2 @ _CHANCES
            moments += sites.mean() * np.r_[(own * _CHANCES) @ hermite, np.sqrt(variance), variance]
        *leading, whole = moments[:4] ** 2 / (moments[4] or 1)
        return scores, np.array([0, *leading, 0, 0, max(whole - sum(leading), 0)])


def _mid_scores(table: Doubles, values: Doubles) -> Doubles:
    below, above = np.searchsorted(table, values), np.searchsorted(table, values, side="right")
    return np.asarray(ndtri((_BELOW[below] + _BELOW[above]) / 2).clip(-4, 4))


def empirical_margins(sample: Doubles, sites: int) -> Margins:
    table = np.sort(sample)[(ndtr(_CENTRES) * sample.size).astype(int)]
    return Margins(table[None], np.zeros(sites, np.int64), np.ones(sites))


@dataclass(frozen=True)
class Dispersion:
    """A count's variance is its textbook one, times 1 + constant + slope × population."""

    rate: float
    constant: float
    slope: float
    z: float  # the evidence for more spread than the textbook's

    def factor(self, population: Doubles) -> Doubles:
        return 1 + self.constant + self.slope * population

    def loadings(self, population: Doubles) -> Doubles:
        """How much each site takes part in any correlation, up to 1.

        Neighbours share their risk, and not their sampling noise. So a site takes part by the
        share of its variance that is extra.
        """
        extra = 1 - 1 / self.factor(population)
        return np.sqrt(extra / extra.max()) if extra.any() else np.ones(population.size)


def fit_dispersion(data: Likelihood, background: Mask, allowance: float) -> Dispersion:
    """Fit by moments, and add an allowance of so many standard errors."""
    from scipy.optimize import nnls

    counts, population = data.values[background], data.population[background]
    rate, binomial = float(counts.sum() / population.sum()), data.score == "binomial"
    odds = rate * binomial
    telling = population > binomial  # one trial cannot show extra spread
    if rate * (1 - odds) == 0 or telling.sum() < 3:
        return Dispersion(rate, 0, 0, 0)
    counts, population = counts[telling], population[telling]
    residuals, variances = counts - rate * population, rate * (1 - odds) * population
    # The linear term has mean 0, and takes out the noise that rare counts would add.
    excess = (residuals**2 - (1 - 2 * odds) * residuals) / variances - 1 + 1 / counts.size
    terms = np.column_stack([np.ones(counts.size), population / population.mean()])
    terms = terms[:, : 1 if data.equal else 2]
    # Extra spread may be the same everywhere, or show most in the largest populations.
    evidence = excess @ terms / np.sqrt(2 * (terms**2).sum(axis=0))
    weights = np.ones(counts.size)
    for _ in range(4):
        fitted = terms @ nnls(terms * weights[:, None], excess * weights)[0]
        weights = 1 / (1 + fitted)
    error = np.std((excess - fitted) * weights) / np.sqrt(counts.size)
    raised = excess * weights + allowance * max(error, np.sqrt(2 / counts.size))
    constant, slope, *_ = *nnls(terms * weights[:, None], raised)[0], 0.0
    return Dispersion(rate, float(constant), slope / population.mean(), float(evidence.max()))


def count_margins(data: Likelihood, dispersion: Dispersion) -> Margins:
    """Negative binomial counts, or beta-binomial ones. They may have no extra spread."""
    populations, classes = np.unique(data.population, return_inverse=True)
    if populations.size > _MAX_CLASSES:
        step = np.log(populations[-1] / populations[0]) / _MAX_CLASSES
        rounded = np.exp(np.round(np.log(data.population) / step) * step)
        rounded = rounded.round() if data.score == "binomial" else rounded
        populations, classes = np.unique(rounded, return_inverse=True)
    rate, tables = dispersion.rate, []
    for size, factor in zip(populations, dispersion.factor(populations), strict=True):
        if data.score != "binomial":
            tables.append(_count_table(rate * size, factor))
        elif rate <= 0.5:
            tables.append(_share_table(int(size), rate, factor))
        else:
            tables.append(size - _share_table(int(size), 1 - rate, factor)[::-1])
    return Margins(np.array(tables), classes, data.population / populations[classes])


def _count_table(mean: float, ratio: float) -> Doubles:
    """Counts whose variance is `ratio` times their mean: binomial below 1, negative above."""
    ratio = ratio if abs(ratio - 1) > 1e-6 else 1 + 1e-6
    deviation, shape = np.sqrt(mean * ratio), mean / abs(ratio - 1)
    low, high = max(mean - 7 * deviation, 0), mean + 7 * deviation + 20 * max(ratio, 1)
    counts = np.unique(np.round(low + (high - low) * np.linspace(0, 1, _KNOTS) ** 2))
    if ratio > 1:
        return _table(counts, betainc(shape, counts + 1, 1 / ratio))
    return _table(counts, betainc(np.maximum(shape - counts, 1e-12), counts + 1, ratio))


def _share_table(trials: int, rate: float, factor: float) -> Doubles:
    if trials > _SMALL_POPULATION:
        return np.minimum(_count_table(trials * rate, factor * (1 - rate)), trials)
    counts = np.arange(trials + 1.0)
    likeness = np.clip((factor - 1) / max(trials - 1, 1), 1e-7, 0.999)
    first, second = np.array([rate, 1 - rate]) * (1 / likeness - 1)
    logs = betaln(counts + first, trials - counts + second)
    logs -= gammaln(counts + 1) + gammaln(trials - counts + 1)
    chances = np.exp(logs - logs.max())
    return _table(counts, np.cumsum(chances) / chances.sum())


def _table(counts: Doubles, below: Doubles) -> Doubles:
    """Invert a distribution function, which is known at some whole counts."""
    normals = ndtri(below.clip(1e-15, 1 - 1e-15))
    return np.asarray(np.ceil(np.interp(_CENTRES, normals, counts)))
