"""θ as a curve over spacings."""

import pandas as pd
import xarray as xr
from bokeh.models import ColumnDataSource, FixedTicker, HoverTool, Range1d, Row, Span
from bokeh.plotting import figure

from terrazzo.digits import signed
from terrazzo.io.cells.check import unit_name
from terrazzo.plots.style import MUTED, add_key, colours, new_figure
from terrazzo.potts import curve
from terrazzo.potts.wording import in_region, interval_text

ABOUT = (
    "The same regions, fitted again at each spacing, with 95% intervals. θ says how classes sit "
    "together on the scale of one square, so it is expected to change. These are the pairs with "
    "the narrowest intervals. A point is left out if it is not estimable or its chains disagree, "
    "and is hollow if they have not converged."
)
_MAX_PAIRS = 6


def spacings(result: xr.Dataset) -> Row:
    """Draw each region's most precise θ against the spacing, for a fit with `spacings`.

    Args:
        result: A Potts fit.
    """
    return Row(children=list(curves(result)), sizing_mode="stretch_width")


def curves(result: xr.Dataset) -> list[figure]:
    table = curve(result)
    known = table.dropna(subset="low")
    # Chosen once, so that a pair has one colour in every region.
    precision = (1 / known["sd"]).groupby([known["class_a"], known["class_b"]]).sum()
    pairs = sorted(precision.nlargest(_MAX_PAIRS).index)
    known = known[pd.MultiIndex.from_frame(known[["class_a", "class_b"]]).isin(pairs)]
    ticks, plots = sorted(set(table["spacing"])), []
    for region in result["region"].values:
        if len(rows := known[known["region"] == region]):
            plot = _draw(rows, pairs, ticks, str(result.attrs["unit"]))
            plot.y_range = Range1d(
                min(known["low"].min(), 0) - 0.1, max(known["high"].max(), 0) + 0.1
            )
            plots.append(plot)
    return plots


def _draw(
    rows: pd.DataFrame, pairs: list[tuple[str, str]], ticks: list[float], unit: str
) -> figure:
    plot = new_figure(
        f"θ {in_region(rows['region'].iloc[0])}, by spacing",
        x_label=f"spacing ({unit_name(unit)})",
        y_label="θ",
        x_axis_type="log",
        x_range=Range1d(ticks[0] / 1.1, ticks[-1] * 1.1),
        frame_height=240,
    )
    plot.xaxis.ticker = plot.xgrid.ticker = FixedTicker(ticks=ticks)
    plot.xaxis.major_label_overrides = {tick: f"{tick:.3g}" for tick in ticks}
    plot.add_layout(Span(location=0, dimension="width", line_color=MUTED, line_dash="dotted"))
    key = []
    for rank, ((first, second), colour) in enumerate(zip(pairs, colours(len(pairs)), strict=True)):
        own = rows[(rows["class_a"] == first) & (rows["class_b"] == second)]
        if own.empty:
            continue
        numbers = own[["mean", "low", "high"]].to_numpy()
        texts = [f"{signed(mean)} ({interval_text(low, high)})" for mean, low, high in numbers]
        label = f"{first} | {second}"
        fills = ["white" if "not converged" in note else colour for note in own["note"]]
        own = own.assign(pair=label, fill=fills)
        # Nudged apart, so that no interval hides another.
        own = own.assign(at=own["spacing"] * 1.012 ** (rank - (len(pairs) - 1) / 2), text=texts)
        source = ColumnDataSource(
            own[["at", "mean", "low", "high", "pair", "text", "fill"]].to_dict("list")
        )
        plot.line("at", "mean", source=source, color=colour, line_width=2)
        plot.segment("at", "low", "at", "high", source=source, color=colour)
        dots = plot.scatter(
            "at", "mean", source=source, line_color=colour, fill_color="fill", size=7
        )
        tooltips = [("classes", "@pair"), ("θ", "@text")]
        plot.add_tools(HoverTool(renderers=[dots], tooltips=tooltips, visible=False))
        key.append((label, colour))
    add_key(plot, [name for name, _ in key], [colour for _, colour in key])
    return plot
