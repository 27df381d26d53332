"""From the cells of a to the nearest b: the median distance, and the share within the radius.

Under shuffling, the chance that a cell's k neighbours include no b is hypergeometric. So the
shuffled values follow from counts of neighbours, and need no random numbers.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from terrazzo.neighbours.ground import TIE, Crew, Ground
from terrazzo.neighbours.settings import MIN_CLASS_CELLS
from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.neighbours import nearest

_BATCH = 2**20  # distances that are found at once, unless one class alone has more
# Distances at which neighbours are counted, in spacings: the first rungs, then two octaves a time.
_FIRST_RUNGS = 2 ** np.append([-7, -6, -5, -4, -3.5], np.arange(-18, 4) / 6)
_NEXT_RUNGS = 2 ** (np.arange(1, 9) / 4)
_PROBES, _FEWEST_PROBES = 1024, 256


def nearest_measures(grounds: Sequence[Ground], radius: float, crew: Crew) -> Doubles:
    """(4, ground, a, b): the median and its shuffled value, then the share and its shuffled value.

    Several grounds are followed by their pool. There a cell looks only within its own ground, and
    counts only if that has a b for it to find.
    """
    counts = np.array([ground.counts for ground in grounds])
    alike = np.eye(counts.shape[1], dtype=np.int64)
    targets = counts[:, None, :] - alike  # (ground, a, b): what each a can find
    seekers = counts[:, :, None] * (targets > 0)
    wanted = np.flatnonzero(counts.sum(axis=0) >= MIN_CLASS_CELLS)
    medians, near = _observed(grounds, counts, wanted, radius, crew)
    shuffled, chances = _shuffled(grounds, seekers, wanted, radius)
    near, chances, sought = map(_with_pool, (near, chances * seekers, seekers))
    found = np.array([medians, shuffled, *(np.array([near, chances]) / np.maximum(sought, 1))])
    enough = np.minimum(sought, _with_pool(counts[:, None, :] * (seekers > 0))) >= MIN_CLASS_CELLS
    return np.where(enough, found, np.nan)


def _with_pool(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([values, values.sum(axis=0)[None]]) if len(values) > 1 else values


def _observed(
    grounds: Sequence[Ground], counts: Integers, wanted: Integers, radius: float, crew: Crew
) -> tuple[Doubles, Integers]:
    n_grounds, n_classes = counts.shape
    # Distances are laid out by class and then by ground, so that each median is of one run.
    sizes = np.column_stack([counts, [ground.size for ground in grounds] - counts.sum(axis=1)])
    ends = np.cumsum(sizes.T).reshape(-1, n_grounds).T
    layouts = [_layout(*each) for each in zip(grounds, ends - sizes, sizes, strict=True)]
    medians = np.full((n_grounds + (n_grounds > 1), n_classes, n_classes), np.nan)
    near = np.zeros((n_grounds, n_classes, n_classes), np.int64)

    def work(batch: Integers) -> None:
        crew.check()
        distances = np.empty((batch.size, ends[-1, -1]), np.float32)
        search = nearest.search_for(int(counts[:, batch].max()))
        for place, (ground, (members, runs, places)) in enumerate(
            zip(grounds, layouts, strict=True)
        ):
            within = np.zeros((batch.size, n_classes + 1), np.int64)
            nearest.nearest_distances(
                *(ground.strips, ground.labels, members, runs[batch], places, (radius * TIE) ** 2),
                *(search, distances, within),
            )
            near[place][:, batch] = within.T[:-1]
        for a in wanted:
            cuts = [ends[0, a] - counts[0, a], *ends[:, a]]
            spans = [*pairwise(cuts), (cuts[0], cuts[-1])][: len(medians)]
            for place, (start, stop) in enumerate(spans):
                if stop - start >= MIN_CLASS_CELLS:
                    medians[place, a, batch] = _finite_medians(distances[:, start:stop])

    step = max(_BATCH // int(ends[-1, -1]), 1)
    crew.map(work, (wanted[at : at + step] for at in range(0, wanted.size, step)))
    return medians, near


def _layout(
    ground: Ground, starts: Integers, sizes: Integers
) -> tuple[Integers, Integers, Integers]:
    """The cells by class, each class's run among them, and each cell's place among distances."""
    keys = np.empty(ground.size, np.int64)
    nearest.tree_keys(ground.strips, ground.labels, ground.spacing / 4, keys)
    members, ends, places = np.argsort(keys), np.cumsum(sizes), keys
    places[members] = np.arange(ground.size) + np.repeat(starts - ends + sizes, sizes)
    return members, np.column_stack([ends - sizes, ends]), places


def _finite_medians(rows: Singles) -> Doubles:
    rows.sort(axis=1)
    count, each = (rows < np.inf).sum(axis=1), np.arange(len(rows))
    return np.asarray(rows[each, (count - 1) // 2] / 2 + rows[each, count // 2] / 2, float)


def _shuffled(
    grounds: Sequence[Ground], seekers: Integers, wanted: Integers, radius: float
) -> tuple[Doubles, Doubles]:
    """The distance within which half would find a b, and each ground's share within the radius."""
    n_grounds, n_classes = seekers.shape[:2]
    medians = np.full((n_grounds + (n_grounds > 1), n_classes, n_classes), np.nan)
    chances, curves = np.zeros(seekers.shape), []
    a, b = wanted[:, None], wanted
    column = np.arange(b.size) + b.size * (a == b)
    for place, ground in enumerate(grounds):
        targets = np.maximum(np.append(ground.counts[b], ground.counts[b] - 1), 0)
        # A pool's median may lie far out on one ground's curve.
        rungs, lonely, at_radius = _loneliness(
            ground, targets, radius, 0.02 if n_grounds > 1 else 0.5
        )
        chances[place, a, b] = 1 - at_radius[column]
        medians[place, a, b] = _halfway(rungs, lonely)[column]
        curves.append((rungs, lonely))
    if n_grounds > 1:
        rungs = max((rungs for rungs, _ in curves), key=len)
        pooled = np.zeros((rungs.size, b.size, b.size))
        for own, (_, lonely) in zip(seekers[:, a, b], curves, strict=True):
            pooled[: len(lonely)] += own * lonely[:, column]
        pooled /= np.maximum(seekers[:, a, b].sum(axis=0), 1)
        medians[-1, a, b] = _halfway(rungs, pooled.reshape(rungs.size, -1)).reshape(column.shape)
    return medians, chances


def _loneliness(
    ground: Ground, targets: Integers, radius: float, until: float
) -> tuple[Doubles, Doubles, Doubles]:
    """The chance that a cell has none of so many shuffled `targets` within each of some distances.

    Return the distances, from 0 to where every chance is below `until`; the chances (distance,
    count of targets); and those at the radius. The further out, the fewer cells are looked from.
    """
    log_factorials = gammaln(np.arange(1.0, ground.size + 1))
    targets = np.minimum(targets, ground.size - 1)

    def chances(degrees: Integers) -> Doubles:
        met = np.bincount(degrees.ravel()) > 0
        rest, n_rungs = ground.size - 1 - np.flatnonzero(met)[:, None], degrees.shape[1]
        logs = log_factorials[rest] - log_factorials[np.maximum(rest - targets, 0)]
        logs -= log_factorials[-1] - log_factorials[ground.size - 1 - targets]
        none = np.exp(np.where(rest >= targets, logs, -np.inf))
        places = (np.cumsum(met) - 1)[degrees] * n_rungs + np.arange(n_rungs)
        tallies = np.bincount(places.ravel(), minlength=rest.size * n_rungs).reshape(-1, n_rungs)
        return np.asarray(np.einsum("kr,kt->rt", tallies / len(degrees), none))

    at_radius = chances(ground.degrees(np.arange(ground.size), np.array([radius])))[0]
    rungs, found = [np.zeros(1)], [np.ones((1, targets.size))]
    step, probes = _FIRST_RUNGS * ground.spacing, max(_PROBES, ground.size // 32)
    while (found[-1][-1, targets > 0] > until).any():
        rungs.append(step)
        found.append(chances(ground.degrees(ground.sample(probes), step)))
        step, probes = step[-1] * _NEXT_RUNGS, max(probes // 8, _FEWEST_PROBES)
    return np.concatenate(rungs), np.concatenate(found), at_radius


def _halfway(rungs: Doubles, chances: Doubles) -> Doubles:
    """Where each column falls to ½. Among random points, its log is a line in the squared rung."""
    after, columns = (chances <= 0.5).argmax(axis=0), np.arange(chances.shape[1])
    near, far = (np.log(np.maximum(chances[at, columns], 1e-3)) for at in (after - 1, after))
    part = np.clip((near - np.log(0.5)) / np.maximum(near - far, 1e-12), 0, 1)
    squares = (1 - part) * rungs[after - 1] ** 2 + part * rungs[after] ** 2
    return np.where(after > 0, np.sqrt(squares), np.nan)
