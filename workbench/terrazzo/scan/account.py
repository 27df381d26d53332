"""A scan's methods, as a paper states them."""

import xarray as xr

from terrazzo.errors import counted
from terrazzo.io.results import notes, settings_of
from terrazzo.scan.settings import in_words
from terrazzo.scan.wording import cells_of, facts

_TREE = "reconstructed from its publication (Abolhassani et al., 2023)"
_ZONES = {
    "multiscale": "connected level sets at four scales, with a penalty of {penalty:g} for each "
    "edge on their boundary",
    "circular": "circles",
    "uls": "connected upper level sets",
    "tree": f"parts of a minimum spanning tree, cut by the {{validity}} index, {_TREE}",
    "connected-tree": f"connected parts of a spanning tree, cut by the {{validity}} index, {_TREE}",
}


def account(result: xr.Dataset) -> list[str]:
    settings, known = settings_of(result), facts(result)
    scanned = known["Scanned"] + f" of slice {known.get('Slice')}" * ("Slice" in known)
    if result.attrs["kind"] == "nodules":
        return [*notes(result), *_nodules(result, scanned)]
    subject = f"{settings['direction']} values"
    if result.attrs["kind"] == "cells":
        subject = f"a {settings['direction']} share of {cells_of(result)}"
        scanned += f" of side {known['Spacing']}"
    sentences = [
        *notes(result),
        f"Clusters of {subject} were sought among {scanned} with a spatial scan statistic "
        f"(Kulldorff, 1997) and the {in_words(settings['score'])} score.",
        f"The zones were {_ZONES[settings['search']].format(**settings)}, and held at most "
        f"{settings['max_share']:.0%} of the population.",
    ]
    if not (done := result.sizes["replicate"]):
        return [*sentences, "No test was made."]
    fitted = ", a null that was fitted to the map's background" * (settings["null"] == "auto")
    early = done < settings["replicates"] and result.attrs["status"] == "completed"
    return [
        *sentences,
        f"Each was compared with the best zones of {counted(done, 'simulated map')} of "
        f"{result.attrs['null_description']}{fitted}.",
        *["Simulation ended once p was clearly large (Besag and Clifford, 1991)."] * early,
    ]


def _nodules(result: xr.Dataset, scanned: str) -> list[str]:
    settings = settings_of(result)
    where = "the lungs, found by thresholding" if settings["mask"] == "lungs" else "a given mask"
    how = "with a spatial scan statistic (Kulldorff, 1997), and ranked by score and roundness"
    size = f"pixels of {settings['pixel_size']:.3g} mm"
    if "volume" in result:
        how = "as connected bright parts in three dimensions, and ranked by volume and shape"
        size += f", slices {settings['slice_spacing']:.3g} mm apart"
    return [
        f"Nodule candidates of up to {settings['max_diameter']:g} mm were sought in {where} "
        f"({scanned}; {size}) {how}.",
        "They were not tested for significance.",
    ]
