"""Count the squares of a grid that hold a point, with no array of the ground."""

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.compiler import kernel, routine

_PRIME = 2_654_435_761  # for Knuth's multiplicative hash. Times a column, it fits in 63 bits.


@routine
def _index(value: float, side: float, shift: float, limit: int) -> int:
    return int(min(max(np.floor(value / side + shift), -limit), limit))


@kernel
def occupied_squares(
    y: Doubles, x: Doubles, side: float, shift: float, limit: int, table: Integers
) -> int:
    """`y` rises. Rows and columns stop at ±`limit`. `table` is scratch, of four slots a point.

    Each row's columns go into a hash table that is no larger than that row needs.
    """
    count = start = 0
    while start < y.size:
        row, stop = _index(y[start], side, shift, limit), start + 1
        while stop < y.size and _index(y[stop], side, shift, limit) == row:
            stop += 1
        bits = 1
        while 1 << bits < 2 * (stop - start):
            bits += 1
        empty, last = limit + 1, (1 << bits) - 1
        for slot in range(last + 1):
            table[slot] = empty
        for at in range(start, stop):
            column = _index(x[at], side, shift, limit)
            slot = ((column + limit) * _PRIME & 0xFFFFFFFF) >> (32 - bits)
            while table[slot] != column and table[slot] != empty:
                slot = (slot + 1) & last
            count += table[slot] == empty
            table[slot] = column
        start = stop
    return count
