"""Simulate tissue from the hidden Potts mixture, and keep the truth."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import ndimage

from terrazzo.errors import InputError, Option, require_choice, require_count, require_number
from terrazzo.potts.settings import MAX_CLASSES, check_shape
from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask
from terrazzo_kernels.potts.prior import simulate_spins

Positions = Literal["poisson", "cox"]

MAX_CELLS = 10_000_000
_SWEEPS, _STRIPS = 1000, 250
_COX_RANGE, _COX_SD = 4.0, 0.6  # of the log intensity's Gaussian blur, in squares; and of itself
# (θ0, θ) of the published simulations, by number of classes.
_PUBLISHED = {
    2: ([-1.0], [0.5]),
    3: ([-1.0, -0.5, -1.5], [0.5, 0.7, 1.0]),
    4: ([-1.0, -0.75, -0.5, -0.25, -1.0, -1.5], [0.1, 0.3, 0.5, 0.7, 0.9, 1.1]),
}


class Simulation(NamedTuple):
    """Simulated cells, and what they were drawn from."""

    cells: pd.DataFrame
    truth: xr.Dataset


def simulate(
    *,
    scenario: int | ArrayLike = 1,
    classes: int | Sequence[str] = 3,
    positions: Positions = "poisson",
    lattice: tuple[int, int] | None = None,
    density: float = 4.0,
    theta: ArrayLike | None = None,
    theta0: ArrayLike | None = None,
    abundance: ArrayLike = 0.0,
    trend: ArrayLike = 0.0,
    seed: int | None = 0,
) -> Simulation:
    """Draw one image as in Li et al. (2019). Sites lie at coordinates 1, 2, 3, ...

    Args:
        scenario: 1 for a disc, 2 for four squares, or any boolean (row, column) mask of the AOI.
        classes: How many classes, or their names.
        positions: "poisson" for an even density, "cox" for a log Gaussian Cox process.
        lattice: (rows, columns). By default the mask's shape, or 50 x 50.
        density: Mean cells in a square.
        theta: θ in the AOI: one value, or one for each pair in the order 12, 13, ..., 23, ...
            By default the published values, or for more than four classes an even spread.
        theta0: The same for the background.
        abundance: The log weight of each class.
        trend: What each class's log weight gains from the left edge to the right.
        seed: None draws a different image each time.

    Returns:
        `cells` (x, y, cell_class) and `truth` (`theta`, `aoi`, `spins`).
    """
    names = _class_names(classes)
    aoi = _aoi_mask(scenario, lattice)
    require_choice("positions", positions, Positions)
    require_number("density", density, 0.01, MAX_CELLS // aoi.size)
    if seed is not None:
        require_count("seed", seed, 0)
    first, second = np.triu_indices(len(names), 1)
    spread = np.linspace(-1.5, -0.25, first.size), np.linspace(0.1, 1.1, first.size)
    usual_theta0, usual_theta = _PUBLISHED.get(len(names), spread)
    thetas = [
        _values("theta0", usual_theta0 if theta0 is None else theta0, first.size),
        _values("theta", usual_theta if theta is None else theta, first.size),
    ]

    rng = np.random.default_rng(seed)
    terms = [_values("abundance", abundance, len(names)), _values("trend", trend, len(names))]
    strips = np.indices(aoi.shape)[1] * _STRIPS // aoi.shape[1]
    sloping = strips.astype(np.uint8), np.array([np.ones(_STRIPS), np.linspace(-0.5, 0.5, _STRIPS)])
    weights = np.array([terms, terms])
    spins = simulate_spins(rng, aoi, np.array(thetas), weights, _SWEEPS, trend=sloping)
    rows, columns = _draw_squares(rng, aoi.shape, density, positions)
    labels = np.array(names)
    cells = pd.DataFrame(
        {
            "x": columns + 1 + rng.random(rows.size),
            "y": rows + 1 + rng.random(rows.size),
            "cell_class": labels[_draw_classes(rng, spins, rows, columns, len(names))],
        }
    )
    truth = xr.Dataset(
        {
            "theta": (("region", "pair"), np.array(thetas)),
            "aoi": (("row", "column"), aoi),
            "spins": (("row", "column"), spins.astype(np.int8)),
        },
        coords={
            "region": ["background", "aoi"],
            "class_a": ("pair", labels[first]),
            "class_b": ("pair", labels[second]),
            "cell_class": labels,
            "y": ("row", 1.0 + np.arange(aoi.shape[0])),
            "x": ("column", 1.0 + np.arange(aoi.shape[1])),
        },
        attrs={"method": "potts_truth"},
    )
    return Simulation(cells, truth)


def _class_names(classes: int | Sequence[str]) -> list[str]:
    if isinstance(classes, int | np.integer):
        require_count("classes", classes, 2, MAX_CLASSES)
        # Leading zeros keep alphabetical order the same as numerical.
        return [str(number + 1).zfill(len(str(classes))) for number in range(classes)]
    names = [str(name) for name in classes]
    require_count("The number of classes", len(names), 2, MAX_CLASSES)
    if len(set(names)) < len(names):
        raise InputError("Each class needs a name of its own.")
    return names


def _aoi_mask(scenario: int | ArrayLike, lattice: tuple[int, int] | None) -> Mask:
    if np.ndim(scenario) == 2:
        mask = np.asarray(scenario, bool)
        check_shape((mask.shape[0], mask.shape[1]))
        if lattice is not None and tuple(lattice) != mask.shape:
            raise InputError(f"The mask is {mask.shape} in shape, but the lattice is {lattice}.")
        return mask
    if np.ndim(scenario) or scenario not in (1, 2):
        raise InputError(f"{Option('scenario'):name} must be 1, 2 or a two-dimensional mask.")
    shape = (50, 50) if lattice is None else lattice
    check_shape(shape)
    # The published shapes are drawn on 1..50, and stretch to fit other lattices.
    y, x = np.meshgrid(*(np.linspace(1, 50, side).round(6) for side in shape), indexing="ij")
    if scenario == 1:
        return np.asarray(np.hypot(x - 25, y - 25) <= 15)
    return np.asarray((abs(abs(x - 25) - 12.5) <= 7.5) & (abs(abs(y - 25) - 12.5) <= 7.5))


def _values(name: str, given: ArrayLike, count: int) -> Doubles:
    values = np.asarray(given, float).ravel()
    if values.size not in (1, count) or not (abs(values) <= 10).all():
        raise InputError(f"{Option(name):name} must be one number, or {count}, between −10 and 10.")
    return np.resize(values, count)


def _draw_squares(
    rng: np.random.Generator, shape: tuple[int, ...], density: float, positions: Positions
) -> tuple[Integers, Integers]:
    """Return the row and column of each cell's square."""
    intensity = np.ones((shape[0] - 1, shape[1] - 1))
    if positions == "cox":
        noise = ndimage.gaussian_filter(rng.normal(size=intensity.shape), _COX_RANGE, mode="wrap")
        intensity = np.exp(_COX_SD * (noise - noise.mean()) / (noise.std() or 1))
    counts = rng.poisson(density * intensity / intensity.mean())
    squares = np.repeat(np.arange(counts.size), counts.ravel())
    return np.divmod(squares, counts.shape[1])


def _draw_classes(
    rng: np.random.Generator, spins: Bytes, rows: Integers, columns: Integers, n_classes: int
) -> Integers:
    # One draw from Dirichlet(0.1 + c) probabilities is one draw from their mean: a cell copies
    # a corner, with weight 4, or takes any class, with weight 0.1 each.
    down, across = rng.integers(0, 2, (2, rows.size))
    copies = rng.random(rows.size) < 4 / (4 + 0.1 * n_classes)
    anything = rng.integers(0, n_classes, rows.size)
    return np.where(copies, spins[rows + down, columns + across], anything)
