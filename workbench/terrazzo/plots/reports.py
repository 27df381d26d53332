"""Write the report of any result. Its method's `report.page(result)` fills the frame."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.resources import files
from typing import Any

import xarray as xr

from terrazzo.errors import InputError, Option
from terrazzo.io.files import Location, writing
from terrazzo.io.results import packed, require_method
from terrazzo.outputs import File, outputs_of
from terrazzo.plots.page import Page, render


def report_page(result: xr.Dataset, *, cut: float | None = None, fdr: float | None = None) -> Page:
    """Return what a result's report says and shows."""
    require_method(result)
    method = str(result.attrs["method"])
    if not (method.isidentifier() and (files("terrazzo.plots") / method / "report.py").is_file()):
        raise InputError(f"There is no report for a {method} result.")
    outline = {name: value for name, value in (("cut", cut), ("fdr", fdr)) if value is not None}
    if outline and not (method == "potts" and "aoi_probability" in result):
        raise InputError(
            f"{Option('cut')} and {Option('fdr')} outline an area of interest, and this result "
            "has none."
        )
    page: Page = import_module(f"terrazzo.plots.{method}.report").page(result, **outline)
    return page


def result_files(
    result: xr.Dataset, page: Callable[[], Page] | None = None, **view: Any
) -> dict[str, File]:
    """Every file of a result: its report, or this `page`; itself; and its method's `outputs`."""
    return {
        "report.html": File(
            "The findings, figures and settings. It opens in any browser.",
            lambda: render(page(), result) if page else report_html(result),
        ),
        "result.nc": File(
            "The whole result, to open here again or with tz.load.", partial(packed, result)
        ),
        **outputs_of(result.attrs["method"])(result, **view),
    }


def report_html(result: xr.Dataset, *, cut: float | None = None, fdr: float | None = None) -> str:
    return render(report_page(result, cut=cut, fdr=fdr), result)


def report(
    result: xr.Dataset,
    path: Location,
    *,
    cut: float | None = None,
    fdr: float | None = None,
    overwrite: bool = False,
) -> None:
    """Write one HTML file that explains and draws a result. It opens without a network.

    For a Potts fit, `cut` or `fdr` sets the outline of the area of interest, as in `potts.aoi`.
    """
    html = report_html(result, cut=cut, fdr=fdr)
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(html, "utf-8")
