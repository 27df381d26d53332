"""The nested order of the niches: merges above those that were fitted, and splits below."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import xarray as xr

from terrazzo.niches.chains import Mixes, by_parent
from terrazzo.niches.mean_field import mixes_of
from terrazzo.niches.names import WHOLE, colour, name_of
from terrazzo_kernels.arrays import Doubles, Integers

Node = tuple[int, ...]  # its leaves


def log_likelihood(totals: Doubles) -> Doubles:
    """Of each row of cells by class, under its own mix."""
    return np.asarray((totals * np.log(mixes_of(totals))).sum(axis=-1))


def merge_losses(totals: Doubles) -> Doubles:
    """(niche, niche): the log likelihood that is lost if two share one mix."""
    own = log_likelihood(totals)
    return np.asarray(own + own[:, None] - log_likelihood(totals + totals[:, None]))


def nested(
    mixes: Mixes, sizes: Doubles, overlaps: Sequence[Doubles], classes: Sequence[str]
) -> xr.Dataset:
    """The variables of the tree. See `dataset`.

    `sizes` are the cells of each leaf. `overlaps` are the cells that each fitted niche
    shares with each niche of another start.
    """
    parent_of, sizes = mixes.parent_of, sizes + 1e-9
    totals = mixes.leaves.mean(axis=(0, 1)) * sizes[:, None]
    fitted: list[Node] = [
        tuple(np.flatnonzero(parent_of == niche).tolist()) for niche in range(parent_of.max() + 1)
    ]
    splits = [*reversed(_merges(fitted, totals)), *_halves(fitted, totals)]
    levels, shades = [[tuple(sorted(sum(fitted, ())))]], {tuple(range(len(sizes))): 0}
    for pair in splits:
        whole, (large, small) = _joined(pair), sorted(pair, key=lambda n: -sizes[list(n)].sum())
        at = levels[-1].index(whole)
        levels.append([*levels[-1][:at], large, small, *levels[-1][at + 1 :]])
        shades |= {large: shades[whole], small: len(levels) - 1}
    nodes, order = list(shades), [leaf for (leaf,) in levels[-1]]
    level_node = np.zeros((len(levels), len(sizes)), np.int16)
    for row, level in zip(level_node, levels, strict=True):
        for node in level:
            row[list(node)] = nodes.index(node)

    parent_sizes, draws = by_parent(sizes, parent_of, 0), []
    for node in nodes:
        parents = np.unique(parent_of[list(node)])
        if node in fitted or len(parents) > 1:
            draws.append(np.average(mixes.niches[:, :, parents], 2, parent_sizes[parents]))
        else:
            draws.append(mixes.leaves[:, :, node[0]])
    composition = np.stack(draws, axis=2).astype(np.float32)
    means = dict(zip(nodes, composition.mean(axis=(0, 1), dtype=float), strict=True))
    names = _names(means, levels, len(fitted), classes)
    stability = [
        _stability(np.unique(parent_of[list(node)]), overlaps)
        if any(node in level for level in levels[: len(fitted)])
        else np.nan
        for node in nodes
    ]
    return xr.Dataset(
        {
            "node_composition": (("chain", "iteration", "node", "cell_class"), composition),
            "node_name": ("node", np.array([names[node] for node in nodes], object)),
            "node_colour": ("node", np.array([colour(shades[node]) for node in nodes], object)),
            "node_stability": ("node", stability),
            "level_node": (("level", "leaf"), level_node[:, order]),
        },
        coords={"level": np.arange(1, len(levels) + 1), "leaf": order},
        attrs={"fitted_k": len(fitted)},
    )


def mixes_in(tree: xr.Dataset) -> Mixes:
    """The draws of the fitted niches and of their leaves, in the order that the tree has them."""
    draws = tree["node_composition"].values.astype(float)
    nodes, parent_of = nodes_at(tree, tree.attrs["fitted_k"])
    return Mixes(draws[:, :, nodes], draws[:, :, tree["level_node"].values[-1]], parent_of)


def nodes_at(tree: xr.Dataset, level: int) -> tuple[Integers, Integers]:
    """The nodes that are the niches at a level, and each leaf's place among them."""
    of_leaf = tree["level_node"].values[level - 1].astype(np.int64)
    begins = np.diff(of_leaf, prepend=-1) != 0
    return of_leaf[begins], begins.cumsum() - 1


def _joined(pair: Sequence[Node]) -> Node:
    return tuple(sorted(pair[0] + pair[1]))


def _merges(fitted: list[Node], totals: Doubles) -> list[tuple[Node, Node]]:
    """Join, again and again, the two whose joining loses the least."""
    nodes, merges = list(fitted), []
    while len(nodes) > 1:
        losses = merge_losses(np.array([totals[list(node)].sum(axis=0) for node in nodes]))
        one, other = min(combinations(range(len(nodes)), 2), key=lambda pair: losses[pair])
        merges.append((nodes[one], nodes.pop(other)))
        nodes[one] = _joined(merges[-1])
    return merges


def _halves(fitted: list[Node], totals: Doubles) -> list[tuple[Node, Node]]:
    split = [node for node in fitted if len(node) > 1]
    split.sort(key=lambda node: -merge_losses(totals[list(node)])[0, 1])
    return [(node[:1], node[1:]) for node in split]


def _names(
    means: dict[Node, Doubles], levels: list[list[Node]], fitted_k: int, classes: Sequence[str]
) -> dict[Node, str]:
    """The fitted niches choose first. Nodes that are never shown together may share a name."""
    root = levels[0][0]
    names = {root: WHOLE}
    for level in [*reversed(levels[:fitted_k]), *levels[fitted_k:]]:
        for node in sorted(level, key=lambda node: -means[node].max()):
            if node not in names:
                rivals = {other for each in levels if node in each for other in each}
                taken = {name: means[other] for other, name in names.items() if other in rivals}
                names[node] = name_of(means[node], means[root], classes, taken)
    return names


def _stability(niches: Integers, overlaps: Sequence[Doubles]) -> float:
    """The mean Jaccard index with the best match in each other start.

    A merged niche is matched with all those that lie mostly within it.
    """
    scores = []
    for overlap in overlaps:
        shared, theirs = overlap[niches].sum(axis=0), overlap.sum(axis=0)
        if len(niches) > 1:
            within = shared > theirs / 2
            matched, theirs = shared[within].sum(keepdims=True), theirs[within].sum(keepdims=True)
        else:
            matched = shared
        scores.append(np.max(matched / np.maximum(shared.sum() + theirs - matched, 1e-9)))
    return float(np.mean(scores)) if scores else np.nan
