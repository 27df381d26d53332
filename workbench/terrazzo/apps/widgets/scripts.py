"""Components that run a script of ours in the browser, for what no stock widget does.

Panel documents `_esm` and `_send_msg` for subclasses. Hear from a script by `on_msg`.
"""

from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from terrazzo.plots.style import ACCENT, FONT

# The style of what would mislead once the server is gone, such as a run's progress.
WHILE_CONNECTED = {"display": "var(--while-connected, flex)"}


def _beside(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


class Saver(JSComponent):
    """Takes a file's `name` and its `content` in base 64, and has the browser save it."""

    _esm = _beside("downloads.js")

    def __init__(self) -> None:
        super().__init__(width=0, height=0, margin=0)

    def send(self, message: Any) -> None:
        self._send_msg(message)


class Lifeline(JSComponent):
    """Says when the connection to the server is lost, which only the browser can then do."""

    font = param.String(FONT)

    _esm = _beside("lifeline.js")

    def __init__(self) -> None:
        super().__init__(width=0, height=0, margin=0)


class Sender(JSComponent):
    """A button that sends the chosen `files` as names and sizes, and then each `chunk` of them.

    Material's own can lose a file that is chosen soon after another, and hides its refusals.
    """

    label = param.String()
    multiple = param.Boolean()
    limit = param.Integer(doc="Of files with more bytes than this, only the sizes are sent.")
    busy = param.Boolean()

    _esm = _beside("uploads.js")

    def __init__(self, **options: Any) -> None:
        look = f":host {{ --accent: {ACCENT}; --font: {FONT}; }}\n{_beside('uploads.css')}"
        super().__init__(stylesheets=[look], sizing_mode="stretch_width", margin=(5, 10), **options)
