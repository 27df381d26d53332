"""Download a report's figures as PNG. Only a browser can draw Bokeh, so the visitor's does."""

import base64
import io
import json
import re
import zipfile
from collections.abc import Callable

import panel as pn
from bokeh.embed import json_item
from bokeh.models import Column, Plot

from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.downloads import SaveButton
from terrazzo.apps.widgets.scripts import Painter
from terrazzo.errors import InputError
from terrazzo.plots.page import Page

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
    for section in page.sections:
        for figure in section.figures:
            width = min(_PAGE_WIDTH // section.columns, _WIDEST)
            figure.update(width=width, sizing_mode=None)
            title = section.title
            if isinstance(figure, Plot):
                figure.toolbar_location = None
                title = getattr(figure.title.text, "text", figure.title.text) or title
            words = re.findall("[a-z0-9]+", title.lower().replace("θ", "theta"))
            names.append("-".join([f"{len(names) + 1:02}", *words])[:60] + ".png")
    if not names:
        raise InputError("This result has no figures.")
    column = Column(children=[figure for section in page.sections for figure in section.figures])
    return names, json.dumps(json_item(column))


def _zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, picture in files.items():
            archive.writestr(name, picture)
    return content.getvalue()
