"""A fit's methods, as a paper states them."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.results import notes, settings_of
from terrazzo.potts.wording import facts
from terrazzo.tissue.cells import saved_cells
from terrazzo.tissue.inventory import conversion

_LEFT_OUT = {
    "unclassified": "had no class",
    "listed twice": "repeated another row",
    "in no region": "lay in no region",
    "in scraps": "lay in small scraps, apart from the tissue",
}


def account(result: xr.Dataset) -> list[str]:
    settings, used = settings_of(result), result["cell_used"].values
    verdict = result.attrs["verdict"]
    name = f" {result.attrs['input_image']}" if "input_image" in result.attrs else ""
    recoding = [note for note in notes(result) if note.startswith("Class ")]
    words = _LEFT_OUT | (
        {"unclassified": "had no class, or one that was dropped"} if recoding else {}
    )
    reasons = [f"{count:,} {words[why]}" for why, count in saved_cells(result).left_out().items()]
    sentences = [
        f"The image{name} had {counted(used.size, 'cell')}, of which {used.sum():,} were "
        f"analysed, in {result.sizes['cell_class']} classes.",
        *[f"Of the rest, {'; '.join(reasons)}."] * bool(reasons),
        *recoding,
        *conversion(result),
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
