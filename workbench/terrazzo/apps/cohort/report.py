"""A cohort's report, with the pair and the region that the page's controls choose."""

from dataclasses import replace

import xarray as xr

from terrazzo.plots.cohort.report import leading_pairs, outcome_sections
from terrazzo.plots.cohort.spread import pair_title
from terrazzo.plots.cohort.viewer import MAX_PAIRS, explorer
from terrazzo.plots.page import Page
from terrazzo.plots.reports import report_page
from terrazzo.potts.wording import REGION_NAMES


def report_as_shown(study: xr.Dataset, pair: int | None, region: str) -> Page:
    """With no pair, the leading one is drawn."""
    page = report_page(study)
    pairs = list(dict.fromkeys([*([] if pair is None else [pair]), *leading_pairs(study)]))
    if pair is not None or region != "whole":
        outcomes = outcome_sections(study, pair, region)
        mixing, *accounts = page.sections[len(outcomes) :]
        mixing = replace(mixing, figures=[explorer(study, pairs=pairs[:MAX_PAIRS], region=region)])
        page = replace(page, sections=[*outcomes, mixing, *accounts])
    drawn = f"{pair_title(study, pairs[0])}, {REGION_NAMES[region]}"
    return replace(page, facts={**page.facts, "Drawn first": drawn})
