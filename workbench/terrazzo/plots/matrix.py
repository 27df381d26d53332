"""A class-by-class heatmap of signed values, whose squares can be clicked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper, Range1d, TapTool
from bokeh.plotting import figure
from numpy.typing import NDArray

from terrazzo.plots.labels import name_classes
from terrazzo.plots.style import DIVERGING, FONT, INK, add_scale, new_figure

MAX_CLASSES = 48  # that can be read. Past it, callers choose some and say so.
_MAX_WITH_NUMBERS = 10
_LEAST_FRAME = 310  # which the colour bar's words need
_LEAST_COLUMN = 11  # pixels, for an upright name


def class_matrix(
    names: Sequence[str],
    values: NDArray[Any],
    *,
    title: str,
    scale: str,
    limit: float | None = None,
    marked: NDArray[np.bool_] | None = None,
    details: NDArray[Any] | None = None,
    drawn: NDArray[np.bool_] | None = None,
    row_label: str = "",
    column_label: str = "",
) -> figure:
    """Draw a square for each row and column, blue below 0 and red above. NaN is hatched.

    `squares_of(plot)` is the source, whose columns `row` and `column` index the names. A click
    selects one square of it. Replace its data by `squares(...)` to redraw.

    Args:
        names: The classes, from the top and from the left.
        values: (row, column), as are `marked`, `details` and `drawn`.
        title: The plot's.
        scale: The colour bar's title, which says what each colour means. It may have two lines.
        limit: The value of the deepest red. By default, `colour_limit(values)`.
        marked: The squares that get a dot.
        details: Each square's tooltip, under its two classes. By default, its value.
        drawn: The squares to draw, such as one triangle. By default, all.
        row_label: What the rows are, where a pair has a direction.
        column_label: Likewise.
    """
    count = len(names)
    limit = limit or colour_limit(values)
    side = int(np.clip(460 // max(count, 1), 15, 56))
    frame_width = max(_LEAST_FRAME, int(1.3 * side * count))
    plot = new_figure(
        title,
        x_label=column_label,
        y_label=row_label,
        x_range=Range1d(-0.5, count - 0.5),
        y_range=Range1d(count - 0.5, -0.5),
        frame_height=side * count,
        frame_align=False,
        min_border_right=14,
    )
    plot.grid.visible = False
    for axis in plot.axis:
        axis.update(axis_line_color=None, major_tick_line_color=None, major_tick_out=0)
        axis.update(major_label_text_color=INK, major_label_text_font_size="11px")
    fit_names(plot, list(map(str, names)), frame_width)

    data = squares(names, values, limit=limit, marked=marked, details=details, drawn=drawn)
    mapper = LinearColorMapper(DIVERGING, low=-limit, high=limit, nan_color="white")
    _draw(plot, ColumnDataSource(data), mapper, numbers=count <= _MAX_WITH_NUMBERS)
    add_scale(plot, mapper, scale)
    return plot


def fit_names(plot: figure, names: Sequence[str], frame_width: int) -> None:
    """Name a matrix's classes, and keep it wide enough for them and for its colour bar."""
    margin = name_classes(plot, names, frame_width=frame_width)
    plot.min_width = int(margin + max(_LEAST_FRAME, _LEAST_COLUMN * len(names)))
    plot.max_width = int(margin + max(frame_width, plot.min_width - margin) + 30)


def squares(
    names: Sequence[str],
    values: NDArray[Any],
    *,
    limit: float,
    marked: NDArray[np.bool_] | None = None,
    details: NDArray[Any] | None = None,
    drawn: NDArray[np.bool_] | None = None,
) -> dict[str, Any]:
    """The data of a `class_matrix`, row by row."""
    at = row, column = np.nonzero(np.ones(values.shape, bool) if drawn is None else drawn)
    value = values[at].astype(np.float32)
    blank = np.isnan(value)
    digits = 2 if limit < 10 else 0
    number = ["" if np.isnan(one) else f"{one:+z.{digits}f}".replace("-", "−") for one in value]
    return {
        "row": row.astype(np.int16),
        "column": column.astype(np.int16),
        "value": value,
        "number": number,
        "ink": np.where(np.abs(value) > 0.7 * limit, "white", INK).tolist(),
        "hatch": np.where(blank, "/", " ").tolist(),
        "mark": (~blank & (False if marked is None else marked[at])).astype(np.uint8),
        "pair": [f"{names[a]} | {names[b]}" for a, b in np.column_stack([row, column]).tolist()],
        "detail": [one or "no value" for one in number] if details is None else [*details[at]],
    }


def squares_of(plot: figure) -> ColumnDataSource:
    return plot.select_one({"name": "pairs"}).data_source


def colour_limit(values: NDArray[Any]) -> float:
    """A round size that few values pass, so that one wild value does not bleach the rest."""
    sizes = np.abs(values[np.isfinite(values)])
    if not sizes.any():
        return 1.0
    return float(f"{np.quantile(sizes[sizes > 0], 0.98, method='higher'):.2g}")


def _draw(
    plot: figure, source: ColumnDataSource, mapper: LinearColorMapper, *, numbers: bool
) -> None:
    tiles = plot.rect(
        "column",
        "row",
        1,
        1,
        source=source,
        name="pairs",
        fill_color={"field": "value", "transform": mapper},
        line_color="white",
        hatch_pattern="hatch",
        hatch_color="#b9c0c9",
        hatch_scale=6,
        hatch_weight=0.7,
    )
    tiles.selection_glyph = tiles.glyph.clone(line_color=INK, line_width=2.5)
    lettering = {
        "source": source,
        "text_color": "ink",
        "text_font": {"value": FONT},
        "text_align": "center",
        "text_baseline": "middle",
    }
    if numbers:
        plot.text("column", "row", "number", text_font_size="12px", **lettering)
    plot.text(
        "column", "row", {"value": "●"}, text_alpha="mark", text_font_size="10px", **lettering
    ).glyph.y_offset = -14 if numbers else 1
    for renderer in plot.renderers:
        renderer.nonselection_glyph = None
    tooltip = '<div style="max-width: 320px"><b>@pair</b><br>@detail</div>'
    plot.add_tools(
        HoverTool(renderers=[tiles], tooltips=tooltip, visible=False),
        TapTool(renderers=[tiles], mode="replace", visible=False),
    )
