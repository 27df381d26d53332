"""Measures of a chain's error. `pytest -s` prints each one that a test checks."""

import numpy as np


def check(name, error, tolerance, *, known=0.0):
    """`known` is the measured error of an approximate update. A smaller one passes."""
    print(f"\n  {name}: {error:.4f} (at most {known + tolerance:g})", end=" ")
    assert 0 <= error < known + tolerance, name


def total_variation(first, second):
    return np.abs(first - second).sum() / 2


def moment_errors(draws, posterior):
    """The worst error of a mean, and of an sd, both in posterior sds. Constants are left out."""
    free = posterior.sd > 1e-9
    draws, mean, sd = draws[:, free], posterior.mean[free], posterior.sd[free]
    return np.abs((draws.mean(axis=0) - mean) / sd).max(), np.abs(draws.std(axis=0) / sd - 1).max()


def check_moments(name, draws, posterior, tolerance, *, known=(0.0, 0.0)):
    mean_error, sd_error = moment_errors(draws, posterior)
    check(f"{name}, mean", mean_error, tolerance, known=known[0])
    check(f"{name}, sd", sd_error, tolerance, known=known[1])
