"""One search, set up for one map. It is run on the map itself, and on each replicate."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

import numpy as np

from terrazzo.scan.circles import list_circles
from terrazzo.scan.layout import GridLayout, Layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.settings import MAX_PARTS, Settings, Validity
from terrazzo.scan.smoothing import grid_variances, smooth, variances
from terrazzo_kernels.arrays import Doubles, Mask
from terrazzo_kernels.scan import circles, graph, grid, tree
from terrazzo_kernels.scan.scores import Rule

SWEEPS = (0, 1, 3, 8)
FLOOR = 1.0
_LONGEST_ADDED_CIRCLE = 200  # sites
_LARGE_IMAGE = 2500  # pixels
_HALO = 2  # pixels around a cluster that later ones keep out of

# Takes maps and the allowed sites. Writes the scores, and the members unless they are empty.
Kernel = Callable[[Doubles, Mask, Doubles, Mask], object]


@dataclass(frozen=True)
class Zone:
    members: Mask
    score: float  # what the search maximised


class Searcher:
    """Threads may share one. A `floor` on the keys is used as it stands."""

    def __init__(
        self, layout: Layout, data: Likelihood, settings: Settings, floor: float | None = None
    ) -> None:
        self.layout, self.data, self.settings = layout, data, settings
        self._halo = 0
        rule = data.rule(settings.sign, settings.share)
        if settings.search == "multiscale":
            rule = rule._replace(penalty=float(settings.penalty))
            if isinstance(layout, GridLayout):
                self._halo = _HALO
                self._kernels = [_grid_kernel(layout, data, rule, floor)]
            else:
                self._kernels = [_graph_kernel(layout, data.sizes, rule, SWEEPS)]
                if layout.points is not None:
                    self._kernels += [_circle_kernel(layout, data, rule, _LONGEST_ADDED_CIRCLE)]
        elif settings.search == "circular":
            self._kernels = [_circle_kernel(layout, data, rule, None)]
        elif settings.search == "uls":
            self._kernels = [_graph_kernel(layout, data.sizes, rule, ())]
        else:
            self._kernels = [_tree_kernel(layout, data, rule, settings)]

    def scores(self, maps: Doubles) -> Doubles:
        """The best score in each row of values."""
        everywhere = np.ones(self.layout.count, bool)
        return self._run(self.data.prepared(maps), everywhere, np.zeros(0, bool))

    def zones(self, count: int, values: Doubles | None = None) -> list[Zone]:
        """The best zone, then the best among the sites that are left, and so on."""
        maps = self.data.prepared((self.data.values if values is None else values)[None])
        allowed = np.ones(self.layout.count, bool)
        zones: list[Zone] = []
        while len(zones) < count:
            members = np.zeros_like(allowed)
            score = float(self._run(maps, allowed, members)[0])
            if score <= 1e-9:
                break
            zones.append(Zone(members, score))
            allowed &= ~self.layout.widen(members, self._halo)
        return zones

    def _run(self, maps: Doubles, allowed: Mask, members: Mask) -> Doubles:
        scores = np.zeros(len(maps))
        for kernel in self._kernels:
            kernel(maps, allowed, scores, members)
        return scores


def _graph_kernel(layout: Layout, sizes: Doubles, rule: Rule, sweeps: tuple[int, ...]) -> Kernel:
    starts, neighbours = layout.adjacency.indptr, layout.adjacency.indices
    links = graph.Graph(starts.astype(np.int32), neighbours.astype(np.int32), layout.degrees, sizes)
    smoothed = gains = np.zeros((0, 0))
    if sweeps:
        smoothed, gains = smooth(layout, sizes, sweeps), variances(layout, sizes, sweeps) ** -0.5
    scales = graph.Scales(np.array(sweeps, np.int64), np.full(len(sweeps), FLOOR), smoothed, gains)

    def run(maps: Doubles, allowed: Mask, scores: Doubles, members: Mask) -> None:
        work = graph.new_work(layout.count)
        graph.search_graph(rule, links, scales, maps, allowed, work, scores, members)

    return run


def _grid_kernel(layout: GridLayout, data: Likelihood, rule: Rule, floor: float | None) -> Kernel:
    inside = np.pad(layout.mask, 1).astype(np.float32).ravel()
    places = np.flatnonzero(inside).astype(np.int32)
    gains = grid_variances(layout, data.sizes, SWEEPS)
    gains[:, places] **= -0.5
    floors = np.full(len(SWEEPS), FLOOR if floor is None else floor, float)
    if floor is None and layout.count >= _LARGE_IMAGE:
        # Keys that spread more than they should would link noise up across a large image.
        spreads = _key_spreads(layout, data, rule, gains[:, places].astype(float))
        floors, rule = floors * spreads, rule._replace(penalty=rule.penalty * spreads.max() ** 2)
    width = layout.mask.shape[1] + 2
    whole = grid.Grid(width, places, inside, data.sizes, np.array(SWEEPS), floors, gains)

    own = threading.local()  # a large image's scratch space is slow to allocate

    def run(maps: Doubles, allowed: Mask, scores: Doubles, members: Mask) -> None:
        left, own.work = whole, getattr(own, "work", None) or grid.new_work(whole)
        if not allowed.all():
            left = whole._replace(gains=gains.copy())
            left.gains[:, places[~allowed]] = 0
        grid.search_grid(rule, left, maps, own.work, scores, members)

    return run


def _key_spreads(layout: Layout, data: Likelihood, rule: Rule, gains: Doubles) -> Doubles:
    """The sd of the keys at each scale, at least 1, from the side that clusters leave alone."""
    values = data.prepared(data.values)
    rate = values.sum() / rule.size
    variance = {"gaussian": 1.0, "binomial": rate * (1 - rate)}.get(data.score, rate)
    keys = rule.sign * smooth(layout, values - rate * data.sizes, SWEEPS) * gains
    low, middle = np.quantile(keys, [0.16, 0.5], axis=1)
    return np.asarray(np.maximum((middle - low) / np.sqrt(variance or 1), 1))


def _circle_kernel(layout: Layout, data: Likelihood, rule: Rule, longest: int | None) -> Kernel:
    assert layout.points is not None
    listed = list_circles(layout.points, data.sizes, rule.cap, longest)
    return lambda *arrays: circles.search_circles(rule, listed, data.sizes, *arrays)


def _tree_kernel(layout: Layout, data: Likelihood, rule: Rule, settings: Settings) -> Kernel:
    plan = tree.Tree(
        np.ascontiguousarray(layout.edges, np.int32),
        data.sizes,
        get_args(Validity).index(settings.validity),
        int(settings.max_parts or min(max(layout.count // 4, 2), MAX_PARTS)),
        settings.search == "connected-tree",
    )

    def run(maps: Doubles, allowed: Mask, scores: Doubles, members: Mask) -> None:
        work = tree.new_work(layout.count, len(layout.edges))
        tree.search_tree(rule, plan, maps, allowed, work, scores)
        members[:] = work.chosen[: members.size]

    return run
