"""What the Niches page draws: the cells, the lattice as it settles, and a result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import xarray as xr
from bokeh.models import LayoutDOM

from terrazzo.apps.niches.data import Cells
from terrazzo.apps.widgets.controls import column, grid, plot
from terrazzo.apps.widgets.text import Text, heading, hint
from terrazzo.errors import counted
from terrazzo.niches import wording
from terrazzo.plots.maps import cell_map
from terrazzo.plots.niches.maps import Gallery, explorer, gallery
from terrazzo.plots.niches.report import GUIDE, account_sections, detail_sections
from terrazzo.plots.niches.sheet import Sheet, lay_out
from terrazzo.plots.page import Section

_SIZE = {"width": 1000, "height": 400}  # what a laptop leaves
_NAMED_CLASSES = 12


class Drawing(NamedTuple):
    """All that is slow in showing a result, which another thread makes."""

    found: xr.Dataset
    maps: LayoutDOM
    details: list[Section]
    accounts: list[Section]


def live_sheet(found: xr.Dataset) -> Sheet:
    return lay_out(found, live=True, **_SIZE)


def drawing(found: xr.Dataset) -> Drawing:
    maps = (explorer if found.sizes["niche"] > 1 else gallery)(found, **_SIZE)
    return Drawing(found, maps, detail_sections(found), account_sections(found))


class Views:
    def __init__(self) -> None:
        self._facts, self.findings, self._key, self._clicks = Text(), Text(), Text(), hint()
        self.live, self.figure = Gallery(), plot()
        self._settling = column(self._key, plot(self.live.figure), visible=False)
        self.maps = column(self._facts, self.findings, self._settling, self.figure, self._clicks)
        self.details, self.notes = column(), column()

    def preview(self, now: Cells, remarks: Sequence[str]) -> None:
        assert now.survey is not None
        assert now.first is not None
        assert now.first.cells is not None
        entries, classes = now.survey.entries, now.survey.classes
        few = len(classes) <= _NAMED_CLASSES
        self._facts.facts(
            {
                "Images": f"{sum(not entry.fault for entry in entries):,}",
                "Cells": f"{sum(sum(entry.counts.values()) for entry in entries):,}",
                "Classes": ", ".join(classes) if few else str(len(classes)),
            }
        )
        cells = cell_map(now.first.cells, classes=classes, height=_SIZE["height"])
        if len(entries) > 1:
            cells.title.text.text = (
                f"{now.first.name}: the first of {counted(len(entries), 'image')}"
            )
        cells.max_width = 760
        self._put(cells, "A niche is a kind of tissue, with its own mix of classes, that recurs.")
        self.notes.objects = [Text(*remarks)]

    def settle(self, found: xr.Dataset, sheet: Sheet) -> None:
        if not self._settling.visible:
            self._put(None)
            self._settling.visible = True
        self._key.key(list(map(str, found["niche"].values)), list(found["niche_colour"].values))
        self.live.show(found, sheet)

    def show(self, drawn: Drawing) -> None:
        self._facts.facts(wording.facts(drawn.found))
        self._put(drawn.maps, *wording.describe(drawn.found))
        self._clicks.say(GUIDE * (drawn.found.sizes["niche"] > 1))
        self.details.objects = _parts(drawn.details) or [Text("One niche has no more to show.")]
        self.notes.objects = _parts(drawn.accounts) or [Text("Nothing was assumed or left out.")]

    def _put(self, figure: Any, *sentences: str) -> None:
        self._settling.visible, self.figure.visible = False, figure is not None
        self.figure.object = figure
        self.findings.say(*sentences)
        self._clicks.say()
        self.details.objects = [Text("This appears when a run has ended or is stopped.")]


def _parts(sections: Sequence[Section]) -> list[Any]:
    parts: list[Any] = []
    for section in sections:
        parts += heading(section.title), hint(section.text)
        if section.figures:
            parts.append(grid(*map(plot, section.figures), least=460, max_width=1300))
        if section.table is not None:
            parts.append(Text().table(section.table))
    return parts
