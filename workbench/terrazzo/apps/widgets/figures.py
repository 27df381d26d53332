"""Download a report's figures as PNG. Only a browser can draw Bokeh, so the visitor's does."""

import base64
import io
import json
import re
import zipfile
from collections.abc import Callable
from typing import Any

import panel as pn
from bokeh.embed import json_item
from bokeh.models import Column, Plot, Row, Tabs

from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.downloads import SaveButton
from terrazzo.apps.widgets.scripts import Painter
from terrazzo.errors import InputError
from terrazzo.plots.page import FOR_PRINT, Page

_PAGE_WIDTH, _WIDEST = 1260, 900


class Figures(pn.viewable.Viewer):
    """The button for figures.zip."""

    def __init__(self, tasks: Tasks, report: Callable[[], Page]) -> None:
        super().__init__()
        self._tasks, self._report = tasks, report
        self._names: list[str] = []
        self._pictures: list[bytes] = []
        self._painter = Painter()
        self._painter.on_msg(lambda event: self._receive(event.data))
        self._button = SaveButton(tasks, "figures.zip", self._ask, width=190)

    def _ask(self) -> None:
        self._tasks.submit("Drawing the figures", lambda: _laid_out(self._report()), self._paint)

    def _paint(self, figures: tuple[list[str], str]) -> None:
        self._names, self._pictures = figures[0], []
        self._painter.send(figures[1])

    def _receive(self, url: str) -> None:
        if len(self._pictures) < len(self._names):
            self._pictures.append(base64.b64decode(url.partition(",")[2]))
            if len(self._pictures) == len(self._names):
                files = dict(zip(self._names, self._pictures, strict=True))
                self._button.send(lambda: _zipped(files))

    def __panel__(self) -> pn.Row:
        return pn.Row(self._button, self._painter)


def _laid_out(page: Page) -> tuple[list[str], str]:
    """The file names of the report's figures, and the figures as JSON."""
    names: list[str] = []
    plots: list[Plot] = []
    for section in page.sections:
        for whole in section.figures:
            for plot in _plots(whole):
                width = min(_PAGE_WIDTH // (section.columns if plot is whole else 2), _WIDEST)
                plot.update(width=plot.max_width or width, sizing_mode=None, toolbar_location=None)
                title = getattr(plot.title.text, "text", plot.title.text) or section.title
                words = re.findall("[a-z0-9]+", title.lower().replace("θ", "theta"))
                names.append("-".join([f"{len(names) + 1:02}", *words])[:60] + ".png")
                plots.append(plot)
                for line in plot.above:
                    line.visible = line.visible or FOR_PRINT in line.tags
    if not names:
        raise InputError("This result has no figures.")
    return names, json.dumps(json_item(Column(children=list(plots))))


def _plots(part: Any) -> list[Plot]:
    """The plots that a layout opens with. One in a closed tab would never be painted."""
    if not part.visible:
        return []
    if isinstance(part, Plot):
        return [part]
    if isinstance(part, Tabs):
        return _plots(part.tabs[part.active].child)
    children = part.children if isinstance(part, Row | Column) else []
    return [plot for child in children for plot in _plots(child)]


def _zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, picture in files.items():
            archive.writestr(name, picture)
    return content.getvalue()
