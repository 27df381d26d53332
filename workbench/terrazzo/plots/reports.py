"""Write the report of any result. Its method's `report.page(result)` fills the frame."""

from collections.abc import Callable
from importlib import import_module
from importlib.resources import files

import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.files import Location, writing
from terrazzo.io.results import require_method
from terrazzo.plots.page import render


def report_html(result: xr.Dataset, *, wording: Callable[[str], str] = str) -> str:
    """Return a result's report as text. `wording` can respell the options that it names."""
    require_method(result)
    method = str(result.attrs["method"])
    if not (method.isidentifier() and (files("terrazzo.plots") / method / "report.py").is_file()):
        raise InputError(f"There is no report for a {method} result.")
    page = import_module(f"terrazzo.plots.{method}.report").page(result)
    return render(page, result, wording)


def report(result: xr.Dataset, path: Location, *, overwrite: bool = False) -> None:
    """Write one HTML file that explains and draws a result. It opens without a network."""
    html = report_html(result)
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(html, "utf-8")
