"""Values for the maps of a null, read from tables."""

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers, Singles
from terrazzo_kernels.compiler import kernel
from terrazzo_kernels.random import start_stream, stream_bits


@kernel
def draw_counts(rng: np.random.Generator, below: Doubles, guide: Integers, counts: Doubles) -> None:
    """Invert a distribution function, which ends at 1, at uniform numbers.

    `guide[i]` is the least count whose value in `below` is above i / len(guide).
    """
    stream = start_stream(rng)
    for site in range(counts.size):
        uniform = np.int64(stream_bits(stream, site) >> np.uint64(11)) * 2.0**-53
        count = np.uint32(guide[np.uint32(uniform * guide.size)])
        while below[count] <= uniform:
            count += np.uint32(1)
        counts[site] = count


@kernel
def look_up(
    normals: Singles,
    reach: float,
    tables: Doubles,
    classes: Integers,
    ratios: Doubles,
    maps: Doubles,
) -> None:
    """Read each site's value from its class's table, whose bins span ±`reach` evenly."""
    bins = tables.shape[1]
    for row in range(len(maps)):
        for site in range(classes.size):
            place = min(max((normals[row, site] + reach) * (bins / 2 / reach), 0.0), bins - 1.0)
            maps[row, site] = tables[np.uint32(classes[site]), np.uint32(place)] * ratios[site]
