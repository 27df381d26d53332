"""A scan's result in words, for the command, the report and the page."""

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import require_method, settings_of
from terrazzo.scan.settings import LEVEL, in_words
from terrazzo.scan.summaries import summary

SEARCH_NAMES = {
    "multiscale": "multi-scale",
    "circular": "circular",
    "uls": "upper level sets",
    "tree": "spanning tree",
    "connected-tree": "connected tree",
}
_PLACES = {"image": "pixel", "nodules": "pixel", "cells": "square", "regions": "region"}
_LONGEST_LIST = 2000  # characters, which are some 150 names


def number(value: float) -> str:
    """Three significant figures, or all of those before the point."""
    return f"{value:,.0f}" if 100 <= abs(value) < np.inf else f"{value:.3g}".replace("inf", "∞")


def _is_measured(result: xr.Dataset) -> bool:
    return bool(settings_of(result).get("score", "gaussian") == "gaussian")


def facts(result: xr.Dataset) -> dict[str, str]:
    settings, kind = settings_of(result), result.attrs["kind"]
    place = "voxel" if "volume" in result else _PLACES[kind]
    listed = {"Scanned": counted(int(result["scanned"].sum()), place)}
    if "slice" in result.attrs:
        listed["Slice"] = f"{result.attrs['slice']}"
    if "slice" in result.dims:
        listed["Slices"] = f"{result.sizes['slice']:,}"
    if "volume" in result:
        listed["Slice spacing"] = f"{settings['slice_spacing']:.3g} mm"
    if kind == "nodules":
        return listed | {"Pixel": f"{settings['pixel_size']:.3g} mm"}
    if kind == "cells":
        listed = {"Class": result.attrs["value_name"]} | listed
        listed["Spacing"] = with_unit(number(result.attrs["spacing"]), result.attrs["unit"])
    return listed | {
        "Search": SEARCH_NAMES[settings["search"]],
        "Score": in_words(settings["score"]),
        "Null": in_words(result.attrs["null"]),
    }


def describe(result: xr.Dataset) -> list[str]:
    """Return a few sentences on what a scan found, and what it was tested against.

    Args:
        result: A scan's result.
    """
    require_method(result, "scan")
    table, settings = summary(result), settings_of(result)
    if result.attrs["kind"] == "nodules":
        return _describe_candidates(table, result.attrs["value_name"])
    side, tested = settings["direction"], result.sizes["replicate"] > 0
    if table.empty:
        return [f"No zone within the size limit is {side}er than the rest of the map."]
    first, found = table.iloc[0], int((table["p_value"] <= LEVEL).sum())
    size = counted(int(first["members"]), _PLACES[result.attrs["kind"]])
    if _is_measured(result):
        level = f"a mean of {number(first['rate_inside'])} against {number(first['rate_outside'])}"
    else:
        thing = f"{cells_of(result)} " * (result.attrs["kind"] == "cells")
        level = (
            f"{number(first['observed'])} {thing}observed against {number(first['expected'])} "
            f"expected, and a relative risk of {number(first['relative_risk'])}"
        )
    best = f"The most likely cluster has {size}, with {level}"
    if not tested:
        return [f"{best}. It is untested."]
    are = f"{counted(found, f'{side} cluster')} {'is' if found == 1 else 'are'}"
    opening = f"{are if found else f'No {side} cluster is'} significant at the 5% level."
    if (least := 1 / (1 + result.sizes["replicate"])) > LEVEL:
        opening = f"There are too few replicates for a test: p cannot go below {least:.2g}."
    null = f"Under the null, a map holds {result.attrs['null_description']}."
    if settings["null"] == "auto":
        null += " That null was chosen to suit the map's background."
        if result.attrs["null"] not in ("poisson", "binomial") and not _is_measured(result):
            textbook = "binomial" if settings["score"] == "binomial" else "Poisson"
            null += (
                " So a cluster must stand out from the patchiness elsewhere. To ask only whether "
                f"the rate is the same everywhere, as SaTScan does, choose the {textbook} null."
            )
    return [f"{opening} {best} (p = {first['p_value']:.2g}).", null]


def _describe_candidates(table: pd.DataFrame, unit: str) -> list[str]:
    if table.empty:
        return ["There is no candidate."]
    first = table.iloc[0]
    where = f" on slice {int(first['slice'])}" if "slice" in table else ""
    size, ranking = f"{first['diameter']:.1f} mm across", "by how bright, large and round they are."
    if "volume" in table:
        size += f" and {number(first['volume'])} mm³"
        ranking = "in three dimensions, by size and compactness, so that long vessels rank low."
    return [
        f"The first of {counted(len(table), 'candidate')} is {size}, at x = {first['x']:.0f}, "
        f"y = {first['y']:.0f}{where}. Its mean {unit} is {number(first['rate_inside'])}.",
        f"Candidates are ranked {ranking}",
    ]


def cells_of(result: xr.Dataset) -> str:
    """The cells of the scanned class, whose name may say "cells" already."""
    name = str(result.attrs["value_name"])
    return name if name.lower().endswith("cells") else f"{name} cells"


def summary_text(result: xr.Dataset) -> pd.DataFrame:
    """The summary, formatted to be shown."""
    table = summary(result)
    titles = {"cluster": "Rank", "slice": "Slice", "members": "Size"}
    if result.attrs["kind"] == "nodules":
        titles |= {"diameter": "Diameter (mm)", "volume": "Volume (mm³)", "length": "Length (mm)"}
        titles |= {"roundness": "Roundness", "rate_inside": "Mean", "score": "Score"}
    elif _is_measured(result):
        titles |= {"rate_inside": "Mean", "rate_outside": "Mean outside", "llr": "LLR"}
    else:
        titles |= {"observed": "Observed", "expected": "Expected"}
        titles |= {"relative_risk": "Relative risk", "llr": "LLR"}
    titles |= {"p_value": "p"} if result.sizes.get("replicate") else {}
    titles |= {"x": "x", "y": "y"}
    text = pd.DataFrame(
        {title: table[name].map(number) for name, title in titles.items() if name in table}
    )
    if "regions" in table:
        text["Regions"] = table["regions"].map(_cut_short)
    return text


def _cut_short(names: str) -> str:
    if len(names) <= _LONGEST_LIST:
        return names
    return names[:_LONGEST_LIST].rsplit(",", 1)[0] + ", and more: summary.csv has them all"
