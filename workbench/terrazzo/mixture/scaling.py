"""Whether genes cluster by the shape of their profiles alone, or by their levels too."""

import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option, require_choice
from terrazzo.io.expression.values import (
    is_unlogged,
    log_counts,
    looks_like_counts,
    looks_like_log_counts,
)

_SCALED = (
    "Genes are compared by shape: each is shifted and scaled, so that its conditions have mean 0 "
    "and SD 1. To compare their levels too, turn off scaling."
)


def as_clustered(profiles: xr.DataArray, scale: bool | None) -> tuple[xr.DataArray, bool]:
    """Return checked profiles as they are to be clustered, and whether that is without levels."""
    require_choice("scale", scale, (None, True, False))
    level = profiles.attrs.get("level")
    if level == "removed" and scale is False:
        raise InputError(
            f"These profiles were scaled when read. Read them with {Option('scale', False)}."
        )
    if level == "removed" and scale is None:
        return profiles, True
    samples = profiles.values.reshape(len(profiles), -1)
    # Values that did not come through `read_expression` must speak for themselves.
    counts = level is None and looks_like_counts(samples)
    if scale is None:
        wanted = level == "to be removed" or counts
        wanted = wanted or (not level and (is_unlogged(samples) or looks_like_log_counts(samples)))
        scale = wanted and profiles.sizes["condition"] > 1
    if not scale:
        return profiles, False
    if profiles.sizes["condition"] < 2:
        raise InputError(f"One condition has no shape to scale. Give {Option('scale', False)}.")
    notes = list(profiles.attrs.get("notes", []))
    quantity = profiles.attrs.get("quantity", "expression")
    if counts:
        profiles, quantity = _logged(profiles, notes), "log2 normalised count"
    if level != "removed":
        notes, quantity = [*notes, _SCALED], f"scaled {quantity}"
    return _scaled(profiles).assign_attrs(notes=notes, quantity=quantity, level="removed"), True


def _logged(profiles: xr.DataArray, notes: list[str]) -> xr.DataArray:
    names = [
        f"{c} ({r})" for c in profiles["condition"].values for r in profiles["replicate"].values
    ]
    frame = pd.DataFrame(profiles.values.reshape(len(profiles), -1), profiles["gene"].values, names)
    logged = log_counts(frame.dropna(axis=1, how="all"), notes, way_out="turn off scaling")
    return profiles.copy(data=logged.reindex(columns=names).to_numpy().reshape(profiles.shape))


def _scaled(profiles: xr.DataArray) -> xr.DataArray:
    """A gene with one mean in all conditions stays, with a flat profile."""
    means = profiles.mean("replicate")
    spread = means.std("condition")
    spread = spread.where(spread > 1e-12 * abs(means).max("condition"), 1)
    return profiles.copy(data=((profiles - means.mean("condition")) / spread).values)
