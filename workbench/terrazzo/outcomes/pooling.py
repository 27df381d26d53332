"""Pool the estimates of a patient's images."""

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers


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
