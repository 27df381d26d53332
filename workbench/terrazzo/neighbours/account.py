"""The methods of the neighbour measures, as a paper states them."""

import xarray as xr

from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import settings_of
from terrazzo.neighbours.averages import FALSE_DISCOVERY_RATE, units_of
from terrazzo.neighbours.settings import MIN_CLASS_CELLS
from terrazzo.neighbours.wording import figure
from terrazzo.tissue.inventory import census


def account(result: xr.Dataset) -> list[str]:
    units = units_of(result)
    sentences = [
        census(result, result["measured"].values),
        f"{counting(result)} Their enrichment was the log of the count over the expected one.",
        "The median distance from the cells of one class to the nearest cell of another was set "
        "beside its value under shuffling.",
        f"In an image, a pair needed {MIN_CLASS_CELLS} cells of each class.",
    ]
    if units.number > 1:
        sentences += [
            *["A patient's counts were summed over images."] * (units.noun == "patient"),
            f"The overall enrichment was the log of the mean of the {units.noun}s' ratios, in "
            "which those with few expected pairs weighed less. Its 95% interval and two-sided test "
            f"against chance were Student's, from how the {units.noun}s differed.",
        ]
    else:
        sentences.append(
            "An enrichment's 95% interval was Jeffreys' interval for a count, widened by how far "
            "pairs came in clumps, and its two-sided p was derived from that interval."
        )
    return [
        *sentences,
        "The false discovery rate was controlled over the pairs of classes (Benjamini and "
        f"Hochberg, 1995), and q < {FALSE_DISCOVERY_RATE} was taken as a finding.",
    ]


def counting(result: xr.Dataset) -> str:
    """What is counted, and what it is held against."""
    radius = with_unit(figure(result.attrs["radius"]), result.attrs["unit"])
    within = settings_of(result)["within"]
    return (
        f"For every two classes, the pairs of their cells within {radius} were counted in each "
        f"{f'region ({within})' if within else 'image'}. The expected count was the exact mean "
        "when the classes are shuffled among its cells (Cliff and Ord, 1981)."
    )
