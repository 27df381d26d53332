"""A scan's report, with its maps as the page's controls have them."""

from dataclasses import replace

import xarray as xr
from bokeh.models import LinearColorMapper

from terrazzo.plots.page import Page
from terrazzo.plots.reports import report_page
from terrazzo.plots.scan.maps import clusters, leading_planes


def report_as_shown(result: xr.Dataset, plane: int, contrast: tuple[float, float]) -> Page:
    page = report_page(result)
    where, *others = page.sections
    maps, shown = list(where.figures), {"Contrast": f"{contrast[0]:.4g} to {contrast[1]:.4g}"}
    if "slice" in result.dims and plane not in leading_planes(result)[: len(maps)]:
        maps.insert(0, clusters(result, title="As chosen", plane=plane))
    for figure in maps:
        for mapper in figure.select({"type": LinearColorMapper}):
            mapper.update(low=contrast[0], high=contrast[1])
    where = replace(where, figures=maps, columns=min(len(maps), 2))
    return replace(page, facts={**page.facts, **shown}, sections=[where, *others])
