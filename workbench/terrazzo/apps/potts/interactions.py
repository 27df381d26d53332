"""The view of θ: a matrix for each region beside the enrichment, and the chosen pair's chains."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import panel_material_ui as mui
import xarray as xr
from bokeh.models import TapTool

from terrazzo.apps.widgets.controls import ENTRY, column, grid, grid_styles, offer, plot
from terrazzo.apps.widgets.text import Text, hint
from terrazzo.digits import signed
from terrazzo.plots.draws import Density, Trace
from terrazzo.plots.neighbours.beside import Beside
from terrazzo.plots.potts.chains import theta_draws
from terrazzo.plots.potts.interactions import matrix, redraw, squares_of
from terrazzo.plots.potts.spacings import curves
from terrazzo.potts.wording import SIGN, interval_text, region_name

_COLUMN, _HEIGHT = 420, 190  # pixels
_BEFORE = "Run a fit to see which classes mix and which keep apart. The enrichment needs no fit."


class Interactions:
    def __init__(self, redrawn: Callable[[], None]) -> None:
        self._redrawn = redrawn
        self._shown: tuple[xr.Dataset, pd.DataFrame] | None = None
        self._shape: object = None
        self.matrices: list[Any] = []
        self.trace, self._density = Trace(label="θ", height=110), Density(label="θ", height=110)
        self.pair = mui.Select(label="Pair", **ENTRY)
        self.pair.param.watch(self._choose, "value")
        self.beside = Beside()
        self._theta_panes: list[Any] = []
        self._beside_panes: list[Any] = []
        self._curve_panes: list[Any] = []
        self.estimate, self._grid = Text(), grid(least=_COLUMN)
        self._about, self._about_beside = hint(_BEFORE), hint()
        chains = plot(self.trace.figure), plot(self._density.figure)
        self._full = column(self.pair, self.estimate, *chains, visible=False)
        self.layout = column(self._about, self._grid, self._about_beside)

    def clear(self) -> None:
        self._shown, self._shape, self._full.visible = None, None, False
        self._about.say(_BEFORE)
        self._theta_panes, self._curve_panes = [], []
        self._lay_out()

    def set_beside(self, beside: Beside | None) -> None:
        """Show the cells' enrichment, which needs no fit, or take it away."""
        self.beside = beside or Beside()
        self._beside_panes = [plot(one) for one in self.beside.figures()]
        self._about_beside.say(*[beside.text] if beside else [])
        self._lay_out()
        if self._shown is not None:
            self._draw()

    def _lay_out(self) -> None:
        widths = [pane.object.min_width + 12 for pane in (*self._theta_panes, *self._beside_panes)]
        self._grid.styles = grid_styles(max([_COLUMN, *widths]))
        self._grid.objects = [
            *self._theta_panes,
            *self._beside_panes,
            self._full,
            *self._curve_panes,
        ]

    def show(self, result: xr.Dataset, table: pd.DataFrame) -> None:
        names = [str(name) for name in result["cell_class"].values]
        regions = [rows for _, rows in table.groupby("region", sort=False)]
        shape = names, list(result["region"].values), table["spacing"].iloc[0], result.attrs["unit"]
        if shape != self._shape:
            self._shape, self._shown = shape, None
            self._build(table, regions, names, result.attrs["unit"])
        elif self._shown is None or table is not self._shown[1]:
            for figure, rows in zip(self.matrices, regions, strict=True):
                redraw(figure, rows, names, result.attrs["unit"])
        if self._shown is None or table is not self._shown[1]:
            drawn = curves(result) if "curve_mean" in result else []
            if drawn or self._curve_panes:
                self._curve_panes = [plot(figure) for figure in drawn]
                self._lay_out()
        self._shown = result, table
        self._about.say(f"{SIGN} Click a square of θ to see its chains.")
        self._full.visible = True
        self._draw()

    def _build(
        self, table: pd.DataFrame, regions: list[pd.DataFrame], names: list[str], unit: str
    ) -> None:
        self.matrices = [matrix(rows, names, unit, height=_HEIGHT) for rows in regions]
        for figure, rows in zip(self.matrices, regions, strict=True):
            figure.add_tools(TapTool(renderers=figure.select({"name": "pairs"}), visible=False))
            squares_of(figure).selected.on_change("indices", partial(self._tap, int(rows.index[0])))
        self._theta_panes = [plot(figure) for figure in self.matrices]
        self._lay_out()
        labels = (
            table["class_a"] + " | " + table["class_b"] + ", " + table["region"].map(region_name)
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
        chosen = table.iloc[self.pair.value]
        counted = self.beside.of_pair(chosen["class_a"], chosen["class_b"])
        differences = self.beside.differences(table.iloc[[self.pair.value]])
        self.estimate.say(f"{_estimate(chosen)} {counted}".strip(), *differences)


def _estimate(row: "pd.Series[Any]") -> str:
    if not row["estimable"]:
        return f"Not estimable: {row['note']}. The draws below are no finding."
    return (
        f"θ {signed(row['mean'])} ({'95% interval ' * bool(pd.notna(row['low']))}"
        f"{interval_text(row['low'], row['high'])}); "
        f"R-hat {row['r_hat']:.2f}, ESS {row['ess']:,.0f}{', ' * bool(row['note'])}{row['note']}."
    )
