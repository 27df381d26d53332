"""Clusters' outlines over an image, squares of tissue, or districts."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper
from bokeh.palettes import Greys256, interp_palette
from bokeh.plotting import figure

from terrazzo.errors import require_count
from terrazzo.io.maps.globe import east_of, seam_of
from terrazzo.plots.maps import map_figure, no_image, set_scale
from terrazzo.plots.scan.labels import place_labels
from terrazzo.plots.style import ACCENT, FONT, INK, MUTED, WARM, add_key, add_scale, new_figure
from terrazzo.scan import outlines, spanning_tree, summary
from terrazzo.scan.settings import LEVEL
from terrazzo.scan.summaries import known_pixel_size, rates
from terrazzo.scan.wording import cells_of
from terrazzo.tissue.pieces import is_packed, pieces_of
from terrazzo_kernels.arrays import Doubles

_BLUES = interp_palette(["#f7fafc", "#a9cbe0", "#3d83b3", "#14365c"], 128)
_FAINT = "#e6b800"
_LONGEST_SIDE = 1024  # pixels drawn; larger images are averaged down
_LEADING_CANDIDATES = 3
_MARGIN = 0.05  # of a view's side
_LUNG_WINDOW = -1000.0, 200.0


class ClusterMap:
    """A map of a scan's input. `show` outlines a result's clusters on it, and may be repeated."""

    def __init__(
        self,
        frame: xr.Dataset,
        *,
        title: str = "Clusters",
        plane: int = 0,
        height: int = 440,
        key: bool = True,
        cropped: bool = False,
    ) -> None:
        self._seam, self._plane, self._values = _seam(frame), plane, rates(frame)
        self._frame = frame
        self._result: xr.Dataset | None = None
        self._shapes: list[Any] = []
        kind, name = frame.attrs["kind"], frame.attrs["value_name"]
        grey = kind in ("image", "nodules") and name in ("HU", "grey value")
        self.mapper = LinearColorMapper(Greys256 if grey else _BLUES, nan_color="#00000000")
        self.limits = self._limits()
        self.mapper.low, self.mapper.high = _LUNG_WINDOW if name == "HU" else self._contrast()
        if "x" in frame.variables:
            self.figure = map_figure(title, frame.attrs, height=height)
        else:
            self.figure = new_figure(title, x_label="population", y_label=name, frame_height=height)
        if "population" in frame:
            ratios = {"regions": "observed / expected", "cells": f"share of {cells_of(frame)}"}
            name = ratios.get(kind, "count / population")
        self._image = ColumnDataSource(name="scan image")
        (self._add_districts if kind == "regions" else self._add_image)(name)
        pen, label = ("colour", "width"), ("across", "down", "text", "colour")
        self._lines = ColumnDataSource(_columns("xs", "ys", *pen), name="scan outlines")
        self._marks = ColumnDataSource(_columns("x", "y", *pen))
        self._labels = ColumnDataSource(_columns("x", "y", *label), name="scan labels")
        self._frame_view(view_of(frame, cropped=cropped), height)
        self._add_outlines()
        if key:
            add_scale(self.figure, self.mapper, name)
            ranked, tested = ["first three", "others"], ["p ≤ 0.05", "not significant"]
            add_key(self.figure, ranked if kind == "nodules" else tested, [WARM, _FAINT])

    def _frame_view(self, view: Doubles, height: int) -> None:
        """The axes follow an unseen box, so that they keep the map's shape at any width."""
        (left, bottom), (right, top) = self._view = view
        box = self.figure.quad([left], [right], [top], [bottom], fill_color=None, line_color=None)
        self.figure.x_range.renderers = self.figure.y_range.renderers = [box]
        # Screen pixels for each unit of x and y, about.
        across = height / (top - bottom if self.figure.match_aspect else right - left)
        down = height / (top - bottom) * (1 if self._frame.attrs["y_down"] else -1)
        self._zoom = np.array([across, down])

    def _limits(self) -> tuple[float, float]:
        low, high = float(self._values.min()), float(self._values.max())
        return low, high if high > low else low + 1

    def _contrast(self) -> tuple[float, float]:
        sample = self._values.values.ravel()[:: 1 + self._values.size // 1_000_003]
        low, high = np.nanquantile(np.r_[sample.astype(float), self.limits], [0.002, 0.998])
        return (float(low), float(high)) if high > low else self.limits

    def _add_image(self, name: str) -> None:
        self.turn_to(self._plane)
        drawn = self.figure.image(
            "image", "x", "y", "dw", "dh", source=self._image, color_mapper=self.mapper
        )
        tooltips = [("value", "@image{0,0.[000]}"), ("x, y", "$x{0,0.[0]}, $y{0,0.[0]}")]
        self.figure.add_tools(HoverTool(renderers=[drawn], tooltips=tooltips))

    def _add_districts(self, name: str) -> None:
        import shapely

        frame = self._frame
        sizes = frame["population"].values if "population" in frame else np.ones(self._values.size)
        source = ColumnDataSource(
            {
                "name": frame["name" if "name" in frame else "region"].values.tolist(),
                "value": frame["value"].values,
                "population": sizes,
                "rate": self._values.values,
            }
        )
        style = {"fill_color": {"field": "rate", "transform": self.mapper}, "line_width": 0.5}
        if "outline" in frame:
            shapes = _together(shapely.from_wkt(frame["outline"].values), self._seam)
            parts = [shapely.get_parts(shape) for shape in shapes]
            for axis, column in enumerate(("xs", "ys")):
                source.data[column] = [
                    [[ring[:, axis] for ring in _rings(part)] for part in own] for own in parts
                ]
            drawn = self.figure.multi_polygons("xs", "ys", source=source, line_color=MUTED, **style)
        else:
            source.data["x"], source.data["y"] = self._points = _district_points(frame)
            drawn = self.figure.scatter("x", "y", source=source, size=8, line_color=MUTED, **style)
        if frame.attrs["unit"] == "degrees":
            self.figure.aspect_scale = float(np.cos(np.radians(frame["y"].mean())))
        tooltips = [("region", "@name"), ("value", "@value{0,0.[000]}")]
        if "population" in frame:
            tooltips += [("population", "@population{0,0.[00]}"), (name, "@rate{0.00}")]
        self.figure.add_tools(HoverTool(renderers=[drawn], tooltips=tooltips, limit=1))

    def _add_outlines(self) -> None:
        style = {"line_color": "colour", "line_width": "width"}
        self.figure.multi_line("xs", "ys", source=self._lines, **style)
        self.figure.scatter("x", "y", source=self._marks, size=12, fill_color=None, **style)
        self.figure.text(
            "x",
            "y",
            "text",
            source=self._labels,
            anchor="center",
            x_offset="across",
            y_offset="down",
            text_font={"value": FONT},
            text_font_size="11px",
            text_font_style="bold",
            text_color=INK,
            background_fill_color="white",
            background_fill_alpha=0.85,
            border_line_color="colour",
            border_radius=3,
            padding=(3, 1),
        )

    def turn_to(self, plane: int) -> None:
        """Draw another slice of a stack."""
        self._plane, spacing = plane, self._frame.attrs["spacing"]
        values = self._values.isel(slice=plane, missing_dims="ignore").astype(np.float32)
        images = no_image()
        for window, y, x in pieces_of(self._frame):
            part = values[window]
            step = -(-max(part.shape) // _LONGEST_SIDE)
            if step > 1:
                blocks: Any = part.coarsen(row=step, column=step, boundary="pad")
                part = blocks.mean()  # of the pixels that are not missing
            height, width = (side * step * spacing for side in part.shape)
            _prepend(images, part.values, x[0] - spacing / 2, y[0] - spacing / 2, width, height)
        self._image.data = images
        if self._result is not None:
            self.show(self._result, self._shapes)

    def show(self, result: xr.Dataset, shapes: list[Any] | None = None) -> "ClusterMap":
        """Outline the clusters. `shapes` are their `outlines`, if those are at hand."""
        import shapely

        if shapes is None or "volume" in result:  # whose outlines differ from slice to slice
            shapes = outlines(result, plane=self._plane if "volume" in result else None)
        self._result, self._shapes = result, shapes
        zone = result["zone"].isel(slice=self._plane, missing_dims="ignore").values
        lines, marks, labels = (
            _columns(*source.data) for source in (self._lines, self._marks, self._labels)
        )
        ranks, edges = np.unique(zone[zone > 0]), []
        for rank in ranks:
            if zone.ndim == 1 and "outline" not in result:
                edges.append(self._points[:, zone == rank].T)
                for x, y in edges[-1]:
                    _prepend(marks, x, y, *_pen(result, rank))
            else:
                shape = _together(self._shapes[rank - 1], self._seam)
                edges.append(shapely.get_coordinates(shape))
                for ring in _rings(shape):
                    _prepend(lines, *ring.T.copy(), *_pen(result, rank))
        places = place_labels([self._zoom * points for points in edges], self._zoom * self._view)
        for rank, points, (at, offset) in zip(ranks, edges, places, strict=True):
            _prepend(labels, *points[at], *offset, str(rank), _pen(result, rank)[0])
        self._lines.data, self._marks.data, self._labels.data = lines, marks, labels
        return self


def _pen(result: xr.Dataset, rank: int) -> tuple[str, float]:
    """The colour and the width of a cluster's outline."""
    if "p_value" in result:
        strong = result["p_value"].values[rank - 1] <= LEVEL
    else:
        strong = rank <= _LEADING_CANDIDATES
    return (WARM, 2.5) if strong else (_FAINT, 1.5)


def view_of(frame: xr.Dataset, *, cropped: bool) -> Doubles:
    """The lowest and the highest (x, y) to show. A cropped grid shows its scanned part."""
    import shapely

    if "outline" in frame:
        shapes = _together(shapely.from_wkt(frame["outline"].values), _seam(frame))
        return np.reshape(shapely.total_bounds(shapes), (2, 2))
    if "region" in frame.dims:
        points = _district_points(frame)
        margin = _MARGIN * (np.ptp(points, axis=1) + (np.ptp(points, axis=1) == 0))
        return np.array([points.min(axis=1) - margin, points.max(axis=1) + margin])
    axes, half = [frame["x"].values, frame["y"].values], frame.attrs["spacing"] / 2
    whole = np.transpose([(np.nanmin(axis) - half, np.nanmax(axis) + half) for axis in axes])
    if is_packed(frame) or not (cropped and frame["scanned"].any()):
        return whole
    scanned = frame["scanned"].values.reshape(-1, axes[1].size, axes[0].size).any(axis=0)
    ends = np.transpose([axis[scanned.any(axis=at)][[0, -1]] for at, axis in enumerate(axes)])
    margin = half + _MARGIN * np.ptp(ends, axis=0).max()
    return np.asarray(np.clip(ends + np.array([[-margin], [margin]]), *whole))


def _seam(frame: xr.Dataset) -> float:
    """A map across the antimeridian is drawn in one piece, with longitudes past 180."""
    import shapely

    if frame.attrs["unit"] != "degrees":
        return -np.inf
    if "outline" not in frame:
        return seam_of(frame["x"].values, frame["x"].values)
    bounds = shapely.bounds(shapely.get_parts(shapely.from_wkt(frame["outline"].values)))
    return seam_of(bounds[:, 0], bounds[:, 2]) if np.abs(bounds).max() < 361 else -np.inf


def _together(shapes: Any, seam: float) -> Any:
    import shapely

    return shapely.transform(shapes, lambda points: east_of(seam, points))


def _district_points(frame: xr.Dataset) -> Doubles:
    """Rows of x and y. Districts with no position are drawn by population and value."""
    if "x" in frame:
        return east_of(_seam(frame), np.column_stack([frame["x"], frame["y"]])).T.copy()
    return np.array([frame.get("population", xr.ones_like(frame["value"])), frame["value"]])


def _columns(*names: str) -> dict[str, list[Any]]:
    return {name: [] for name in names}


def _prepend(columns: dict[str, list[Any]], *values: Any) -> None:
    """What is added first is drawn last, over the rest."""
    for column, value in zip(columns.values(), values, strict=True):
        column.insert(0, value)


def _rings(shape: Any) -> list[np.ndarray]:
    import shapely

    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(shape))]


def leading_planes(result: xr.Dataset) -> list[int]:
    """The slices where clusters are largest, from the best one's. Slice 0 if there is none."""
    if "slice" not in result.dims:
        return [0]
    return list(dict.fromkeys(summary(result)["slice"].tolist())) or [0]


def clusters(
    result: xr.Dataset,
    *,
    title: str = "Clusters",
    plane: int | None = None,
    height: int = 440,
    key: bool = True,
) -> figure:
    """Draw a result's clusters, over the part that was scanned.

    Args:
        result: A scan's result.
        title: Shown above the plot.
        plane: Of a stack, the slice. By default, the best cluster's.
        height: In pixels.
        key: Whether to add a legend.
    """
    if plane is None:
        plane = leading_planes(result)[0]
    require_count("plane", plane, 0, result.sizes.get("slice", 1) - 1)
    if "slice" in result.dims or "slice" in result.attrs:
        title += f", slice {result.attrs.get('slice', plane)}"
    drawn = ClusterMap(result, title=title, plane=plane, height=height, key=key, cropped=True)
    if size := known_pixel_size(result):
        set_scale(drawn.figure, "mm", size)
    return drawn.show(result).figure


def tree(result: xr.Dataset, *, parts: int, height: int = 440) -> figure:
    """Draw a grid's minimum spanning tree, cut into some parts. The cut edges are dashed.

    Args:
        result: The scan of one image, or of cells.
        parts: How many. The heaviest edges are cut.
        height: In pixels.
    """
    edges = spanning_tree(result)
    require_count("parts", parts, 1, len(edges) + 1)
    drawn = ClusterMap(result, title=f"The tree in {parts} parts", height=height, key=False)
    kept = len(edges) + 1 - parts
    ends = "x0", "y0", "x1", "y1"
    drawn.figure.segment(*ends, source=edges[:kept], color=WARM, line_width=2)
    drawn.figure.segment(*ends, source=edges[kept:], color=ACCENT, line_dash="dotted")
    return drawn.figure
