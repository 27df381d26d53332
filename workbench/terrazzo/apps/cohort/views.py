"""The Cohort page's views: the report's own sections, in tabs, around the visitor's chosen pair."""

from collections.abc import Callable
from functools import partial
from itertools import combinations, combinations_with_replacement
from typing import Any, NamedTuple

import xarray as xr

from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import Edits, column, grid, offer, plot, row, select
from terrazzo.apps.widgets.text import Text, heading, hint
from terrazzo.cohort import parts, wording
from terrazzo.cohort.overview import Shown, Tests, pair_measures, settled, tests_of
from terrazzo.plots.cohort import report
from terrazzo.plots.cohort.pairs import PairExplorer
from terrazzo.plots.page import Section
from terrazzo.potts.wording import REGION_NAMES

FINDINGS, THETA = "Findings", "θ by image"
_LEADING, _WHOLE = "The leading pair", REGION_NAMES["whole"]
_WIDTH = 1000  # of a view, on a laptop
_LATER = "This appears as a run gets that far."


class Drawing(NamedTuple):
    """All that is slow to make, which is therefore made off the page's thread."""

    study: xr.Dataset
    tests: Tests
    sentences: list[str]
    pairs: PairExplorer | None
    shares: list[Section]
    outcomes: list[Section]

    @classmethod
    def of(cls, study: xr.Dataset, wanted: Shown) -> "Drawing":
        shown = settled(study, tests := tests_of(study), wanted)
        return cls(
            study,
            tests,
            wording.findings(study, tests),
            shown and PairExplorer(study, tests, shown),
            report.share_sections(study, tests, _WIDTH),
            report.outcome_sections(study, tests),
        )


class Views:
    """`wanted` is what the visitor has chosen, and outlasts each drawing.

    Args:
        tasks: The page's.
        on_choice: Is called when other plots are shown.
        redraw: Has the page make a new `Drawing`.
    """

    def __init__(
        self, tasks: Tasks, on_choice: Callable[[], None], redraw: Callable[[], None]
    ) -> None:
        self._tasks, self._on_choice, self._redraw = tasks, on_choice, redraw
        self.wanted, self._edits, self._following = Shown(), Edits(), True
        self.drawing: Drawing | None = None
        self._pairs: dict[str, tuple[str, str]] = {}
        self._theta_open = False
        self._theta_of: object = None
        self.pair = select("Classes", {}, None)
        self.region = select("θ in the", {}, None)
        self._offer_choices([], [])
        self._edits.watch(self._pick_pair, self.pair)
        self._edits.watch(self._pick_region, self.region)
        self.pickers = row(self.pair, self.region, max_width=760, margin=(6, 0, 0, 0))
        self.facts, self.findings, self._about, self._explorer = Text(), Text(), hint(), plot()
        self.outcomes, self._shares, self._theta, self._notes = (column() for _ in range(4))
        self.tabs = {
            FINDINGS: column(self.facts, self.findings, self.pickers, self._about, self._explorer),
            "Shares and niches": self._shares,
            "Outcomes": self.outcomes,
            THETA: column(hint(f"Choose the pair and the region under {FINDINGS}."), self._theta),
        }
        self.notes = {"Notes": self._notes}

    @property
    def shown(self) -> Shown | None:
        return self.drawing.pairs.shown if self.drawing and self.drawing.pairs else None

    def blank(self, *paragraphs: str) -> None:
        self.drawing, self._explorer.object, self.pickers.visible = None, None, False
        self.findings.say(*paragraphs)
        self._about.say()
        for view in self.outcomes, self._shares, self._theta, self._notes:
            view.objects = [Text(_LATER)]

    def show(self, drawing: Drawing, no_outcomes: str) -> None:
        self.drawing, study, pairs = drawing, drawing.study, drawing.pairs
        self.facts.facts(wording.facts(study))
        self.findings.say(*drawing.sentences)
        self._about.say(report.pair_section(study, pairs).text)
        self.pickers.visible = pairs is not None
        if pairs is not None:
            pairing = (
                combinations_with_replacement if parts.has(study, "neighbours") else combinations
            )
            regions = [region for measure, region in pair_measures(study) if measure == "theta"]
            self._offer_choices(list(pairing(pairs.classes, 2)), regions)
            self._follow_wishes()  # which may have changed since the drawing was begun
            pairs.watch(partial(self._clicked, pairs))
        self._explorer.object = pairs and pairs.layout
        self._shares.objects = _laid_out(drawing.shares) or [Text("None of these was asked for.")]
        self.outcomes.objects = _laid_out(drawing.outcomes) or [Text(no_outcomes)]
        self._notes.objects = _laid_out(report.account_sections(study)) or [
            Text("Nothing was assumed or left out.")
        ]
        self._draw_theta()

    def open_tab(self, title: str) -> None:
        self._theta_open = title == THETA
        self._draw_theta()

    def _offer_choices(self, pairs: list[tuple[str, ...]], regions: list[str]) -> None:
        self._pairs = {f"{first} | {second}": (first, second) for first, second in pairs}
        self._regions = {REGION_NAMES[region]: region for region in regions or ["whole"]}
        self.region.visible = len(regions) > 1
        self._show_wishes()

    def _show_wishes(self) -> None:
        wanted, region = {*(self.wanted.pair or ())}, REGION_NAMES[self.wanted.region]
        pair = next((name for name, own in self._pairs.items() if {*own} == wanted), _LEADING)
        with self._edits.muted():
            offer(self.pair, [_LEADING, *self._pairs], pair)
            offer(self.region, [*self._regions], region if region in self._regions else _WHOLE)

    def _pick_pair(self) -> None:
        pair = self._pairs.get(self.pair.value)
        wanted = self.wanted._replace(pair=pair) if pair else Shown(region=self.wanted.region)
        # A class has no θ with itself, so the newer of two such choices stands.
        if wanted.is_of_one_class and (wanted.measure == "theta" or wanted.region != "whole"):
            wanted = Shown(pair, against=wanted.against)
        self._wish(wanted)

    def _pick_region(self) -> None:
        pair = None if self.wanted.is_of_one_class else self.wanted.pair
        self._wish(Shown(pair, "theta", self._regions[self.region.value]))

    def _wish(self, wanted: Shown) -> None:
        self.wanted = wanted
        self._show_wishes()
        self._follow_wishes()
        self._draw_theta()
        self._on_choice()

    def _follow_wishes(self) -> None:
        if (drawing := self.drawing) is None or drawing.pairs is None:
            return
        shown = settled(drawing.study, drawing.tests, self.wanted)
        if shown is None or not {*(shown.pair or ())} <= {*drawing.pairs.classes}:
            self._redraw()
        elif shown != drawing.pairs.shown:
            self._following = False
            try:
                drawing.pairs.choose(shown)
            finally:
                self._following = True

    def _clicked(self, pairs: PairExplorer) -> None:
        if self._following and self.drawing and self.drawing.pairs is pairs:
            self.wanted = pairs.shown
            self._show_wishes()
            self._on_choice()

    def _draw_theta(self) -> None:
        """These plots are many, so they wait until their tab is open."""
        if not self._theta_open or (drawing := self.drawing) is None:
            return
        if (subject := (drawing.pairs, shown := self.shown)) == self._theta_of:
            return

        def lay_out(sections: list[Section]) -> None:
            if self.drawing is drawing:
                lacking = report.pair_section(drawing.study, None).text
                self._theta.objects, self._theta_of = (
                    _laid_out(sections) or [Text(lacking)],
                    subject,
                )

        self._tasks.submit(
            "Drawing θ", partial(report.theta_sections, drawing.study, shown, 1), lay_out
        )


def _laid_out(sections: list[Section]) -> list[Any]:
    laid: list[Any] = []
    for section in sections:
        laid += [heading(section.title), hint(section.text)]
        if section.figures:
            laid.append(
                grid(*map(plot, section.figures), least=440 if section.columns > 1 else 300)
            )
        if section.table is not None:
            laid.append(Text().table(section.table))
    return laid
