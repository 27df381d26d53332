"""Tables and maps that are read off a result."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.draws import diagnose
from terrazzo.errors import InputError, Option, require_number
from terrazzo.io.results import require_method, settings_of
from terrazzo.potts.convergence import DISAGREE, NO_OUTLINE, chains_agree, withheld
from terrazzo.potts.estimability import lack_of_structure
from terrazzo.tissue.cells import saved_cells
from terrazzo.tissue.frame import frame_of_result
from terrazzo.tissue.lattice import Lattice
from terrazzo.tissue.matching import with_saved_ids
from terrazzo.tissue.pieces import is_packed, unpacked
from terrazzo_kernels.arrays import Integers, Mask


def summary(result: xr.Dataset, *, level: float = 0.95) -> pd.DataFrame:
    """Tabulate θ by region and pair. docs/potts.md says how to read its sign.

    Args:
        result: A Potts fit.
        level: The probability that the central interval, from low to high, holds.

    Returns:
        The columns region, class_a, class_b, mean, sd, low, high, r_hat, ess, estimable, note, and
        the spacing that θ is for. A θ that is not estimable has no numbers, one on which the chains
        disagree has no interval, and each has a note that says why.
    """
    table, settings = estimates(result, level=level), settings_of(result)
    draws, found = _draws(result), np.full((len(table), 2), np.nan)
    for row in np.flatnonzero(table["estimable"]):
        found[row] = diagnose(draws[row])
    r_hat, ess = found.T
    converged = (r_hat <= settings["target_r_hat"]) & (ess >= settings["target_ess"])
    _add_note(table, table["low"].notna().to_numpy() & ~converged, "not converged")
    table.insert(len(table.columns) - 3, "r_hat", r_hat)
    table.insert(len(table.columns) - 3, "ess", ess)
    return table


def estimates(result: xr.Dataset, *, level: float = 0.95) -> pd.DataFrame:
    """The `summary` without its diagnostics, which take nearly all of its time."""
    require_method(result, "potts")
    require_number("level", level, 0.01, 0.999)
    names = [(region, *pair) for region in result["region"].values for pair in pair_names(result)]
    table = pd.DataFrame(np.array(names, str), columns=["region", "class_a", "class_b"])
    estimable = result["estimable"].values.ravel()
    draws, numbers = (
        _draws(result).reshape(len(table), -1)[estimable],
        np.full((4, len(table)), np.nan),
    )
    bounds = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    numbers[:, estimable] = draws.mean(axis=1), draws.std(axis=1), *bounds
    numbers[2:, unsure := withheld(result).ravel()] = np.nan
    table = table.assign(
        **dict(zip(("mean", "sd", "low", "high"), numbers, strict=True)),
        estimable=estimable,
        note=result["note"].values.ravel().astype(str),
        spacing=spacing_of(result),
    )
    _add_note(table, unsure, f"not converged: {DISAGREE}")
    return table


def _add_note(table: pd.DataFrame, rows: Mask, note: str) -> None:
    table.loc[rows, "note"] = (f"{note}; " + table.loc[rows, "note"]).str.removesuffix("; ")


def spacing_of(result: xr.Dataset) -> float:
    """The side of a lattice square; or of a square as large, where the lattice is stretched."""
    height, width = float(result.attrs["spacing_y"]), float(result.attrs["spacing_x"])
    return width if height == width else math.sqrt(height * width)


def region_map(result: xr.Dataset) -> Integers:
    """By (row, column), the index of the region whose θ a site counts for. −1 is off the tissue."""
    if "site_region" in result:
        return result["site_region"].values.astype(np.int64)
    flagged = result["aoi_probability"].values > 0.5 if "aoi_probability" in result else 0
    return np.where(result["tissue"].values, flagged, -1)


def cell_regions(result: xr.Dataset) -> "pd.Series[str]":
    """For each of the input's cells, the region of its nearest site. It is missing if unused."""
    cells = saved_cells(result)
    rows, columns = np.rint(Lattice.of(result).locate(cells.points)).astype(np.int64).T
    names = np.array([*result["region"].values, np.nan], object)
    return pd.Series(names[np.where(cells.used, region_map(result)[rows, columns], -1)])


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
        fdr: Instead, take as many sites as possible while the expected share of background sites
            among them stays within this Bayesian false discovery rate.

    Returns:
        A mask by row and column.
    """
    require_method(result, "potts")
    if "aoi_probability" not in result:
        if settings_of(result).get("within"):
            raise InputError("This fit is of given regions, so it has no area of interest.")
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


def has_outline(result: xr.Dataset) -> bool:
    """Whether a fit looked for an AOI, in cells with structure, and its chains agree on it."""
    return "aoi_probability" in result and not lack_of_structure(result) and chains_agree(result)


def why_no_outline(
    result: xr.Dataset, *, cut: float | None = None, fdr: float | None = None
) -> str:
    """Why a fit with two regions has no AOI to export; or an empty text where it has."""
    inside = aoi(result, cut=cut, fdr=fdr)
    if lack := lack_of_structure(result):
        return f"There is {lack}, so there is no area of interest to outline."
    if not chains_agree(result):
        return NO_OUTLINE
    return "" if inside.any() else "No area of interest was found, so there is nothing to outline."


def class_map(result: xr.Dataset) -> xr.DataArray:
    """Name each site's most probable hidden class. Off the tissue the name is empty.

    Args:
        result: A Potts fit.
    """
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
    """List the input's cells in order: any cell_id, x, y, cell_class, used, and aoi_probability.

    A cell's AOI probability is interpolated from its square's corners. It is missing off the
    tissue, and the column is absent after a fit that looked for no AOI. A fit within given regions
    has `region` in its place: that of the cell's nearest site.

    Args:
        result: A Potts fit.
    """
    require_method(result, "potts")
    cells = saved_cells(result)
    table = with_saved_ids(cells.table(), result)
    if "aoi_probability" in result:
        probability = result["aoi_probability"].values
        table["aoi_probability"] = Lattice.of(result).interpolate(probability, cells.points)
    if settings_of(result).get("within"):
        table["region"] = cell_regions(result)
    table.attrs.update(frame_of_result(result).items())
    return table
