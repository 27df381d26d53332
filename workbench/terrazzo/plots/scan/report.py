"""What the report of a scan says and shows."""

import numpy as np
import xarray as xr

from terrazzo.io.results import notes, settings_of
from terrazzo.plots.page import Page, Section
from terrazzo.plots.scan.maps import clusters, leading_planes, view_of
from terrazzo.plots.scan.scores import null_distribution
from terrazzo.scan.wording import describe, facts, summary_text

ABOUT_THE_NULL = (
    "Each replicate is a map with no cluster, searched in full. A cluster's p-value is the share "
    "of replicates whose best zone scores at least as well. A score is the log-likelihood ratio, "
    "less any penalty on the zone's boundary."
)
_SLICES = 4
_WIDTH, _AXIS, _HEIGHTS = 1240, 80, (440, 720)  # pixels: of the page, an axis, and a map
_PAPER = "Abolhassani, Prates and Mahmoodi, Statistics in Biosciences (2023)"
_TREE = f"The spanning-tree search is Terrazzo's reconstruction of {_PAPER}."
_SEARCH_SOURCES = {
    "multiscale": "The multi-scale search is Terrazzo's own.",
    "circular": "The circular search is that of SaTScan.",
    "uls": "The search of upper level sets is that of the R package smerc.",
    "tree": _TREE,
    "connected-tree": _TREE,
}
_SCORE_SOURCES = {
    "poisson": "The Poisson score is that of SaTScan.",
    "binomial": "The binomial score is that of SaTScan.",
    "bell": f"The Bell score is Terrazzo's reconstruction of {_PAPER}.",
    "gaussian": "The Gaussian score is Terrazzo's own.",
}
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
    columns = min(len(planes), 2)
    height = _height(result, columns)
    sections = [
        Section(
            "Where",
            " ".join([caveat, *notes(result)]),
            [clusters(result, title=title, plane=plane, height=height) for plane in planes],
            table=summary_text(result) if result.sizes["cluster"] else None,
            columns=columns,
        )
    ]
    if result.sizes.get("replicate"):
        sections.append(Section("How sure", ABOUT_THE_NULL, [null_distribution(result)], columns=1))
    return Page(
        title=_TITLES[kind],
        facts=facts(result),
        findings=describe(result),
        sections=sections,
        source=_source(result),
    )


def _height(result: xr.Dataset, columns: int) -> int:
    """The height at which a map fills its column, within reason."""
    if "x" not in result.variables:
        return _HEIGHTS[0]
    across, down = np.ptp(view_of(result, cropped=True), axis=0)
    return int(np.clip((_WIDTH / columns - _AXIS) * down / across, *_HEIGHTS))


def _source(result: xr.Dataset) -> str:
    """Credit the parts that this run used."""
    if "volume" in result:
        return (
            "The connected bright parts of the lungs, at several blurs and levels. This search and "
            "its ranking by volume and shape are Terrazzo's own."
        )
    if result.attrs["kind"] == "nodules":
        return (
            "A spatial scan statistic for grey values, within the lungs. The multi-scale search, "
            "its Gaussian score and the ranking by roundness are Terrazzo's own."
        )
    settings = settings_of(result)
    parts = [_SEARCH_SOURCES[settings["search"]], _SCORE_SOURCES[settings["score"]]]
    if settings["null"] == "auto" and result.sizes["replicate"]:
        parts.append("Fitting the null to the map is Terrazzo's own method.")
    return " ".join(["A spatial scan statistic.", *parts])
