"""Say in plain sentences which classes are neighbours more often than chance, and which less."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.digits import near_one, signed, signed_end
from terrazzo.errors import counted, listing
from terrazzo.io.cells.check import UNKNOWN_UNIT, with_unit
from terrazzo.io.results import require_method, settings_of
from terrazzo.neighbours.averages import FALSE_DISCOVERY_RATE, agreement, overview, units_of
from terrazzo.neighbours.settings import MIN_CLASS_CELLS, WHOLE_IMAGE

Row = Mapping[Any, Any]

SIGN = (
    "Enrichment is the log of how often two classes are neighbours, over how often they would be "
    "if the classes were shuffled over the same cells. 0 is chance, +0.69 twice as often, and "
    "−0.69 half as often."
)
_NAMED_PAIRS = 3
_FEW_UNITS = 4  # whose differences say too little of how patients differ


def describe(result: xr.Dataset) -> list[str]:
    """Return a few sentences on what was found.

    Args:
        result: From `terrazzo.neighbours.measure`.
    """
    require_method(result, "neighbours")
    units, table = units_of(result), ranked(overview(result))
    if not units.number:
        return ["No image has been measured yet."]
    alike, known = table["class_a"] == table["class_b"], table["enrichment"].notna()
    if not known.any():
        return [f"No pair of classes can be measured: {_why_blank(result)}."]
    radius = length(result.attrs["radius"], result)
    scope = f"On average over {counted(units.number, units.noun)}, and within"
    opening = f"{scope if units.number > 1 else 'Within'} {radius}"
    sentences = _between(table[~alike & known], opening)
    if len(clustered := table[alike & is_clear(table) & (table["enrichment"] > 0)]):
        first = clustered.iloc[0]
        sentences.append(
            f"{len(clustered):,} of {(alike & known).sum():,} classes cluster with their own kind, "
            f"most clearly {first['class_a']} ({_times(first.to_dict())})."
        )
    if 1 < units.number <= _FEW_UNITS:
        sentences += _in_every_image(result, units.noun)
    if blank := int((~known).sum()):
        sentences.append(f"For {counted(blank, 'pair')} there is no figure: {_why_blank(result)}.")
    if "region" in result.dims:
        sentences.append(
            f"Classes were shuffled only within each region ({listing(result['region'].values, 4)})"
            ", so merely sharing one does not count as being neighbours."
        )
    elif is_clear(table).any():
        sentences.append(
            "Two classes may be neighbours merely because they share a compartment. Measuring "
            "within regions tells that from contact."
        )
    return sentences


def is_clear(table: pd.DataFrame) -> "pd.Series[bool]":
    return table["q"] < FALSE_DISCOVERY_RATE


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Each pair of an `overview` once. First come the clear ones, whose interval is far from 0."""
    count = round(len(table) ** 0.5)
    once = table[np.triu(np.ones((count, count), bool)).ravel()]
    margin = pd.Series(np.fmax(once["low"], -once["high"])).fillna(-np.inf)
    return once.iloc[np.lexsort((-margin, ~is_clear(once), once["enrichment"].isna()))]


def _between(table: pd.DataFrame, opening: str) -> list[str]:
    if table.empty:
        return [f"{opening}, no pair of different classes can be measured."]
    clear, pairs = table[is_clear(table)], f"{counted(len(table), 'pair')} of different classes"
    if clear.empty:
        sentences = [f"{opening}, none of the {pairs} clearly differs from chance."]
        hints, by_luck = int(((table["low"] > 0) | (table["high"] < 0)).sum()), 0.05 * len(table)
        if hints > by_luck + 3 * by_luck**0.5 + 1:
            sentences.append(
                f"Yet {hints:,} have a 95% interval that leaves out chance, where luck would give "
                f"about {by_luck:,.0f}. Among so many pairs none can be singled out; merging "
                "classes would give fewer and firmer ones."
            )
        return sentences
    near, apart = (clear["enrichment"] > 0).sum(), (clear["enrichment"] < 0).sum()
    return [
        f"{opening}, {len(clear):,} of {pairs} clearly differ{'s' * (len(clear) == 1)} from chance:"
        f" {near or 'none'} by being neighbours more often, and {apart or 'none'} less.",
        *_named(clear),
    ]


def _in_every_image(result: xr.Dataset, noun: str) -> list[str]:
    table = ranked(agreement(result))
    clear = table[is_clear(table) & (table["class_a"] != table["class_b"])]
    caution = f"So few {noun}s can hardly show what holds for others."
    if clear.empty:
        return [caution]
    return [
        f"{caution} Taken image by image, {counted(len(clear), 'pair')} clearly "
        f"differ{'s' * (len(clear) == 1)} from chance in the same way in all that have them. The "
        "figures that follow are those of the least clear image.",
        *_named(clear, " in every image"),
    ]


def _named(clear: pd.DataFrame, where: str = "") -> list[str]:
    sentences, near = [], clear["enrichment"] > 0
    for rows, words in (clear[near], "Together"), (clear[~near], "Apart"):
        if len(rows):
            first, *rest = rows.head(_NAMED_PAIRS).to_dict("records")
            named = [f"{_pair(first)} ({_times(first)})"]
            named += [f"{_pair(row)} ({_ratio(row['enrichment'])} times)" for row in rest]
            named += [f"and {len(rows) - len(named):,} more"] * (len(rows) > len(named))
            sentences.append(f"{words}{where}: {'; '.join(named)}.")
    return sentences


def _pair(row: Row) -> str:
    return f"{row['class_a']} with {row['class_b']}"


def _ratio(enrichment: float) -> str:
    ratio = np.exp(enrichment)
    return near_one(ratio) if 0.01 <= ratio < 10 else figure(ratio) if ratio > 1 else f"{ratio:.1g}"


def _times(row: Row) -> str:
    value, low, high = (_ratio(row[name]) for name in ("enrichment", "low", "high"))
    return f"{value} times as often as by chance, 95% interval {low} to {high}"


def _why_blank(result: xr.Dataset) -> str:
    shares = result["pair_share"].sel(radius=result.attrs["radius"]).values
    shares = shares[result["measured"].values]
    if (shares > WHOLE_IMAGE).all():
        return "the radius takes in the whole image, so choose a smaller one"
    if (shares == 0).all():
        return "no two cells lie within the radius, so choose a larger one"
    if result.sizes["cell_class"] == 1:
        return "all the cells are of one class"
    together = " in one image" * (len(shares) > 1)
    shared = ", in regions that they share with others" * ("region" in result.dims)
    return f"a pair needs {MIN_CLASS_CELLS} cells of each class{together}{shared}"


def figure(distance: float) -> str:
    """Three digits, and never a power of ten."""
    return f"{distance:,.0f}" if distance >= 100 else f"{distance:.3g}"


def length(distance: float, result: xr.Dataset) -> str:
    unit = result.attrs["unit"]
    return f"{figure(distance)} {'units' if unit == UNKNOWN_UNIT else unit}"


def interval(row: Row) -> str:
    low, high = row["low"], row["high"]
    return f"{signed_end(low)} to {signed_end(high)}" if np.isfinite(low) else ""


def estimate(row: Row) -> str:
    """A row of an `overview`, in a line."""
    if not np.isfinite(row["enrichment"]):
        return "not measurable"
    bounds = f"95% interval {interval(row)}" if interval(row) else "no interval"
    return f"{signed(row['enrichment'])} ({bounds}), {_ratio(row['enrichment'])} times chance"


def facts(result: xr.Dataset) -> dict[str, str]:
    """Return what was measured, by heading."""
    units, cells = units_of(result), int(np.nansum(result["cells_used"].values, dtype=float))
    found = {
        "Cells": f"{cells:,} in {result.sizes['cell_class']:,} classes",
        "Radius": with_unit(figure(result.attrs["radius"]), result.attrs["unit"]),
    }
    if result.sizes["image"] > 1:
        patients = f", of {units.number:,} patients" * (units.noun == "patient")
        found = {"Images": f"{int(result['measured'].sum()):,}{patients}", **found}
    return found | ({"Within": within} if (within := settings_of(result)["within"]) else {})


def summary_text(result: xr.Dataset) -> pd.DataFrame:
    """Return the pairs that have a figure as text for people, the clearest unlike ones first."""
    table, units = ranked(overview(result)).dropna(subset="enrichment"), units_of(result)
    table = table.iloc[np.lexsort((table["class_a"] == table["class_b"], ~is_clear(table)))]
    sense = np.where(table["enrichment"] > 0, "together", "apart")
    text = {
        "Classes": table["class_a"].astype(str) + " | " + table["class_b"].astype(str),
        "Enrichment": table["enrichment"].map(signed),
        "95% interval": list(map(interval, table.to_dict("records"))),
        "To nearest": table["nearest"].map(figure, "ignore").fillna(""),
        "If shuffled": table["nearest_shuffled"].map(figure, "ignore").fillna(""),
        **({f"{units.noun.capitalize()}s": table["units"].map(str)} if units.number > 1 else {}),
        "Reading": np.where(is_clear(table), sense, "unclear"),
    }
    return pd.DataFrame(text).reset_index(drop=True)


def skipped_text(result: xr.Dataset) -> pd.DataFrame:
    table = pd.DataFrame({"Image": result["image"].values, "Reason": result["reason"].values})
    return table[table["Reason"] != ""]
