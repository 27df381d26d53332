"""The distance from every cell to the nearest of a class, by a tree of boxes over that class.

Cells go down the tree in small groups that lie together, so that the inner loop is a vector loop.
"""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.compiler import kernel, routine
from terrazzo_kernels.neighbours.pairs import Labels, Strips

LEAF, GROUP = 8, 32


class Search(NamedTuple):
    boxes: Doubles  # (node, top, bottom, left and right). Node k has the children 2k and 2k + 1.
    stack: Integers
    best: Doubles  # for each cell of a group, the least squared distance so far


def search_for(most_targets: int) -> Search:
    return Search(
        np.empty((4 * (most_targets // LEAF + 1), 4)), np.empty(128, np.int64), np.empty(GROUP)
    )


@routine
def _spread_bits(value: int) -> int:
    value = (value | value << 16) & 0x0000FFFF0000FFFF
    value = (value | value << 8) & 0x00FF00FF00FF00FF
    value = (value | value << 4) & 0x0F0F0F0F0F0F0F0F
    value = (value | value << 2) & 0x3333333333333333
    return (value | value << 1) & 0x5555555555555555


@kernel
def tree_keys(strips: Strips, labels: Labels, step: float, keys: Integers) -> None:
    """Set keys that sort cells by label, and then along Morton's curve over squares of a `step`."""
    middle, half = labels.size // 2, 2.0**24
    for cell in range(labels.size):
        row = min(max((strips.y[cell] - strips.y[middle]) / step + half, 0.0), 2 * half - 1)
        column = min(max((strips.x[cell] - strips.x[middle]) / step + half, 0.0), 2 * half - 1)
        curve = _spread_bits(int(row)) << 1 | _spread_bits(int(column))
        keys[cell] = int(labels[cell]) << 50 | curve


@routine
def _plant(strips: Strips, targets: Integers, boxes: Doubles) -> int:
    """Box each run of targets, then each two boxes. Return the first leaf's node."""
    leaves = 1
    while leaves * LEAF < targets.size:
        leaves *= 2
    for leaf in range(leaves):
        top, bottom, left, right = np.inf, -np.inf, np.inf, -np.inf
        for at in range(leaf * LEAF, min((leaf + 1) * LEAF, targets.size)):
            y, x = strips.y[targets[at]], strips.x[targets[at]]
            top, bottom, left, right = min(top, y), max(bottom, y), min(left, x), max(right, x)
        node = leaves + leaf
        boxes[node, 0], boxes[node, 1], boxes[node, 2], boxes[node, 3] = top, bottom, left, right
    for node in range(leaves - 1, 0, -1):
        for side in range(0, 4, 2):
            boxes[node, side] = min(boxes[2 * node, side], boxes[2 * node + 1, side])
            boxes[node, side + 1] = max(boxes[2 * node, side + 1], boxes[2 * node + 1, side + 1])
    return leaves


@routine
def _gap(boxes: Doubles, node: int, box: tuple[float, float, float, float]) -> float:
    down = max(boxes[node, 0] - box[1], box[0] - boxes[node, 1], 0.0)
    across = max(boxes[node, 2] - box[3], box[2] - boxes[node, 3], 0.0)
    return float(down * down + across * across)


@routine
def _descend(
    strips: Strips, strip: int, start: int, stop: int, targets: Integers, leaves: int, at: Search
) -> None:
    """Set `at.best` for the cells from `start` to `stop`, which are of one strip."""
    boxes, stack, best = at.boxes, at.stack, at.best
    y, x = strips.y[start:stop], strips.x[start:stop]
    box = strips.tops[strip], strips.bottoms[strip], x[0], x[x.size - 1]
    for cell in range(GROUP):
        best[cell] = np.inf
    stack[0], depth, worst = 1, 1, np.inf
    while depth:
        depth -= 1
        node = stack[depth]
        if _gap(boxes, node, box) >= worst:
            continue
        if node < leaves:
            nearer = int(_gap(boxes, 2 * node + 1, box) < _gap(boxes, 2 * node, box))
            stack[depth], stack[depth + 1] = 2 * node + 1 - nearer, 2 * node + nearer
            depth += 2
            continue
        for place in range((node - leaves) * LEAF, min((node - leaves + 1) * LEAF, targets.size)):
            target = targets[place]
            own, target_y, target_x = target - start, strips.y[target], strips.x[target]
            for cell in range(x.size):
                square = (y[cell] - target_y) ** 2 + (x[cell] - target_x) ** 2
                closer = (square < best[cell]) & (cell != own)
                best[cell] = square if closer else best[cell]
        worst = 0.0
        for cell in range(x.size):
            worst = max(worst, best[cell])


@kernel
def nearest_distances(
    strips: Strips,
    labels: Labels,
    members: Integers,
    runs: Integers,
    places: Integers,
    edge: float,
    search: Search,
    distances: Singles,
    near: Integers,
) -> None:
    """For each of the `runs` (start and stop) of `members`, find every cell's nearest other one.

    Set `distances` (run, the cell's entry in `places`), infinite where there is none. Add to `near`
    (run, label) the cells for which its square is at most `edge`.
    """
    for run in range(runs.shape[0]):
        targets = members[runs[run, 0] : runs[run, 1]]
        leaves = _plant(strips, targets, search.boxes)
        for strip in range(strips.tops.size):
            end = strips.starts[strip + 1]
            for start in range(strips.starts[strip], end, GROUP):
                stop = min(start + GROUP, end)
                _descend(strips, strip, start, stop, targets, leaves, search)
                for cell in range(start, stop):
                    distances[run, places[cell]] = np.sqrt(search.best[cell - start])
                    near[run, labels[cell]] += search.best[cell - start] <= edge
