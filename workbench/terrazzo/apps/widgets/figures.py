"""Download a report's figures for print, as `terrazzo.save_figures` writes them."""

import io
import zipfile
from collections.abc import Callable

import panel as pn

from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import row, select
from terrazzo.apps.widgets.downloads import Download
from terrazzo.io.figures import Format
from terrazzo.plots.page import Page


class Figures(pn.viewable.Viewer):
    """The button for figures.zip, and the choice of its format."""

    def __init__(self, tasks: Tasks, report: Callable[[], Page]) -> None:
        super().__init__()
        self._report = report
        formats = {"PNG, at 600 dpi": "png", "PDF": "pdf", "SVG": "svg"}
        self.format = select("The report's figures, for print", formats, "png")
        self._button = Download(
            tasks, "figures.zip", lambda: self.content(self.format.value), width=190, align="center"
        )

    def content(self, kind: Format) -> bytes:
        from terrazzo.plots.printing.files import figure_files

        zipped = io.BytesIO()
        with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in figure_files(self._report(), kind).items():
                archive.writestr(name, content)
        return zipped.getvalue()

    def __panel__(self) -> pn.Row:
        return row(self._button, self.format)
