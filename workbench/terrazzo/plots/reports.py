"""Write the report of any result. Its method's `report.page(result)` fills the frame."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

import xarray as xr

from terrazzo.errors import InputError, Option
from terrazzo.io.figures import Format, listed_figures
from terrazzo.io.files import Location, writing
from terrazzo.io.folders import write_together
from terrazzo.io.results import packed, require_method
from terrazzo.outputs import File, outputs_of
from terrazzo.plots.page import Page, render


def report_page(
    result: xr.Dataset,
    *,
    cut: float | None = None,
    fdr: float | None = None,
    show: Mapping[str, Any] | None = None,
) -> Page:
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
    if show and method != "cohort":
        raise InputError(f"{Option('show'):name} is for a cohort's report, and this is not one.")
    view = {"show": show} if show else outline
    page: Page = import_module(f"terrazzo.plots.{method}.report").page(result, **view)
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
    show: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write one HTML file that explains and draws a result. It opens without a network.

    Args:
        result: Of any method.
        path: The file to write.
        cut, fdr: For a Potts fit, the outline of the area of interest, as in `terrazzo.potts.aoi`.
        show: For a cohort, what the plots open on. It changes no test. It has any of pair (two
            classes), measure ("enrichment", "nearest" or "theta"), region (of θ) and against
            ("groups", "survival" or "median").
        overwrite: Replace the file if it is there.
    """
    html = render(report_page(result, cut=cut, fdr=fdr, show=show), result)
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(html, "utf-8")


def save_figures(
    result: xr.Dataset,
    folder: Location,
    *,
    format: Format = "pdf",
    cut: float | None = None,
    fdr: float | None = None,
    show: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write each figure of a result's report for print, and return their paths.

    They have a journal's widths, real text and, where the unit is known, a scale bar. The folder
    also gets captions.csv, which lists them. See docs/results.md.

    Args:
        result: Of any method.
        folder: It is made if need be. It gets all of the files, or none.
        format: "pdf", "svg" or "png".
        cut, fdr, show: As for `report`.
        overwrite: Replace the figures that were last written there.
    """
    from terrazzo.plots.printing.files import figure_files

    made, path = (
        figure_files(report_page(result, cut=cut, fdr=fdr, show=show), format),
        Path(folder).expanduser(),
    )
    makers = {name: partial(Path.write_bytes, data=content) for name, content in made.items()}
    write_together(path, makers, overwrite=overwrite, outdated=listed_figures(path))
    return [path / name for name in listed_figures(path)]
