"""Traces and densities of a fit's θ."""

import pandas as pd
import xarray as xr
from bokeh.models import Column

from terrazzo.plots.draws import Density, Trace
from terrazzo.plots.labels import PAIR_LETTERS, pair_label
from terrazzo.potts import summary
from terrazzo.potts.wording import region_name


def theta_draws(result: xr.Dataset, row: int) -> tuple[xr.DataArray, str]:
    """The draws behind a row of the summary, and a title for them."""
    place, index = divmod(row, result.sizes["pair"])
    draws = result["theta"].isel(region=place, pair=index)
    pair = pair_label(draws["class_a"].item(), draws["class_b"].item())
    region = region_name(draws["region"].item())
    return draws, pair + (
        ", " if len(pair.split("\n")[-1] + region) < PAIR_LETTERS else ",\n"
    ) + region


def slowest(table: pd.DataFrame, limit: int) -> list[int]:
    """The rows of the estimable θ with the fewest effective samples."""
    return sorted(table[table["estimable"]].sort_values("ess").index[:limit])


def traces(result: xr.Dataset, *, limit: int = 6) -> Column:
    """Draw each chain's path for the estimable θ, or the `limit` of them that mix most slowly.

    Args:
        result: A Potts fit.
        limit: The most θ to draw.
    """
    rows = slowest(summary(result), limit)
    plots = [Trace(label="θ").show(*theta_draws(result, row)).figure for row in rows]
    return Column(children=list(plots), sizing_mode="stretch_width")


def densities(result: xr.Dataset, *, limit: int = 6) -> Column:
    """Draw the posterior of the same θ as `traces`, with a curve for each chain.

    Args:
        result: A Potts fit.
        limit: The most θ to draw.
    """
    rows = slowest(summary(result), limit)
    plots = [Density(label="θ").show(*theta_draws(result, row)).figure for row in rows]
    return Column(children=list(plots), sizing_mode="stretch_width")
