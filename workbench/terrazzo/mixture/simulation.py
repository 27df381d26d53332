"""Replicated profiles with known classes, after Medvedovic, Yeung and Bumgarner (2004)."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import require_choice, require_count, require_number
from terrazzo.mixture.profiles import DIMENSIONS
from terrazzo.mixture.settings import MAX_GENES

Variance = Literal["elliptical", "spherical"]
Noise = Literal["low", "high"]

_CONDITIONS = 20
_MEDIAN_SD = {"low": 0.12, "high": 0.72}
_SD_OF_LOG_SD = 0.75
_OUTLIER_RANGE = 5.0


class Simulation(NamedTuple):
    data: xr.DataArray
    classes: pd.Series  # by gene, from 1 to 6


def simulate(
    *,
    variance: Variance = "elliptical",
    noise: Noise = "high",
    replicates: int = 4,
    outliers: float = 0.0,
    genes: int = 400,
    seed: int | None = 0,
) -> Simulation:
    """Draw genes of six classes in 20 conditions: four shifted sine waves, a rise and a fall.

    Args:
        variance: "elliptical" gives each gene and condition its own noise; "spherical" each gene.
        noise: "high" is six times "low".
        replicates: Measurements of each gene in each condition.
        outliers: The share of measurements to replace with uniform draws from −5 to 5.
        genes: How many.
        seed: The same seed gives the same numbers.

    Returns:
        `data`, as `fit` takes it, and each gene's true class in `classes`.
    """
    require_choice("variance", variance, Variance)
    require_choice("noise", noise, Noise)
    require_count("replicates", replicates, 1, 100)
    require_count("genes", genes, 6, MAX_GENES)
    require_number("outliers", outliers, 0, 1)
    rng, steps = np.random.default_rng(seed), np.arange(1, _CONDITIONS + 1)
    waves = np.sin(2 * np.pi * steps / 10 - np.arange(1, 5)[:, None] * np.pi / 4)
    curves = np.vstack([waves, steps / _CONDITIONS, -steps / _CONDITIONS])
    classes = np.arange(genes) * len(curves) // genes
    shape = genes, _CONDITIONS if variance == "elliptical" else 1, 1
    sd = _MEDIAN_SD[noise] * rng.lognormal(0, _SD_OF_LOG_SD, shape)
    values = curves[classes, :, None] + sd * rng.standard_normal((genes, _CONDITIONS, replicates))
    wild = rng.random(values.shape) < outliers
    values[wild] = rng.uniform(-_OUTLIER_RANGE, _OUTLIER_RANGE, wild.sum())
    names = pd.Index([f"gene{n + 1:0{len(str(genes))}}" for n in range(genes)], name="gene")
    coordinates = names, [f"t{step}" for step in steps], np.arange(replicates) + 1
    data = xr.DataArray(values, dict(zip(DIMENSIONS, coordinates, strict=True)), DIMENSIONS)
    return Simulation(data, pd.Series(classes + 1, names, name="class"))
