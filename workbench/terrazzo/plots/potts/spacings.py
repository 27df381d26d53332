"""θ as a curve over spacings."""

import pandas as pd
import xarray as xr
from bokeh.models import ColumnDataSource, FixedTicker, HoverTool, Row, Span
from bokeh.plotting import figure

from terrazzo.io.cells.check import unit_name
from terrazzo.plots.style import MUTED, add_key, colours, new_figure, shorten
from terrazzo.potts import curve
from terrazzo.potts.wording import in_region, interval_text, signed

ABOUT = (
    "The same regions, fitted again at each spacing, with 95% intervals. θ says how classes sit "
    "together on the scale of one square, so it is expected to change. The best known pairs "
    "are drawn."
)
_MAX_PAIRS = 6


def spacings(result: xr.Dataset) -> Row:
    """Draw each region's best known θ against the spacing, for a fit with `spacings`."""
    return Row(children=list(curves(result)), sizing_mode="stretch_width")


def curves(result: xr.Dataset) -> list[figure]:
    known = curve(result).query("estimable")
    known = known.assign(pair=known["class_a"].map(shorten) + " | " + known["class_b"].map(shorten))
    # Chosen once, so that a pair has one colour in every region.
    precision = (1 / known["sd"]).groupby([known["class_a"], known["class_b"]]).sum()
    pairs = sorted(precision.nlargest(_MAX_PAIRS).index)
    regions = known.groupby("region", sort=False)
    return [_draw(rows, pairs, str(result.attrs["unit"])) for _, rows in regions]


def _draw(rows: pd.DataFrame, pairs: list[tuple[str, str]], unit: str) -> figure:
    plot = new_figure(
        f"θ {in_region(rows['region'].iloc[0])}, by spacing",
        x_label=f"spacing ({unit_name(unit)})",
        y_label="θ",
        x_axis_type="log",
        frame_height=240,
    )
    ticks = sorted(set(rows["spacing"]))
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
        # Nudged apart, so that no interval hides another.
        own = own.assign(at=own["spacing"] * 1.012 ** (rank - (len(pairs) - 1) / 2), text=texts)
        source = ColumnDataSource(
            own[["at", "mean", "low", "high", "pair", "text"]].to_dict("list")
        )
        plot.line("at", "mean", source=source, color=colour, line_width=2)
        plot.segment("at", "low", "at", "high", source=source, color=colour)
        dots = plot.scatter("at", "mean", source=source, color=colour, size=7)
        tooltips = [("classes", "@pair"), ("θ", "@text")]
        plot.add_tools(HoverTool(renderers=[dots], tooltips=tooltips, visible=False))
        key.append((own["pair"].iloc[0], colour))
    add_key(plot, [name for name, _ in key], [colour for _, colour in key])
    return plot
