"""Maps with a known cluster, and how well a scan recovers it."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.special import ndtr, pdtr

from terrazzo.errors import InputError, require_choice, require_count, require_number
from terrazzo.scan import bell
from terrazzo_kernels.arrays import Doubles, Integers, Mask

Shape = Literal["disc", "ring", "L", "snake"]
Noise = Literal["poisson", "binomial", "bell", "negative-binomial", "correlated"]
SHAPES = get_args(Shape)
POPULATION = 1000


@dataclass(frozen=True)
class Simulation:
    counts: Integers
    population: Integers
    truth: Mask
    relative_risk: float


def cluster_shape(shape: Shape, side: int = 20) -> Mask:
    """A cluster of 29 to 56 sites, in the middle of a square map."""
    require_choice("shape", shape, SHAPES)
    require_count("side", side, 20, 2048)
    rows, columns = np.indices((20, 20))
    squared, truth = (rows - 9) ** 2 + (columns - 9) ** 2, np.zeros((20, 20), bool)
    if shape == "disc":
        truth = squared <= 9
    elif shape == "ring":
        truth = (squared >= 9) & (squared <= 25)
    elif shape == "L":
        truth[4:16, 5:7] = truth[14:16, 5:15] = True
    else:
        truth[4:15:5, 5:15] = truth[4:10, 14] = truth[9:15, 5] = True
    return np.pad(truth, ((side - 20) // 2, (side - 19) // 2))


def simulate(
    *,
    shape: Shape = "L",
    inside: float = 20,
    outside: float = 10,
    noise: Noise = "poisson",
    dispersion: float = 2.0,
    blur: float = 1.0,
    side: int = 20,
    seed: int | np.random.Generator | None = 0,
) -> Simulation:
    """Draw a map of counts, in which every site has a population of 1,000.

    Args:
        shape: "disc", "ring", "L" or "snake".
        inside: The mean count in the cluster. Equal to `outside`, there is no cluster.
        outside: The mean count elsewhere.
        noise: "poisson", "binomial", "bell", "negative-binomial", or "correlated" Poisson counts.
        dispersion: The negative binomial's variance over its mean.
        blur: The sd, in sites, of the Gaussian kernel that correlates the counts.
        side: The rows, and the columns.
        seed: The same seed gives the same map.

    Returns:
        `counts`, `population`, `truth` (the cluster's mask) and `relative_risk`.
    """
    require_choice("noise", noise, Noise)
    require_number("inside", inside, 0, POPULATION)
    require_number("outside", outside, 0.001, POPULATION)
    require_number("dispersion", dispersion, 1, 1000)
    require_number("blur", blur, 0, 20)
    truth, rng = cluster_shape(shape, side), np.random.default_rng(seed)
    means = np.where(truth, float(inside), float(outside))
    if noise == "binomial":
        counts = rng.binomial(POPULATION, means / POPULATION)
    elif noise == "bell":
        counts = bell.sample(bell.parameter(means), seed=rng)
    elif noise == "correlated":
        chances = ndtr(_blurred_noise(side, blur, rng))
        within, beyond = (
            np.searchsorted(pdtr(np.arange(2 * POPULATION), mean), chances)
            for mean in (inside, outside)
        )
        counts = np.where(truth, within, beyond)
    elif noise == "negative-binomial" and dispersion > 1:
        counts = rng.poisson(rng.gamma(means / (dispersion - 1), dispersion - 1))
    else:
        counts = rng.poisson(means)
    return Simulation(counts, np.full(truth.shape, POPULATION), truth, inside / outside)


def _blurred_noise(side: int, blur: float, rng: np.random.Generator) -> Doubles:
    margin = int(4 * blur) + 1
    impulse = np.pad([1.0], margin)
    deviation = np.sum(ndimage.gaussian_filter(impulse, blur) ** 2)
    noise = ndimage.gaussian_filter(rng.standard_normal((side + 2 * margin,) * 2), blur)
    return np.asarray(noise[margin:-margin, margin:-margin] / deviation)


def recovery(found: xr.Dataset | ArrayLike, simulation: Simulation) -> dict[str, float]:
    """Score a result's first cluster, or a mask, against the truth.

    Recall, precision and F1 are weighted by population. Bias is the true relative risk over the
    estimated one, so 1 is ideal. Where nothing is found, the estimate is 1.

    Args:
        found: A scan of the simulation's counts, or a mask of their shape.
        simulation: From `simulate`.

    Returns:
        recall, precision, bias and f1, by name.
    """
    zone = found["zone"].values == 1 if isinstance(found, xr.Dataset) else np.asarray(found, bool)
    counts, population, truth = simulation.counts, simulation.population, simulation.truth
    if zone.shape != truth.shape:
        raise InputError(f"The zone has shape {zone.shape}, but the map has {truth.shape}.")
    shared, size, true_size = (population[part].sum() for part in (zone & truth, zone, truth))
    bias = simulation.relative_risk
    if counts[zone].any() and not zone.all():
        bias *= counts[~zone].sum() / population[~zone].sum() * size / counts[zone].sum()
    return {
        "recall": float(shared / true_size),
        "precision": float(shared / size) if size else 0.0,
        "bias": float(bias),
        "f1": float(2 * shared / (size + true_size)),
    }
