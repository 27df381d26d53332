"""The null distribution of a scan, and the accuracy of scans over simulated maps."""

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure

from terrazzo.plots.labels import name_ticks
from terrazzo.plots.style import ACCENT, FONT, INK, WARM, add_key, colours, new_figure
from terrazzo.scan.wording import number

_TITLE = "The best score in each replicate"
_BINS = 30
_MARKED = 3  # clusters
_FARTHEST = 2.0  # a score beyond this many times the null's largest is drawn at the edge


class NullHistogram:
    """The best score of each replicate, with the first clusters' scores marked."""

    def __init__(self, title: str = _TITLE) -> None:
        self.figure = new_figure(title, x_label="score", y_label="replicates", frame_height=220)
        self._bars = ColumnDataSource({"left": [], "right": [], "top": []}, name="scan null")
        self._marks = ColumnDataSource({"x": [], "y": [], "text": []})
        self.figure.quad(
            "left", "right", "top", 0, source=self._bars, color=ACCENT, line_color="white"
        )
        self.figure.segment("x", 0, "x", "y", source=self._marks, color=WARM, line_width=2)
        self.figure.text(
            "x",
            "y",
            "text",
            source=self._marks,
            anchor="top_left",
            x_offset=5,
            text_font={"value": FONT},
            text_font_size="12px",
            text_color=INK,
            background_fill_color="white",
            background_fill_alpha=0.8,
        )
        self.figure.y_range.start = 0
        self.figure.x_range.range_padding = 0.3  # room for the labels

    def clear(self) -> None:
        for source in (self._bars, self._marks):
            source.data = {name: [] for name in source.data}

    def show(self, result: xr.Dataset) -> "NullHistogram":
        null, scores = result["null_score"].values, result["score"].values[:_MARKED]
        counts, edges = np.histogram(null, _BINS)
        self._bars.data = {"left": edges[:-1], "right": edges[1:], "top": counts}
        scores, edge = scores if null.size else scores[:0], _FARTHEST * edges[-1]
        self._marks.data = {
            "x": np.minimum(scores, edge),
            "y": counts.max() * (1 + 0.17 * np.arange(scores.size, 0, -1)),
            "text": [
                f"cluster {rank}: {number(score)}{' →' * int(score > edge)}"
                for rank, score in enumerate(scores, 1)
            ],
        }
        return self


def null_distribution(result: xr.Dataset, *, title: str = _TITLE) -> figure:
    """Draw the replicates' best scores against the clusters'.

    Args:
        result: A scan's result.
        title: Shown above the plot.
    """
    return NullHistogram(title).show(result).figure


def violins(table: pd.DataFrame, measure: str, *, by: str) -> figure:
    """Draw how one column is spread in each group of rows, with its median and quartiles.

    Args:
        table: A row a map, such as the scores of `terrazzo.scan.recovery`.
        measure: The column to draw.
        by: The column that groups the rows.
    """
    groups = {
        str(name): rows.to_numpy(float) for name, rows in table.groupby(by, sort=False)[measure]
    }
    plot = new_figure(measure, frame_height=200)
    width = float(np.ptp(table[measure])) / 25 or 0.01
    inks = colours(len(groups))
    for place, values in enumerate(groups.values()):
        heights = np.linspace(values.min(), values.max(), 60)
        density = np.exp(-(((heights[:, None] - values) / width) ** 2) / 2).sum(axis=1)
        half = 0.42 * density / density.max()
        plot.harea(x1=place - half, x2=place + half, y=heights, color=inks[place], alpha=0.55)
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
        plot.segment([place], [low], [place], [high], color=INK, line_width=3)
        plot.scatter([place], [middle], color="white", line_color=INK, size=7)
    name_ticks(plot.xaxis, list(groups))
    plot.xgrid.visible = False
    return plot


def traces(table: pd.DataFrame, measure: str, *, by: str) -> figure:
    """Draw one column map by map, with a line for each group of rows.

    Args:
        table: A row a map, such as the scores of `terrazzo.scan.recovery`.
        measure: The column to draw.
        by: The column that groups the rows.
    """
    groups = list(table.groupby(by, sort=False)[measure])
    plot, inks = new_figure(measure, x_label="map", frame_height=170), colours(len(groups))
    for (_, values), colour in zip(groups, inks, strict=True):
        plot.line(np.arange(1, len(values) + 1), values.to_numpy(), color=colour, line_width=1.5)
    add_key(plot, [str(name) for name, _ in groups], inks, columns=4)
    return plot
