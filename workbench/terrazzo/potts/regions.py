"""The sites in which each region's θ is measured, where it was given and where it was found."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from terrazzo.tissue.lattice import Lattice
from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask

BLUR = 2.5  # sites
# Of the blurred probability, the middle one first. θ is measured at each by turns, so its interval
# takes in where the border is drawn. They lie below a half because flags give up an area's edge.
CUTS = 0.38, 0.28, 0.33, 0.43, 0.48
_MOVED_SHARE, _MOVED_SITES = 0.5, 25


class Division(NamedTuple):
    """By present site."""

    regions: Bytes
    rim: Mask  # beside the border, where either region's θ may hold, so that it informs neither


def site_regions(lattice: Lattice, points: Doubles, codes: Integers) -> Bytes:
    """Give each site the region of most cells in its four squares, nearer cells counting more."""
    regions, most = np.zeros(lattice.array_shape, np.uint8), np.zeros(lattice.array_shape)
    for code in np.unique(codes) if codes.any() else ():
        places, votes = lattice.locate(points[codes == code]), np.zeros(lattice.array_shape)
        for corner in np.ndindex(2, 2):
            sites = places.astype(np.int64) + corner
            np.add.at(votes, tuple(sites.T), (1 - np.abs(places - sites)).prod(axis=1) + 1e-6)
        regions[votes > most], most = code, np.maximum(most, votes)
    return regions


def divide(probability: Doubles, present: Mask) -> list[Division]:
    """Draw smooth regions from the present sites' probability of being in the AOI, by CUTS.

    Flags pick out single sites by the very pattern that θ describes, so θ among the flagged runs
    high, and among the rest low. How much depends on their prior. Smooth regions cannot so pick.
    """
    spread = np.zeros(present.shape)
    spread[present] = probability
    blurred, weight = (ndimage.gaussian_filter(values, BLUR) for values in (spread, present * 1.0))
    divisions = []
    for cut in CUTS:
        inside = present & (blurred > cut * weight)
        rim = ndimage.binary_dilation(inside) & ndimage.binary_dilation(present & ~inside)
        divisions.append(Division(inside[present].astype(np.uint8), rim[present]))
    return divisions


def has_moved(old: Bytes, new: Bytes) -> bool:
    """Whether two drawings of an AOI differ in most of it."""
    return bool((old != new).sum() > max(_MOVED_SHARE * (old | new).sum(), _MOVED_SITES))
