"""Maps in an image's own coordinates: true to shape, the right way up, and linked."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import (
    BoxZoomTool,
    ColumnDataSource,
    CustomJSHover,
    DataRange1d,
    HoverTool,
    LinearColorMapper,
    WheelZoomTool,
)
from bokeh.plotting import figure
from numpy.typing import NDArray

from terrazzo.io.cells.check import UNKNOWN_UNIT, check_cells, unit_name
from terrazzo.plots.style import RULE, add_key, channels, colours, new_figure, note_for_print
from terrazzo.tissue.lattice import choose_spacing
from terrazzo.tissue.pieces import MAX_INDEX, Piece, coordinates, keys_of, pack, pieces_of

MAX_DRAWN_CELLS = 60_000  # more are painted into a picture, which stays quick
_LENGTHS = "µm", "mm"
_PICTURE_SIDE = 1200
_LEAST_DOT = 1 / 1500  # a radius, as a share of the map's side
_SPARSE = 0.1  # the share of a picture below which its tissue is painted piece by piece


def map_figure(
    title: str, frame: Mapping[Any, Any], *, like: figure | None = None, height: int = 340
) -> figure:
    """An empty map, which pans and zooms with one it is `like`. `frame` has unit and y_down."""
    unit = unit_name(frame.get("unit", UNKNOWN_UNIT))
    flipped = bool(frame.get("y_down", True))
    plot = new_figure(
        title,
        x_label=f"x ({unit})",
        y_label=f"y ({unit})",
        tools="pan,wheel_zoom,reset,save",
        x_range=like.x_range if like else DataRange1d(range_padding=0.02),
        y_range=like.y_range if like else DataRange1d(range_padding=0.02, flipped=flipped),
        match_aspect=True,
        frame_height=height,
    )
    if unit in _LENGTHS:
        set_scale(plot, unit, 1)
    plot.add_tools(BoxZoomTool(match_aspect=True))
    # With the key the wheel zooms at once, and without it still scrolls the page.
    plot.select(WheelZoomTool).modifiers = {"ctrl": True}
    plot.grid.visible = False
    for axis in plot.axis:
        axis.formatter.power_limit_high = 9  # a slide's 100000 is shorter than 1.000e+5
    return plot


def set_scale(plot: figure, unit: str, size: float) -> None:
    """Say how long a step of a map's x is, for the scale bar that it gets in print."""
    note_for_print(plot, scale=[unit, size])


def _extent(y: NDArray[Any], x: NDArray[Any]) -> dict[str, list[float]]:
    """Where an image goes, given the evenly spaced centres of its rows and columns."""
    height, width = (np.ptp(axis) / (axis.size - 1) for axis in (y, x))
    return {
        "x": [x[0] - width / 2],
        "y": [y[0] - height / 2],
        "dw": [width * x.size],
        "dh": [height * y.size],
    }


def outline(mask: NDArray[np.bool_], y: NDArray[Any], x: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The segments around the marked pixels of such an image."""
    place, padded = _extent(y, x), np.pad(mask, 1)
    level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])
    starts = np.concatenate([level, upright])
    ends = np.concatenate([level + np.array([0, 1]), upright + np.array([1, 0])])
    corner = np.array([*place["y"], *place["x"]])
    pixel = np.array([*place["dh"], *place["dw"]]) / mask.shape
    (y0, x0), (y1, x1) = (corner + starts * pixel).T, (corner + ends * pixel).T
    return {"x0": x0, "y0": y0, "x1": x1, "y1": y1}


def piece_images(pieces: Sequence[Piece], **layers: NDArray[Any]) -> dict[str, list[Any]]:
    """The data of an image's source, with each piece of the layers' arrays at its own place."""
    places = [_extent(piece.y, piece.x) for piece in pieces]
    return {key: [place[key][0] for place in places] for key in places[0]} | {
        name: [np.ascontiguousarray(values[piece.window]) for piece in pieces]
        for name, values in layers.items()
    }


def piece_outline(pieces: Sequence[Piece], mask: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
    """The `outline` of every piece."""
    parts = [outline(mask[window], y, x) for window, y, x in pieces]
    return {end: np.concatenate([part[end] for part in parts]) for end in parts[0]}


def naming(names: Sequence[str]) -> CustomJSHover:
    """Make a tooltip show the name at an index, as text."""
    return CustomJSHover(args={"names": list(names)}, code="return names[value] ?? 'none'")


def class_mapper(count: int) -> LinearColorMapper:
    """Colour class indices. Unclassified (−1) is grey, and NaN is clear."""
    return LinearColorMapper(
        palette=colours(count), low=-0.5, high=count - 0.5, low_color=RULE, nan_color="#00000000"
    )


def packed(pixels: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """(row, column, RGBA) pixels as Bokeh takes them."""
    return np.ascontiguousarray(pixels).view(np.uint32)[..., 0]


def no_image(*extra: str) -> dict[str, list[Any]]:
    """The data of an image's source while there is nothing to draw."""
    return {column: [] for column in ("image", "x", "y", "dw", "dh", *extra)}


def cell_map(
    cells: pd.DataFrame,
    *,
    classes: Sequence[str] | None = None,
    like: figure | None = None,
    height: int = 340,
    key: bool = True,
) -> figure:
    """Draw one image's cells by class.

    Args:
        cells: One image, with columns x, y and cell_class.
        classes: In the order of their colours. By default, sorted by name.
        like: Another map, with which this one pans and zooms.
        height: In pixels.
        key: Whether to add a legend.
    """
    frame, cells = cells.attrs, check_cells(cells)
    names = sorted(cells["cell_class"].dropna().unique()) if classes is None else list(classes)
    labels = pd.Index(names).get_indexer(pd.Index(cells["cell_class"]))
    points = cells[["y", "x"]].to_numpy(float)
    plot = map_figure("Cells", frame, like=like, height=height)
    if len(cells) > MAX_DRAWN_CELLS:
        _paint(plot, points, labels, len(names))
    else:
        _scatter(plot, points, labels, names)
    if key:
        add_key(plot, *class_key(names, unclassified=bool((labels < 0).any())))
    return plot


def class_key(names: Sequence[str], *, unclassified: bool) -> tuple[list[str], list[str]]:
    """The names and colours that a map of cells shows."""
    return [*names] + ["unclassified"] * unclassified, colours(len(names)) + [RULE] * unclassified


def _scatter(plot: figure, points: NDArray[Any], labels: NDArray[Any], names: list[str]) -> None:
    # In a fixed shuffled order, so that no class is drawn over all the others.
    order = np.random.default_rng(0).permutation(len(labels))
    y, x = points[order].T.copy()
    radius = 0.23 * choose_spacing(points) if np.ptp(points, axis=0).any() else 1
    colour = {"field": "label", "transform": class_mapper(max(len(names), 1))}
    # On a slide of far-apart pieces a dot is too small to be drawn, so it gets a rim.
    unseen = radius < _LEAST_DOT * np.ptp(points, axis=0).max()
    dots = plot.circle(
        "x",
        "y",
        radius=radius,
        source=ColumnDataSource({"x": x, "y": y, "label": labels[order].astype(np.int32)}),
        fill_color=colour,
        line_color=colour if unseen else None,
        name="cells",
    )
    tooltips = [("class", "@label{name}"), ("x, y", "@x{0,0.[000]}, @y{0,0.[000]}")]
    formatters = {"@label": naming(names)}
    plot.add_tools(HoverTool(renderers=[dots], tooltips=tooltips, formatters=formatters, limit=1))


def _paint(plot: figure, points: NDArray[Any], labels: NDArray[Any], n_classes: int) -> None:
    order = np.random.default_rng(0).permutation(len(labels))
    offsets = points[order] - (corner := points.min(axis=0))
    side = min(_PICTURE_SIDE, np.sqrt(len(points)))
    pixel = (offsets.max() or 1) / side
    places = np.rint(offsets / pixel).astype(np.int64)
    packing = None
    if offsets.any() and len(np.unique(keys_of(places))) < _SPARSE * side**2:
        # The tissue gets the pixels that the empty ground would take.
        finer = max(
            choose_spacing(points) / 2 * np.sqrt(len(points)) / side, offsets.max() / MAX_INDEX
        )
        fine = np.rint(offsets / finer).astype(np.int64)
        # Two places each way give even a lone cell's piece a width.
        if packing := pack(np.r_[fine, fine + 1], gap=8, limit=4 * _PICTURE_SIDE**2):
            pixel, places = finer, packing.place(fine)
    shape = packing.shape if packing else tuple(places.max(axis=0) + 2)
    pixels = np.zeros((*shape, 4), np.uint8)
    inks = np.array([channels(colour) for colour in [*colours(n_classes), RULE]])
    pixels[*places.T] = inks[labels[order]]
    pieces = pieces_of(xr.Dataset(coords=coordinates(corner, pixel, packing or shape)))
    plot.image_rgba(level="image", **piece_images(pieces, image=packed(pixels)))


def bar_length(most: float) -> float:
    """A scale bar's round length: 1, 2 or 5 times a power of ten, and no more than `most`."""
    power = 10.0 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step * power <= most * (1 + 1e-9))
