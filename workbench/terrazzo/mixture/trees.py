"""Trees, as scipy's linkage matrices, and their cuts."""

import heapq

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.mixture.summaries import WARD, agglomerate, loss_changes


def build_tree(distances: Singles, method: int, sizes: Doubles | None = None) -> Doubles:
    """Join the items of a square matrix, which is overwritten."""
    count = len(distances)
    merges, work = np.empty((count - 1, 3)), np.empty((2, count), np.int64)
    agglomerate(distances, np.ones(count) if sizes is None else sizes + 0.0, method, work, merges)
    # The item that a merge keeps stands for its subtree from then on.
    nodes, leaves, rows = list(range(count)), [1] * count, []
    for gone, kept, height in merges[np.argsort(merges[:, 2], kind="stable")].tolist():
        left, right = nodes[int(gone)], nodes[int(kept)]
        nodes[int(kept)] = len(leaves)
        leaves.append(leaves[left] + leaves[right])
        rows.append((left, right, height, leaves[-1]))
    return np.array(rows, float).reshape(-1, 4)


def ward_tree(centres: Doubles, sizes: Doubles) -> Doubles:
    """Ward's tree over groups of these sizes. Heights are in no particular unit."""
    centres = centres - centres.mean(axis=0)
    centres /= np.abs(centres).max() or 1.0
    rises = np.empty((len(sizes), len(sizes)), np.float32)
    for row, (centre, size) in enumerate(zip(centres, sizes, strict=True)):
        rises[row] = ((centres - centre) ** 2).sum(axis=1) * (size * sizes / (size + sizes))
    return build_tree(rises, WARD, sizes)


def layout(tree: Doubles) -> tuple[Integers, Integers]:
    """Return the leaves in order, and each merge's (start, middle, stop) in that order."""
    count = len(tree) + 1
    sizes, starts = [1] * count + tree[:, 3].astype(int).tolist(), [0] * (2 * count - 1)
    spans = np.empty((count - 1, 3), np.int64)
    for merge, (left, right) in reversed(list(enumerate(tree[:, :2].astype(int).tolist()))):
        start = starts[left] = starts[count + merge]
        starts[right] = start + sizes[left]
        spans[merge] = start, starts[right], starts[right] + sizes[right]
    return np.argsort(starts[:count]), spans


def cut_tree(tree: Doubles, count: int) -> Integers:
    """Label the leaves of `count` subtrees from 0, in the tree's order."""
    order, spans = layout(tree)
    labels = np.empty_like(order)
    borders = np.sort(spans[len(order) - count :, 1])
    labels[order] = np.searchsorted(borders, np.arange(len(order)), side="right")
    return labels


def least_loss_count(similarity: Singles, tree: Doubles) -> int:
    """The number of clusters whose cut has the least bound on expected variation of information."""
    order, spans = layout(tree)
    changes = np.empty(len(tree))
    loss_changes(similarity, order, spans, np.ones(len(order)), changes)
    return len(order) - int(np.argmin(np.cumsum([0.0, *changes])))


def divide(vectors: Doubles, labels: Integers, count: int) -> Integers:
    """Make `count` clusters from fewer, each time halving the one that it tightens most."""
    labels, found = labels.copy(), int(labels.max()) + 1
    queue = [(*_best_split(vectors, np.flatnonzero(labels == old)), old) for old in range(found)]
    heapq.heapify(queue)
    for new in range(found, count):
        _, staying, leaving, old = heapq.heappop(queue)
        labels[leaving] = new
        for members, label in ((staying, old), (leaving, new)):
            heapq.heappush(queue, (*_best_split(vectors, np.sort(members)), label))
    return labels


def _best_split(vectors: Doubles, members: Integers) -> tuple[float, list[int], list[int]]:
    """Cut across the first principal axis. Return the change in squares, and the two sides."""
    if len(members) < 2:
        return np.inf, members.tolist(), []
    centred = vectors[members] - vectors[members].mean(axis=0)
    scores = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    order, sizes = np.argsort(scores if scores[0] <= 0 else -scores), np.arange(1, len(members))
    gains = np.cumsum(scores[order])[:-1] ** 2 * len(members) / (sizes * sizes[::-1])
    first, second = np.split(members[order], [gains.argmax() + 1])
    return -gains.max(), first.tolist(), second.tolist()


def by_size(labels: Integers) -> Integers:
    """Number clusters from 1, largest first."""
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return ranks[labels] + 1
