"""The patients' outcomes: effects with their intervals, Kaplan-Meier curves, and groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import (
    ColumnDataSource,
    CustomJSTickFormatter,
    HoverTool,
    NumeralTickFormatter,
    Range1d,
)
from bokeh.plotting import figure

from terrazzo import cohort
from terrazzo.cohort.feature_tables import BESIDE_SHARES, is_pair, measured
from terrazzo.cohort.outcomes import require_outcome
from terrazzo.cohort.overview import MEDIAN, checked, settled
from terrazzo.cohort.summaries import Pair
from terrazzo.cohort.text_tables import MEASURE_NAMES, feature_text, ranked
from terrazzo.cohort.units import units_of
from terrazzo.errors import InputError
from terrazzo.outcomes.features import ALPHA
from terrazzo.outcomes.wording import p_phrase, ratio_text
from terrazzo.plots.cohort.layers import measure_title, test_text
from terrazzo.plots.cohort.panels import VALUE_NAMES, Points, state_events
from terrazzo.plots.cohort.spread import add_reference
from terrazzo.plots.labels import TITLE_LETTERS, name_rows, pair_label, wrapped
from terrazzo.plots.style import (
    BLANK,
    INK,
    MUTED,
    WARM,
    add_key,
    colours,
    heading,
    new_figure,
)

_MAX_ROWS = 20
_ROW_HEIGHT = 22
# The rows' names do not tell, since a niche is named after its classes.
_OF = {"share": " of a class's share", "niche": " of a niche's share", "hot_spots": " of hot spots"}
_WIDEST = 1e6  # of the ratios that are drawn
_EXPLAINED = "#e69f00"


def forest(table: pd.DataFrame, *, height: int = 240) -> figure:
    """Draw effects with their 95% intervals.

    Args:
        table: Of `cohort.hazard_model` or `cohort.survival`. Or of `cohort.hazards` or
            `cohort.compare`, whose 20 clearest rows are drawn.
        height: The least, in pixels.
    """
    if "measure" in table:
        rows = ranked(table[table["p"].notna()]).head(_MAX_ROWS)
        plot = effects(rows if len(rows) else table.head(_MAX_ROWS))
    else:
        rows = table.dropna(subset="coef")
        details = [
            "Hazard ratio {} ({} to {}); ".format(*map(ratio_text, numbers)) + p_phrase(p)
            for *numbers, p in rows[["hazard_ratio", "low", "high", "p"]].to_numpy()
        ]
        plot = _ratios("Hazard ratio for one unit", [*map(str, rows.index)], rows)
        _intervals(plot, rows, [*map(str, rows.index)], details, "p")
        if "event_value" in table.attrs:
            state_events(plot, table.attrs["events"], table.attrs["event_value"])
    plot.frame_height = max(height, plot.frame_height)
    return plot


def effects(rows: pd.DataFrame) -> figure:
    """Draw these rows of `cohort.compare` or `cohort.hazards`, in their order."""
    records, measures = rows.to_dict("records"), set(rows["measure"])
    names = [
        f"{MEASURE_NAMES[row['measure']]}: " * (len(measures) > 1) + feature_text(row)
        for row in records
    ]
    of = _OF.get(min(measures), "") if len(measures) == 1 else ""
    if "hazard_ratio" in rows:
        plot = _ratios(f"Hazard ratio for one sd{of}", names, rows)
    else:
        ways = rows["direction"][rows["direction"] != ""].unique()
        way = (
            wrapped(ways[0], TITLE_LETTERS)
            if len(ways) == 1
            else "the furthest group − the reference"
        )
        plot = row_figure(f"Difference{of}, with 95% interval", names, x_label=way)
        add_reference(plot, 0, "height")
        plot.scatter([0], [0], alpha=0)
        if measures <= {"share", "niche"}:
            plot.xaxis.formatter = NumeralTickFormatter(format="0.[00]%")
    _intervals(plot, rows, names, [*map(test_text, records)], "q")
    if "events_read" in rows and len(rows):
        state_events(plot, rows["events_read"].iloc[0], rows["event_value"].iloc[0])
    return plot


def row_figure(title: str, names: Sequence[str], **options: Any) -> figure:
    """An empty figure with a row for each name, from the top."""
    count = max(len(names), 1)
    height = int(np.clip(200 / count, _ROW_HEIGHT, 40) * count)
    plot = new_figure(title, y_range=Range1d(count - 0.5, -0.5), frame_height=height, **options)
    name_rows(plot, names)
    plot.yaxis.update(major_label_text_color=INK, major_tick_line_color=None)
    plot.ygrid.update(ticker=(np.arange(count) + 0.5).tolist(), grid_line_color=BLANK)
    return plot


def _ratios(title: str, names: Sequence[str], rows: pd.DataFrame) -> figure:
    low, high = (rows[end].dropna().clip(1 / _WIDEST, _WIDEST) for end in ("low", "high"))
    plot = row_figure(
        title,
        names,
        x_label="below 1: longer survival; above 1: shorter",
        x_axis_type="log",
        x_range=Range1d(min([0.5, *low]) / 1.3, max([2, *high]) * 1.3),
    )
    plot.xaxis.formatter = CustomJSTickFormatter(code="return `${+tick.toPrecision(2)}`")
    if plot.x_range.end / plot.x_range.start < 300:
        plot.xaxis.ticker = plot.xgrid.ticker = [0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 10, 30, 100]
    add_reference(plot, 1, "height")
    return plot


def _intervals(
    plot: figure, rows: pd.DataFrame, names: list[str], details: list[str], test: str
) -> None:
    ratios = "hazard_ratio" in rows
    numbers = rows[["hazard_ratio" if ratios else "effect", "low", "high"]]
    numbers = numbers.clip(1 / _WIDEST if ratios else -_WIDEST, _WIDEST)
    middle, low, high = np.where(rows["p"].notna(), numbers.to_numpy(float).T, np.nan)
    inks = np.where(rows[test] < ALPHA, WARM, MUTED)
    key = {f"{test} < {ALPHA}": WARM, "not clear": MUTED}
    if "measure" in rows:
        doubted = rows["measure"].isin(BESIDE_SHARES) & ~(rows["p_beyond_shares"] < ALPHA)
        inks[doubted.to_numpy() & (inks == WARM)] = _EXPLAINED
        if _EXPLAINED in inks:
            key[f"{test} < {ALPHA}, but its classes' shares may explain it"] = _EXPLAINED
    data = {"middle": middle, "low": low, "high": high, "y": np.arange(len(rows), dtype=float)}
    source = ColumnDataSource(data | {"colour": inks.tolist(), "name": names, "detail": details})
    plot.segment("low", "y", "high", "y", color="colour", width=2, source=source)
    marks = plot.scatter("middle", "y", marker="square", size=8, color="colour", source=source)
    add_key(plot, list(key), list(key.values()))
    tooltip = '<div style="max-width: 320px"><b>@name</b><br>@detail</div>'
    plot.add_tools(HoverTool(renderers=[marks], tooltips=tooltip))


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
    """Draw the survival of any grouping of patients, with 95% bands and the log-rank test.

    Args:
        table, time, event, group, patient, event_value, decimal: As for
            `terrazzo.cohort.kaplan_meier`.
        title: Shown above the plot.
        time_label: Of the time axis. By default, the column's name.
        height: In pixels.
    """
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
        names.append(f"{name} ({curve['at_risk'].iloc[0]:,})")
    tooltips = [
        ("time", "@time{0,0.[0]}"),
        ("surviving", "@survival{0%}"),
        ("at risk", "@at_risk{0}"),
    ]
    plot.add_tools(HoverTool(renderers=lines, tooltips=tooltips, limit=1))
    add_key(plot, names, inks)
    state_events(plot, test.events, test.event_value)
    return plot


def groups(
    study: xr.Dataset,
    *,
    pair: Pair = None,
    region: str = "whole",
    measure: str | None = None,
    height: int = 240,
) -> figure:
    """Draw the patients' values in each of the groups that `cohort.add_outcomes` gave them.

    Args:
        study: A result with groups.
        pair: Two classes.
        region: Which θ: "whole", "aoi" or "background".
        measure: "enrichment", "nearest" or "theta". By default it is θ, if the study has it.
        height: In pixels.
    """
    require_outcome(study, "group")
    wanted = checked(study, {"pair": pair, "region": region, "measure": measure})
    measure = measure or ("enrichment" if wanted.is_of_one_class else "theta")
    shown = settled(study, {}, wanted._replace(measure=measure, against=MEDIAN))
    if shown is None or shown.pair is None or shown.measure is None:
        raise InputError("This study has measured no pair of classes.")
    points = Points(units := units_of(study, "group"), height)
    found = measured(study, shown.measure, units, [shown.region])
    own = found.of(is_pair(found.names, shown.measure, shown.pair))
    for rows in points.rows(own.values):
        rows.draw(0)
    title = f"{pair_label(*shown.pair)}: {measure_title(shown.measure, shown.region)}"
    points.figure.title, points.figure.yaxis.axis_label = heading(title), VALUE_NAMES[shown.measure]
    return points.figure
