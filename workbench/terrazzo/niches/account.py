"""The methods behind niches, as a paper states them."""

import re

import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import settings_of
from terrazzo.niches.choice import FOLDS
from terrazzo.niches.levels import HOLDS
from terrazzo.niches.wording import joined, tested_niches
from terrazzo.tissue.inventory import census


def account(found: xr.Dataset) -> list[str]:
    return [census(found, found["reason"].values == ""), *model(found)]


def model(found: xr.Dataset) -> list[str]:
    settings, attrs, count = settings_of(found), found.attrs, found.sizes["niche"]
    spacing = with_unit(f"{attrs['spacing']:.3g}", attrs["unit"])
    sentences = [
        "Niches were found with a hidden Potts model whose mixes of classes all images share, "
        "Terrazzo's extension of a two-region model (Li et al., 2019), at a lattice spacing of "
        f"{spacing} and a smoothing β of {settings['beta']:g}.",
        _how_many(found),
    ]
    if count != attrs["fitted_k"]:
        sentences.append(f"They were then regrouped into {counted(count, 'niche')}.")
    if attrs["learned_cells"] < attrs["cohort_cells"] and not attrs["assigned"]:
        sentences.append(
            f"The mixes were learned from a sample of {attrs['learned_cells']:,} cells."
        )
    return sentences + _stability(found)


def _how_many(found: xr.Dataset) -> str:
    count, rule = found.attrs["fitted_k"], str(found.attrs["k_rule"])
    if found.attrs["assigned"]:
        return f"Their number, {count}, and their mixes were those of an earlier fit."
    if settings_of(found)["k"]:
        return f"Their number, {count}, was given."
    if found.sizes["iteration"] == 1:
        return "Their number was still being chosen."
    scores = found["held_out"].to_series()
    if price := re.search(r"under (\d+%)", rule):
        why = (
            f"The score had no sharp plateau (it was highest at {scores.idxmax()}), so the number "
            f"was set at {count}, beyond which a niche added on average under {price[1]} of the "
            "best gain over a single niche."
        )
    elif count == 1:
        why = "No number scored clearly better than a single niche."
    else:
        why = (
            f"The number was set at {count}, where the score levelled off: all further niches "
            "together added far less than any one before."
        )
    return (
        f"They were added one at a time, up to {scores.index.max()}, and each number was scored "
        f"by how well it predicted the classes of held-out cells, in {FOLDS} folds. {why}"
    )


def _stability(found: xr.Dataset) -> list[str]:
    if (tested := tested_niches(found)).empty:
        return []
    loose = [f"“{name}”" for name in tested.index[~tested]]
    verdict = f"{joined(loose)} {'was' if len(loose) == 1 else 'were'} not" if loose else "all were"
    return [
        "A niche counted as stable if searches from separate starts found it again, with a mean "
        f"Jaccard index of at least {HOLDS}; of the {len(tested)} that were checked, {verdict}."
    ]
