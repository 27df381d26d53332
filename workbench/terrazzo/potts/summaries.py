"""Tables and maps that are read off a result."""

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.draws import diagnose
from terrazzo.errors import InputError, Option, require_number
from terrazzo.io.results import require_method, settings_of
from terrazzo.tissue.cells import saved_cells
from terrazzo.tissue.frame import frame_of_result
from terrazzo.tissue.lattice import Lattice
from terrazzo.tissue.pieces import is_packed, unpacked


def summary(result: xr.Dataset, *, level: float = 0.95) -> pd.DataFrame:
    """Tabulate θ by region and pair. Positive θ means that two classes mix.

    Columns: region, class_a, class_b, mean, sd, low, high (the central interval at `level`),
    r_hat, ess, estimable, note. A θ that is not estimable has no numbers, and a note that says why.
    """
    table, settings = estimates(result, level=level), settings_of(result)
    draws, found = _draws(result), np.full((len(table), 2), np.nan)
    for row in np.flatnonzero(table["estimable"]):
        found[row] = diagnose(draws[row])
    r_hat, ess = found.T
    converged = (r_hat <= settings["target_r_hat"]) & (ess >= settings["target_ess"])
    table.loc[table["estimable"] & ~converged, "note"] = "not converged"
    table.insert(len(table.columns) - 2, "r_hat", r_hat)
    table.insert(len(table.columns) - 2, "ess", ess)
    return table


def estimates(result: xr.Dataset, *, level: float = 0.95) -> pd.DataFrame:
    """The `summary` without its diagnostics, which take nearly all of its time."""
    require_method(result, "potts")
    require_number("level", level, 0.01, 0.999)
    names = [(region, *pair) for region in result["region"].values for pair in pair_names(result)]
    table = pd.DataFrame(np.array(names, str), columns=["region", "class_a", "class_b"])
    estimable = result["estimable"].values.ravel()
    draws = np.where(estimable[:, None], _draws(result).reshape(len(table), -1), np.nan)
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return table.assign(
        mean=draws.mean(axis=1),
        sd=draws.std(axis=1),
        low=low,
        high=high,
        estimable=estimable,
        note=result["note"].values.ravel().astype(str),
    )


def _draws(result: xr.Dataset) -> np.ndarray:
    """θ by (row of the summary, chain, iteration)."""
    theta = result["theta"].transpose("region", "pair", "chain", "iteration").values
    return theta.reshape(-1, *theta.shape[2:])


def pair_names(result: xr.Dataset) -> np.ndarray:
    """The two class names of each pair, as a (pair, 2) array."""
    return np.column_stack([result["class_a"].values, result["class_b"].values])


def aoi(result: xr.Dataset, *, cut: float | None = None, fdr: float | None = None) -> xr.DataArray:
    """Mark the sites of the area of interest.

    Args:
        result: A fit with two regions.
        cut: Take the sites whose AOI probability is above this. The default is 0.5.
        fdr: Instead, take as many sites as possible while the expected share of background
            sites among them stays within this Bayesian false discovery rate.
    """
    require_method(result, "potts")
    if "aoi_probability" not in result:
        raise InputError(
            f"This fit has one region, so it has no area of interest. Use {Option('regions', 2)}."
        )
    probability = result["aoi_probability"]
    if fdr is None:
        cut = 0.5 if cut is None else cut
        require_number("cut", cut, 0, 1)
        return (probability > cut).rename("aoi")
    if cut is not None:
        raise InputError(f"Give {Option('cut'):name} or {Option('fdr'):name}, not both.")
    require_number("fdr", fdr, 0, 1)
    # Sites of equal probability go in or stay out together.
    levels, counts = np.unique(probability.values[result["tissue"].values], return_counts=True)
    levels, counts = levels[::-1], counts[::-1]
    passing = levels[np.cumsum((1 - levels) * counts) <= fdr * np.cumsum(counts)]
    return (probability >= float(passing.min(initial=np.inf))).rename("aoi")


def class_map(result: xr.Dataset) -> xr.DataArray:
    """Name each site's most probable hidden class. Off the tissue the name is empty."""
    require_method(result, "potts")
    best = np.nan_to_num(result["class_probability"].values).argmax(axis=-1)
    names = np.where(result["tissue"], result["cell_class"].values.astype(str)[best], "")
    return result["tissue"].copy(data=names).rename("class_map")


def thumbnail(result: xr.Dataset, values: np.ndarray, side: int) -> np.ndarray:
    """Thin a map of small whole numbers to at most `side` pixels a side. −1 is off the tissue."""
    tissue, step = result["tissue"].values, thumbnail_frame(result, side)[2]
    if is_packed(result):
        # Every site is put down, since a stride could step over a whole piece.
        return unpacked(result, values.astype(np.int8), tissue, step, -1)
    stride = round(step / result.attrs["spacing_x"])
    return np.where(tissue, values, -1)[::stride, ::stride].astype(np.int8)


def thumbnail_frame(result: xr.Dataset, side: int) -> np.ndarray:
    """The y and x of a `thumbnail`'s first pixel, and the side of a pixel."""
    lattice = Lattice.of(result)
    stride = -(-max(lattice.shape) // (side - is_packed(result)))
    return np.array([*lattice.origin, stride * result.attrs["spacing_x"]])


def cell_table(result: xr.Dataset) -> pd.DataFrame:
    """List the input's cells in their order: x, y, cell_class, used, and aoi_probability.

    A cell's AOI probability is interpolated from its square's corners. It is missing off the
    tissue, and the column is absent after a fit with one region.
    """
    require_method(result, "potts")
    cells = saved_cells(result)
    table = cells.table()
    if "aoi_probability" in result:
        probability = result["aoi_probability"].values
        table["aoi_probability"] = Lattice.of(result).interpolate(probability, cells.points)
    table.attrs.update(frame_of_result(result).items())
    return table
