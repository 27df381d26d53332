"""List the circles of a map."""

import numpy as np

from terrazzo.errors import InputError, Option
from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.scan.circles import Circles

MAX_CIRCLES = 30_000_000
_AT_ONCE = 1_000_000


def list_circles(points: Doubles, sizes: Doubles, cap: float, longest: int | None) -> Circles:
    """Around each site, take the nearest ones up to the cap, and at most `longest` of them."""
    from scipy.spatial import KDTree

    count = len(points)
    if longest is None and count * cap / sizes.mean() > MAX_CIRCLES:
        share = MAX_CIRCLES / count**2
        raise InputError(
            f"A circular scan of {count:,} places is past the limit of {MAX_CIRCLES:,} circles. "
            f"Lower {Option('max_share')} to {0.9 * share:.1g}, or use the multi-scale search."
        )
    fitting = int(np.searchsorted(np.cumsum(np.sort(sizes)), cap, side="right"))
    reach = min(fitting, longest or count)
    tree, step = KDTree(points), max(1, _AT_ONCE // (reach + 1))
    lengths, sites, closed = [], [], []
    for start in range(0, count, step):
        distances, nearest = tree.query(points[start : start + step], np.arange(1, reach + 2))
        within = np.cumsum(sizes[nearest[:, :-1]], axis=1) <= cap
        lengths.append(within.sum(axis=1))
        sites.append(nearest[:, :-1][within].astype(np.int32))
        # Sites at one distance enter together, whatever their order in the table.
        closed.append((distances[:, 1:] > distances[:, :-1] * (1 + 1e-12))[within])
    starts = np.cumsum(np.concatenate([[0], *lengths]))
    return Circles(starts, np.concatenate(sites), np.concatenate(closed))
