"""What the report of a scan says and shows."""

import xarray as xr

from terrazzo.plots.page import Page, Section
from terrazzo.plots.scan.maps import clusters, leading_planes
from terrazzo.plots.scan.scores import null_distribution
from terrazzo.scan.reading import describe, facts, notes, summary_text

NULL_READING = (
    "Each replicate is a map with no cluster, searched in full. A cluster's p-value is the share "
    "of replicates whose best zone scores at least as well. A score is the log-likelihood ratio, "
    "less any penalty on the zone's boundary."
)
_SLICES = 4
_TITLES = {
    "image": "Hot spots in an image",
    "regions": "Clusters on a map",
    "cells": "Hot spots in tissue",
    "nodules": "Nodule candidates",
}


def page(result: xr.Dataset) -> Page:
    kind, planes = result.attrs["kind"], leading_planes(result)[:_SLICES]
    title = "Candidates" if kind == "nodules" else "Clusters"
    caveat = f"{title} do not overlap, and the best comes first."
    if kind != "nodules":
        caveat += " A cluster's edge is uncertain, and a weak cluster overstates its risk."
    sections = [
        Section(
            "Where",
            " ".join([caveat, *notes(result)]),
            [clusters(result, title=title, plane=plane, height=460) for plane in planes],
            table=summary_text(result) if result.sizes["cluster"] else None,
            columns=min(len(planes), 2),
        )
    ]
    if result.sizes.get("replicate"):
        sections.append(Section("How sure", NULL_READING, [null_distribution(result)], columns=1))
    return Page(
        title=_TITLES[kind],
        facts=facts(result),
        reading=describe(result),
        sections=sections,
        source="A spatial scan statistic. The Bell score and the tree search are Terrazzo's "
        "reconstruction of Abolhassani, Prates and Mahmoodi, Statistics in Biosciences (2023). "
        "The multi-scale search, the fitted null and the ranking of nodules are Terrazzo's own.",
    )
