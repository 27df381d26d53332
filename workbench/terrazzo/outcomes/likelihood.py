"""Cox's partial likelihood with Efron's ties, for many features' models at once."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from terrazzo.outcomes.features import gram, padded
from terrazzo_kernels.arrays import Doubles, Integers, Mask


class FollowUp:
    """Times and events, in order of time."""

    def __init__(self, time: Doubles, event: Mask) -> None:
        self.event, self.deaths = event, np.flatnonzero(event)
        died_at = time[event]
        self.first_at_risk = np.searchsorted(time, died_at)
        self.deaths_seen = np.searchsorted(died_at, time, "right")
        _, self._starts, self._moment = np.unique(died_at, return_index=True, return_inverse=True)
        self.has_ties = self._starts.size < died_at.size

    def at_risk(self, by_row: Doubles) -> Doubles:
        """For each death, the sum over the rows that were still followed."""
        return np.asarray(by_row[..., ::-1].cumsum(axis=-1)[..., -1 - self.first_at_risk])

    def tied(self, by_death: Doubles) -> Doubles:
        """For each death, the sum over all deaths at its time."""
        return np.asarray(np.add.reduceat(by_death, self._starts, axis=-1)[..., self._moment])

    def before(self, by_death: Doubles) -> Doubles:
        """For each death, the sum over the deaths at earlier times."""
        return np.asarray((by_death.cumsum(axis=-1) - by_death)[..., self._starts[self._moment]])


class Models(NamedTuple):
    """A model for each feature. Rows that it lacks, and terms that it does not use, hold 0."""

    x: Doubles  # feature, term, row
    known: Mask  # feature, row
    unused: Mask  # feature, term
    follow_up: FollowUp

    def of(self, features: Integers | Mask) -> "Models":
        return Models(self.x[features], self.known[features], self.unused[features], self.follow_up)


class Likelihood:
    """The models at (feature, term) coefficients."""

    def __init__(self, models: Models, coef: Doubles) -> None:
        self._models, self._times = models, models.follow_up
        x, known, deaths = models.x, models.known[:, None], self._times.deaths
        self._died = known[..., deaths].astype(float)
        predictor = coef[:, None] @ x
        predictor -= predictor.max(axis=2, keepdims=True)
        self._risk = np.exp(np.maximum(predictor, -300)) * known
        weighted = np.concatenate([self._risk, self._risk * x], axis=1)
        sums = self._times.at_risk(weighted)
        if self._times.has_ties:
            # Efron: the k-th of d tied deaths sees a risk set that k/d of them have left.
            self._tied = np.maximum(self._times.tied(self._died), 1)
            earlier = self._died.cumsum(axis=2) - self._died - self._times.before(self._died)
            self._gone = earlier / self._tied
            sums -= self._gone * self._times.tied(weighted[..., deaths])
        total = np.where(self._died > 0, sums[:, :1], 1)
        self._hazard = self._died / total
        self._mean = sums[:, 1:] * self._hazard
        self.value = (predictor[..., deaths] * self._died - np.log(total)).sum(axis=(1, 2))
        self.schoenfeld = x[..., deaths] - self._mean
        self.gradient = self.schoenfeld.sum(axis=2)

    def weighted_information(self, weight: Doubles | float) -> Doubles:
        """Sum the risk sets' covariances, each with a weight for its death."""
        x = self._models.x
        outer = gram(x * self._exposure(weight * self._hazard), x)
        return np.asarray(outer - gram(self._mean * weight, self._mean))

    @cached_property
    def information(self) -> Doubles:
        # The trace of a ridge keeps a coefficient that runs away from stopping the others.
        ridge = 1e-13 * self._died.sum(axis=2, keepdims=True) * np.eye(self._mean.shape[1])
        return padded(self.weighted_information(1.0) + ridge, self._models.unused)

    @cached_property
    def covariance(self) -> Doubles:
        return np.asarray(np.linalg.inv(self.information))

    def penalty(self) -> tuple[Doubles, Doubles]:
        """Firth's, which is half the log determinant of the information; and its gradient."""
        x, mean = self._models.x, self._mean
        pulled = self.covariance @ mean
        leverage = (x * (self.covariance @ x)).sum(axis=1, keepdims=True)
        by_row = leverage * self._exposure(self._hazard)
        by_row -= 2 * (x * self._exposure(pulled * self._hazard)).sum(axis=1, keepdims=True)
        gradient = gram(x, by_row) - gram(self._exposure(mean * self._hazard), leverage)
        gradient += 2 * gram(mean, (mean * pulled).sum(axis=1, keepdims=True))
        sign, size = np.linalg.slogdet(self.information)
        return np.where(sign > 0, size / 2, -np.inf), gradient[..., 0] / 2

    def scores(self) -> Doubles:
        """Each row's share of the gradient."""
        x, deaths, mean = self._models.x, self._times.deaths, self._mean
        scores = self._exposure(mean * self._hazard) - x * self._exposure(self._hazard)
        if self._times.has_ties:
            mean = self._times.tied(mean) / self._tied
        scores[..., deaths] += (x[..., deaths] - mean) * self._died
        return np.asarray(scores)

    def drift(self) -> Doubles:
        """Grambsch and Therneau's score test of each term times the Kaplan-Meier time scale."""
        died, times = self._died, self._times
        at_risk = np.maximum(times.at_risk(self._models.known[:, None].astype(float)), 1)
        tied = times.tied(died)
        lost = np.log(np.maximum(1 - tied / at_risk, 1e-12)) * died / np.maximum(tied, 1)
        clock = np.exp(times.before(lost))
        clock -= (clock * died).sum(axis=2, keepdims=True) / died.sum(axis=2, keepdims=True)
        mixed = self.weighted_information(clock)
        variance = self.weighted_information(clock**2) - mixed @ self.covariance @ mixed
        variance = variance.diagonal(axis1=1, axis2=2)
        score = (clock * self.schoenfeld).sum(axis=2)
        return np.asarray(score**2 / np.where(variance > 1e-12, variance, np.nan))

    def _exposure(self, by_death: Doubles) -> Doubles:
        """For each row, its risk times the sum of a value over the risk sets that it is in."""
        times = self._times
        passed = by_death.cumsum(axis=2)[..., times.deaths_seen - 1] * (times.deaths_seen > 0)
        if times.has_ties:
            passed[..., times.deaths] -= times.tied(self._gone * by_death)
        return np.asarray(self._risk * passed)
