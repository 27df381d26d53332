"""What the operator allows, and the line in which visitors' runs wait their turn.

The limits are environment variables, so that `terrazzo serve`, `panel serve` and a notebook all
obey the same ones.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FOLDER, MAX_RUNS, MAX_UPLOAD = "TERRAZZO_FOLDER", "TERRAZZO_MAX_RUNS", "TERRAZZO_MAX_UPLOAD_MB"
DEFAULT_MAX_RUNS, DEFAULT_MAX_UPLOAD = 2, 200.0
_PATIENCE_SECONDS = 0.05


def folder() -> Path | None:
    """The one folder whose files visitors may open."""
    return Path(os.environ[FOLDER]).expanduser().resolve() if os.environ.get(FOLDER) else None


def max_runs() -> int:
    return int(os.environ.get(MAX_RUNS, DEFAULT_MAX_RUNS))


def max_upload_bytes() -> int:
    return int(1e6 * float(os.environ.get(MAX_UPLOAD, DEFAULT_MAX_UPLOAD)))


class Line:
    """First come, first served. A run's ticket is the event that calls it off."""

    def __init__(self) -> None:
        self._tickets: list[threading.Event] = []

    def place(self, ticket: threading.Event) -> int:
        """1 for the next to start, and so on; 0 for a run that is not waiting."""
        waiting = self._tickets[max_runs() :]
        return waiting.index(ticket) + 1 if ticket in waiting else 0

    def join(self, ticket: threading.Event) -> None:
        """Take the last place. The ticket must then be given to `turn`."""
        self._tickets.append(ticket)

    @contextmanager
    def turn(self, ticket: threading.Event) -> Iterator[None]:
        """Wait until there is room or the run is called off, and hold the place meanwhile."""
        try:
            while self.place(ticket) and not ticket.wait(_PATIENCE_SECONDS):
                pass
            yield
        finally:
            self._tickets.remove(ticket)


LINE = Line()
