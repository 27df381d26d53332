"""A fit's methods, as a paper states them."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.results import settings_of
from terrazzo.potts.wording import facts


def account(result: xr.Dataset) -> list[str]:
    settings, used = settings_of(result), result["cell_used"].values
    verdict = result.attrs["verdict"]
    name = f" {result.attrs['input_image']}" if "input_image" in result.attrs else ""
    sentences = [
        f"The image{name} had {counted(used.size, 'cell')}, of which {used.sum():,} were "
        f"analysed, in {result.sizes['cell_class']} classes.",
        *["The rest had no class, were listed twice, or lay apart from the tissue."]
        * (not used.all()),
        f"{model(settings)} The lattice had {facts(result)['Lattice']}.",
        "θ is reported as its posterior mean with a 95% credible interval, from Markov chain Monte "
        f"Carlo. Convergence was judged by R-hat and effective sample size (Vehtari et al., 2021). "
        f"{verdict}",
    ]
    if spacings := settings.get("spacings"):
        sentences.append(f"The fit was repeated at {len(spacings)} spacings.")
    return sentences


def model(settings: Mapping[str, Any]) -> str:
    """What θ is, and how it was fitted."""
    form = "as published"
    if settings["model"] != "published":
        form = "with Terrazzo's own emission model and its allowance for each class's abundance"
    where = ("the whole tissue", "a background and a learned area of interest")[
        settings["regions"] - 1
    ]
    if within := settings.get("within"):
        where = f"given regions ({within})"
    return (
        "The interaction θ of each pair of classes was estimated with a hidden Potts mixture (Li "
        f"et al., 2019), {form}, in {where}."
    )
