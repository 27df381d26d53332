"""θ against the patients' outcomes: a forest plot, Kaplan-Meier curves, and groups."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import ColumnDataSource, CustomJSTickFormatter, HoverTool, Range1d
from bokeh.plotting import figure

from terrazzo import cohort
from terrazzo.cohort.outcomes import require_outcome
from terrazzo.cohort.summaries import Pair, find_pair, find_region, pooled_theta
from terrazzo.outcomes.wording import events_text, p_phrase, p_text, ratio_text
from terrazzo.plots.cohort.spread import add_reference, draw_boxes, label_ticks, pair_title
from terrazzo.plots.style import (
    ACCENT,
    INK,
    MUTED,
    WARM,
    add_key,
    colours,
    heading,
    new_figure,
    shorten,
)
from terrazzo.potts.wording import REGION_NAMES

_MAX_ROWS = 20
_WIDEST = 1e6  # of the ratios that are drawn


def forest(table: pd.DataFrame, *, height: int = 240) -> figure:
    """Draw the hazard ratios of `cohort.hazards`, `cohort.hazard_model` or `cohort.survival`."""
    by_pair = "class_a" in table
    rows = table.dropna(subset="coef")
    names = [str(term) for term in rows.index]
    if by_pair:
        rows = rows.sort_values("p").head(_MAX_ROWS)
        names = [
            f"{shorten(a, 16)} | {shorten(b, 16)}" + f", {region}" * (region != "whole")
            for a, b, region in rows[["class_a", "class_b", "region"]].to_numpy()
        ]
    ratios = {
        name: rows[name].clip(1 / _WIDEST, _WIDEST) for name in ("hazard_ratio", "low", "high")
    }
    p, p_name = (rows["p_adjusted"], "corrected p") if by_pair else (rows["p"], "p")
    plot = new_figure(
        f"Hazard ratio for one unit{' of θ' * by_pair}",
        x_label="below 1: longer survival; above 1: shorter",
        x_axis_type="log",
        x_range=Range1d(min([0.5, *ratios["low"]]) / 1.3, max([2, *ratios["high"]]) * 1.3),
        y_range=Range1d(max(len(rows), 1) - 0.4, -0.6),
        frame_height=max(height, 20 * len(rows)),
    )
    plot.xaxis.formatter = CustomJSTickFormatter(code="return `${+tick.toPrecision(2)}`")
    plot.ygrid.visible = False
    label_ticks(plot.yaxis, names, limit=48)
    plot.yaxis.major_label_text_color = INK
    add_reference(plot, 1, "height")
    source = ColumnDataSource(
        {name: values.to_numpy() for name, values in ratios.items()}
        | {
            "y": np.arange(len(rows), dtype=float),
            "colour": [WARM if value < 0.05 else ACCENT for value in p],
            "name": names,
            "interval": [
                "{} ({} to {})".format(*map(ratio_text, values))
                for values in rows[list(ratios)].to_numpy()
            ],
            "p": [p_text(value) for value in p],
        }
    )
    plot.segment("low", "y", "high", "y", color="colour", width=2, source=source)
    marks = plot.scatter(
        "hazard_ratio", "y", marker="square", size=10, color="colour", source=source
    )
    add_key(plot, [f"{p_name} < 0.05", "not significant"], [WARM, ACCENT])
    if by_pair and "events_read" in table and len(table):
        _state_events(plot, table["events_read"].iloc[0], table["event_value"].iloc[0])
    elif "event_value" in table.attrs:
        _state_events(plot, table.attrs["events"], table.attrs["event_value"])
    tooltips = [("term", "@name"), ("hazard ratio", "@interval"), (p_name, "@p")]
    plot.add_tools(HoverTool(renderers=[marks], tooltips=tooltips))
    return plot


def kaplan_meier(
    table: pd.DataFrame,
    *,
    time: str = "time",
    event: str = "event",
    group: str = "group",
    patient: str | None = "patient",
    event_value: object = None,
    decimal: str | None = None,
    title: str = "Survival",
    time_label: str | None = None,
    height: int = 240,
) -> figure:
    """Draw the survival of any grouping of patients, with 95% bands and the log-rank test."""
    columns: dict[str, Any] = {"time": time, "event": event, "group": group, "patient": patient}
    curves = cohort.kaplan_meier(table, **columns, event_value=event_value, decimal=decimal)
    test = cohort.log_rank(table, **columns, event_value=event_value, decimal=decimal)
    plot = new_figure(
        title + (f" (uncorrected log-rank {p_phrase(test.p)})" if test.df else ""),
        x_label=time_label or time,
        y_label="share surviving",
        y_range=Range1d(0, 1.03),
        frame_height=height,
    )
    plot.x_range.start = 0
    names, lines, inks = [], [], colours(curves["group"].nunique())
    for (name, curve), ink in zip(curves.groupby("group", sort=False), inks, strict=True):
        # Each level holds from its own time until the next.
        levels = np.vstack([np.ones(3), curve[["survival", "low", "high"]]]).repeat(2, axis=0)[:-1]
        times = np.r_[0, curve["time"].to_numpy().repeat(2)]
        at_risk = np.r_[curve["at_risk"].iloc[0], curve["at_risk"].to_numpy().repeat(2)]
        band = np.where(np.isnan(levels), levels[:, :1], levels)
        plot.varea(times, band[:, 1], band[:, 2], color=ink, alpha=0.1)
        data = {"time": times, "survival": levels[:, 0].copy(), "at_risk": at_risk.astype(float)}
        lines.append(
            plot.line("time", "survival", source=ColumnDataSource(data), color=ink, width=2)
        )
        lost = curve[curve["censored"] > 0]
        plot.scatter(
            *lost[["time", "survival"]].to_numpy().T.copy(), marker="cross", size=8, color=ink
        )
        names.append(f"{shorten(str(name), 15)} ({curve['at_risk'].iloc[0]:,})")
    tooltips = [
        ("time", "@time{0,0.[0]}"),
        ("surviving", "@survival{0%}"),
        ("at risk", "@at_risk{0}"),
    ]
    plot.add_tools(HoverTool(renderers=lines, tooltips=tooltips, limit=1))
    add_key(plot, names, inks)
    _state_events(plot, test.events, test.event_value)
    return plot


def _state_events(plot: figure, events: int, event_value: str) -> None:
    caption = heading(events_text(events, shorten(event_value, 48)))
    caption.update(text_font_size="12px", text_font_style="normal", text_color=MUTED)
    plot.add_layout(caption, "below")


def groups(
    study: xr.Dataset, *, pair: Pair = None, region: str = "whole", height: int = 240
) -> figure:
    """Draw the patients' θ in each of the groups that `cohort.add_outcomes` gave them."""
    require_outcome(study, "group")
    index = find_pair(study, pair)
    theta = pooled_theta(study, find_region(study, region), index)[0]
    rows = pd.DataFrame({"theta": theta, **{n: study[n].values for n in ("patient", "group")}})
    rows = rows[rows["theta"].notna() & (rows["group"] != "")]
    order = sorted(rows["group"].unique())
    plot = new_figure(
        f"{pair_title(study, index)}: the patients' θ in the {REGION_NAMES[region]}",
        y_label="θ",
        x_range=Range1d(-0.6, max(len(order), 1) - 0.4),
        frame_height=height,
    )
    places = draw_boxes(plot, rows["theta"], rows["group"], order)
    label_ticks(plot.xaxis, order)
    x = places + np.random.default_rng(0).uniform(-0.15, 0.15, len(rows))
    data = {"x": x, "theta": rows["theta"].to_numpy(), "patient": rows["patient"].tolist()}
    marks = plot.scatter(
        "x", "theta", source=ColumnDataSource(data), size=7, color=ACCENT, alpha=0.7
    )
    tooltips = [("patient", "@patient"), ("θ", "@theta{+0.00}")]
    plot.add_tools(HoverTool(renderers=[marks], tooltips=tooltips))
    return plot
