"""The view of θ: a matrix for each region, and the trace and density of the chosen pair."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import panel_material_ui as mui
import xarray as xr
from bokeh.models import TapTool

from terrazzo.apps.widgets.controls import ENTRY, column, grid, offer, plot, row
from terrazzo.apps.widgets.text import Text, hint
from terrazzo.plots.draws import Density, Trace
from terrazzo.plots.potts.chains import theta_draws
from terrazzo.plots.potts.interactions import matrix, redraw, squares_of
from terrazzo.potts.wording import REGION_NAMES, SIGN, signed


class Interactions:
    def __init__(self, redrawn: Callable[[], None]) -> None:
        self._redrawn = redrawn
        self._shown: tuple[xr.Dataset, pd.DataFrame] | None = None
        self._shape: object = None
        self.matrices: list[Any] = []
        self.trace, self._density = Trace(label="θ", height=110), Density(label="θ", height=110)
        self.pair = mui.Select(label="Pair", **ENTRY | {"sizing_mode": None, "width": 420})
        self.pair.param.watch(self._choose, "value")
        self.estimate, self._grid = Text(align="center"), grid(least=420)
        self._empty = Text("Run a fit to see which classes mix and which keep apart.")
        self._full = column(
            hint(f"{SIGN} Click a square to see its chains."),
            self._grid,
            row(self.pair, self.estimate, margin=(10, 0, 0, 0)),
            row(plot(self.trace.figure), plot(self._density.figure)),
            visible=False,
        )
        self.layout = column(self._empty, self._full)

    def clear(self) -> None:
        self._shown = None
        self._empty.pane.visible, self._full.visible = True, False

    def show(self, result: xr.Dataset, table: pd.DataFrame) -> None:
        names = [str(name) for name in result["cell_class"].values]
        regions = [rows for _, rows in table.groupby("region", sort=False)]
        if (names, len(regions)) != self._shape:
            self._shape, self._shown = (names, len(regions)), None
            self._build(table, regions, names)
        elif self._shown is None or table is not self._shown[1]:
            for figure, rows in zip(self.matrices, regions, strict=True):
                redraw(figure, rows, names)
        self._shown = result, table
        self._empty.pane.visible, self._full.visible = False, True
        self._draw()

    def _build(self, table: pd.DataFrame, regions: list[pd.DataFrame], names: list[str]) -> None:
        self.matrices = [matrix(rows, names) for rows in regions]
        for figure, rows in zip(self.matrices, regions, strict=True):
            figure.frame_height = max(min(figure.frame_height, 190), 16 * len(names))
            figure.add_tools(TapTool(renderers=figure.select({"name": "pairs"}), visible=False))
            squares_of(figure).selected.on_change("indices", partial(self._tap, int(rows.index[0])))
        self._grid.objects = [plot(figure) for figure in self.matrices]
        labels = (
            table["class_a"] + " | " + table["class_b"] + ", " + table["region"].map(REGION_NAMES)
        )
        first = int(table["mean"].fillna(-1e9).to_numpy().argmax())  # the pair that mixes most
        offer(self.pair, dict(zip(labels, range(len(table)), strict=True)), first)

    def _tap(self, offset: int, attribute: str, old: list[int], new: list[int]) -> None:
        if new:
            self.pair.value = offset + new[0]

    def _choose(self, _: object) -> None:
        if self._shown is not None:
            self._draw()
            self._redrawn()

    def _draw(self) -> None:
        assert self._shown is not None
        result, table = self._shown
        region, pair = divmod(self.pair.value, result.sizes["pair"])
        for index, figure in enumerate(self.matrices):
            squares_of(figure).selected.indices = [pair] * (index == region)
        draws, title = theta_draws(result, self.pair.value)
        self.trace.show(draws, title)
        self._density.show(draws, "Posterior, by chain")
        self.estimate.say(_estimate(table.iloc[self.pair.value]))


def _estimate(row: "pd.Series[Any]") -> str:
    if not row["estimable"]:
        return f"Not estimable: {row['note']}. The draws below are no finding."
    return (
        f"θ {signed(row['mean'])} (95% interval {signed(row['low'])} to {signed(row['high'])}); "
        f"R-hat {row['r_hat']:.2f}, ESS {row['ess']:,.0f}{', ' * bool(row['note'])}{row['note']}."
    )
