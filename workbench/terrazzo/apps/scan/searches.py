"""The searches side by side, on the same data."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import panel as pn
import xarray as xr

from terrazzo.apps.frame.hosting import LINE
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import button, column, plot, row
from terrazzo.apps.widgets.text import Text, hint
from terrazzo.errors import InputError
from terrazzo.plots.scan.maps import clusters
from terrazzo.run import Run
from terrazzo.scan.wording import SEARCH_NAMES, summary_text

REPLICATES = 99
_COMPARED = "multiscale", "circular", "uls", "connected-tree", "tree"
_ACROSS = 3


class Searches(pn.viewable.Viewer):
    """`starter` reads the controls, and gives a function that starts a scan with given options."""

    def __init__(
        self,
        tasks: Tasks,
        starter: Callable[[], Callable[..., Run]],
        worded: Callable[[InputError], str],
    ) -> None:
        super().__init__()
        self._tasks, self._starter, self._called_off = tasks, starter, threading.Event()
        self._worded = worded
        self.results: dict[str, xr.Dataset] = {}
        self._maps, self._table, self._refusals = column(), Text(), hint()
        advice = (
            f"Each search's best cluster, tested with {REPLICATES} replicates. Choose a search "
            "before you look: the smallest of several p-values is not a p-value."
        )
        start = button("Compare searches", self.compare, width=170)
        top = row(start, column(hint(advice), align="center"))
        self._layout = column(top, self._table, self._refusals, self._maps)

    def compare(self) -> None:
        with self._tasks.guard():
            self.clear()
            work = partial(_run_all, self._starter(), self._called_off)
            self._tasks.submit(
                "Comparing the searches", work, partial(self._show, self._called_off)
            )

    def close(self) -> None:
        self._called_off.set()

    def clear(self) -> None:
        self.close()
        self._called_off, self.results = threading.Event(), {}
        self._maps.objects = []
        self._table.say()
        self._refusals.say()

    def _show(self, called_off: threading.Event, found: dict[str, Any]) -> None:
        if called_off.is_set():
            return
        self.results = {name: one for name, one in found.items() if isinstance(one, xr.Dataset)}
        refusals = (self._worded(one) for one in found.values() if isinstance(one, InputError))
        self._refusals.say(*dict.fromkeys(refusals))
        if not self.results:
            return
        rows = {name: summary_text(result) for name, result in self.results.items()}
        table = pd.concat(rows, names=["Search"]).reset_index(level=0)
        self._table.table(table.drop(columns=["Rank", "Regions", "x", "y"], errors="ignore"))
        maps = [
            plot(clusters(result, title=name, height=230, key=False))
            for name, result in self.results.items()
        ]
        maps += [pn.Spacer(sizing_mode="stretch_width") for _ in range(-len(maps) % _ACROSS)]
        self._maps.objects = [row(*maps[at : at + _ACROSS]) for at in range(0, len(maps), _ACROSS)]

    def __panel__(self) -> pn.Column:
        return self._layout


def _run_all(start: Callable[..., Run], called_off: threading.Event) -> dict[str, Any]:
    """Return each search's result, or why it cannot be run."""
    found: dict[str, Any] = {}
    LINE.join(called_off)
    with LINE.turn(called_off):
        for search in _COMPARED:
            if called_off.is_set():
                break
            name = SEARCH_NAMES[search].capitalize()
            try:
                run = start(search=search, replicates=REPLICATES, max_clusters=1)
                while not (run.done or called_off.wait(0.02)):
                    pass
                found[name] = run.stop()
            except InputError as error:
                found[name] = error
    return found
