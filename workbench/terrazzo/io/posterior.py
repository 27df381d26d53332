"""A result's draws, for ArviZ."""

import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.results import require_method


def to_arviz(result: xr.Dataset) -> xr.DataTree:
    """Return the draws as the `posterior` group of a DataTree, which ArviZ takes as it is."""
    require_method(result)
    names = [name for name, values in result.items() if {"chain", "iteration"} <= set(values.dims)]
    if not names:
        raise InputError(f"A {result.attrs['method']} result has no Markov chain draws.")
    posterior = result[names].rename(iteration="draw")
    if "pair" in posterior.dims:
        pairs = zip(posterior["class_a"].values, posterior["class_b"].values, strict=True)
        posterior = posterior.assign_coords(pair=[f"{first} | {other}" for first, other in pairs])
    return xr.DataTree.from_dict({"posterior": posterior})
