"""Summaries over all pairs of genes, in single precision and in place.

scipy's linkage needs two double-precision copies of the distances: 3.2 GB for 20,000 genes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.compiler import kernel, routine

AVERAGE, COMPLETE, WARD = range(3)
_TILE = 64  # genes whose draws stay in the cache together


@kernel
def count_together(labels: NDArray[np.integer], together: Singles) -> None:
    """Count the draws in which each pair shares a cluster. `labels` is (gene, draw)."""
    n_genes, n_draws = labels.shape
    for start in range(0, n_genes, _TILE):
        for other in range(start, n_genes):
            theirs = labels[other]
            for gene in range(start, min(start + _TILE, other + 1)):
                ours, count = labels[gene], np.uint16(0)
                for draw in range(n_draws):
                    count = np.uint16(count + (ours[draw] == theirs[draw]))
                together[gene, other] = together[other, gene] = count


@routine
def _nearest(row: Singles, live: Integers, item: int, best: int) -> int:
    """Of equals, keep `best`, so that a chain of nearest neighbours ends."""
    least = row[best] if best >= 0 else math.inf
    for other in live:
        if row[other] < least and other != item:
            best, least = other, row[other]
    return best


@kernel
def agglomerate(
    distances: Singles, sizes: Doubles, method: int, work: Integers, merges: Doubles
) -> None:
    """Join items by chains of nearest neighbours, using up `distances` and `sizes`.

    Each row of `merges` gets an item of either side, and their distance. Rows are not sorted.
    For Ward's method, distances are rises in the sum of squares.
    """
    live, chain, length = work[0], work[1], 0
    for item in range(sizes.size):
        live[item] = item
    for merge in range(sizes.size - 1):
        count = sizes.size - merge
        if length == 0:
            chain[0], length = live[0], 1
        while True:
            gone, previous = chain[length - 1], chain[length - 2] if length > 1 else -1
            kept = _nearest(distances[gone], live[:count], gone, previous)
            if kept == previous:
                break
            chain[length] = kept
            length += 1
        length -= 2
        gone, kept = min(gone, kept), max(gone, kept)
        height, filled = distances[gone, kept], 0
        merges[merge, 0], merges[merge, 1], merges[merge, 2] = gone, kept, height
        size_a, size_b = sizes[gone], sizes[kept]
        sizes[kept] += size_a
        for place in range(count):
            other = live[filled] = live[place]
            filled += other != gone
            a, b, size = distances[gone, other], distances[kept, other], sizes[other]
            if method == AVERAGE:
                joined = (size_a * a + size_b * b) / (size_a + size_b)
            elif method == COMPLETE:
                joined = max(a, b)
            else:
                joined = (size_a + size) * a + (size_b + size) * b - size * height
                joined /= size_a + size_b + size
            distances[kept, other] = distances[other, kept] = max(joined, height)


@kernel
def loss_changes(
    similarity: Singles, order: Integers, spans: Integers, shared: Doubles, changes: Doubles
) -> None:
    """What each merge of a tree adds to Σ_i [log |C_i| − 2 log Σ_{j in C_i} P_ij].

    A merge joins order[start:middle] and order[middle:stop]. `shared` starts as ones.
    """
    for merge in range(changes.size):
        start, middle, stop = spans[merge, 0], spans[merge, 1], spans[merge, 2]
        change = 0.0
        for place in range(start, stop):
            low, high = (middle, stop) if place < middle else (start, middle)
            row, gained = similarity[order[place]], 0.0
            for other in order[low:high]:
                gained += row[other]
            growth = (stop - start) / (stop - start - (high - low))
            change += math.log(growth / (1 + gained / shared[place]) ** 2)
            shared[place] += gained
        changes[merge] = change
