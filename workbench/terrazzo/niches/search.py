"""Take a sketch of the niches to the Potts model, and mend it there by splits and merges."""

import numpy as np
from numpy.typing import NDArray

from terrazzo.niches.mean_field import POOLING, Fit, borders, mixes_of, settle
from terrazzo.niches.neighbourhoods import POOLED_SITES, Neighbourhoods, merged
from terrazzo.niches.settings import MIN_NICHE_CELLS
from terrazzo.niches.sites import Sites
from terrazzo.niches.tree import log_likelihood, merge_losses
from terrazzo_kernels.arrays import Doubles, Integers

STARTS = 6
_SWEEPS = 8
_RARE = 0.02  # of the neighbourhoods, from which a missing niche is guessed
_CLEARLY = 3.0  # times the loss of a merge, that a split must gain to take its place


class Search:
    """It changes no state of its own, so threads may share it."""

    def __init__(self, sites: Sites, places: NDArray[np.int32], beta: float) -> None:
        self._sites, self._beta = sites, beta
        self.neighbourhoods = Neighbourhoods(sites, places)

    def whole(self) -> Fit:
        return self._settled(np.ones((1, self._sites.n_classes)), 2)

    def start(self, k: int, rng: np.random.Generator) -> tuple[Doubles, Fit]:
        sketch = self.neighbourhoods.sketch(k, rng)
        return sketch, self.mended(sketch)

    def mended(self, mixes: Doubles) -> Fit:
        return self._mend(self._settled(mixes))

    def finished(self, mixes: Doubles) -> Fit:
        """Mend, and then see whether a niche should make way for one that is missing."""
        fit = self.mended(mixes)
        more = self._settled(self._with_missing(fit))
        losses = merge_losses(more.totals) - self._beta * borders(self._sites, more)
        trial = self._settled(mixes_of(merged(more.totals, losses)))
        cost, gain = more.energy - trial.energy, more.energy - fit.energy
        return trial if gain > _CLEARLY * max(cost, 0) + self._sites.n_classes else fit

    def grown(self, fit: Fit, rng: np.random.Generator) -> Fit:
        """A fit with one niche more: by the best of a split, a birth and a new sketch."""
        halves, gains = self._halves(fit)
        best = gains.argmax()
        totals = np.vstack([np.delete(fit.totals, best, axis=0), halves[best]])
        rivals = (
            mixes_of(totals),
            self._with_missing(fit),
            self.neighbourhoods.sketch(fit.k + 1, rng),
        )
        return self._mend(max(map(self._settled, rivals), key=lambda rival: rival.energy))

    def leaves(self, fit: Fit) -> tuple[Doubles, Integers]:
        """The (leaf, class) cells of each niche's halves, or of itself, and each leaf's niche."""
        parts = [
            two if two.sum(axis=1).min() >= MIN_NICHE_CELLS else two.sum(axis=0, keepdims=True)
            for two in self._halves(fit)[0]
        ]
        return np.concatenate(parts), np.arange(fit.k).repeat([len(part) for part in parts])

    def _settled(self, mixes: Doubles, sweeps: int = _SWEEPS) -> Fit:
        return settle(self._sites, mixes, self._beta, sweeps)

    def _mend(self, fit: Fit) -> Fit:
        """Give up a niche that says little for a split that says far more, while there is one.

        Near ties are left as they are, since chance would decide them.
        """
        for _ in range(fit.k if fit.k > 2 else 0):
            halves, gains = self._halves(fit)
            best = gains.argmax()
            others = np.delete(np.arange(fit.k), best)
            losses = merge_losses(fit.totals) - self._beta * borders(self._sites, fit)
            losses = losses[np.ix_(others, others)]
            loss = losses[np.triu_indices(len(others), 1)].min()
            if gains[best] <= _CLEARLY * max(loss, 0) + self._sites.n_classes:
                break
            trial = self._settled(
                mixes_of(np.vstack([merged(fit.totals[others], losses), halves[best]]))
            )
            # Energy also rises as borders vanish, even if what is left explains the classes worse.
            if trial.energy <= fit.energy or _explained(trial) <= _explained(fit):
                break
            fit = trial
        return fit

    def _expected(self, fit: Fit) -> Doubles:
        """The (neighbourhood, class) counts that a fit foretells."""
        held = self._sites.pooled(fit.chances[:-1] * self._sites.sizes[:, None], POOLING)
        return POOLED_SITES * held[self.neighbourhoods.centres, : fit.k] @ mixes_of(fit.totals)

    def _with_missing(self, fit: Fit) -> Doubles:
        """A fit's mixes, and that of the neighbourhoods which depart from it furthest in one way.

        A rare niche is shared out among all those that it borders, so no split of one finds it.
        """
        counts, expected = self.neighbourhoods.counts, self._expected(fit)
        excess = np.maximum(counts - expected, 0) / np.sqrt(expected + POOLED_SITES / 4)
        most = max(1, round(_RARE * len(excess)))
        tops = np.argpartition(-excess, most - 1, axis=0)[:most]
        rows = tops[:, (np.take_along_axis(excess, tops, 0) ** 2).sum(axis=0).argmax()]
        seen, foretold = counts[rows].sum(axis=0), expected[rows].sum(axis=0)
        missing = np.maximum(2 * seen - foretold, seen / 4)  # blurring halved the gap
        return mixes_of(np.vstack([fit.totals, missing]))

    def _halves(self, fit: Fit) -> tuple[Doubles, Doubles]:
        """Split every niche in two: the (niche, half, class) cells, and what each split gains."""
        sites, around, states = self._sites, self.neighbourhoods, fit.states
        mixes = mixes_of(fit.totals)
        residuals = around.counts - self._expected(fit)
        first = [
            _split(mix, residuals[own], around.counts[own].sum(axis=1))
            for mix, own in zip(
                mixes, states[around.centres] == np.arange(fit.k)[:, None], strict=True
            )
        ]
        within = np.arange(fit.k).repeat(2), states
        finer = settle(sites, np.concatenate(first), self._beta, _SWEEPS, within=within)
        halves = finer.totals.reshape(fit.k, 2, -1)
        gains = log_likelihood(halves).sum(axis=1) - log_likelihood(halves.sum(axis=1))
        return halves, gains - self._beta * borders(sites, finer)[::2, 1::2].diagonal()


def _explained(fit: Fit) -> float:
    return float(log_likelihood(fit.totals).sum())


def _split(mix: Doubles, residuals: Doubles, sizes: NDArray[np.floating]) -> Doubles:
    """Two mixes, from the best cut along the axis on which a niche's neighbourhoods vary most."""
    if len(sizes) < 2:
        return np.array([mix, mix])
    sizes = sizes + 1e-6
    scaled = residuals / np.sqrt(mix + 0.01) / np.sqrt(sizes)[:, None]
    along = scaled @ np.linalg.eigh(scaled.T @ scaled)[1][:, -1] / np.sqrt(sizes)
    order = np.argsort(along, kind="stable")
    cells, sums = sizes[order].cumsum(dtype=float), (along * sizes)[order].cumsum()
    between = (sums - sums[-1] * cells / cells[-1])[:-1] ** 2 / (cells * (cells[-1] - cells))[:-1]
    sides = np.split(order, [between.argmax() + 1])
    shifted = np.array([mix + residuals[side].sum(axis=0) / sizes[side].sum() for side in sides])
    shifted = np.maximum(shifted, mix / 10)
    return np.asarray(shifted / shifted.sum(axis=1, keepdims=True))
