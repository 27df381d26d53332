"""A result's findings in words, and its tables as a reader sees them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import require_method, settings_of
from terrazzo.niches.cells import REASONS
from terrazzo.niches.settings import MIN_NICHE_CELLS
from terrazzo.niches.summaries import evidence, overview, summary

_NAMED = 3  # niches or classes in one list
_SURE = 0.9
_ERRORS = 3.0  # a gain of fewer standard errors may be chance
_UNLIKE = 0.01  # of the cells, to be worth a sentence


def percent(share: float) -> str:
    """Neither a little nor nearly all is rounded away."""
    if 0 < share < 0.005 or 0.995 < share < 1:
        return "<1%" if share < 0.5 else ">99%"
    return f"{share:.0%}"


def describe(found: xr.Dataset) -> list[str]:
    """Return sentences on the niches or that there are none, which of them hold, and any doubt.

    Args:
        found: A niches result.
    """
    require_method(found, "niches")
    if found.sizes["iteration"] == 1:
        return ["The niches were still being learned, so their number and places may yet change."]
    table = overview(found)
    sentences = [_headline(found, table), _why_so_many(found)]
    if len(table) > 1:
        sentences += [_flags(table), stability(found)]
    return [sentence for sentence in (*sentences, _unlike(found)) if sentence]


def facts(found: xr.Dataset) -> dict[str, str]:
    skipped = int(np.count_nonzero(found["reason"].values != ""))
    reasons = np.bincount(found["cell_reason"].values, minlength=len(REASONS))
    left_out = ", ".join(
        f"{n:,} {why}" for why, n in zip(REASONS, reasons, strict=True) if why and n
    )
    patients, images = list(found["patient"].values), list(found["each_image"].values)
    listed = {
        "Images": f"{len(images) - skipped:,}" + f" (and {skipped:,} skipped)" * bool(skipped),
        "Patients": f"{len(patients):,}" * (not set(patients) <= set(images)),
        "Cells": f"{reasons[0]:,} in {found.sizes['cell_class']} classes"
        + f" (no niche: {left_out})" * bool(left_out),
        "Spacing": with_unit(f"{found.attrs['spacing']:.3g}", found.attrs["unit"]),
    }
    return {name: fact for name, fact in listed.items() if fact}


def niche_text(found: xr.Dataset) -> pd.DataFrame:
    """A row for each niche."""
    table, mixes = overview(found), summary(found).sort_values("share", ascending=False)
    leading = {
        niche: ", ".join(rows["cell_class"] + " " + rows["share"].map(percent))
        for niche, rows in mixes.groupby("niche").head(_NAMED).groupby("niche")
    }
    niches, sure = found["cell_niche"].values, found["cell_probability"].values >= _SURE
    certain = np.bincount(niches[sure], minlength=len(table)) / table["cells"].clip(lower=1)
    texts = pd.DataFrame(
        {
            "Niche": table["niche"],
            "Cells": table["cells"].map("{:,}".format),
            "Share": table["share"].map(percent),
            "Sure": certain.map(percent),
            "Stability": table["stability"].map("{:.2f}".format).replace("nan", ""),
            "Commonest classes": table["niche"].map(leading),
            "Flag": table["flag"],
        }
    )
    return texts.loc[:, (texts != "").any()]


def skipped_text(found: xr.Dataset) -> pd.DataFrame:
    table = pd.DataFrame({"Image": found["each_image"].values, "Reason": found["reason"].values})
    return table[table["Reason"] != ""]


def _headline(found: xr.Dataset, table: pd.DataFrame) -> str:
    count = int(found["share"].notnull().any("niche").sum())
    if len(table) == 1 and found.attrs["fitted_k"] == 1 and settings_of(found)["k"] is None:
        return (
            "There are no niches: as far as these cells can tell, the classes are mixed alike "
            f"throughout {'the image' if count == 1 else f'the {count:,} images'}."
        )
    if len(table) == 1:
        return "All the tissue is taken as one niche."
    largest = table.sort_values("share", ascending=False, kind="stable").head(_NAMED)
    shares = [f"“{name}” ({percent(share)})" for name, share in largest[["niche", "share"]].values]
    shares[0] = f"{shares[0][:-1]} of the cells)"
    opening = "The image has" if count == 1 else f"The {count:,} images hold"
    if found.attrs["assigned"]:
        opening = f"{counted(count, 'new image')} {'was' if count == 1 else 'were'} labelled with"
    which = "They are" if len(table) <= _NAMED else "The largest are"
    return f"{opening} {len(table)} niches. {which} {joined(shares)}."


def _why_so_many(found: xr.Dataset) -> str:
    shown, fitted, scores = found.sizes["niche"], found.attrs["fitted_k"], evidence(found)
    rule = str(found.attrs["k_rule"])
    if settings_of(found)["k"] is not None:
        rule = f"The fit was asked for {counted(fitted, 'niche')}."
        last = scores.iloc[-1]
        if fitted > 1 and last["gain"] <= _ERRORS * last["error"]:
            rule += (
                " They foretold held-out cells' classes no better than none did, so they may be "
                "no more than chance."
            )
    if shown < fitted:
        return f"{rule} Here the fit's {fitted} are merged into {shown}."
    if shown > fitted:
        return f"{rule} Here they are split into {shown}, which is finer than the fit has tested."
    return rule


def tested_niches(found: xr.Dataset) -> "pd.Series[bool]":
    """Whether each niche holds across starts. A lone, an empty or a split one has no verdict."""
    table = overview(found).set_index("niche")
    judged = (table["cells"] >= MIN_NICHE_CELLS) & (len(table) > 1)
    return table["holds"][judged].dropna().astype(bool)


def stability(found: xr.Dataset) -> str:
    """Say which niches hold across starts."""
    if (tested := tested_niches(found)).empty:
        return ""
    if not (loose := [f"“{name}”" for name in tested.index[~tested]]):
        every = len(tested) == (found["niche_cells"].values >= MIN_NICHE_CELLS).sum()
        which = "Every niche" if every else "Every niche that is not split"
        return f"{which} holds across starts: searches that began elsewhere found it again."
    if len(loose) == len(tested):
        return "No niche holds across starts: searches that began elsewhere found others."
    held, one = len(tested) - len(loose), len(loose) == 1
    return (
        f"{held} of {len(tested)} niches {'holds' if held == 1 else 'hold'} across starts. "
        f"{joined(loose)} {'does' if one else 'do'} not: searches that began elsewhere divided "
        "that tissue otherwise, so do not rest a claim on it."
    )


def _flags(table: pd.DataFrame) -> str:
    flagged, empty = table[table["flag"] != ""], table["cells"] < MIN_NICHE_CELLS
    sentences = []
    if empty.sum() > 1:
        flagged = flagged[flagged["cells"] >= MIN_NICHE_CELLS]
        sentences.append(
            f"{empty.sum()} of the {len(table)} niches are empty, or have under {MIN_NICHE_CELLS} "
            "cells: this tissue does not hold so many. Ask for fewer, or have their number chosen."
        )
    for name, flag in zip(flagged["niche"], flagged["flag"], strict=True):
        sentences.append(
            f"“{name}” {'is ' * flag.startswith('Mostly')}{flag[0].lower()}{flag[1:]}."
        )
    return " ".join(sentences)


def _unlike(found: xr.Dataset) -> str:
    share = found["cell_unlike"].values.sum() / max(found["niche_cells"].values.sum(), 1)
    if share < _UNLIKE or not found.attrs["assigned"]:
        return ""
    return (
        f"{percent(share)} of the cells lie in tissue that is unlike any of the niches. They have "
        "the nearest one, and are marked in the table of cells."
    )


def joined(parts: Iterable[str]) -> str:
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last
