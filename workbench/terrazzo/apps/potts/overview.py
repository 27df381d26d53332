"""The first view: linked maps, the threshold, the player, the findings and a trace."""

from collections.abc import Callable, Mapping
from typing import Any

import panel_material_ui as mui
import xarray as xr

from terrazzo import potts
from terrazzo.apps.widgets.controls import Edits, column, grid, plot, reveal, row
from terrazzo.apps.widgets.text import Text
from terrazzo.io.results import image_fact
from terrazzo.plots.draws import Trace
from terrazzo.plots.potts.tissue import CROWDING, MOST_CROWDED, TissueMaps
from terrazzo.plots.style import PROBABILITY
from terrazzo.potts.binning import Tissue
from terrazzo.potts.estimability import lack_of_structure
from terrazzo.potts.summaries import has_outline
from terrazzo.potts.wording import describe_lattice, facts, outline_rule

MAP_HEIGHT = 280
# With their axes, the maps take the window's spare height, as far as their width can use it.
_FITTED_HEIGHT = "clamp(350px, min(100vh - 418px, 34vw), 900px)"
_RULES = {"Probability": "cut", "FDR": "fdr"}
_USUAL = {"cut": 0.5, "fdr": 0.05}
_WELCOME = (
    "Terrazzo finds which classes of cell mix and which keep apart, and where in the tissue.",
    "It lays a lattice over the cells, and gives each site a hidden class. From neighbouring sites "
    "it learns an interaction θ for each pair of classes: one inside an area of interest, where "
    "the classes are most intermixed, and one in the background.",
    "Drag a map to pan, and hold Ctrl and scroll to zoom: all three follow. Hover for values.",
)


class Overview:
    """`redrawn()` is called after a control has changed a plot."""

    def __init__(self, redrawn: Callable[[], None]) -> None:
        self._redrawn = redrawn
        self._result: xr.Dataset | None = None
        self._edits = Edits()
        self.maps: TissueMaps
        self._panes = [plot(margin=0, styles={"height": _FITTED_HEIGHT}) for _ in range(3)]
        self._facts, self._key, self._scale = Text(margin=(0, 10)), Text(), Text()
        self.findings = Text()
        self._trace = Trace(label="", height=74)
        self._trace_pane = plot(self._trace.figure, width=330, sizing_mode=None)
        self._trace.figure.xaxis.axis_label = None
        self._trace.figure.update(sizing_mode=None, width=330, toolbar_location=None)

        self.rule = mui.RadioButtonGroup(
            label="",
            options=_RULES,
            value="cut",
            size="small",
            margin=(4, 0, 4, 10),
            align="center",
        )
        self._outline = Text(look="hint", margin=(0, 14))
        self.threshold = mui.FloatSlider(
            label="",
            start=0.01,
            end=0.99,
            step=0.01,
            value=0.5,
            show_value=False,
            size="small",
            sizing_mode="stretch_width",
            margin=(0, 14),
        )
        self.player = mui.Player(
            start=0,
            end=1,
            value=1,
            interval=200,
            variant="minimal",
            size="small",
            show_value=False,
            show_loop_controls=False,
            sizing_mode="stretch_width",
            width=None,
            margin=(0, 10),
        )
        self._edits.watch(self._change_rule, self.rule)
        self._edits.watch(self._steer, self.threshold, self.player)
        replay = Text("Replay", look="hint", width=50, sizing_mode=None, align="center")
        self._player_row = row(replay, self.player, align="center")
        self._threshold_row = row(self.rule, column(self._outline, self.threshold), align="center")
        self._controls = row(self._player_row, self._threshold_row)
        self.layout = column(
            self._facts,
            grid(*self._panes),
            row(self._key, column(self._scale, width=330, sizing_mode=None)),
            self._controls,
            row(self.findings, self._trace_pane),
        )

    @property
    def cut(self) -> dict[str, float]:
        """The option of `terrazzo.potts.aoi` that the threshold stands for."""
        return {self.rule.value: round(self.threshold.value, 2)}

    def use(self, maps: TissueMaps) -> None:
        self.maps = maps
        for pane, figure in zip(self._panes, maps.figures, strict=True):
            figure.frame_height = None
            pane.object = figure
        self._key.key(*maps.key)

    def preview(self, tissue: Tissue) -> None:
        self._result = None
        self.maps.preview(tissue)
        lattice, unit = tissue.lattice, str(tissue.frame["unit"])
        self._facts.facts(
            {
                "Cells": tissue.describe(),
                "Lattice": describe_lattice(lattice.shape, lattice.spacing, unit),
            }
        )
        self._scale.scale("Cells in a square: 1", CROWDING[::4], f"{MOST_CROWDED}+")
        self.findings.say(*_WELCOME)
        self._offer_results(shown=False)

    def show(self, result: xr.Dataset, sentences: list[str]) -> None:
        running, has_aoi = result.attrs["status"] == "running", "aoi_probability" in result
        if not running or self._result is None or self._result.attrs["status"] != "running":
            last = max(result.sizes["snapshot"], 1)
            with self._edits.muted():
                self.player.param.update(direction=0, end=last, value=last, disabled=running)
            self._facts.facts(image_fact(result) | facts(result))
            self._scale.scale("Probability 0", PROBABILITY[::8], "1")
            self._scale.pane.visible = self._threshold_row.visible = has_aoi
            self._offer_results(shown=True)
        self._result = result
        self._draw()
        self.findings.say(*sentences or ["The findings appear after the first iterations."])
        if has_aoi:
            share = 100 * result["aoi_size"] / int(result["tissue"].sum())
            self._trace.show(share, "Area of interest, % of tissue, by iteration")
        else:
            name = "d" if "d" in result else "structure"
            self._trace.show(result[name], "How closely cells follow sites, by iteration")

    def _draw(self) -> None:
        if (result := self._result) is None:
            return
        replaying = not self.player.disabled and self.player.value < result.sizes["snapshot"]
        options: Mapping[str, Any] = self.cut
        self.maps.show(result, snapshot=self.player.value if replaying else None, **options)
        label = f"Outline: {outline_rule(**options)}"
        if "aoi_probability" in result and result.attrs["status"] != "running":
            share = float(potts.aoi(result, **options).sum() / result["tissue"].sum())
            label += f", {share:.0%} of the tissue"
            if not has_outline(result):
                why = (
                    "there is no structure" if lack_of_structure(result) else "the chains disagree"
                )
                label = f"No outline, since {why}"
        self._outline.say(label)

    def _offer_results(self, *, shown: bool) -> None:
        reveal(self._controls, shown=shown)
        # It keeps its room, since a plot that is laid out with none may stay blank.
        self._trace_pane.styles = {"visibility": "inherit" if shown else "hidden"}

    def _change_rule(self) -> None:
        with self._edits.muted():
            self.threshold.value = _USUAL[self.rule.value]
        self._steer()

    def _steer(self) -> None:
        self._draw()
        self._redrawn()
