"""A result's findings in words."""

import xarray as xr

from terrazzo.niches.summaries import overview


def describe(found: xr.Dataset) -> str:
    """Say how the run ended, how K came about, and what each niche is."""
    lines = [
        f"{row.niche}: {row.share:.0%} of the cells. {row.flag}".strip()
        for row in overview(found).itertuples()
    ]
    return "\n".join([f"{found.attrs['verdict']} {found.attrs['k_rule']}", *lines])
