"""Buttons that make a file on another thread, and have the browser save it."""

import base64
from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn

from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import button, icon
from terrazzo.apps.widgets.scripts import Saver


class Download(pn.viewable.Viewer):
    """A button that sends the bytes of `make()` as `filename`."""

    def __init__(
        self, tasks: Tasks, filename: str, make: Callable[[], bytes], **options: Any
    ) -> None:
        super().__init__()
        self._tasks, self._filename, self._make, self._saver = tasks, filename, make, Saver()
        # Only when idle, so that the file shows the last change of a control.
        press = partial(tasks.when_idle, self._send)
        look = {"icon": icon("save"), "sx": {"justifyContent": "flex-start"}}
        self._layout = pn.Row(button(filename, press, **look | options), self._saver)

    def _send(self) -> None:
        def encoded() -> dict[str, str]:
            return {"name": self._filename, "content": base64.b64encode(self._make()).decode()}

        self._tasks.submit(f"Making {self._filename}", encoded, self._saver.send)

    def __panel__(self) -> pn.Row:
        return self._layout
