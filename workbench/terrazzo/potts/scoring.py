"""Score a fit against a simulation's truth, beside a simple baseline."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import spatial

from terrazzo.errors import InputError, Option, require_count
from terrazzo.potts.summaries import aoi, class_map, summary
from terrazzo.tissue.cells import saved_cells
from terrazzo.tissue.pieces import pieces_of, positions


def recovery(result: xr.Dataset, truth: xr.Dataset, *, cut: float = 0.5) -> "pd.Series[float]":
    """Measure how much of the truth a fit found, over the sites of its tissue.

    Args:
        result: A Potts fit.
        truth: That of `simulate`, whose cells were fitted.
        cut: As for `aoi`.

    Returns:
        auc, f1, precision, recall and false_positive_rate, with the AOI as the positive class (for
        a fit with two regions; NaN where undefined); spin_accuracy; and baseline_accuracy, that of
        `nearest_cells_map`.
    """
    tissue, scores = result["tissue"].values, {}
    if "aoi_probability" in result:
        real = _at_sites(truth["aoi"], result)[tissue]
        found = aoi(result, cut=cut).values[tissue]
        hits, curve = (real & found).sum(), roc_curve(result, truth)
        scores = {
            "auc": np.trapezoid(curve["recall"], curve["false_positive_rate"]),
            "f1": _ratio(2 * hits, real.sum() + found.sum()),
            "precision": _ratio(hits, found.sum()),
            "recall": _ratio(hits, real.sum()),
            "false_positive_rate": _ratio(found.sum() - hits, (~real).sum()),
        }
    names = truth["cell_class"].values[_at_sites(truth["spins"], result)]
    for name, guess in ("spin", class_map(result)), ("baseline", nearest_cells_map(result)):
        scores[f"{name}_accuracy"] = (guess.values == names)[tissue].mean()
    return pd.Series(scores, dtype=float)


def roc_curve(result: xr.Dataset, truth: xr.Dataset) -> pd.DataFrame:
    """Tabulate the AOI's recall and false_positive_rate, at each cut from the highest down.

    Args:
        result: A fit with two regions.
        truth: That of `simulate`, whose cells were fitted.
    """
    tissue = result["tissue"].values
    real = _at_sites(truth["aoi"], result)[tissue]
    levels, level = np.unique(-result["aoi_probability"].values[tissue], return_inverse=True)
    curve = {"cut": np.r_[np.inf, -levels]}
    for name, sites in ("recall", real), ("false_positive_rate", ~real):
        taken = np.r_[0, np.bincount(level, weights=sites).cumsum()]
        curve[name] = taken / (taken[-1] or np.nan)
    return pd.DataFrame(curve)


def compare_theta(result: xr.Dataset, truth: xr.Dataset) -> pd.DataFrame:
    """Return the `summary`, with the true θ in a `truth` column.

    Args:
        result: A Potts fit.
        truth: That of `simulate`, whose cells were fitted.
    """
    true = truth["theta"].to_dataframe("truth").reset_index()
    ordered = np.sort(true[["class_a", "class_b"]].to_numpy(str), axis=1)
    true = true.assign(class_a=ordered[:, 0], class_b=ordered[:, 1]).drop(columns="pair")
    return summary(result).merge(true, how="left", on=["region", "class_a", "class_b"])


def nearest_cells_map(result: xr.Dataset, *, k: int = 5) -> xr.DataArray:
    """Name each site's class by a vote of its k nearest cells. A tie goes to the nearest.

    Args:
        result: A Potts fit.
        k: How many cells vote.
    """
    points, labels = saved_cells(result).in_use()
    require_count("k", k, 1, len(points))
    rows, columns = np.nonzero(result["tissue"].values)
    sites = positions(result, result["tissue"].values)
    nearest = np.asarray(spatial.KDTree(points).query(sites, k)[1]).reshape(-1, k)
    labels = labels[nearest]
    votes = np.zeros((len(sites), result.sizes["cell_class"]), np.int64)
    np.add.at(votes, (np.arange(len(sites))[:, None], labels), 1)
    winner = np.take_along_axis(votes, labels, axis=1).argmax(axis=1)
    classes = result["cell_class"].values.astype(str)
    names = np.full(result["tissue"].shape, "", classes.dtype)
    names[rows, columns] = classes[labels[np.arange(len(sites)), winner]]
    return result["tissue"].copy(data=names).rename("class_map")


def _at_sites(true: xr.DataArray, result: xr.Dataset) -> np.ndarray:
    """Read a true map at the place of each of a fit's sites."""
    if true.dims != ("row", "column"):
        raise InputError(
            f"{Option('truth'):name} must be the Dataset that terrazzo.potts.simulate returns."
        )
    values = np.zeros(result["tissue"].shape, true.dtype)
    for window, y, x in pieces_of(result):
        rows = np.abs(y[:, None] - true["y"].values).argmin(axis=1)
        columns = np.abs(x[:, None] - true["x"].values).argmin(axis=1)
        values[window] = true.values[np.ix_(rows, columns)]
    return values


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else np.nan
