"""Check replicated profiles, and reduce them to what the sampler needs."""

import hashlib
import json

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option, listing
from terrazzo.mixture.settings import MAX_CONDITIONS, MAX_GENE_CONDITIONS, MAX_GENES
from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.mixture.state import Data

DIMENSIONS = "gene", "condition", "replicate"
Profiles = xr.DataArray | pd.DataFrame | np.ndarray
_GRID = 2.0**-24


def as_profiles(data: Profiles) -> xr.DataArray:
    """Return a checked copy with dimensions (gene, condition, replicate), and text for names."""
    if isinstance(data, pd.DataFrame):
        names = {"gene": data.index.to_flat_index(), "condition": data.columns.to_flat_index()}
        data = xr.DataArray(data.to_numpy(), {k: v.to_numpy() for k, v in names.items()})
    elif isinstance(data, np.ndarray) and data.ndim in (2, 3):
        data = xr.DataArray(data, dims=DIMENSIONS[: data.ndim])
    if not isinstance(data, xr.DataArray) or {*data.dims, "replicate"} != set(DIMENSIONS):
        raise InputError(
            "Give an array with dimensions (gene, condition, replicate), as read_expression "
            "returns, or a table of genes by conditions."
        )
    data = data if "replicate" in data.dims else data.expand_dims("replicate")
    data = data.transpose(*DIMENSIONS)
    _require_size(*data.shape[:2])
    try:
        values = np.array(data.values, float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"The profiles must be numbers ({error}). Try read_expression.") from error
    labels = {name: np.array(list(map(str, data[name].values)), object) for name in DIMENSIONS[:2]}
    for axis, (name, index) in enumerate(labels.items()):
        others = 1 - axis, 2
        for faulty, fault in (
            (pd.Index(index).duplicated(), "appear more than once"),
            (np.isnan(values).all(others), "have no measurement"),
            ((np.abs(values) > 1e100).any(others), "have infinite values"),
        ):
            if faulty.any():
                raise InputError(f"These {name}s {fault}: {listing(index[faulty])}.")
    coordinates = {**labels, "replicate": np.arange(values.shape[2]) + 1}
    return xr.DataArray(values, coordinates, DIMENSIONS, attrs=data.attrs)


def _require_size(n_genes: int, n_conditions: int) -> None:
    if n_genes < 2 or n_conditions < 1:
        raise InputError("Clustering needs at least two genes and one condition.")
    if n_conditions > MAX_CONDITIONS:
        raise InputError(
            f"There are {n_conditions:,} conditions, past the limit of {MAX_CONDITIONS:,}. "
            "Are genes in the rows?"
        )
    if n_genes > (limit := min(MAX_GENES, MAX_GENE_CONDITIONS // n_conditions)):
        raise InputError(
            f"There are {n_genes:,} genes, past the limit of {limit:,} for {n_conditions:,} "
            f"conditions. Keep the most responsive ones, such as with {Option('top', 5000)} when "
            "reading."
        )


def replicate_statistics(values: Doubles) -> Data:
    """By gene and condition: the count, mean and sum of squared deviations, or 0 for none."""
    counts = np.isfinite(values).sum(axis=2).astype(float)
    means = np.nansum(values, axis=2) / np.maximum(counts, 1)
    return Data(counts, means, np.nansum((values - means[..., None]) ** 2, axis=2))


def standardise(values: Doubles) -> Data:
    """Centre each condition, and scale all by one factor to a variance of 1."""
    counts, means, squares = replicate_statistics(values)
    measured = counts > 0
    offsets = (means - means.sum(axis=0) / measured.sum(axis=0)) * measured
    spread = np.sqrt((offsets**2).sum() / measured.sum())
    if spread <= 1e-12 * np.abs(means).max():
        raise InputError("Every gene has the same profile, so there is nothing to cluster.")
    # A chain would amplify the rounding errors that differ from one unit to another.
    offsets, deviations = (np.round(x / spread / _GRID) * _GRID for x in (offsets, squares**0.5))
    return Data(*map(np.ascontiguousarray, (counts, offsets, deviations**2)))


def input_hash(profiles: xr.DataArray) -> str:
    names = json.dumps([profiles[name].values.tolist() for name in DIMENSIONS])
    return hashlib.sha256(names.encode() + profiles.fillna(np.inf).values.tobytes()).hexdigest()
