"""A result's draws, for ArviZ."""

from importlib.metadata import PackageNotFoundError, version
from typing import Any

import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.results import require_method


def to_arviz(result: xr.Dataset) -> Any:
    """Return the draws as a `posterior` group, in the container that the installed ArviZ takes.

    That is an `InferenceData` for ArviZ 0.x, and otherwise an `xarray.DataTree`.

    Args:
        result: A Potts fit, niches or a mixture.
    """
    require_method(result)
    names = [name for name, values in result.items() if {"chain", "iteration"} <= set(values.dims)]
    # Only the niches that are shown. Beside the other levels', ArviZ 1.x transposes their labels.
    names = [name for name in names if "node" not in result[name].dims]
    if not names:
        raise InputError(f"A {result.attrs['method']} result has no Markov chain draws.")
    posterior = result[names].rename(iteration="draw")
    if "pair" in posterior.dims:
        pairs = zip(posterior["class_a"].values, posterior["class_b"].values, strict=True)
        posterior = posterior.assign_coords(pair=[f"{first} | {other}" for first, other in pairs])
    # ArviZ cannot stack variables when only some of them have a further coordinate.
    posterior = posterior.reset_coords(drop=True)
    if _has_arviz_0():
        import arviz

        return arviz.InferenceData(posterior=posterior)
    return xr.DataTree.from_dict({"posterior": posterior})


def _has_arviz_0() -> bool:
    try:
        return version("arviz").startswith("0.")
    except PackageNotFoundError:
        return False
