"""The colours and the look that every plot shares."""

import re
from collections.abc import Sequence
from typing import Any

from bokeh.colors import RGB
from bokeh.models import (
    ColorBar,
    Column,
    ContinuousColorMapper,
    Legend,
    LegendItem,
    PlainText,
    Title,
)
from bokeh.palettes import interp_palette
from bokeh.plotting import figure

from terrazzo.plots.labels import TITLE_LETTERS, widest, wrapped

FONT = "Roboto, system-ui, sans-serif"  # the workbench bundles Roboto
INK, MUTED, RULE, BLANK = "#1f2933", "#5f6b7a", "#d9dee5", "#eef0f3"
ACCENT, WARM = "#1b5e7a", "#d55e00"

# Okabe and Ito's colours, then Tol's muted ones. Both sets suit colour-blind readers.
_DISTINCT = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e3d534", "#3b3b3b"),
    *("#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#117733", "#ddcc77", "#999999"),
)
PROBABILITY = interp_palette(["#fdf6e3", "#f9c56a", "#e4733a", "#a3284f", "#3d1152"], 128)
DIVERGING = interp_palette(["#2166ac", "#8dc0dd", "#f7f7f7", "#f5ac8b", "#b2182b"], 129)
_KEY = ".bk-label { white-space: pre; line-height: 1.2; padding-right: 8px }"
_KEY_LETTERS, _ONE_COLUMN = 52, 8  # across a narrow plot; the names that may stand in one column


def colours(count: int) -> list[str]:
    """Colours for classes in their order. The second 16 are the first, paler; the third, darker."""
    paler = [interp_palette([colour, "#ffffff"], 3)[1] for colour in _DISTINCT]
    darker = [interp_palette([colour, "#000000"], 3)[1] for colour in _DISTINCT]
    cycle = [*_DISTINCT, *paler, *darker]
    return [cycle[index % len(cycle)] for index in range(count)]


def channels(colour: str) -> tuple[int, int, int, int]:
    """Red, green, blue and opacity, from 0 to 255."""
    parts = RGB.from_hex_string(colour)
    return parts.r, parts.g, parts.b, 255


def heading(text: str) -> Title:
    """A plot's title. Bokeh would read `$$` in a plain string as the start of a formula."""
    return Title(
        text=PlainText(text=text), text_font=FONT, text_font_size="13px", text_color=INK, standoff=6
    )


def literal(text: str) -> str:
    """Words for a title that a script sets. An invisible space keeps `$$` from being a formula."""
    return re.sub(r"[$\\]", "\\g<0>\u200b", text)


def caption(text: str, colour: str = MUTED) -> Title:
    """A line of small print, to add above or below a plot."""
    line = heading(text)
    line.update(text_font_size="12px", text_font_style="normal", text_color=colour, standoff=2)
    return line


def new_figure(
    title: str, *, x_label: str = "", y_label: str = "", tools: str = "save", **options: Any
) -> figure:
    """An empty figure in the house style. It fills the width that it is given."""
    options = {"sizing_mode": "stretch_width", "frame_height": 240, "min_width": 260} | options
    plot = figure(tools=tools, toolbar_location="above", **options)
    plot.title = heading(title)
    plot.toolbar.logo, plot.toolbar.autohide = None, True
    plot.outline_line_color = None
    plot.grid.grid_line_color = BLANK
    for axis, label in zip(plot.axis, (x_label, y_label), strict=True):
        axis.ticker.desired_num_ticks = 4
        axis.update(
            axis_label=PlainText(text=label) if label else None,
            axis_line_color=RULE,
            major_tick_line_color=RULE,
            minor_tick_line_color=None,
            major_tick_in=0,
            major_label_text_font=FONT,
            major_label_text_color=MUTED,
            axis_label_text_font=FONT,
            axis_label_text_font_size="12px",
            axis_label_text_font_style="normal",
            axis_label_text_color=MUTED,
        )
    return plot


def note_for_print(plot: figure, **notes: Any) -> None:
    """Keep with a plot what only print needs: its `scale`, or its own words `about` it."""
    plot.tags = [print_notes(plot) | notes]


def print_notes(plot: figure) -> dict[str, Any]:
    return next((tag for tag in plot.tags if isinstance(tag, dict)), {})


def stack(children: Sequence[Any], style: str = "") -> Column:
    """A column that fills its width. `style` may lay it out otherwise, unless it is outermost."""
    sheets = [style] * bool(style)
    return Column(children=[*children], sizing_mode="stretch_width", spacing=10, stylesheets=sheets)


def add_key(
    plot: figure, names: Sequence[str], fills: Sequence[str], *, columns: int = 3, letters: int = 0
) -> None:
    """Put a legend of coloured squares under a plot. Its names wrap at so many `letters`."""
    squares = plot.scatter(
        x=[float("nan")] * len(names), y=0, marker="square", color=list(fills), size=11
    )
    letters = letters or (_KEY_LETTERS // 2 - 3 if len(names) > _ONE_COLUMN else TITLE_LETTERS - 4)
    labels = [wrapped(name, letters) for name in names]
    items = [
        LegendItem(label={"value": label}, renderers=[squares], index=index)
        for index, label in enumerate(labels)
    ]
    legend = Legend(
        items=items,
        ncols=max(1, min(columns, _KEY_LETTERS // (widest(labels) + 3))),
        orientation="horizontal",
        location="top_left",
        border_line_color=None,
        label_text_font=FONT,
        label_text_font_size="12px",
        label_text_color=INK,
        margin=0,
        padding=2,
        spacing=3,
        stylesheets=[_KEY],
        label_standoff=0,
        glyph_height=14,
        label_height=14,
    )
    plot.add_layout(legend, "below")


def scale_title(text: str) -> str:
    """Wrap the words of a colour bar, which would be cut off at its end."""
    return "\n".join(wrapped(line, TITLE_LETTERS) for line in text.split("\n"))


def add_scale(plot: figure, mapper: ContinuousColorMapper, title: str = "") -> None:
    """Put a colour bar under a plot."""
    bar = ColorBar(
        color_mapper=mapper,
        height=9,
        padding=4,
        title=PlainText(text=scale_title(title)) if title else None,
        title_text_font=FONT,
        title_text_font_size="12px",
        title_text_font_style="normal",
        title_text_color=MUTED,
        major_label_text_font=FONT,
        major_label_text_color=MUTED,
        major_tick_line_color=None,
    )
    plot.add_layout(bar, "below")
