"""A neighbours result in words."""

import xarray as xr

from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import require_method


def describe(result: xr.Dataset) -> str:
    """Say what was measured."""
    require_method(result, "neighbours")
    radius = with_unit(f"{result.attrs['radius']:.3g}", result.attrs["unit"])
    return f"{result.attrs['verdict']} Neighbours lie within {radius}."
