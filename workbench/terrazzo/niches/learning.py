"""From a sample of the tissue to a model: choose K, search, split each niche, and draw mixes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
import xarray as xr

from terrazzo.niches import choice
from terrazzo.niches.chains import (
    BETA_FACTORS,
    DRAWS,
    WARM_UP,
    Labelled,
    MixChain,
    Mixes,
    Start,
    stored,
)
from terrazzo.niches.mean_field import Fit, mixes_of
from terrazzo.niches.search import STARTS, Search
from terrazzo.niches.settings import MAX_CHOSEN_K, MIN_NICHE_CELLS, Settings
from terrazzo.niches.sites import Ground, Sites, sampled_cells
from terrazzo.niches.tree import nested
from terrazzo.workers import Place
from terrazzo_kernels.arrays import Doubles

Item = TypeVar("Item")
Value = TypeVar("Value")
Steps = Iterator[tuple[str, float]]  # what is being done, and how much of it all is done

_WORTH_THREADS = 20_000  # cells. With fewer, threads only queue for the GIL.
_CELL_DRAWS_A_STEP = 2_000_000


class Learner:
    """`so_far` has a model after any of the `steps`. No number depends on the count of threads."""

    def __init__(
        self, grounds: Mapping[int, Ground], classes: list[str], settings: Settings, place: Place
    ) -> None:
        self._grounds, self._classes, self._settings = grounds, classes, settings
        marks = zip(grounds, sampled_cells(list(grounds.values()), settings.sample), strict=True)
        self._parts = {image: grounds[image].part(kept) for image, kept in marks if kept.any()}
        self._sites = Sites.of([part for part, _ in self._parts.values()], len(classes))
        places = np.concatenate([part.places for part, _ in self._parts.values()])
        self._search = Search(self._sites, places, settings.beta)
        self._threads = place.threads if self._sites.n_cells >= _WORTH_THREADS else 1
        self._n_cells = sum(len(ground.rows) for ground in grounds.values())
        self._fit, self._scores = self._search.whole(), choice.Scores()
        self._rule, self._tree = "K is still being chosen.", xr.Dataset()

    @property
    def share_of_work(self) -> float:
        """Beside the labelling of every image, roughly."""
        effort = self._sites.n_cells * (3 if self._settings.k else 8)
        return effort / (effort + self._n_cells)

    def steps(self) -> Steps:
        k, chosen = self._settings.k, 0.0 if self._settings.k else 0.6
        folds = choice.Folds(self._sites, self._settings.beta, self._rng(0))
        self._score(folds, self._fit)
        if k is None:
            yield from _within(0, chosen, self._grow(folds))
            k, self._rule = self._scores.choose()
        else:
            self._rule = "K was given."
        others: list[Fit] = []
        if k > 1:
            yield from _within(chosen, (1 + chosen) / 2, self._find(k, others))
        else:
            self._fit = self._search.whole()
        if self._settings.k and k > 1:
            self._score(folds, self._fit)
        yield from _within((1 + chosen) / 2, 1, self._draw(others))

    def so_far(self) -> tuple[xr.Dataset, dict[int, Labelled]]:
        """The model, and the sample's sites as the search has them."""
        fit, parent_of = self._fit, np.arange(self._fit.k)
        means = mixes_of(fit.totals)[None, None]
        rough = nested(Mixes(means, means, parent_of), fit.totals.sum(axis=1), [], self._classes)
        chances, labelled, start = fit.chances[:-1, rough["leaf"].values], {}, 0
        for image, (_, sites) in {} if self._tree else self._parts.items():
            own, size = slice(start, start := start + len(sites)), len(self._grounds[image].places)
            weights = np.zeros((size, fit.k), np.uint16)
            weights[sites] = stored(chances[own])
            cells = np.rint(self._sites.sizes[own] @ chances[own]).astype(np.int32)
            labelled[image] = Labelled(weights, cells[None], np.full(size, np.nan, np.float32))
        model = (
            (self._tree or rough)
            .drop_vars("leaf")
            .merge(self._scores.variables(), combine_attrs="override")
        )
        sample = {"learned_cells": self._sites.n_cells, "cohort_cells": self._n_cells}
        return model.assign_attrs(sample, k_rule=self._rule), labelled

    def _grow(self, folds: choice.Folds) -> Steps:
        """Add a niche at a time, until more no longer help."""
        most = min(MAX_CHOSEN_K, self._sites.n_cells // MIN_NICHE_CELLS, len(self._sites) // 4)
        while self._fit.k < most and not self._scores.has_levelled():
            self._fit = self._search.grown(self._fit, self._rng(4, self._fit.k))
            self._score(folds, self._fit)
            yield f"Trying {self._fit.k} niches on held-out cells", self._fit.k / most

    def _find(self, k: int, others: list[Fit]) -> Steps:
        """Search from several starts, which go into `others`, and then from all of them."""
        search, message, sketches = self._search, f"Looking for {k} niches", []
        for first in range(0, STARTS, self._threads):
            rngs = [self._rng(1, start) for start in range(STARTS)[first : first + self._threads]]
            for sketch, fit in self._map(partial(search.start, k), rngs):
                sketches.append(sketch)
                others.append(fit)
            self._fit = max(others, key=lambda fit: fit.energy)
            yield message, len(others) / (STARTS + 2)
        agreed = search.neighbourhoods.consensus(sketches, self._rng(2))
        yield message, (STARTS + 1) / (STARTS + 2)
        self._fit = search.finished(agreed)
        yield message, 1.0

    def _score(self, folds: choice.Folds, fit: Fit) -> None:
        parts = self._map(partial(folds.predict, fit), range(len(folds)))
        self._scores.add(fit.k, folds.by_block(parts))

    def _draw(self, others: Sequence[Fit]) -> Steps:
        sites, beta, fit = self._sites, self._settings.beta, self._fit
        totals, parent_of = self._search.leaves(fit)
        start = Start.of(sites, mixes_of(fit.totals), mixes_of(totals), parent_of, beta)
        chains = [
            MixChain(sites, start, factor * beta, self._rng(3, n))
            for n, factor in enumerate(BETA_FACTORS)
        ]
        length, batch = WARM_UP + DRAWS, max(1, _CELL_DRAWS_A_STEP // sites.n_cells)
        for done in range(0, length, batch):
            count = min(batch, length - done)
            self._map(partial(MixChain.draw, count=count), chains)
            yield "Drawing the niches' mixes", (done + count) / length
        niches, leaves = (
            np.array([[draw[layer] for draw in chain.draws[-DRAWS:]] for chain in chains])
            for layer in range(2)
        )
        states = np.sum([chain.leaves.tally for chain in chains], axis=0)[:-1].argmax(axis=1)
        sizes = np.bincount(states, sites.sizes, len(parent_of))
        mixes, sizes = _without_vanished(Mixes(niches, leaves, parent_of), sizes)
        overlaps = [self._overlap(fit, other) for other in others]
        self._tree = nested(mixes, sizes, overlaps, self._classes)

    def _overlap(self, one: Fit, other: Fit) -> Doubles:
        pairs = one.states * other.k + other.states
        return np.bincount(pairs, self._sites.sizes, one.k * other.k).reshape(one.k, other.k)

    def _map(self, work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        if self._threads == 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(self._threads, "terrazzo niches") as pool:
            return list(pool.map(work, items))

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, *purpose])


def _without_vanished(mixes: Mixes, sizes: Doubles) -> tuple[Mixes, Doubles]:
    """Undo each split of which the chains have left a half with next to no cells."""
    niches, leaves, parent_of = mixes
    undone = np.isin(parent_of, parent_of[sizes < MIN_NICHE_CELLS])
    kept = ~undone | (np.diff(parent_of, prepend=-1) != 0)
    leaves = np.where(undone[:, None], niches[:, :, parent_of], leaves)
    sizes = np.where(undone, np.bincount(parent_of, sizes)[parent_of], sizes)
    return Mixes(niches, leaves[:, :, kept], parent_of[kept]), sizes[kept]


def _within(begin: float, end: float, steps: Steps) -> Steps:
    return ((message, begin + (end - begin) * fraction) for message, fraction in steps)
