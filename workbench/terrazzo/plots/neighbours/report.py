"""What the report of a neighbours result says and shows."""

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.io.results import notes
from terrazzo.neighbours.averages import FALSE_DISCOVERY_RATE, overview, units_of
from terrazzo.neighbours.wording import SIGN, describe, facts, skipped_text, summary_text
from terrazzo.plots.neighbours.heatmap import MOST_CLASSES, enrichment, shown_classes
from terrazzo.plots.neighbours.pairs import linked
from terrazzo.plots.page import Page, Section

_MOST_IMAGES, _MOST_REGIONS, _MOST_ROWS = 4, 6, 30


def page(result: xr.Dataset) -> Page:
    sections = []
    if len(table := summary_text(result)):
        sections.append(Section("Pair by pair", _about_the_matrix(result), linked(result)))
        sections += [_by_image(result)] if 1 < result["measured"].sum() <= _MOST_IMAGES else []
        sections += [_by_region(result)] if "region" in result.dims else []
        about = (
            "Nearest is the median distance from a cell of the first class to one of the second. "
            "It depends on abundance, so read it beside its shuffled value. The reading allows for "
            "the number of pairs, so it may be unclear although the interval leaves out 0."
        )
        about += f" These are {_MOST_ROWS} of {len(table):,} pairs." * (len(table) > _MOST_ROWS)
        sections.append(Section("The clearest pairs", about, table=table.head(_MOST_ROWS)))
    if len(skipped := skipped_text(result)):
        sections.append(Section("Skipped images", "", table=skipped))
    if assumed := notes(result):
        sections.append(Section("What was assumed", "", table=pd.DataFrame({"Note": assumed})))
    return Page(
        title="Which cell classes are neighbours",
        facts=facts(result),
        findings=describe(result),
        sections=sections,
        source="Pairs of cells within a radius are set against their exact mean under random "
        "labelling of the same positions. The intervals are Terrazzo's own. Clear means a false "
        f"discovery rate of {FALSE_DISCOVERY_RATE:.0%} over the pairs, by Benjamini and Hochberg's "
        "rule.",
    )


def _about_the_matrix(result: xr.Dataset) -> str:
    units, count = units_of(result), result.sizes["cell_class"]
    text = f"{SIGN} A dot marks a clear difference, and hatching a pair with no figure. "
    if units.number > 1:
        text += (
            f"Figures are over the {units.noun}s, and intervals show how far those agree. No groups"
            " are compared here. "
        )
    elif result["dot_count"].values.sum() < result["cells"].values.sum():
        text += "The map shows a sample of the commoner classes' cells. "
    if (shown := shown_classes(result, overview(result)).size) < count:
        which = (
            "of the clearest pairs, and the commonest" if shown == MOST_CLASSES else "with a figure"
        )
        text += f"Of {count:,} classes, {shown} are drawn: those {which}. "
    return text + "Click a square for that pair's curve over distance and its nearest cells."


def _by_image(result: xr.Dataset) -> Section:
    names = result["image"].values[result["measured"].values]
    figures = [enrichment(result.sel(image=[name]), title=f"In {name}") for name in names]
    return Section("Image by image", "Here a dot marks what is clear in that one image.", figures)


def _by_region(result: xr.Dataset) -> Section:
    sizes = np.nansum(result["region_cells_used"].values, axis=(0, 2))
    largest = result["region"].values[np.sort(np.argsort(-sizes)[:_MOST_REGIONS])]
    text = "The figures above pool the regions. Here each stands alone."
    text += f" These are the {_MOST_REGIONS} largest of {sizes.size:,}." * (
        largest.size < sizes.size
    )
    return Section("Region by region", text, [enrichment(result, region=one) for one in largest])
