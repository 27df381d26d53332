"""Pool the estimates of a patient's images."""

import numpy as np
from scipy import special

from terrazzo_kernels.arrays import Doubles, Integers

_SHAPES = 0.2, 20.0  # of the gamma distribution of ratios


def pool(mean: Doubles, sd: Doubles, groups: Integers, n_groups: int) -> tuple[Doubles, Doubles]:
    """Return each group's mean and standard error; NaN where it has no estimate.

    An image weighs 1 / (sd² + τ²). τ² is how much the images of one patient truly differ, by
    DerSimonian and Laird's moment estimate. Few images cannot tell that, so all groups share it.
    """
    known = np.isfinite(mean + sd)
    mean, variance, groups = mean[known], np.maximum(sd[known] ** 2, 1e-12), groups[known]

    def total(values: Doubles) -> Doubles:
        sums = np.bincount(groups, values, n_groups)
        return np.where(np.bincount(groups, minlength=n_groups) > 0, sums, np.nan)

    weight = 1 / variance
    spare = mean.size - np.unique(groups).size
    if spare:
        centre = total(weight * mean) / total(weight)
        excess = float(weight @ (mean - centre[groups]) ** 2 - spare)
        between = max(excess, 0) / np.nansum(total(weight) - total(weight**2) / total(weight))
        weight = 1 / (variance + between)
    return total(weight * mean) / total(weight), total(weight) ** -0.5


def log_ratios(observed: Doubles, expected: Doubles) -> Doubles:
    """Estimate the log of (feature, row) counts over their expected values. NaN stays NaN.

    The plain log of a small count runs low, so a group with fewer cells would seem to differ. Here
    the counts are Poisson, with ratios that follow a gamma distribution over the rows, and each
    row gets its posterior mean. Its average then does not depend on the expected count.
    """
    known = np.isfinite(observed) & (expected > 0)
    observed, expected = np.where(known, observed, 0), np.where(known, expected, 0)
    spare = np.maximum(known.sum(axis=1, keepdims=True) - 1, 1)

    def mean_ratio(shape: Doubles, mean: Doubles) -> Doubles:
        weight = 1 / (1 + mean * expected / shape)
        counts = (weight * observed).sum(axis=1, keepdims=True)
        total = (weight * expected).sum(axis=1, keepdims=True)
        return np.asarray(np.where(counts > 0, counts, 0.5) / np.where(total > 0, total, 1))

    # The shape at which Pearson's statistic meets its degrees of freedom, by bisection.
    lowest, highest = np.log(_SHAPES)
    shape = np.full(spare.shape, np.exp((lowest + highest) / 2))
    mean = mean_ratio(shape, np.ones(spare.shape))
    for step in (highest - lowest) / 2 ** np.arange(2, 14):
        mean = mean_ratio(shape, mean)
        fitted = np.where(known, mean * expected, 1)
        pearson = known * (observed - fitted) ** 2 / (fitted + fitted**2 / shape)
        shape *= np.exp(np.where(pearson.sum(axis=1, keepdims=True) > spare, -step, step))
    ratios = special.digamma(observed + shape) - np.log(expected + shape / mean)
    return np.where(known, ratios, np.nan)
