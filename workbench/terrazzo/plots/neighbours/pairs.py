"""The heatmap, and the views of one pair that follow a click on it without a server."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import (
    CDSView,
    Column,
    ColumnDataSource,
    CustomJS,
    DataRange1d,
    GroupFilter,
    HoverTool,
    Range1d,
    Row,
    Span,
)
from bokeh.plotting import figure

from terrazzo.io.cells.check import unit_name
from terrazzo.neighbours.averages import average, overview, units_of
from terrazzo.neighbours.wording import length, ranked
from terrazzo.plots.labels import LINE, PAIR_LETTERS, pair_label, wrapped
from terrazzo.plots.maps import cell_map
from terrazzo.plots.matrix import squares_of
from terrazzo.plots.neighbours.heatmap import heatmap, shown_classes
from terrazzo.plots.style import ACCENT, FONT, INK, MUTED, add_key, new_figure
from terrazzo.tissue.dots import dots_of
from terrazzo_kernels.arrays import Integers

_SHUFFLED, _FIRST, _SECOND, _OTHER = "#b9c0c9", "#0072b2", "#e69f00", "#b9c0c944"
_ACROSS = 76  # letters
_SHORT_MATRIX = 12  # classes, up to which the map has room below the heatmap
_FOLLOW = """
const [index] = squares.selected.indices
if (index === undefined) return
const places = [squares.data.row[index], squares.data.column[index]]
const [a, b] = [Math.min(...places), Math.max(...places)]
chosen.group = `${a} ${b}`
const retitle = (title, text) => { title.text = new title.text.constructor({text}) }
const joined = (first, gap, second) => (
    first + ((first + gap + second).length > letters ? "\\n" : gap) + second)
retitle(curve_title, joined(names[a], " ", `| ${names[b]}`))
if (mapper) {
    const ink = (at) => inks[at == shown[a] ? 0 : at == shown[b] ? 1 : 2]
    mapper.palette = mapper.palette.map((_, at) => ink(at))
    retitle(map_title, `Blue: ${names[a]}` + (a == b ? "" : `\\nOrange: ${names[b]}`))
}
"""


def explorer(result: xr.Dataset) -> Row:
    """Draw the heatmap. A click on it gives that pair's curve, its distances and its cells.

    Args:
        result: From `terrazzo.neighbours.measure`.
    """
    return Row(children=list(linked(result)), sizing_mode="stretch_width")


def linked(result: xr.Dataset) -> tuple[Column, Column]:
    """The two halves of the `explorer`, which begins at the clearest pair."""
    table = overview(result)
    shown = shown_classes(result, table)
    names = [str(name) for name in result["cell_class"].values[shown]]
    pairs = shown[:, None] * result.sizes["cell_class"] + shown
    order = ranked(table.iloc[pairs.ravel()].reset_index(drop=True))
    unlike = order.index[order["class_a"] != order["class_b"]]
    a, b = divmod(int(unlike[0]) if len(unlike) else 0, shown.size)

    matrix, chosen = heatmap(result, table, shown), GroupFilter(column_name="key", group=f"{a} {b}")
    curve = _curve(result, pairs, chosen, pair_label(names[a], names[b]))
    lines = [wrapped(name, PAIR_LETTERS) for name in names]
    left, right = [matrix], [curve, _distances(result, table, pairs, names, chosen)]
    parts: dict[str, Any] = {"mapper": None, "map_title": None}
    if (units := units_of(result)).number == 1:
        cells = _cells(result, int(units.of_image.argmax()))
        mapper = cells.select_one({"name": "cells"}).glyph.fill_color.transform
        inks = {shown[b]: _SECOND, shown[a]: _FIRST}
        mapper.palette = [inks.get(at, _OTHER) for at in range(len(mapper.palette))]
        cells.title.text.text = f"Blue: {lines[a]}" + f"\nOrange: {lines[b]}" * (a != b)
        (left if shown.size <= _SHORT_MATRIX else right).append(cells)
        parts = {"mapper": mapper, "map_title": cells.title}
    squares = squares_of(matrix)
    squares.selected.indices = [b * shown.size + a]
    parts |= {"squares": squares, "chosen": chosen, "curve_title": curve.title, "names": lines}
    parts |= {"inks": [_FIRST, _SECOND, _OTHER], "shown": shown.tolist(), "letters": PAIR_LETTERS}
    follow = CustomJS(args=parts, code=_FOLLOW)
    squares.selected.js_on_change("indices", follow)
    first, second = (
        Column(children=list(half), sizing_mode="stretch_width", spacing=12)
        for half in (left, right)
    )
    return first, second


def _curve(result: xr.Dataset, pairs: Integers, chosen: GroupFilter, title: str) -> figure:
    rows, columns = np.triu_indices(len(pairs))
    units, radii = units_of(result), result["radius"].values
    own = result.isel(pair=pairs[rows, columns])
    found = [average(own.isel(radius=place), units) for place in range(radii.size)]
    value, low, high = (np.array([one[part] for one in found], np.float32) for part in range(3))
    radius = np.broadcast_to(radii[:, None], value.shape)
    keys = np.broadcast_to([f"{a} {b}" for a, b in zip(rows, columns, strict=True)], value.shape)
    before = np.maximum(np.arange(radii.size) - 1, 0)
    data = {"key": keys, "radius": radius, "value": value, "low": low, "high": high}
    data |= {"radius_before": radius[before], "value_before": value[before]}
    source = ColumnDataSource({name: part[np.isfinite(value)] for name, part in data.items()})

    plot = new_figure(
        title,
        x_label=f"radius ({unit_name(result.attrs['unit'])})",
        y_label="enrichment, with 95% interval",
        x_range=Range1d(0, 1.04 * radii[-1]),
        y_range=DataRange1d(range_padding=0.15),
        frame_height=200,
        name="curve",
    )
    plot.line([0, 1.04 * radii[-1]], [0, 0], color=MUTED)
    main = Span(location=result.attrs["radius"], dimension="height", line_dash="dotted")
    plot.add_layout(main)
    drawn: dict[str, Any] = {"source": source, "view": CDSView(filter=chosen), "color": ACCENT}
    plot.segment("radius", "low", "radius", "high", line_width=7, alpha=0.25, **drawn)
    plot.segment("radius_before", "value_before", "radius", "value", line_width=2, **drawn)
    points = plot.scatter("radius", "value", size=7, name="curve points", **drawn)
    tooltips = [
        ("radius", "@radius{0,0.[000]}"),
        ("enrichment", "@value{+0.00} (@low{+0.00[00]} to @high{+0.00[00]})"),
    ]
    plot.add_tools(HoverTool(renderers=[points], tooltips=tooltips, visible=False))
    return plot


def _distances(
    result: xr.Dataset, table: pd.DataFrame, pairs: Integers, names: list[str], chosen: GroupFilter
) -> figure:
    a, b = np.indices(pairs.shape).reshape(2, -1)
    rows = table.iloc[pairs.ravel()]
    words = [
        wrapped(f"From {names[first]} to {names[second]}: {_distance_text(row, result)}", _ACROSS)
        for first, second, row in zip(a, b, rows.to_dict("records"), strict=True)
    ]
    head = LINE * (1 + max(text.count("\n") for text in words)) + 2  # pixels, as is y
    step, parts = head + 46, {"top": head, "bar": head + 12, "below": head + 27}
    source = ColumnDataSource(
        {
            "key": [f"{min(pair)} {max(pair)}" for pair in zip(a, b, strict=True)],
            "words": words,
            **{name: rows[name].fillna(0).to_numpy() for name in ("nearest", "nearest_shuffled")},
            **{part: step * (a > b) + at for part, at in parts.items()},
        }
    )
    plot = new_figure(
        "Median distance to the nearest cell",
        x_label=f"distance ({unit_name(result.attrs['unit'])})",
        x_range=DataRange1d(start=0),
        y_range=Range1d(2 * step, -3),
        frame_height=2 * step,
    )
    plot.yaxis.visible = plot.ygrid.visible = False
    drawn: dict[str, Any] = {"source": source, "view": CDSView(filter=chosen)}
    plot.hbar("bar", 14, "nearest", color=ACCENT, name="distances", **drawn)
    plot.hbar("below", 14, "nearest_shuffled", color=_SHUFFLED, **drawn)
    lettering = {"text_font": {"value": FONT}, "text_font_size": "12px", "text_color": INK}
    plot.text(0, "top", "words", x_offset=2, **lettering, **drawn)
    add_key(plot, ["observed", "if shuffled"], [ACCENT, _SHUFFLED])
    return plot


def _distance_text(row: dict[Any, Any], result: xr.Dataset) -> str:
    if np.isnan(row["nearest"]):
        return "too few cells"
    ratio = row["nearest"] / row["nearest_shuffled"] if row["nearest_shuffled"] > 0 else None
    return length(row["nearest"], result) + (f", {ratio:.2f} × shuffled" if ratio else "")


def _cells(result: xr.Dataset, image: int) -> figure:
    cells = dots_of(result, image)
    cells.attrs = {key: result.attrs[key] for key in ("unit", "y_down")}
    plot = cell_map(cells, classes=list(result["cell_class"].values), height=300, key=False)
    plot.frame_align = False
    return plot
