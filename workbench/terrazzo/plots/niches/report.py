"""What the report of a search for niches says and shows."""

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo import niches
from terrazzo.io.results import notes, settings_of
from terrazzo.niches import wording
from terrazzo.niches.levels import HOLDS
from terrazzo.niches.shapes import Geometry
from terrazzo.plots.niches.charts import evidence, shares
from terrazzo.plots.niches.maps import explorer, gallery
from terrazzo.plots.page import Page, Section

GUIDE = (
    "Click a niche, in the key or the heatmap, to see it alone, and again to see all. In the "
    "heatmap, red marks a class that is commoner in a niche than in the whole tissue. Point at a "
    "square for its 95% interval."
)


def page(found: xr.Dataset) -> Page:
    if found.sizes["niche"] > 1:
        title = "Where each niche lies, and what it holds"
        first = Section(title, GUIDE, [explorer(found)], columns=1)
        sections = [first, *detail_sections(found)]
    else:
        tissue = Section("The tissue", "", [gallery(found, height=320)], columns=1)
        sections = [*detail_sections(found), tissue]
    return Page(
        title="Tissue niches",
        facts=wording.facts(found),
        findings=wording.describe(found),
        sections=[*sections, *account_sections(found)],
        source="A hidden Potts mixture with K niches that all images share. It is Terrazzo's own "
        "extension of the two-region model of Li et al., Biostatistics 20:565 (2019).",
    )


def detail_sections(found: xr.Dataset) -> list[Section]:
    """The table of niches, their shares, and the evidence for their number."""
    sections = []
    if found.sizes["niche"] > 1:
        text = (
            "Sure: the share of its cells that lie in it with a probability of 0.9 or more. "
            "Stability: its overlap with its match in searches that began elsewhere, from 0 to 1; "
            f"it holds from {HOLDS}. Main neighbour: the one with which it shares the most border."
        )
        table = wording.niche_text(found)
        table.insert(list(table).index("Commonest classes") + 1, "Main neighbour", _beside(found))
        sections.append(Section("Each niche", text, table=table))
        plots = [shares(found)]
        if 0 < found.sizes["patient"] < np.count_nonzero(found["image_patient"].values != ""):
            plots.append(shares(found, by="patient"))
        text = (
            "A dot is one image or patient. The 95% interval is for the tissue that was imaged, "
            "and not for how another section would differ."
        )
        sections.append(Section("Shares", text, plots))
    text = (
        "Cells were hidden in turn, and their classes foretold from the niches around them. A "
        "count of niches that raises that score finds real structure."
    )
    if found.sizes["k"] > 1 and settings_of(found)["k"] is None:
        text += " Bars are two standard errors of the rise from the point before."
        sections.append(Section("How many niches", text, [evidence(found)]))
    elif found.sizes["k"] > 1:
        given = niches.evidence(found).iloc[-1]
        text += (
            f" K was given, so only it was scored: {given['k']} niches gain {given['gain']:.3f} in "
            f"log probability a cell over none, with a standard error of {given['error']:.2g}."
        )
        sections.append(Section("How many niches", text))
    return sections


def account_sections(found: xr.Dataset) -> list[Section]:
    """What was left out, and what was assumed."""
    tables = {
        "Skipped images": wording.skipped_text(found),
        "What was assumed": pd.DataFrame({"Note": notes(found)}),
    }
    return [Section(title, "", table=table) for title, table in tables.items() if len(table)]


def _beside(found: xr.Dataset) -> list[str]:
    geometry = Geometry(found)
    lengths = np.zeros((len(geometry.names),) * 2)
    for image in geometry.images:
        lengths += geometry.tiling(image).border_lengths()
    return [
        f"{geometry.names[own.argmax()]} {wording.percent(own.max() / own.sum())}"
        if own.any()
        else ""
        for own in lengths
    ]
