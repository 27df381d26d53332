"""A sketch of the niches: K mixes that best explain the blurred counts around each site.

Unlike the Potts model's, this objective depends on the mixes alone, and hardly on how the lattice
happens to lie. It is also cheap, so a wide search can end at one optimum whatever the seed.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from terrazzo.niches.mean_field import POOLING, Fit, mixes_of, settle
from terrazzo.niches.sites import Sites
from terrazzo.niches.tree import merge_losses
from terrazzo_kernels.arrays import Doubles, Singles

POOLED_SITES = 32.0  # a blurred count is as sure as the sum over so many sites
_FEW_SITES, _STRIDE = 5_000, 3  # of more sites, every third row and column say all there is
_SEEN_BY_A_START = 2_500
_SEEDS, _CHILDREN, _ROUNDS = 4, 4, 10
_LAST_ROUNDS = 60
_EFFORT = 400  # neighbourhoods, for each sketch that the consensus draws on
_MOST_SKETCHES = 16
_SAME = 1e-5  # of the energy. Two fits that are nearer have found one optimum.
_TRACE = 0.05  # of a cell. Smaller counts are left out, for speed.


class Neighbourhoods:
    def __init__(self, sites: Sites, places: NDArray[np.int32]) -> None:
        stride = _STRIDE if len(sites) > 4 * _FEW_SITES else 2 if len(sites) > _FEW_SITES else 1
        self.centres = np.flatnonzero((places % stride == 0).all(axis=1))
        if len(self.centres) < len(sites) / (2 * stride**2):  # thin strips between the rows
            self.centres = np.arange(0, len(sites), stride**2)
        blocks = [sites.pooled(block, POOLING)[self.centres] for _, block in sites.class_blocks()]
        self.counts: Singles = np.hstack(blocks) * np.float32(POOLED_SITES)
        self._kept = self.counts * (self.counts > _TRACE)
        self._all = Sites.apart(self._kept)

    def sketch(self, k: int, rng: np.random.Generator) -> Doubles:
        """One start's mixes, from a random part of the neighbourhoods."""
        count = max(min(_SEEN_BY_A_START, len(self._kept) // 2), k)
        seen = self._kept[np.sort(rng.choice(len(self._kept), count, replace=False))]
        sites = Sites.apart(seen)
        fits = [settle(sites, _far_apart(seen, k, rng), 0, _ROUNDS) for _ in range(_SEEDS)]
        return mixes_of(_bred(sites, fits, _CHILDREN, rng).totals)

    def consensus(self, sketches: Sequence[Doubles], rng: np.random.Generator) -> Doubles:
        """The best that the starts' mixes can give together, on all the neighbourhoods."""
        more = min(len(self._kept) // _EFFORT, _MOST_SKETCHES) - len(sketches)
        sketches = [*sketches, *(self.sketch(len(sketches[0]), rng) for _ in range(more))]
        fits = [settle(self._all, mixes, 0, _ROUNDS) for mixes in sketches]
        best = _bred(self._all, fits, _CHILDREN * len(fits), rng)
        return mixes_of(settle(self._all, mixes_of(best.totals), 0, _LAST_ROUNDS).totals)


def _far_apart(counts: Singles, k: int, rng: np.random.Generator) -> Doubles:
    """k-means++ seeds, by the Hellinger distance."""
    sizes = counts.sum(axis=1, dtype=float) + 1e-9
    roots, distances, seeds = np.sqrt(counts / sizes[:, None]), np.full(len(counts), 2.0), []
    for _ in range(k):
        odds = (sizes * distances).cumsum()
        seeds.append(np.searchsorted(odds, rng.random() * odds[-1]))
        distances = np.minimum(distances, np.abs(1 - roots @ roots[seeds[-1]]))
    return mixes_of(counts[seeds])


def _bred(sites: Sites, fits: list[Fit], children: int, rng: np.random.Generator) -> Fit:
    """Fränti's crossover: pool two fits' mixes, and merge the nearest until K are left."""
    for _ in range(children):
        one, other = (fits[place] for place in rng.choice(len(fits), 2, replace=False))
        pooled = mixes_of(np.concatenate([one.totals, other.totals]))
        totals = settle(sites, pooled, 0, 2).totals
        while len(totals) > one.k:
            totals = merged(totals, merge_losses(totals))
        child = settle(sites, mixes_of(totals), 0, _ROUNDS)
        # A child takes the place of its double, if it has one, so that the fits stay varied.
        energies = np.array([fit.energy for fit in fits])
        gaps = np.abs(energies - child.energy)
        rival = gaps.argmin() if gaps.min() < _SAME * abs(child.energy) else energies.argmin()
        fits[rival] = max(child, fits[rival], key=lambda fit: fit.energy)
    return max(fits, key=lambda fit: fit.energy)


def merged(totals: Doubles, losses: Doubles) -> Doubles:
    """Join the two (niche, class) rows whose joining loses the least."""
    one, other = divmod(int((losses + np.diag(np.full(len(losses), np.inf))).argmin()), len(losses))
    return np.vstack([np.delete(totals, [one, other], axis=0), totals[one] + totals[other]])
