"""Tables from a result."""

from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import require_choice
from terrazzo.io.results import require_method
from terrazzo.niches.cells import REASONS
from terrazzo.niches.chains import by_parent
from terrazzo.niches.levels import HOLDS, INTERVAL, cells_by_image, share_intervals
from terrazzo.niches.tree import nodes_at

Grouping = Literal["image", "patient"]


def summary(found: xr.Dataset) -> pd.DataFrame:
    """A row for each niche and class: its share of the niche, with a 95% interval.

    `enrichment` is the log₂ of that share over the class's share of all niches together.

    Args:
        found: A niches result.
    """
    require_method(found, "niches")
    draws = found["composition"].values.astype(float)
    draws = draws.reshape(-1, *draws.shape[2:])
    share, whole = draws.mean(axis=0), found["node_composition"].values[:, :, 0].astype(float)
    low, high = np.quantile(draws, INTERVAL, axis=0) * (1 if len(draws) > 1 else np.nan)
    enrichment = np.log2(share / whole.mean(axis=(0, 1)))
    columns = {"share": share, "low": low, "high": high, "enrichment": enrichment}
    return _long({name: found[name].values for name in ("niche", "cell_class")}, columns)


def overview(found: xr.Dataset) -> pd.DataFrame:
    """A row for each niche: its colour and size, whether it holds across starts, and any flag.

    Args:
        found: A niches result.
    """
    require_method(found, "niches")
    cells, stability = found["niche_cells"].values, found["niche_stability"].values
    return pd.DataFrame(
        {
            "niche": found["niche"].values,
            "colour": found["niche_colour"].values,
            "cells": cells,
            "share": cells / max(cells.sum(), 1),
            "stability": stability,
            "holds": pd.Series(stability >= HOLDS, dtype="boolean").mask(np.isnan(stability)),
            "flag": found["niche_flag"].values,
        }
    )


def labels(found: xr.Dataset) -> pd.DataFrame:
    """A row for each input cell, in its order: its niche and that niche's probability.

    A cell with no niche has a `reason`. `unlike` marks tissue that is unlike any niche.

    Args:
        found: A niches result.
    """
    require_method(found, "niches")

    def named(codes: str, names: object) -> "pd.Categorical[str]":
        return pd.Categorical.from_codes(found[codes].values, pd.Index(np.asarray(names)))

    return pd.DataFrame(
        {
            "image": named("cell_image", found["each_image"]),
            "x": found["cell_x"].values,
            "y": found["cell_y"].values,
            "cell_class": named("cell_label", found["cell_class"]),
            "niche": named("cell_niche", found["niche"]),
            "probability": found["cell_probability"].values.astype(float),
            "unlike": found["cell_unlike"].values,
            "reason": named("cell_reason", REASONS),
        }
    )


def shares(found: xr.Dataset, *, by: Grouping = "image") -> pd.DataFrame:
    """A row for each labelled image and niche: the niche's share of its cells, with an interval.

    Args:
        found: A niches result.
        by: "image", or "patient" to pool the cells of a patient's images.
    """
    require_method(found, "niches")
    require_choice("by", by, Grouping)
    patients = found["image_patient"].values
    names = found["each_image"].values if by == "image" else found["patient"].values
    if by == "image":
        values = [found[name].values for name in ("share", "share_low", "share_high")]
    else:
        k = found.sizes["niche"]
        drawn = by_parent(found["leaf_cells"].values, nodes_at(found, k)[1], 2)
        cells = np.concatenate([cells_by_image(found, found["cell_niche"].values, k)[None], drawn])
        places = pd.Index(names).get_indexer(pd.Index(patients))
        pooled = np.zeros((len(names) + 1, len(cells), cells.shape[2]))  # and one for no patient
        np.add.at(pooled, places, cells.swapaxes(0, 1))
        values = list(share_intervals(pooled[:-1, 0], pooled[:-1, 1:].swapaxes(0, 1)))
    columns = dict(zip(("share", "low", "high"), values, strict=True))
    table = _long({by: names, "niche": found["niche"].values}, columns)
    if by == "image":
        table.insert(1, "patient", patients.repeat(found.sizes["niche"]))
    return table.dropna(subset="share").reset_index(drop=True)


def evidence(found: xr.Dataset) -> pd.DataFrame:
    """A row for each K that was scored on held-out cells.

    `score` is the mean log probability of such a cell's class, `gain` its rise over K = 1, and
    `error` the standard error of its rise from the row before.

    Args:
        found: A niches result.
    """
    require_method(found, "niches")
    k, score = found["k"].values, found["held_out"].values
    return pd.DataFrame(
        {
            "k": k,
            "score": score,
            "gain": score - score[:1],
            "error": found["held_out_error"].values,
            "fitted": k == found.attrs["fitted_k"],
        }
    )


def _long(axes: dict[str, np.ndarray], columns: dict[str, np.ndarray]) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([list(names) for names in axes.values()], names=list(axes))
    return pd.DataFrame({name: one.ravel() for name, one in columns.items()}, index).reset_index()
