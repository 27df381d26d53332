"""A map's values under one score: as the kernels take them, and a zone's exact ratio."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from terrazzo.scan import bell
from terrazzo_kernels.arrays import Doubles, Mask
from terrazzo_kernels.scan import scores

_CODES = {
    "poisson": scores.POISSON,
    "binomial": scores.BINOMIAL,
    "bell": scores.BELL,
    "gaussian": scores.GAUSSIAN,
}
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Likelihood:
    score: str
    values: Doubles
    population: Doubles  # all above 0

    @cached_property
    def equal(self) -> bool:
        """Whether every site has the same population."""
        return bool(np.ptp(self.population) <= 1e-12 * self.population[0])

    @cached_property
    def sizes(self) -> Doubles:
        """The sites' sizes in a search."""
        if self.score == "binomial":
            return self.population
        if self.equal:
            return np.ones(self.values.size)
        # The kernels' float32 planes must hold these, whatever the population's unit.
        sizes = self.population * self._weights
        return np.asarray(sizes / 2 ** np.round(np.log2(sizes.mean())))

    @cached_property
    def _weights(self) -> Doubles | float:
        """A zone's totals do not fix its Bell ratio when populations differ.

        The search then takes the Poisson ratio of counts divided by their Bell dispersion, which
        agrees with it to second order.
        """
        if self.score != "bell" or self.equal:
            return 1.0
        rate = bell.fit_rate(self.values, self.population)
        return 1 / (1 + bell.parameter(rate * self.population))

    @cached_property
    def background(self) -> tuple[float, float]:
        """The level and the noise of grey values, robust to a cluster."""
        level = float(np.median(self.values))
        noise = _MAD_TO_SD * np.median(np.abs(self.values - level))
        return level, float(noise or self.values.std() or 1)

    def prepared(self, maps: Doubles) -> Doubles:
        """Turn rows of values, observed or simulated, into those that a search sums."""
        if self.score == "gaussian":
            level, noise = self.background
            maps = (maps - level) / noise
        elif self.score == "bell":
            maps = maps * self._weights
        return np.require(maps, float, ["C", "W"])

    def rule(self, sign: float, share: float = 1.0) -> scores.Rule:
        code = scores.POISSON if self.score == "bell" and not self.equal else _CODES[self.score]
        size = float(self.sizes.sum())
        return scores.Rule(code, sign, size, share * size * (1 + 1e-12), 0.0)

    def llr(self, zone: Mask, sign: float) -> float:
        values = self.prepared(self.values)
        totals = values.sum(), values[zone].sum(), self.sizes[zone].sum()
        ratio = scores.zone_llr(self.rule(sign), *totals)
        if ratio and self.score == "bell" and not self.equal:
            return max(self._bell(zone) + self._bell(~zone) - self._bell(zone | ~zone), 0.0)
        return ratio

    def _bell(self, part: Mask) -> float:
        counts, population = self.values[part], self.population[part]
        t = bell.parameter(bell.fit_rate(counts, population) * population)
        return float(np.sum(xlogy(counts, t) - np.exp(t)))
