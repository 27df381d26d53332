"""The methods behind niches, as a paper states them."""

import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import settings_of
from terrazzo.tissue.inventory import census


def account(found: xr.Dataset) -> list[str]:
    return [census(found, found["reason"].values == ""), *model(found)]


def model(found: xr.Dataset) -> list[str]:
    settings, attrs, count = settings_of(found), found.attrs, found.sizes["niche"]
    spacing = with_unit(f"{attrs['spacing']:.3g}", attrs["unit"])
    chosen = "was given" if settings["k"] else "was chosen by the fit to held-out cells"
    if attrs["assigned"]:
        chosen = "and their mixes were those of an earlier fit"
    sentences = [
        "Niches were found with a hidden Potts model whose mixes of classes all images share, "
        "Terrazzo's extension of a two-region model (Li et al., 2019), at a lattice spacing of "
        f"{spacing} and a smoothing β of {settings['beta']:g}.",
        f"Their number, {attrs['fitted_k']}, {chosen}.",
    ]
    if count != attrs["fitted_k"]:
        sentences.append(f"They were then regrouped into {counted(count, 'niche')}.")
    if attrs["learned_cells"] < attrs["cohort_cells"] and not attrs["assigned"]:
        sentences.append(
            f"The mixes were learned from a sample of {attrs['learned_cells']:,} cells."
        )
    return sentences
