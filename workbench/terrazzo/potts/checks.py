"""A posterior predictive check: does the fitted model give the neighbours that the cells have?"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import spatial

from terrazzo.errors import require_count
from terrazzo.io.results import require_method, settings_of
from terrazzo.potts.summaries import pair_names, region_map
from terrazzo.potts.trend import abundance_basis
from terrazzo.tissue.cells import saved_cells
from terrazzo.tissue.lattice import Lattice
from terrazzo.tissue.pieces import positions
from terrazzo_kernels.arrays import Bytes, Doubles, Integers
from terrazzo_kernels.potts.prior import simulate_spins

NEIGHBOURS = 6  # of a cell, on average, in a flat tissue
SWEEPS = 20
_MAX_VALUES = 30_000_000  # replicates x cells x classes


def neighbour_check(result: xr.Dataset, *, replicates: int = 100, seed: int = 0) -> pd.DataFrame:
    """Count neighbouring cells by pair of classes, in the image and in replicates from the fit.

    A cell's neighbours are its six nearest. A replicate starts from a posterior draw, redraws the
    hidden classes for 20 sweeps without the cells, and then draws a class for each cell in its
    place. It so keeps the tissue's broad layout, and tests the fine pattern that θ describes. Very
    large images get fewer replicates, down to 20.

    Args:
        result: A Potts fit.
        replicates: How many to draw.
        seed: The same seed gives the same numbers.

    Returns:
        class_a, class_b, observed, and the replicates' mean (expected), low and high (central 95%).
    """
    require_method(result, "potts")
    require_count("replicates", replicates, 2)
    cells, rng = _Cells(result), np.random.default_rng(seed)
    affordable = max(20, _MAX_VALUES // (cells.labels.size * cells.n_classes))
    counts = [
        cells.count(_replicate(result, cells, rng)) for _ in range(min(replicates, affordable))
    ]
    table = pd.DataFrame(pair_names(result).astype(str), columns=["class_a", "class_b"])
    low, high = np.quantile(counts, [0.025, 0.975], axis=0)
    return table.assign(
        observed=cells.count(cells.labels), expected=np.mean(counts, axis=0), low=low, high=high
    )


class _Cells:
    """The cells of a fit, their neighbours, and their places on the lattice."""

    def __init__(self, result: xr.Dataset) -> None:
        points, self.labels = saved_cells(result).in_use()
        lattice = Lattice.of(result)
        self.n_classes, tissue = result.sizes["cell_class"], result["tissue"].values
        self.trend = abundance_basis(positions(result, tissue), tissue)
        self.places, self._squares = lattice.locate(points), lattice.squares(points)
        self._nearest = np.asarray(spatial.KDTree(points).query(points, NEIGHBOURS + 1)[1])[:, 1:]

    def count(self, labels: Integers) -> Integers:
        """Count (cell, neighbour) links by pair of different classes."""
        size = self.n_classes
        keys = labels[:, None] * size + labels[self._nearest]
        links = np.bincount(keys.ravel(), minlength=size**2).reshape(size, size)
        return np.asarray((links + links.T)[np.triu_indices(size, 1)])

    def corners(self, spins: Bytes) -> Doubles:
        """(cell, class): how many corners of the cell's square have the class."""
        hot = (spins[..., None] == np.arange(self.n_classes)).astype(float)
        return np.asarray(
            (hot[:-1, :-1] + hot[1:, :-1] + hot[:-1, 1:] + hot[1:, 1:])[self._squares]
        )


def _replicate(result: xr.Dataset, cells: _Cells, rng: np.random.Generator) -> Integers:
    chain, snapshot = (rng.integers(result.sizes[name]) for name in ("chain", "snapshot"))
    draw = np.abs(result["iteration"].values - result["snapshot"].values[snapshot]).argmin()
    tissue, fitted = result["tissue"].values, result["spins"].values[chain, snapshot]
    # Flags and θ are of one lattice only in the published model, and in results of older formats.
    own_flags = "aoi" in result and "trend" not in result
    regions = result["aoi"].values[chain, snapshot] if own_flags else region_map(result)
    theta, trend = result["theta"].values[chain, draw], None
    abundance = np.zeros((len(theta), 1, cells.n_classes))
    if "abundance" in result:
        abundance[:, 0] = result["abundance"].values[chain, draw]
    if "trend" in result:
        abundance, trend = np.hstack([abundance, result["trend"].values]), cells.trend
    spins = simulate_spins(
        rng, regions, theta, abundance, SWEEPS, trend=trend, start=fitted, present=tissue
    )

    if "structure" in result:
        rho = result["structure"].values[chain, draw]
        strays = _stray_shares(cells.corners(fitted), cells.labels, rho)
        weights = rho * cells.corners(spins) / 4 + (1 - rho) * strays
    else:
        energies = result["d"].values[chain, draw] * cells.corners(spins)
        settings = settings_of(result)
        for spin in range(cells.n_classes if settings["tau"] else 0):
            distance = spatial.KDTree(np.argwhere(spins == spin)).query(cells.places)[0]
            energies[:, spin] -= settings["tau"] * np.minimum(distance, settings["tau_radius"])
        weights = np.exp(energies - energies.max(axis=1, keepdims=True))
    cumulative = weights.cumsum(axis=1)
    targets = rng.random(len(weights)) * cumulative[:, -1]
    return np.asarray((cumulative[:, :-1] < targets[:, None]).sum(axis=1))


def _stray_shares(corners: Doubles, labels: Integers, rho: float) -> Doubles:
    """Estimate π, the classes of the cells that copy no corner, which a result does not keep."""
    n_classes = corners.shape[1]
    keys = 5 * labels + corners[np.arange(labels.size), labels].astype(np.int64)
    table = np.bincount(keys, minlength=5 * n_classes).reshape(n_classes, 5)
    shares = np.full(n_classes, 1 / n_classes)
    for _ in range(30):
        stray = (1 - rho) * shares[:, None]
        counts = 1 + (table * stray / (stray + rho * np.arange(5) / 4)).sum(axis=1)
        shares = counts / counts.sum()
    return shares
