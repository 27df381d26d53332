"""The matrix of θ between classes, with intervals."""

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper, Range1d, Row
from bokeh.plotting import figure

from terrazzo.digits import signed
from terrazzo.plots.labels import PAIR_LETTERS, wrapped
from terrazzo.plots.matrix import fit_names
from terrazzo.plots.style import BLANK, DIVERGING, FONT, INK, MUTED, add_scale, new_figure
from terrazzo.potts import summary
from terrazzo.potts.estimability import BORROWED
from terrazzo.potts.prior import BORROWING_CLASSES
from terrazzo.potts.wording import in_region, interval_text, spacing_text

THETA_RANGE = 2.0  # one colour scale for every image
_FRAME, _SQUARE = 520, 80  # pixels across, where there is room
_MAX_WITH_INTERVALS, _MAX_WITH_MEANS = 6, 10  # classes


def theta(result: xr.Dataset) -> Row:
    """Draw each region's matrix of θ: means and 95% intervals, red where classes mix.

    Args:
        result: A Potts fit.
    """
    table, names = summary(result), [str(name) for name in result["cell_class"].values]
    matrices = [
        matrix(rows, names, result.attrs["unit"]) for _, rows in table.groupby("region", sort=False)
    ]
    return Row(children=list(matrices), sizing_mode="stretch_width")


def matrix(rows: pd.DataFrame, names: list[str], unit: str, *, height: int = 280) -> figure:
    """Draw one region's rows of a summary. The renderer named "pairs" has one square for each."""
    count = len(names)
    plot = new_figure(
        _title(rows, unit),
        x_range=Range1d(-0.5, count - 1.5),
        y_range=Range1d(count - 0.5, 0.5),
        frame_height=int(np.clip(56 * (count - 1), 90, max(height, 16 * count))),
        frame_align=False,
    )
    plot.grid.visible = False
    plot.axis.axis_line_color = plot.axis.major_tick_line_color = None
    plot.axis.major_label_text_color = INK
    fit_names(plot, names, min(_FRAME, _SQUARE * (count - 1)))

    source = ColumnDataSource(_squares(rows, names))
    mapper = LinearColorMapper(DIVERGING, low=-THETA_RANGE, high=THETA_RANGE, nan_color=BLANK)
    fill = {"field": "mean", "transform": mapper}
    squares = plot.rect(
        "x", "y", 1, 1, source=source, fill_color=fill, line_color="white", line_width=2
    )
    squares.glyph.update(
        fill_alpha="alpha", hatch_pattern="hatch", hatch_color="white", hatch_scale=7
    )
    squares.name, squares.nonselection_glyph = "pairs", None
    squares.selection_glyph = squares.glyph.clone(line_color=INK)
    lines = [("value", "13px", 0)] if count <= _MAX_WITH_MEANS else []
    if count <= _MAX_WITH_INTERVALS:
        lines = [("value", "15px", -8), ("interval", "10px", 10)]
    for column, size, offset in lines:
        plot.text(
            "x",
            "y",
            column,
            source=source,
            y_offset=offset,
            text_color="ink",
            text_font={"value": FONT},
            text_font_size=size,
            text_align="center",
            text_baseline="middle",
        ).nonselection_glyph = None
    tooltips = [("classes", "@pair"), ("θ", "@estimate")]
    plot.add_tools(HoverTool(renderers=[squares], tooltips=tooltips))
    hatched = "\nGrey: none. Hatched: borrowed" * (count >= BORROWING_CLASSES)
    add_scale(plot, mapper, f"θ: blue keeps apart, red mixes{hatched}")
    return plot


def _title(rows: pd.DataFrame, unit: str) -> str:
    spacing = spacing_text(rows["spacing"].iloc[0], unit)
    unsure = rows["estimable"].any() and rows["low"].isna().all()
    title = wrapped(f"θ {in_region(rows['region'].iloc[0])}, {spacing}", PAIR_LETTERS)
    return title + "\nThe chains disagree" * int(unsure)


def squares_of(plot: figure) -> ColumnDataSource:
    """The source of a `matrix`, whose rows are those that it was given."""
    return plot.select_one({"name": "pairs"}).data_source


def redraw(plot: figure, rows: pd.DataFrame, names: list[str], unit: str) -> None:
    """Put newer numbers in a `matrix`."""
    plot.title.text.text = _title(rows, unit)
    squares_of(plot).data = _squares(rows, names)


def _squares(rows: pd.DataFrame, names: list[str]) -> dict[str, list[object]]:
    squares = []
    for row in rows.to_dict("records"):
        square = {
            "x": names.index(row["class_a"]),
            "y": names.index(row["class_b"]),
            "mean": row["mean"],
            "pair": f"{row['class_a']} | {row['class_b']}",
            "value": "–",
            "interval": "not estimable",
            "estimate": f"not estimable: {row['note']}",
            "hatch": " ",
            "alpha": 1.0,
            "ink": MUTED,
        }
        if row["estimable"]:
            value, interval = signed(row["mean"]), interval_text(row["low"], row["high"])
            sure = bool(np.isfinite(row["low"]))
            square |= {
                "value": value,
                "interval": interval,
                "estimate": f"{value} ({'95% interval ' * sure}{interval}) {row['note']}",
                "alpha": 1.0 if sure else 0.3,
                "hatch": "/" if BORROWED in row["note"] else " ",
                "ink": "white" if sure and abs(row["mean"]) > 0.7 * THETA_RANGE else INK,
            }
        squares.append(square)
    return {key: [square[key] for square in squares] for key in squares[0]}
