"""Draw a class for each of a batch of sites, from products of five rows of a table.

Classes lie in the lanes of a register, so a draw costs in proportion to their number. An array
"in blocks" is by (block of eight classes, row × lane). Loops over blocks are outermost, which
keeps the inner ones short and plain.
"""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Singles, Words
from terrazzo_kernels.compiler import routine, step
from terrazzo_kernels.lanes import (
    WIDTH,
    load,
    padded,
    spread,
    store,
    totals,
    transposed,
    where_above,
)
from terrazzo_kernels.potts.layout import MAX_SPAN


class Batch(NamedTuple):
    rows: Words  # (four neighbours and the site's own field; place): row × WIDTH
    weights: Singles  # in blocks, by site
    sums: Singles  # (n, site): of the first n blocks
    words: Words
    targets: Singles  # (what is left of the random number, or what it has passed; site)
    drawn: Bytes


def make_batch(n_classes: int) -> Batch:
    return Batch(
        rows=np.zeros((5, MAX_SPAN), np.uint32),
        weights=in_blocks(np.zeros((MAX_SPAN, n_classes))),
        sums=np.zeros((padded(n_classes) // WIDTH + 1, MAX_SPAN), np.float32),
        words=np.zeros(MAX_SPAN, np.uint32),
        targets=np.zeros((2, MAX_SPAN), np.float32),
        drawn=np.zeros(MAX_SPAN, np.uint8),
    )


def in_blocks(values: np.ndarray, padding: float = 0.0) -> Singles:
    """Lay out an array that is by (row, class)."""
    count, n_classes = values.shape
    size = count * padded(n_classes)
    # A register that lies across two cache lines takes twice as long to load.
    room = np.full(size + WIDTH, padding, np.float32)
    blocks = room[-room.ctypes.data // room.itemsize % WIDTH :][:size].reshape(-1, count, WIDTH)
    for block, first in zip(blocks, range(0, n_classes, WIDTH), strict=True):
        block[:, : n_classes - first] = values[:, first : first + WIDTH]
    return blocks.reshape(len(blocks), -1)


@step
def entry(table: Singles, row: int, spin: int) -> float:
    """Read one value of an array in blocks."""
    return float(table[np.uint64(spin >> 3), np.uint64(row * WIDTH + (spin & (WIDTH - 1)))])


@routine
def weigh(table: Singles, places: Words, scaled: np.bool_, batch: Batch) -> None:
    """Multiply the rows at each place, and sum. If `scaled`, the old weights are a factor too."""
    rows, weights, sums = batch.rows, batch.weights, batch.sums
    north, south, west, east, own = rows[0], rows[1], rows[2], rows[3], rows[4]
    for block in range(len(table)):
        for site in range(places.size):
            at = places[site]
            along = load(table, block, north[at]) * load(table, block, south[at])
            across = load(table, block, west[at]) * load(table, block, east[at])
            product = along * across * load(table, block, own[at])
            if scaled:
                product = product * load(weights, block, site * WIDTH)
            store(weights, block, site * WIDTH, product)
        for first in range(0, places.size, WIDTH):
            so_far = load(sums, block, first) + totals(weights, block, first * WIDTH)
            store(sums, block + 1, first, so_far)


@routine
def pick(count: int, n_classes: int, batch: Batch) -> None:
    """Fill `batch.drawn`, from its words and what `weigh` left: a block, and then a class in it."""
    weights, sums, targets, blocks = batch.weights, batch.sums, batch.targets, len(batch.weights)
    zero, one = spread(0), spread(1)
    for site in range(count):
        half = np.float32(np.int32(batch.words[site] >> 9)) + np.float32(0.5)
        targets[0, site], targets[1, site] = half * np.float32(2.0**-23) * sums[blocks, site], 0
    if blocks > 1:
        for first in range(0, count, WIDTH):
            target, passed, below = load(targets, 0, first), zero, zero
            for block in range(1, blocks):
                limit = load(sums, block, first)
                passed = passed + where_above(target, limit, one, zero)
                below = where_above(target, limit, limit, below)
            store(targets, 0, first, target - below)
            store(targets, 1, first, passed)
        for site in range(count):
            chosen = load(weights, int(targets[1, site]), site * WIDTH)
            store(weights, 0, site * WIDTH, chosen)
    for first in range(0, count, WIDTH):
        target, limit = load(targets, 0, first), zero
        passed = load(targets, 1, first) * spread(WIDTH)
        for weight in transposed(weights, 0, first * WIDTH)[:-1]:
            limit = limit + weight
            passed = passed + where_above(target, limit, one, zero)
        store(targets, 1, first, passed)
    highest = np.int32(n_classes - 1)
    for site in range(count):  # Rounding can reach the padding.
        spin = np.int32(targets[1, site])
        batch.drawn[site] = spin if spin < highest else highest
