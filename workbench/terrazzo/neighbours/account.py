"""The methods of the neighbour measures, as a paper states them."""

import xarray as xr

from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import settings_of
from terrazzo.tissue.inventory import census


def account(result: xr.Dataset) -> list[str]:
    sentences = [census(result, result["measured"].values), *measures(result)]
    if result.sizes["image"] > 1:
        sentences.append(
            "Each patient's pairs were summed over images, and the patients' ratios averaged."
        )
    return sentences


def measures(result: xr.Dataset) -> list[str]:
    radius = with_unit(f"{result.attrs['radius']:.3g}", result.attrs["unit"])
    within = settings_of(result)["within"]
    return [
        f"The enrichment of two classes was the log of their pairs of cells within {radius}, over "
        "the exact mean when the classes are shuffled among the cells of "
        f"{f'each region ({within})' if within else 'the image'} (Cliff and Ord, 1981).",
        "The median distance from one class to the nearest cell of another was also compared with "
        "its shuffled value.",
    ]
