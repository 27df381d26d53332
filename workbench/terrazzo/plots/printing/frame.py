"""One plot's frame: its marks, ranges, ticks, guide lines and scale bar."""

from itertools import pairwise
from typing import Any

import numpy as np
from bokeh import models
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]

from terrazzo.plots.maps import bar_length
from terrazzo.plots.printing import marks
from terrazzo.plots.printing.specs import POINTS, dashes, points, words
from terrazzo.plots.style import INK, MUTED, print_notes
from terrazzo_kernels.arrays import Doubles

_LOG_STEPS = 1, 2, 5


def fill(axes: Axes, plot: models.Plot) -> bool:
    """Draw a plot within its axes. Return whether it has any mark."""
    layers = {"default": axes} | {name: axes.twiny() for name in plot.extra_x_ranges}
    reached = {
        renderer: marks.draw(layers[renderer.x_range_name], renderer)
        for renderer in plot.renderers
        if renderer.visible
    }
    for name, extent in plot.extra_x_ranges.items():
        layers[name].set_xlim(extent.start, extent.end)
        layers[name].set_axis_off()
    _guides(axes, plot)
    axes.spines[:].set_visible(False)
    axes.set_axisbelow(True)
    for dimension, (side, extent, scale) in enumerate(
        [("x", plot.x_range, plot.x_scale), ("y", plot.y_range, plot.y_scale)]
    ):
        axes.set(**{f"{side}scale": "log" if isinstance(scale, models.LogScale) else "linear"})
        counted = getattr(extent, "renderers", None)
        own = [
            reached[one]
            for one in reached
            if not isinstance(counted, list) or one in (counted or reached)
        ]
        values = np.concatenate([[], *(found[:, dimension] for found in own)])
        axes.set(**{f"{side}lim": _limits(extent, values, log=isinstance(scale, models.LogScale))})
        _axis(axes, plot, dimension)
    if scale := print_notes(plot).get("scale"):
        _scale_bar(axes, *scale)
    return any(np.isfinite(found).all(axis=1).any() for found in reached.values())


def _limits(extent: Any, values: Doubles, *, log: bool) -> tuple[float, float]:
    if not isinstance(extent, models.DataRange1d):
        return (extent.start, extent.end) if extent.start != extent.end else (0, 1)
    values = np.log(values[values > 0]) if log else values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size else (0, 1)
    margin = (high - low) * extent.range_padding / 2 if high > low else 1
    ends = np.array([low - margin, high + margin])[:: -1 if extent.flipped else 1]
    given = np.array([extent.start, extent.end], float)
    start, end = np.where(np.isnan(given), np.exp(ends) if log else ends, given)
    return float(start), float(end)


def _guides(axes: Axes, plot: models.Plot) -> None:
    for guide in plot.center:
        if isinstance(guide, models.Span) and guide.visible:
            line = axes.axhline if guide.dimension == "width" else axes.axvline
            pen = {"lw": POINTS * guide.line_width, "ls": dashes(guide.line_dash)}
            line(guide.location, color=guide.line_color, zorder=1.05, **pen)


def _axis(axes: Axes, plot: models.Plot, dimension: int) -> None:
    drawn: Any = (axes.xaxis, axes.yaxis)[dimension]
    sides = ({"bottom": plot.below, "top": plot.above}, {"left": plot.left, "right": plot.right})
    shown = [
        (side, one)
        for side, parts in sides[dimension].items()
        for one in parts
        if isinstance(one, models.Axis) and one.visible
    ]
    if not shown:
        drawn.set_visible(False)
        return
    (side, axis), size = shown[0], points(shown[0][1].major_label_text_font_size)
    drawn.set_ticks_position(side)
    drawn.set_label_position(side)
    axes.spines[side].set(visible=axis.axis_line_color is not None, color=MUTED, linewidth=0.5)
    length = 2.5 * (axis.major_tick_line_color is not None)
    pad = 4 if not dimension and _is_turned(axis) else 2  # a slanted name's corner rises
    drawn.set_tick_params(length=length, width=0.5, pad=pad, color=MUTED, labelsize=size)
    drawn.set_label_text(words(axis.axis_label))
    ticks = _ticks(axis.ticker, drawn)
    labels = [_label(axis, tick) for tick in ticks]
    turn = np.degrees(axis.major_label_orientation) if not dimension and _is_turned(axis) else 0
    slanted = {"rotation": turn, "ha": "right" if side == "bottom" else "left", "va": "center"}
    drawn.set_ticks(ticks, labels, **slanted | {"rotation_mode": "anchor"} if turn else {})
    drawn.set_minor_locator(ticker.NullLocator())
    for grid in plot.center:
        if isinstance(grid, models.Grid) and grid.visible and grid.dimension == dimension:
            line = (axes.axvline, axes.axhline)[dimension]
            for place in _ticks(grid.ticker, drawn) if grid.ticker else ticks:
                line(place, color=grid.grid_line_color, linewidth=0.5, zorder=0.5)


def _is_turned(axis: models.Axis) -> bool:
    return not isinstance(axis.major_label_orientation, str)


def _ticks(rule: Any, drawn: Axis) -> list[float]:
    low, high = sorted(drawn.get_view_interval())
    if isinstance(rule, models.FixedTicker):
        ticks = rule.ticks
    elif isinstance(rule, models.LogTicker):
        steps = _LOG_STEPS if high / low < 300 else _LOG_STEPS[:1]
        ticks = ticker.LogLocator(subs=steps, numticks=8).tick_values(low, high)
    elif isinstance(rule, models.SingleIntervalTicker):
        ticks = ticker.MultipleLocator(rule.interval).tick_values(low, high)
    else:
        whole = rule.min_interval >= 1
        locator = ticker.MaxNLocator(rule.desired_num_ticks + 2, steps=[1, 2, 5, 10], integer=whole)
        ticks = locator.tick_values(low, high)
    slack = 1e-9 * (high - low)
    return [float(tick) for tick in ticks if low - slack <= tick <= high + slack]


def _label(axis: models.Axis, tick: float) -> str:
    if tick in axis.major_label_overrides:
        return words(axis.major_label_overrides[tick])
    if names := getattr(axis.formatter, "args", {}).get("labels"):
        return str(names[round(tick)])
    if "%" in getattr(axis.formatter, "format", ""):
        return f"{100 * round(tick, 12):z.6g}%".replace("-", "−")
    return f"{round(tick, 12):z,.9g}".replace("-", "−")


def _scale_bar(axes: Axes, unit: str, size: float) -> None:
    """It takes the place of the axes. `size` is a step of x, in the `unit`."""
    length = bar_length(size * np.ptp(axes.get_xlim()) / 5)
    text = f"{length / 1000:g} mm" if unit == "µm" and length >= 1000 else f"{length:g} {unit}"
    bar = AnchoredSizeBar(
        axes.transData,
        length / size,
        text,
        "upper right",
        pad=0,
        borderpad=0.4,
        frameon=False,
        color=INK,
        fontproperties=FontProperties(size=7),
        bbox_to_anchor=(1, 0),
        bbox_transform=axes.transAxes,
    )
    bar.size_bar.get_children()[0].set_linewidth(1.5)
    axes.add_artist(bar)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_visible(False)
    axes.spines[:].set_visible(False)


def untangle(axes: Axes, plot: models.Plot) -> None:
    """Once the frame has its size: stand crowded names upright, and thin what still overlaps."""
    if not axes.xaxis.get_visible() or len(labels := axes.get_xticklabels()) < 2:
        return
    places = axes.transData.transform([(tick, 1) for tick in axes.get_xticks()])[:, 0]
    height = 1.1 * max(label.get_fontsize() for label in labels) * axes.figure.dpi / 72  # type: ignore[operator]
    widths = np.array([label.get_window_extent().width for label in labels])
    turn = np.radians(labels[0].get_rotation())
    needs = np.full(len(labels), height / np.sin(turn)) if turn else widths + height / 2
    crowded = any(
        abs(b - a) < (m + n) / 2 for (a, m), (b, n) in pairwise(zip(places, needs, strict=True))
    )
    if crowded and any(getattr(axis.formatter, "args", {}).get("labels") for axis in plot.xaxis):
        end = "right" if axes.xaxis.get_ticks_position() == "bottom" else "left"
        for label in labels:
            label.set(rotation=90, ha=end, va="center", rotation_mode="anchor")
        needs[:] = height
    last = 0
    for at in range(1, len(labels)):
        if abs(places[at] - places[last]) < (needs[at] + needs[last]) / 2:
            labels[at].set_visible(False)
        else:
            last = at
