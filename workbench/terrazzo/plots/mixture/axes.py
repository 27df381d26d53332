"""The axis of conditions."""

from collections.abc import Sequence

from bokeh.models import FixedTicker, PlainText
from bokeh.plotting import figure

from terrazzo.plots.style import shorten


def label_conditions(plot: figure, names: Sequence[str], *, most: int, length: int) -> None:
    """Name the places 0, 1, 2 and so on, or every few of them."""
    ticks = list(range(0, len(names), (len(names) - 1) // most + 1))
    axis = plot.xaxis[0]
    if not isinstance(axis.ticker, FixedTicker):
        axis.update(ticker=FixedTicker(), major_label_text_font_size="10px")
    roomy = len(names) * (max(map(len, names)) + 2) <= 2.2 * most
    axis.ticker.ticks, axis.major_label_orientation = ticks, 0.0 if roomy else 1.0
    axis.major_label_overrides = {at: PlainText(text=shorten(names[at], length)) for at in ticks}
    plot.x_range.update(start=-0.5, end=len(names) - 0.5)
