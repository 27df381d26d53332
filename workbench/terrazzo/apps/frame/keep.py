"""The Keep view: download a result, its tables, report and figures, and copy its Python."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import panel as pn
import xarray as xr

from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import button, column, grid, row
from terrazzo.apps.widgets.downloads import Download
from terrazzo.apps.widgets.figures import Figures
from terrazzo.apps.widgets.qupath import ImageScale
from terrazzo.apps.widgets.text import Text, heading
from terrazzo.outputs import File, View
from terrazzo.plots.page import Page
from terrazzo.plots.reports import result_files

_LINE_LENGTH = 88


def call(function: str, /, *arguments: str, **options: Any) -> str:
    """Write a Python call. Arguments are code already; options are values, left out if None."""
    parts = [*arguments]
    parts += [f"{name}={value!r}" for name, value in options.items() if value is not None]
    line = f"{function}({', '.join(parts)})"
    if len(line) <= _LINE_LENGTH:
        return line
    return "".join([f"{function}(\n", *(f"    {part},\n" for part in parts), ")"])


class Keep(pn.viewable.Viewer):
    """`terrazzo.apps.frame.page.MethodPage` adds this as every page's last tab."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._files: Callable[..., dict[str, File]]
        self._report: Callable[[], Page]
        self._abouts: dict[str, Text] = {}
        self.code = ""
        self.figures = Figures(tasks, lambda: self._report())
        self.scale = ImageScale()
        self._rows, self._code = column(), Text()
        self._copy = button("Copy", lambda: None, width=110)
        self._copy.js_on_click(
            args={"button": self._copy},
            code="navigator.clipboard.writeText(button.tags[0])",
        )
        self._empty = Text("When a run has ended or is stopped, its files are here.")
        halves = grid(
            column(heading("Download"), self._rows, self.scale),
            column(heading("The Python that repeats this run"), self._code, self._copy),
            least=420,
        )
        self._full = column(halves, visible=False)  # a grid's own style would override `visible`

    def show(self, result: xr.Dataset, view: View, report: Callable[[], Page], code: str) -> None:
        self._files = partial(result_files, result, report, **view)
        self._report = report
        files = self._files()
        if list(files) != list(self._abouts):
            self._list_files(files)
        for name, file in files.items():
            self._abouts[name].say(file.about)
        for_qupath = any(".geojson" in name for name in files)
        self.scale.ask(result, outlined=for_qupath and result.attrs.get("kind") != "regions")
        self._code.code(code)
        self.code, self._copy.tags = code, [code]
        self._empty.pane.visible, self._full.visible = False, True

    def hide(self) -> None:
        self._empty.pane.visible, self._full.visible = True, False

    def _list_files(self, files: Mapping[str, File]) -> None:
        self._abouts = {name: Text(look="hint", align="center") for name in files}
        rows = [
            row(Download(self._tasks, name, partial(self.content, name), width=190), about)
            for name, about in self._abouts.items()
        ]
        rows.insert(1, self.figures)
        self._rows.objects = rows

    def content(self, name: str) -> bytes:
        """Make one of the files."""
        return self._files(placing=self.scale.options())[name].content()

    def __panel__(self) -> pn.Column:
        return column(self._empty, self._full)
