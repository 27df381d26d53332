"""Say in plain sentences what a fit found: which classes mix, where, and how sure that is."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

from terrazzo.digits import signed, signed_end
from terrazzo.errors import counted, listing
from terrazzo.io.cells.check import UNKNOWN_UNIT, with_unit
from terrazzo.io.results import settings_of
from terrazzo.potts.convergence import ADVICE, chains_agree
from terrazzo.potts.estimability import (
    BORROWED,
    MIN_CLASS_COUNT,
    MIN_REGION_SITES,
    NO_STRUCTURE,
    ONLY_TREND,
    TOO_RARE,
    lack_of_structure,
)
from terrazzo.potts.summaries import aoi, cell_table, estimates, spacing_of
from terrazzo.tissue.cells import saved_cells
from terrazzo.tissue.lattice import Lattice
from terrazzo.tissue.pieces import positions

SIGN = (
    "θ above 0 means that two classes mix: given the sites around, their hidden sites alternate "
    "more often than they pair with their own kind. Below 0, they keep apart. Cells of one square "
    "tend to be alike even then, so to mix is not to be closer than chance: enrichment counts that."
)
REGION_NAMES = {"background": "background", "aoi": "area of interest", "whole": "whole image"}
_NAMED_PAIRS, _NAMED_REGIONS, _LISTED_REASONS = 3, 8, 4
_NOTHING = {
    NO_STRUCTURE: "There is no spatial structure at this spacing: neighbouring cells share a class "
    "about as often as they would if the classes were shuffled.",
    ONLY_TREND: "The classes' shares change smoothly over the image. Beyond that there is no "
    "spatial structure at this spacing: each cell's class is as if drawn alone.",
}


def region_name(region: object) -> str:
    """A region as a label. Those that were given keep their own names."""
    return REGION_NAMES.get(str(region), str(region))


def in_region(region: object) -> str:
    article = "the " if region in REGION_NAMES else "region " * str(region).isdigit()
    return f"in {article}{region_name(region)}"


def spacing_text(spacing: float, unit: object) -> str:
    return f"spacing {with_unit(f'{spacing:.4g}', str(unit))}"


def describe(result: xr.Dataset) -> list[str]:
    """Return a few sentences on what a fit found.

    Args:
        result: A Potts fit.
    """
    table = estimates(result)
    if lack := lack_of_structure(result):
        return [f"{_NOTHING[lack]} So no interaction and no area of interest can be estimated."]
    if not chains_agree(result):
        if result.attrs["status"] == "running":
            return ["The chains do not agree yet. The findings appear once they do."]
        outline = " and no outline" * ("aoi_probability" in result)
        return [f"The chains disagree, so this run gives no interval{outline}. {ADVICE}"]
    known = table[table["estimable"]]
    sentences = [_where(result)] if "aoi_probability" in result and len(known) else []
    regions = sorted(known["region"].unique(), key=lambda name: name != "aoi")
    for region in regions[:_NAMED_REGIONS]:
        sentences.append(f"I{in_region(region)[1:]}, {_which(known[known['region'] == region])}")
    sentences.append(" ".join(_scope(result, table)))
    if borrowed := int(known["note"].str.contains(BORROWED).sum()):
        sentences.append(
            f"{borrowed:,} of the {len(known):,} θ rest mostly on how each class behaves in its "
            "other pairs. They are marked, and left out of the sentences above."
        )
    if settings_of(result)["model"] == "published":
        sentences.append(
            "This is the published model, in which a rare class reads as one that keeps apart. "
            "The default model allows for abundance."
        )
    if not result.attrs["converged"]:
        count = int(known["low"].isna().sum())
        unsure = f" No interval is given for {count:,} θ, on which they disagree." * bool(count)
        sentences.insert(
            0, f"The chains have not converged, so all of this is provisional.{unsure} {ADVICE}"
        )
    return sentences


def _scope(result: xr.Dataset, table: pd.DataFrame) -> Iterator[str]:
    """What the sentences on pairs leave out, and the spacing that they are for."""
    found = table.groupby("region", sort=False)["estimable"].any()
    if not found.any():
        yield "The data are too few to estimate any interaction."
    elif "aoi_probability" not in result and not found.all():
        yield f"No θ is estimable in {listing(found.index[~found])}."
    if found.sum() > _NAMED_REGIONS:
        yield f"The table has {counted(int(found.sum()) - _NAMED_REGIONS, 'more region')}."
    if rare := int(table["note"].str.endswith(TOO_RARE).sum()):
        yield (
            f"For {rare:,} θ a class is too rare: it has under {MIN_CLASS_COUNT} of the region's "
            "sites. A smaller spacing, or merging classes, gives it more."
        )
    if found.any():
        yield f"These θ are for {spacing_text(spacing_of(result), result.attrs['unit'])}."
    if "curve_mean" in result:
        others = ", ".join(f"{spacing:g}" for spacing in result["curve_spacing"].values)
        yield f"Those for {others} may differ: they are in the curve, and in spacings.csv."


def facts(result: xr.Dataset) -> dict[str, str]:
    """Return what went into a fit, by heading."""
    settings, attrs = settings_of(result), result.attrs
    shape, spacing = Lattice.of(result).shape, (attrs["spacing_y"], attrs["spacing_x"])
    regions = ("one region", "two regions")[settings["regions"] - 1]
    if within := settings.get("within"):
        regions = f"within {within}"
    return {
        "Cells": saved_cells(result).describe(),
        "Lattice": describe_lattice(shape, spacing, attrs["unit"]),
        "Model": f"{settings['model']}, {regions}",
    }


def describe_lattice(shape: Sequence[int], spacing: Iterable[float], unit: str) -> str:
    sides = " × ".join(dict.fromkeys(f"{side:.4g}" for side in spacing))
    return f"{shape[0]} × {shape[1]} sites, spacing {with_unit(sides, unit)}"


def _where(result: xr.Dataset) -> str:
    inside, n_sites = aoi(result).values, int(result["tissue"].sum())
    if inside.sum() < MIN_REGION_SITES:
        return "No area of interest stands out, so the tissue is taken as all background."
    low, high = np.quantile(result["aoi_size"].values / n_sites, [0.025, 0.975])
    patches = ndimage.label(inside)[0]
    sizes = np.bincount(patches.ravel())[1:]
    largest = patches == sizes.argmax() + 1
    count = int((sizes >= 0.1 * sizes.max()).sum())
    shape = "It lies" if count == 1 else f"It has {count} main patches, the largest"
    return (
        f"An area of interest, where the classes are {_mixing(result, inside)} intermixed, covers "
        f"{float(result['aoi_size'].mean()) / n_sites:.0%} of the tissue (95% interval {low:.0%} "
        f"to {high:.0%}). {shape} {_place(largest, result)}"
        f"{_enrichment(result)}."
    )


def _mixing(result: xr.Dataset, inside: np.ndarray) -> str:
    """A small region is the AOI even where it is the less mixed one."""
    spins, shares = result["spins"].values[:, -1], []
    for region in inside, result["tissue"].values & ~inside:
        down, across = region[1:] & region[:-1], region[:, 1:] & region[:, :-1]
        unlike = (spins[:, 1:] != spins[:, :-1])[:, down].sum()
        unlike += (spins[..., 1:] != spins[..., :-1])[:, across].sum()
        shares.append(unlike / max(down.sum() + across.sum(), 1))
    return "more" if shares[0] >= shares[1] else "less"


def _place(patch: np.ndarray, result: xr.Dataset) -> str:
    lattice = Lattice.of(result)
    sites = np.rint((positions(result, patch) - lattice.origin) / lattice.spacing)
    row, column = (3 * sites.mean(axis=0) // lattice.shape).astype(int)
    height = ("upper", "", "lower")[row if result.attrs["y_down"] else 2 - row]
    words = f"{height} {('left', '', 'right')[column] or 'middle' * bool(height)}".strip()
    return f"in the {words or 'centre'} of the image"


def _enrichment(result: xr.Dataset) -> str:
    cells = cell_table(result).query("used")
    shares = pd.crosstab(cells["cell_class"], cells["aoi_probability"] > 0.5, normalize="columns")
    if shares.shape[1] < 2:
        return ""
    outside, inside = shares.to_numpy().T
    richest = (inside - outside).argmax()
    if inside[richest] - outside[richest] < 0.1:
        return ""
    return (
        f". Of its cells, {inside[richest]:.0%} are {_name(shares.index[richest])}, against "
        f"{outside[richest]:.0%} elsewhere"
    )


def _which(rows: pd.DataFrame) -> str:
    rows = rows[~rows["note"].str.contains(BORROWED)]
    mixing = rows[rows["low"] > 0].sort_values("mean", ascending=False)
    apart = rows[rows["high"] < 0].sort_values("mean")
    unsure = rows.drop([*mixing.index, *apart.index])
    clauses = []
    if len(mixing):
        clauses.append(_pairs(mixing, "mixes with"))
    if len(apart):
        clauses.append(_pairs(apart, "keeps apart from"))
    if not clauses:
        return f"of {counted(len(rows), 'pair')} with a θ, none clearly mixes or keeps apart."
    if len(unsure):
        plural = "s" * (len(unsure) > 1)
        clauses.append(f"for {len(unsure)} more pair{plural} the data leave the direction open")
    return "; ".join(clauses) + "."


def _pairs(rows: pd.DataFrame, verb: str) -> str:
    named = [
        f"{_name(row['class_a'])} {verb if rank == 0 else verb.split()[-1]} "
        f"{_name(row['class_b'])} (θ\N{NBSP}{signed(row['mean'])}, {'95% interval ' * (rank == 0)}"
        f"{interval_text(row['low'], row['high'])})"
        for rank, row in enumerate(rows.head(_NAMED_PAIRS).to_dict("records"))
    ]
    if (rest := len(rows) - _NAMED_PAIRS) > 0:
        named.append(f"likewise {rest} more pair{'s' * (rest > 1)}")
    return ", ".join(named[:-1]) + ", and " * (len(named) > 1) + named[-1]


def _name(cell_class: str) -> str:
    return f"class {cell_class}" if cell_class.isdigit() else cell_class


def outline_rule(cut: float | None = None, fdr: float | None = None) -> str:
    """Say which sites `potts.aoi` takes with these options."""
    value = fdr if fdr is not None else 0.5 if cut is None else cut
    rule = "probability above" if fdr is None else "false discovery rate"
    return f"{rule} {value:{'.2f' if round(value, 2) == value else 'g'}}"


def interval_text(low: float, high: float) -> str:
    return f"{signed_end(low)} to {signed_end(high)}" if low == low else "no interval"


def summary_text(summary: pd.DataFrame, unit: object) -> pd.DataFrame:
    """Return a `summary` as text for people. Pairs that lack a θ for one reason share a row."""
    rows = []
    for region, table in summary.groupby("region", sort=False):
        name = region_name(region)
        table["pair"] = table["class_a"] + " | " + table["class_b"]
        for row in table[table["estimable"]].to_dict("records"):
            interval = interval_text(row["low"], row["high"])
            numbers = signed(row["mean"]), interval, f"{row['r_hat']:.2f}", f"{row['ess']:,.0f}"
            sense = "mix" if row["low"] > 0 else "keep apart" if row["high"] < 0 else "unclear"
            sense *= row["low"] == row["low"]
            rows.append(
                [name, row["pair"], *numbers, ", ".join(filter(None, [sense, row["note"]]))]
            )
        lacking = table[~table["estimable"]]
        if lacking["note"].nunique() > _LISTED_REASONS:
            lacking = lacking.assign(note="mostly rare classes; summary.csv has each reason")
        for note, pairs in lacking.groupby("note", sort=False)["pair"]:
            which = pairs.iloc[0] if len(pairs) == 1 else f"{len(pairs)} pairs"
            rows.append([name, which, *[""] * 4, f"not estimable: {note}"])
    heading = f"θ at {summary['spacing'].iloc[0]:.4g}" + f" {unit}" * (unit != UNKNOWN_UNIT)
    columns = ["Region", "Classes", heading, "95% interval", "R-hat", "ESS", "Reading"]
    return pd.DataFrame(rows, columns=columns)
