"""Sorting, and sets of sites that grow and merge."""

import numpy as np
from numpy.typing import NDArray

from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.compiler import inlined, routine
from terrazzo_kernels.scan.scores import Rule, llr, may_pass

Indices = NDArray[np.int32]
COUNT, SIZE, BOUNDARY = range(3)  # the columns of a table of sets


@inlined
def zero() -> int:
    """A literal 0 has a type of its own, for which numba would compile a callee again."""
    return np.int64(0)  # type: ignore[return-value]


@routine
def sort_by(keys: Doubles, order: Indices, length: int, spare: Indices) -> None:
    """Put the first `length` indices of `order` in rising order of key. Ties keep their order."""
    width = 1
    while width < length:
        _merge_runs(keys, order, spare, length, width)
        _merge_runs(keys, spare, order, length, 2 * width)
        width *= 4


@routine
def _merge_runs(keys: Doubles, source: Indices, target: Indices, length: int, width: int) -> None:
    for start in range(0, length, 2 * width):
        middle, end = min(start + width, length), min(start + 2 * width, length)
        left, right = start, middle
        for place in range(start, end):
            if right == end or (left < middle and keys[source[left]] <= keys[source[right]]):
                target[place] = source[left]
                left += 1
            else:
                target[place] = source[right]
                right += 1


@inlined
def find(parent: Indices, member: int) -> int:
    # Unsigned indices spare the check for a negative one.
    root = np.uint32(member)
    while parent[root] != root:
        parent[root] = parent[np.uint32(parent[root])]
        root = np.uint32(parent[root])
    return root  # type: ignore[return-value]


@inlined
def join(parent: Indices, sums: Doubles, first: int, second: int) -> int:
    """Merge two sets, given their roots, and return the root of both: the older one."""
    root, other = min(first, second), max(first, second)
    if root != other:
        parent[other] = root
        for column in range(3):
            sums[root, column] += sums[other, column]
    return root


@inlined
def score_set(
    rule: Rule, total: float, rate: float, variance: float, sums: Doubles, root: int, best: float
) -> float:
    """A set's penalised score, or 0 if it is too large or cannot beat `best`."""
    count, size, cost = sums[root, COUNT], sums[root, SIZE], rule.penalty * sums[root, BOUNDARY]
    score = 0.0
    if may_pass(rule, rate, variance, count, size, best + cost) and size <= rule.cap:
        score = llr(rule, total, count, size) - cost
    return score
