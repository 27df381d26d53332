"""Gibbs chains: of the mixes on the sample, and then of each image's niches given those draws."""

import threading
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from terrazzo.io.code_version import code_version
from terrazzo.niches.mean_field import PRIOR, Fit, barred_unless, by_class, settle
from terrazzo.niches.sites import NINE_WEIGHTS, Ground, Sites
from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.niches.gibbs import Layer, advance

# No tissue has one true β, so each chain has its own multiple, and intervals cover that doubt too.
BETA_FACTORS = 0.85, 0.95, 1.05, 1.15
WARM_UP, DRAWS = 10, 25
CERTAIN = np.iinfo(np.uint16).max  # a stored probability of 1
_MIX_SWEEPS, _SWEEPS = 2, 3  # for each draw of the mixes, and of an image's niches
_SMALLEST = 1e-12  # of a class's share, so that its logarithm is finite
# Between niches that are alike, a chain keeps whole patches where chance first put them. Many short
# runs from the mean field average that away, where a few long ones leave it to the seed.
_RESTARTS, _KEPT = 8, 2  # for each β; and the draws of each, after two of warm-up
_HOT = 0.6  # of β, in a run's first draw, so that it melts its start and finds its own
_SETTLING = 4  # mean-field sweeps before a chain starts
_VERSION = code_version(__name__)


class Mixes(NamedTuple):
    """The (chain, draw, niche or leaf, class) mixes. A niche's leaves are next to each other."""

    niches: Doubles
    leaves: Doubles
    parent_of: Integers  # (leaf,)


class Labelled(NamedTuple):
    """What is known of one image."""

    weights: NDArray[np.uint16]  # (site, leaf): probabilities, of `CERTAIN`
    cells: NDArray[np.int32]  # (draw, leaf)
    misfit: Singles  # (site,)


class Start(NamedTuple):
    """Where chains start: the mean field of some niches' mixes, and that of their leaves'."""

    niches: Fit
    leaves: Fit
    parent_of: Integers

    @classmethod
    def of(
        cls, sites: Sites, niches: Doubles, leaves: Doubles, parent_of: Integers, beta: float
    ) -> "Start":
        coarse = settle(sites, niches, beta, _SETTLING, learn=False)
        within = parent_of, coarse.states
        fine = settle(sites, leaves, beta, _SETTLING, learn=False, within=within)
        return cls(coarse, fine, parent_of)


class Chain:
    def __init__(self, sites: Sites, start: Start, beta: float, rng: np.random.Generator) -> None:
        self._sites, self.beta, self._rng = sites, float(beta), rng
        roots = np.zeros(start.niches.k, np.int64)
        self.niches = self._layer(start.niches, roots, np.zeros(len(sites), np.uint32))
        self.leaves = self._layer(start.leaves, start.parent_of, self.niches.states)
        self._picked = np.zeros(sites.n_cells, np.uint32)
        self._first = start.niches.states, start.leaves.states
        self.restart()

    def restart(self) -> None:
        """Go back to the start, but keep the tallies."""
        for layer, states in zip((self.niches, self.leaves), self._first, strict=True):
            layer.states[:], layer.marks[:] = states, 0
            layer.marks[np.arange(len(states)), states] = 1

    def advance(
        self, niches: Doubles, leaves: Doubles, sweeps: int, *, counted: bool = True
    ) -> Integers:
        """Sweep under some mixes, and return the cells of each (leaf, class)."""
        for layer, mixes in ((self.niches, niches), (self.leaves, leaves)):
            layer.log_mixes[:, : len(mixes)] = np.log(mixes).T
        totals = np.zeros(leaves.shape, np.int64)
        stream = np.uint64(self._rng.bit_generator.random_raw())
        state = self._sites.graph, self.niches, self.leaves, by_class(niches)
        advance(*state, self.beta, sweeps, counted, stream, self._picked, totals)
        return totals

    def _layer(self, fit: Fit, parent_of: Integers, parents: NDArray[np.uint32]) -> Layer:
        marks, evidence, tally = (self._sites.table(fit.k) for _ in range(3))
        states, log_mixes = np.zeros_like(parents), by_class(np.zeros(fit.totals.shape))
        return Layer(states, marks, evidence, tally, barred_unless(parent_of), parents, log_mixes)


def by_parent(values: NDArray[np.number], parent_of: Integers, axis: int) -> NDArray[np.number]:
    """Sum some leaves' values. Those of one parent are next to each other."""
    return np.add.reduceat(values, np.flatnonzero(np.diff(parent_of, prepend=-1)), axis=axis)


def drawn_mixes(totals: NDArray[np.number], rng: np.random.Generator) -> Doubles:
    gammas = rng.standard_gamma(totals + PRIOR)
    return np.asarray(np.maximum(gammas / gammas.sum(axis=1, keepdims=True), _SMALLEST))


class MixChain(Chain):
    """Draws of the mixes, given sites that are swept under the search's own.

    The draws are not fed back. Real cells clump at finer scales than the lattice's, so a niche's
    mix would then drift towards one class, and its patches towards specks.
    """

    def __init__(self, sites: Sites, start: Start, beta: float, rng: np.random.Generator) -> None:
        super().__init__(sites, start, beta, rng)
        self._start = start
        self.draws: list[tuple[Doubles, Doubles]] = []

    def draw(self, count: int) -> None:
        for _ in range(count):
            searched = (drawn_mixes(fit.totals, self._rng) for fit in self._start[:2])
            leaves = self.advance(next(searched), next(searched), _MIX_SWEEPS)
            niches = by_parent(leaves, self._start.parent_of, 0)
            self.draws.append((drawn_mixes(niches, self._rng), drawn_mixes(leaves, self._rng)))


class Labelling(NamedTuple):
    """The task of labelling one image. Its numbers depend on no other image."""

    ground: Ground
    mixes: Mixes
    beta: float
    seed: int

    @property
    def version(self) -> str:
        return _VERSION

    def run(self, threads: int, halt: threading.Event) -> Labelled | None:
        niches, leaves, parent_of = self.mixes
        sites, mean = Sites.of([self.ground], niches.shape[-1]), niches.mean(axis=(0, 1))
        start = Start.of(sites, mean, leaves.mean(axis=(0, 1)), parent_of, self.beta)
        rng = np.random.default_rng([self.seed, zlib.crc32(self.ground.labels.astype("<i2").data)])
        chain, cells = Chain(sites, start, self.beta, rng), []
        del start
        for own, restart in np.ndindex(len(BETA_FACTORS), _RESTARTS):
            if halt.is_set():
                return None
            chain.restart()
            for turn in range(-2, _KEPT):
                chain.beta = self.beta * (_HOT if turn == -2 else BETA_FACTORS[own])
                at = own, (restart * _KEPT + turn) % DRAWS
                totals = chain.advance(niches[at], leaves[at], _SWEEPS, counted=turn >= 0)
                cells += [totals.sum(axis=1)] * (turn >= 0)
        chances = chain.niches.tally[:-1, : len(mean)] / (len(cells) * _SWEEPS)
        weights = chain.leaves.tally[:-1, : len(parent_of)]
        del chain  # for a whole slide, its tables are most of the memory
        weights += np.float32(1e-6)
        weights *= np.asarray(chances / by_parent(weights, parent_of, 1), np.float32)[:, parent_of]
        return Labelled(stored(weights), np.array(cells, np.int32), misfit(sites, mean))


def stored(chances: NDArray[np.floating]) -> NDArray[np.uint16]:
    return np.asarray(np.rint(np.minimum(chances, 1) * CERTAIN), np.uint16)


def misfit(sites: Sites, mixes: Doubles) -> Singles:
    """How badly the best single niche fits the classes of nine sites: their deviance.

    The fitted field would not do, since specks of several niches can pass for any blend of them.
    A border is a blend too, so each site takes the least of its own and its neighbours' values.
    """
    sizes = sites.pooled(sites.sizes[:, None], 1) + np.float32(1e-9)
    by_niche = np.zeros((len(sites), len(mixes)), np.float32)
    for some, counts in sites.class_blocks():
        seen = sites.pooled(counts, 1)
        by_niche += xlogy(seen, seen / sizes).sum(axis=1, keepdims=True)
        by_niche -= seen @ np.log(mixes[:, some], dtype=np.float32).T
    deviance = np.append(2 * NINE_WEIGHTS * by_niche.min(axis=1), np.float32(np.inf))
    return np.asarray(np.minimum(deviance[:-1], deviance[sites.graph.neighbours].min(axis=1)))
