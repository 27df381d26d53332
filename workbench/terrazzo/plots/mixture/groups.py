"""How well each number of broad groups holds."""

import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, Range1d
from bokeh.plotting import figure

from terrazzo.mixture.groups import group_support, parts_left_out, suggested_in
from terrazzo.plots.style import ACCENT, WARM, add_key, new_figure

_GREEN, _GREY = "#5cc9a7", "#b4bcc6"


def group_counts(result: xr.Dataset) -> figure:
    """Draw the figures of each number of groups, and mark the suggested one.

    Args:
        result: A mixture's result.
    """
    support = group_support(result)
    plot = new_figure(
        "How well each number of groups holds",
        x_label="groups",
        x_range=Range1d(1.5, len(support) + 1.5),
        y_range=Range1d(0, 1.05),
        frame_height=190,
    )
    plot.xaxis.ticker = plot.xgrid.ticker = support["groups"].tolist()
    best, source = suggested_in(support), ColumnDataSource(support)
    plot.vstrip([best - 0.25], [best + 0.25], fill_color=WARM, fill_alpha=0.3, line_color=None)
    marks = []
    for name, ink in ("explained", _GREY), ("silhouette", _GREEN), ("hold", ACCENT):
        plot.line("groups", name, source=source, color=ink, line_width=2)
        marks.append(plot.scatter("groups", name, source=source, color=ink, size=7))
    tooltips = [("groups", "@groups"), ("hold", "@hold{0.00}")]
    tooltips += [("silhouette", "@silhouette{0.00}"), ("explained", "@explained{0%}")]
    plot.add_tools(HoverTool(renderers=marks, tooltips=tooltips))
    hold = f"hold, with {parts_left_out(result)} left out"
    names = [hold, "silhouette", "share of the variance explained", "suggested"]
    add_key(plot, names, [ACCENT, _GREEN, _GREY, WARM])
    return plot
