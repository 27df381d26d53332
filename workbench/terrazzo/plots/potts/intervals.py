"""θ with its intervals, to set one run beside another or beside the truth; and the ROC curve."""

from collections.abc import Mapping

import pandas as pd
from bokeh.models import ColumnDataSource, HoverTool, Range1d, Span
from bokeh.plotting import figure

from terrazzo.digits import signed
from terrazzo.plots.labels import name_rows
from terrazzo.plots.style import ACCENT, INK, MUTED, WARM, add_key, new_figure
from terrazzo.potts.wording import interval_text, region_name

_KEYS = ["region", "class_a", "class_b"]
_MAX_ROWS = 40


def intervals(tables: Mapping[str, pd.DataFrame], *, height: int = 300) -> figure:
    """Draw the estimable θ of one or two summaries, by name, and any `truth` column as crosses."""
    known = {name: table[table["estimable"]] for name, table in tables.items()}
    rows = pd.concat(table[_KEYS] for table in known.values()).drop_duplicates()
    rows = rows.sort_values("region", kind="stable").reset_index(drop=True)
    title = "θ and its 95% interval" if len(rows) else "No θ is estimable yet"
    if len(rows) > _MAX_ROWS:
        title, rows = f"{title}: the first {_MAX_ROWS} of {len(rows)}", rows.head(_MAX_ROWS)
    labels: list[str] = []
    places: list[int] = []
    for region, pairs in rows.groupby("region", sort=False):
        labels.append(region_name(region).upper())
        places += range(len(labels), len(labels) + len(pairs))
        labels += [f"{a} | {b}" for a, b in pairs[_KEYS[1:]].to_numpy()]
    rows = rows.assign(place=places)
    plot = new_figure(
        title,
        x_label="θ (below 0: keep apart; above 0: mix)",
        y_range=Range1d(max(len(labels), 1) - 0.5, -0.5),
        frame_height=max(height, 20 * len(labels)),
    )
    name_rows(plot, labels)
    plot.ygrid.visible = False
    plot.add_layout(Span(location=0, dimension="height", line_color=MUTED, line_dash="dotted"))
    key = dict(zip(known, (ACCENT, WARM), strict=False))
    for rank, (name, table) in enumerate(known.items()):
        drawn = rows.merge(table, on=_KEYS)
        drawn["y"] = drawn["place"] + 0.3 * (rank - (len(known) - 1) / 2)
        drawn["estimate"] = [
            f"{signed(mean)} ({interval_text(low, high)})"
            for mean, low, high in drawn[["mean", "low", "high"]].to_numpy()
        ]
        source = ColumnDataSource(drawn[["y", "mean", "low", "high", "estimate"]].to_dict("list"))
        plot.segment("low", "y", "high", "y", source=source, color=key[name], line_width=2)
        dots = plot.scatter("mean", "y", source=source, color=key[name], size=7)
        plot.add_tools(HoverTool(renderers=[dots], tooltips=[("θ", "@estimate")], visible=False))
        if "truth" in drawn:
            plot.scatter(drawn["truth"], drawn["y"], marker="x", color=INK, size=9, line_width=2)
            key["true value (×)"] = INK
    add_key(plot, list(key), list(key.values()))
    return plot


def roc(curve: pd.DataFrame, *, height: int = 300) -> figure:
    """Draw a `terrazzo.potts.roc_curve`."""
    plot = new_figure(
        "ROC curve of the area of interest",
        x_label="false positive rate",
        y_label="recall",
        x_range=Range1d(-0.02, 1),
        y_range=Range1d(0, 1.02),
        frame_height=height,
    )
    source = ColumnDataSource(curve.assign(cut=curve["cut"].clip(upper=1)), name="roc")
    plot.line([0, 1], [0, 1], color=MUTED, line_dash="dotted")
    plot.varea("false_positive_rate", 0, "recall", source=source, color=ACCENT, alpha=0.08)
    line = plot.line("false_positive_rate", "recall", source=source, color=ACCENT, line_width=2)
    tooltips = [("cut", "@cut{0.00}"), ("recall", "@recall{0.00}")]
    plot.add_tools(HoverTool(renderers=[line], tooltips=tooltips))
    return plot
