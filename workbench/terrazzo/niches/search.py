"""Look for the best K mixes."""

from collections.abc import Iterator

import numpy as np

from terrazzo.niches.chains import cooling
from terrazzo.niches.mean_field import Fit, mixes_of, settle
from terrazzo.niches.settings import MIN_NICHE_CELLS
from terrazzo.niches.sites import Sites
from terrazzo.niches.tree import log_likelihood
from terrazzo_kernels.arrays import Doubles, Integers

STARTS = 2


class Search:
    def __init__(self, sites: Sites, beta: float) -> None:
        self._sites, self._betas = sites, cooling(beta)
        self._dense = sites.matrix.toarray()
        self._pooled = sites.pooled(self._dense, 2)

    def whole(self) -> Fit:
        return settle(self._sites, np.ones((1, self._sites.n_classes)), [0.0])

    def start(self, k: int, rng: np.random.Generator) -> Iterator[tuple[Fit, float]]:
        fit = self.whole()
        yield fit, 0.0
        while fit.k < k:
            fit = self.grown(fit, rng)
            yield fit, fit.k / k

    def grown(self, fit: Fit, rng: np.random.Generator) -> Fit:
        halves = self._halves(fit)
        best = (log_likelihood(halves).sum(axis=1) - log_likelihood(halves.sum(axis=1))).argmax()
        totals = np.concatenate([np.delete(fit.totals, best, axis=0), halves[best]])
        return settle(self._sites, mixes_of(totals), self._betas)

    def leaves(self, fit: Fit) -> tuple[Doubles, Integers]:
        halves = self._halves(fit)
        parts = [
            two if two.sum(axis=1).min() >= MIN_NICHE_CELLS else two.sum(axis=0, keepdims=True)
            for two in halves
        ]
        return np.concatenate(parts), np.arange(fit.k).repeat([len(part) for part in parts])

    def _halves(self, fit: Fit) -> Doubles:
        states, totals = fit.states, np.zeros((fit.k, 2, self._sites.n_classes))
        for niche in range(fit.k):
            own = np.flatnonzero(states == niche)
            own = own[:: 1 + len(own) // 3000]
            if len(own) > 1:
                roots = np.sqrt(
                    self._pooled[own] / (self._pooled[own].sum(1, keepdims=True) + 1e-9)
                )
                roots -= roots.mean(axis=0)
                side = roots @ np.linalg.eigh(roots.T @ roots)[1][:, -1] > 0
                totals[niche] = self._dense[own[side]].sum(0), self._dense[own[~side]].sum(0)
        within = np.arange(fit.k).repeat(2), states
        mixes = mixes_of(totals.reshape(2 * fit.k, -1))
        return settle(self._sites, mixes, self._betas, within=within).totals.reshape(totals.shape)
