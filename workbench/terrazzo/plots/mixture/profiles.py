"""A cluster's profile across the conditions, with the band that holds most of its genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import ColumnDataSource, FixedTicker, HoverTool, PlainText, Range1d
from bokeh.plotting import figure

from terrazzo import mixture
from terrazzo.errors import counted
from terrazzo.plots.labels import telling_parts
from terrazzo.plots.style import INK, colours, new_figure


def label_conditions(plot: figure, names: Sequence[str], *, most: int, length: int) -> None:
    """Name the places 0, 1, 2 and so on, or every few of them."""
    ticks = list(range(0, len(names), (len(names) - 1) // most + 1))
    axis = plot.xaxis[0]
    if not isinstance(axis.ticker, FixedTicker):
        axis.update(ticker=FixedTicker(), major_label_text_font_size="10px")
    roomy = len(names) * (max(map(len, names)) + 2) <= 2.2 * most
    axis.ticker.ticks, axis.major_label_orientation = ticks, 0.0 if roomy else 1.0
    labels = telling_parts(names, length)
    axis.major_label_overrides = {at: PlainText(text=labels[at]) for at in ticks}
    plot.x_range.update(start=-0.5, end=len(names) - 0.5)


class Profile:
    """One cluster, and on request one gene over it. It can be redrawn in place."""

    def __init__(self, *, height: int = 105, ticks: int = 12) -> None:
        self._ticks = ticks
        self.figure = new_figure(
            "",
            y_label="mean",
            tools="",
            x_range=Range1d(0, 1),
            y_range=Range1d(0, 1),
            frame_height=height,
            min_width=180,
        )
        self.figure.toolbar_location, self.figure.xgrid.visible = None, False
        self._source = ColumnDataSource(
            {key: [] for key in ("x", "condition", "mean", "low", "high", "gene")}, name="profile"
        )
        self._band = self.figure.varea("x", "low", "high", alpha=0.22, source=self._source)
        self._line = self.figure.line("x", "mean", width=2, source=self._source)
        self._points = self.figure.scatter(
            "x", "mean", size=4, line_color=None, source=self._source
        )
        self.figure.line("x", "gene", color=INK, line_dash="dashed", width=1.5, source=self._source)
        tooltips = [("condition", "@condition"), ("mean", "@mean"), ("middle 80%", "@low to @high")]
        self.figure.add_tools(HoverTool(renderers=[self._points], tooltips=tooltips, mode="vline"))

    def show(self, bands: xr.Dataset, label: int, gene: pd.Series | None = None) -> "Profile":
        """Draw one cluster of `mixture.cluster_profiles`, on the scale that they all share."""
        band, names = bands.sel(cluster=label), bands["condition"].values.tolist()
        own = np.full(len(names), np.nan) if gene is None else gene.to_numpy()
        curves = {key: np.array(band[key]) for key in ("mean", "low", "high")}
        self._source.data = {
            "x": np.arange(len(names)) + 0.0,
            "condition": names,
            "gene": own,
            **curves,
        }
        colour = self._line.glyph.line_color = colours(label)[-1]
        self._band.glyph.fill_color = self._points.glyph.fill_color = colour
        # A stray gene in a cluster of its own must not flatten all the others.
        usual = bands.where(bands["size"] >= min(5, int(bands["size"].max())))
        shared = float(usual["low"].min()), float(usual["high"].max())
        ends = [*shared, *own, *curves["low"], *curves["high"]]
        low, high = np.nanmin(ends), np.nanmax(ends)
        room = 0.05 * (high - low) or 1
        self.figure.y_range.update(start=low - room, end=high + room)
        label_conditions(self.figure, names, most=self._ticks, length=14)
        size = counted(int(band["size"]), bands.attrs["item"])
        self.figure.title.text.text = f"{bands.attrs['label'].capitalize()} {label}: {size}"
        return self


def profiles(result: xr.Dataset, k: int | None = None, *, most: int = 24) -> list[figure]:
    """Draw the largest clusters, or with `k` groups, on one scale.

    Args:
        result: A mixture's result.
        k: That many groups in place of the clusters, as for `terrazzo.mixture.clusters`.
        most: The most to draw. Each is a figure.
    """
    bands = mixture.cluster_profiles(result, k)
    return [
        Profile().show(bands, label).figure for label in bands["cluster"].values[:most].tolist()
    ]
