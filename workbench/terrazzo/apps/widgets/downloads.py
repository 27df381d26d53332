"""Buttons that make a file on another thread, and have the browser save it."""

import base64
from collections.abc import Callable
from typing import Any

import pandas as pd
import panel_material_ui as mui

from terrazzo.apps.frame.tasks import Tasks
from terrazzo.io.tables.write import csv_bytes


def table_bytes(make: Callable[[], pd.DataFrame]) -> bytes:
    return csv_bytes(make())


class SaveButton(mui.FileDownload):
    """A button that calls `action()`, which sooner or later should `send` a file."""

    data: str | None

    def __init__(
        self, tasks: Tasks, filename: str, action: Callable[[], object], **options: Any
    ) -> None:
        self._tasks, self._action = tasks, action
        usual = {
            "label": filename,
            "icon_size": "18px",
            "margin": (5, 10),
            "sx": {"justifyContent": "flex-start"},
        }
        super().__init__(filename=filename, **usual | options)
        self.variant = "outlined"

    def send(self, make: Callable[[], bytes]) -> None:
        """Call `make()` on another thread, and have the browser save its bytes."""

        def deliver(encoded: bytes) -> None:
            self.data = f"data:application/octet-stream;base64,{encoded.decode()}"

        self.data = None  # the browser saves a file only when this changes
        self._tasks.submit(f"Making {self.filename}", lambda: base64.b64encode(make()), deliver)

    def _handle_click(self, event: object = None) -> None:
        self._tasks.when_idle(self._action)  # so that the file shows the last change of a control

    def _transfer(self) -> None:
        """The stock widget would send whichever file its `file` parameter names."""


class Download(SaveButton):
    """A button that sends the bytes of `make()` as `filename`."""

    def __init__(
        self, tasks: Tasks, filename: str, make: Callable[[], bytes], **options: Any
    ) -> None:
        super().__init__(tasks, filename, lambda: self.send(make), **options)
