"""The prior of the energy: each θ and abundance as a sum of independent standard normals."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from terrazzo_kernels.arrays import Doubles, Integers

BACKGROUND_MEAN, AOI_MEAN = -0.5, 0.5  # of θ, whose sd is 1. Given regions are like the background.
ABUNDANCE_CONTRAST_SD = 0.25  # of a class's abundance in the AOI minus that in the background
TERM_SDS = 1.0, 0.5, 0.5, 0.25, 0.25, 0.25  # of a class's abundance, by `trend.TERMS`
# From this many classes on, θ's variance of 1 is shared out: between the pair itself, each of its
# two classes' tendency to clump, and the region. Fewer classes have too few pairs to tell those.
BORROWING_CLASSES = 8
PAIR_SD, CLASS_SD = 0.6, 0.5
_REGION_SD = (1 - PAIR_SD**2 - 2 * CLASS_SD**2) ** 0.5


class Prior(NamedTuple):
    """Parameters are `mean + factor @ z`, in the kernels' order."""

    mean: Doubles
    factor: sparse.csr_array
    parts: Integers  # by coordinate. The posterior of one part is independent of the others'.


def energy_prior(
    n_classes: int, n_regions: int, *, default: bool, flags: bool, trends: Doubles
) -> Prior:
    """With `flags`, the two regions are a background and an AOI, and share most of their abundance.

    `trends` scales each of those terms' sds. The published model has one term, which stays at 0.
    """
    first, second = np.triu_indices(n_classes, 1)
    each_class, pairs = sparse.eye_array(n_classes, format="csr"), first.size
    theta: Any = sparse.eye_array(pairs)
    if default and n_classes >= BORROWING_CLASSES:
        classes = each_class[first] + each_class[second]
        region = sparse.csr_array(np.full((pairs, 1), _REGION_SD))
        theta = sparse.hstack([PAIR_SD * theta, CLASS_SD * classes, region])
    abundance = sparse.csr_array((n_classes, 0))
    if default:
        sds = np.repeat(TERM_SDS * np.r_[1, trends], n_classes)
        abundance = sparse.diags_array(sds, format="csr")[:, np.flatnonzero(sds)]
    mean = np.zeros((n_regions, pairs + abundance.shape[0]))
    mean[:, :pairs] = BACKGROUND_MEAN
    if flags:
        mean[1, :pairs] = AOI_MEAN
        contrast = sparse.eye_array(abundance.shape[0], n_classes * default) * ABUNDANCE_CONTRAST_SD
        rows: Any = [
            [theta, None, None, None],
            [None, None, abundance, -contrast / 2],
            [None, theta, None, None],
            [None, None, abundance, contrast / 2],
        ]
        factor: Any = sparse.block_array(rows)
    else:
        factor = sparse.block_diag([theta, abundance] * n_regions)
    count = 1 if flags else n_regions
    parts = np.repeat(np.arange(count), factor.shape[1] // count)
    return Prior(mean.ravel(), sparse.csr_array(factor), parts)
