"""Quick, deterministic fits by mean-field EM, from which the search is built."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terrazzo.niches.sites import Sites, padded
from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.niches.mean_field import SCRATCH_ROWS, softmax, sweep

PRIOR = 0.5  # a niche's mix is Dirichlet, with this for each class
POOLING = 4  # times that a start's evidence is blurred, which spreads it over 1.6 squares
_POOLED_SITES = 4.0  # the blurred evidence counts as that of so many sites
_BARRED = -1e20


class Fit(NamedTuple):
    chances: Singles  # (site, niche), padded as `Sites.table` is
    totals: Doubles  # (niche, class): the expected cells
    energy: float  # a lower bound on the log likelihood, but for a constant that depends on K

    @property
    def k(self) -> int:
        return len(self.totals)

    @property
    def states(self) -> Integers:
        return np.asarray(self.chances[:-1].argmax(axis=1))


def mixes_of(totals: NDArray[np.number]) -> Doubles:
    smoothed = totals + PRIOR
    return np.asarray(smoothed / smoothed.sum(axis=-1, keepdims=True), float)


def by_class(values: NDArray[np.floating]) -> Singles:
    """Turn (..., niche, class) values into the padded (..., class, niche) that kernels take."""
    *outer, k, n_classes = values.shape
    table = np.zeros((*outer, n_classes, padded(k)), np.float32)
    table[..., :k] = values.swapaxes(-1, -2)
    return table


def barred_unless(parent_of: Integers) -> Singles:
    """(parent, state): what keeps a site to the states that its parent has."""
    table = np.full((parent_of.max() + 1, padded(len(parent_of))), _BARRED, np.float32)
    table[parent_of, np.arange(len(parent_of))] = 0
    return table


def settle(
    sites: Sites,
    mixes: Doubles,
    beta: float,
    sweeps: int,
    *,
    learn: bool = True,
    within: tuple[Integers, Integers] | None = None,
) -> Fit:
    """Start afresh from some mixes, sweep, and `learn` the mixes anew after each sweep.

    `within` gives the parent of each state and of each site, to which that site must keep.
    """
    k, n_classes = mixes.shape
    parent_of, parents = within or (np.zeros(k, np.int64), np.zeros(len(sites), np.int64))
    bars = barred_unless(parent_of), parents.astype(np.uint32)
    tissue, log_mixes = (sites.graph.neighbours, sites.counts), by_class(np.log(mixes))
    chances = _first_chances(sites, log_mixes, *bars) if beta else sites.table(k)
    scratch = np.zeros((n_classes + SCRATCH_ROWS, padded(k)), np.float32)
    for _ in range(sweeps):
        totals = np.zeros((n_classes, padded(k)))
        energy = sweep(*tissue, log_mixes, float(beta), *bars, chances, scratch, totals)
        if learn:
            log_mixes[:, :k] = np.log(mixes_of(totals.T[:k])).T
    if beta:
        energy += beta * np.einsum("ij,ij->i", chances, sites.around(chances)).sum(dtype=float) / 2
    return Fit(chances, totals.T[:k].copy(), energy)


def borders(sites: Sites, fit: Fit) -> Doubles:
    """(niche, niche): the summed weights of the edges between each two."""
    return (fit.chances.T @ sites.around(fit.chances))[: fit.k, : fit.k].astype(float)


def _first_chances(
    sites: Sites, log_mixes: Singles, barred: Singles, parents: NDArray[np.uint32]
) -> Singles:
    """From blurred evidence. Sweeps move borders slowly, so from noise they would keep a mosaic."""
    evidence = sites.matrix @ log_mixes
    if len(barred) > 1:
        evidence *= (barred == 0)[parents]
    chances = sites.table(log_mixes.shape[1])
    softmax(sites.pooled(evidence, POOLING), _POOLED_SITES, barred, parents, chances)
    return chances
