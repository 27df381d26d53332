"""The posterior predictive check, drawn."""

import pandas as pd
from bokeh.models import ColumnDataSource, HoverTool, Range1d
from bokeh.plotting import figure

from terrazzo.plots.labels import name_rows
from terrazzo.plots.style import ACCENT, INK, WARM, add_key, new_figure

MIN_LINKS, MAX_PAIRS = 20, 21


def neighbours(check: pd.DataFrame) -> figure:
    """Draw a `neighbour_check`: the commonest pairs' counts, relative to what the fit expects."""
    rows = check[check["expected"] >= MIN_LINKS].nlargest(MAX_PAIRS, "observed")
    labels = list(rows["class_a"] + " | " + rows["class_b"])
    data = {name: rows[name].to_numpy() for name in ("observed", "expected", "low", "high")}
    data |= {f"{name}_ratio": data[name] / data["expected"] for name in data}
    within = rows["observed"].between(rows["low"], rows["high"])
    source = ColumnDataSource(
        {**data, "row": list(range(len(rows))), "ink": [INK if fits else WARM for fits in within]}
    )
    plot = new_figure(
        "Neighbouring cells, observed and simulated",
        x_label="count ÷ mean simulated count",
        y_range=Range1d(max(len(rows), 1) - 0.4, -0.6),
        frame_height=30 + 26 * len(rows),
    )
    plot.ygrid.visible = False
    name_rows(plot, labels)
    plot.yaxis.major_label_text_color = INK
    plot.hbar("row", 0.5, "low_ratio", "high_ratio", source=source, color=ACCENT, alpha=0.25)
    dots = plot.scatter("observed_ratio", "row", source=source, color="ink", size=9)
    tooltips = [("observed", "@observed{0,0}"), ("simulated", "@low{0,0} to @high{0,0}")]
    plot.add_tools(HoverTool(renderers=[dots], tooltips=tooltips))
    add_key(plot, ["95% of simulations", "observed", "observed, outside"], ["#c6d7de", INK, WARM])
    return plot
