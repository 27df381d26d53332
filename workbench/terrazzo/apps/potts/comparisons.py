"""The views that set a run beside another, and beside a simulation's truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import panel_material_ui as mui
import xarray as xr
from bokeh.models import ColumnDataSource

from terrazzo import potts
from terrazzo.apps.frame.runner import Watcher
from terrazzo.apps.potts.choice import Choice
from terrazzo.apps.widgets.controls import ENTRY, Edits, button, column, grid, plot, row
from terrazzo.apps.widgets.text import Text, hint
from terrazzo.plots.maps import outline
from terrazzo.plots.potts.hidden import AoiMap, ClassMap
from terrazzo.plots.potts.intervals import intervals, roc
from terrazzo.potts.estimability import lack_of_structure

_HEIGHT = 290
_TRUE_OUTLINE = "#00c2a0"
_SCORES = {
    "auc": "AUC",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "spin_accuracy": "Hidden classes right",
    "baseline_accuracy": "By a vote of the nearest cells",
}


@dataclass(frozen=True, eq=False)
class Kept:
    """A run that has ended."""

    number: int
    result: xr.Dataset
    table: pd.DataFrame
    choice: Choice
    stopped: Watcher | None  # to continue it

    @property
    def label(self) -> str:
        model = "default" if "structure" in self.result else "published"
        spacing = self.result.attrs["spacing_x"]
        return f"Run {self.number}: {model}, spacing {spacing:.3g}, {self.choice.data.name}"


def _map(result: xr.Dataset, title: str, like: Any = None) -> Any:
    has_aoi = "aoi_probability" in result
    drawn = (AoiMap if has_aoi else ClassMap)(result, like=like, height=_HEIGHT)
    drawn.figure.title.text.text = f"{title}: {'area of interest' if has_aoi else 'hidden classes'}"
    if lack_of_structure(result):
        drawn.clear()
        drawn.figure.title.text.text = f"{title}: no spatial structure"
    drawn.figure.min_width = 200
    return drawn.figure


class Compare:
    """`reruns` are buttons, by label, that start a run to compare with."""

    def __init__(self, reruns: Mapping[str, Callable[[], None]]) -> None:
        self._runs: dict[str, Kept] = {}
        self._drawn: tuple[Kept, ...] = ()
        self._edits = Edits()
        self.choices = [mui.Select(label=label, **ENTRY) for label in ("First", "Second")]
        self._edits.watch(self.draw, *self.choices)
        self._figures, self.remarks = grid(least=500), Text(look="hint")
        self._full = column(row(*self.choices), self._figures, self.remarks, visible=False)
        self._empty = Text(
            "Two runs show here side by side. Run once, change a setting, and run again."
        )
        buttons = (button(*rerun) for rerun in reruns.items())
        self.layout = column(self._empty, self._full, row(*buttons))

    def offer(self, runs: list[Kept]) -> None:
        """List the runs, and choose the last two."""
        self._runs = {run.label: run for run in runs}
        if len(runs) > 1:
            with self._edits.muted():
                for choice, run in zip(self.choices, runs[-2:], strict=True):
                    choice.param.update(options=list(self._runs), value=run.label)

    def draw(self) -> None:
        if len(self._runs) < 2:
            return
        first, second = pair = tuple(self._runs[choice.value] for choice in self.choices)
        if pair == self._drawn:
            return
        self._drawn = pair
        same_cells = first.result.attrs["input_hash"] == second.result.attrs["input_hash"]
        left = _map(first.result, f"Run {first.number}")
        right = _map(second.result, f"Run {second.number}", left if same_cells else None)
        thetas = intervals({f"Run {run.number}": run.table for run in pair}, height=_HEIGHT)
        self._figures.objects = [row(plot(left, margin=0), plot(right, margin=0)), plot(thetas)]
        remarks = [f"Run {run.number}: {run.result.attrs['verdict']}" for run in pair]
        if first.result.attrs["spacing_x"] != second.result.attrs["spacing_x"]:
            remarks.append(
                "θ depends on the spacing, so compare its signs and order, not its size."
            )
        self.remarks.say(*remarks)
        self._empty.pane.visible, self._full.visible = False, True


class Truth:
    def __init__(self) -> None:
        self._drawn: Kept | None = None
        self.scores, self._figures, self._about = Text(), grid(), hint()
        self.layout = column(self.scores, self._figures, self._about)

    def show(self, run: Kept | None) -> None:
        if run is None or run.choice.data.truth is None:
            self.scores.say(
                "When a run has ended or is stopped, it is scored against the truth here."
            )
            self._figures.objects = []
            self._about.say()
        elif run is not self._drawn:
            self._score(run.result, run.choice.data.truth)
        self._drawn = run

    def _score(self, result: xr.Dataset, truth: xr.Dataset) -> None:
        scores = potts.recovery(result, truth)
        self.scores.facts(
            {label: f"{scores[key]:.2f}" for key, label in _SCORES.items() if key in scores}
        )
        found = _map(result, "Fit")
        border = outline(truth["aoi"].values, truth["y"].values, truth["x"].values)
        source = ColumnDataSource(border)
        found.segment("x0", "y0", "x1", "y1", source=source, color=_TRUE_OUTLINE, line_width=2)
        figures = [found, intervals({"fit": potts.compare_theta(result, truth)}, height=_HEIGHT)]
        if "aoi_probability" in result:
            figures.insert(1, roc(potts.roc_curve(result, truth), height=_HEIGHT))
        self._figures.objects = [plot(figure) for figure in figures]
        self._about.say(
            "The green outline is the true area of interest. The true θ hold on the simulation's "
            "own lattice, which a run uses when the spacing is left empty."
        )
