"""Share a total of counts among sites, exactly as the multinomial does, but quickly on large maps.

Independent Poisson counts are multinomial, given their sum. So they are drawn to fall a little
short of the total, and the rest are dealt out one by one.
"""

import numpy as np
from scipy.special import pdtr

from terrazzo.scan.noise import Draw
from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.scan.draws import draw_counts

_SHORTFALL = 3  # standard deviations
_LARGEST_TABULATED, _GUIDES = 10_000, 4096


def multinomial_sampler(total: int, population: Doubles, *, equal: bool) -> Draw:
    shares, short = population / population.sum(), _SHORTFALL * np.sqrt(total)
    if short > min(shares.size / 2, total):
        return lambda rng, count: rng.multinomial(total, shares, count).astype(float)
    means, ends = (total - short) * shares, np.cumsum(shares)[:-1]
    if tabulated := equal and means[0] <= _LARGEST_TABULATED:
        below = np.r_[pdtr(np.arange(means[0] + 10 * np.sqrt(means[0]) + 20), means[0]), 1.0]
        guide = np.searchsorted(below, np.arange(_GUIDES) / _GUIDES, side="right")

    def draw(rng: np.random.Generator, count: int) -> Doubles:
        maps = np.empty((count, shares.size))
        for counts in maps:
            left = -1
            while left < 0:
                if tabulated:
                    draw_counts(rng, below, guide, counts)
                else:
                    counts[:] = rng.poisson(means)
                left = total - int(counts.sum())
            np.add.at(counts, np.searchsorted(ends, np.sort(rng.random(left)), side="right"), 1.0)
        return maps

    return draw
