"""Draw each kind of Bokeh glyph on Matplotlib's axes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from bokeh.models import GlyphRenderer
from matplotlib.axes import Axes
from matplotlib.collections import (
    Collection,
    EllipseCollection,
    LineCollection,
    PathCollection,
    PolyCollection,
)
from matplotlib.colors import to_rgba
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, IdentityTransform

from terrazzo.plots.printing.specs import POINTS, Marks, mapped, points
from terrazzo.plots.style import BLANK
from terrazzo_kernels.arrays import Doubles

MOST_SHAPES = 3000  # of one layer; more are printed as a picture
_MOST_VERTICES = 100_000
_MARKERS = {"circle": "o", "square": "s", "triangle": "^", "inverted_triangle": "v", "diamond": "D"}
_MARKERS |= {"cross": "+", "x": "x", "dash": "_", "plus": "P"}
_LEVELS = "image", "underlay", "glyph", "guide", "annotation", "overlay"

# Each draws some marks, and yields (point, x and y) arrays of where they reach.
Drawer = Callable[[Axes, Marks], Iterator[Doubles]]
_CLEAR_WHITE = np.array([255, 255, 255, 0], np.uint8)
_SHARP_SIDE = 1000  # pixels, shared among a plot's pictures


def draw(axes: Axes, renderer: GlyphRenderer) -> Doubles:
    """Return the points that the marks reach. Either coordinate may be NaN."""
    marks, before = Marks(renderer), set(axes.get_children())
    drawer = _DRAWERS[type(renderer.glyph).__name__]
    reached = list(drawer(axes, marks)) if len(marks) else []
    for artist in set(axes.get_children()) - before:
        artist.set_zorder(1 + _LEVELS.index(renderer.level) / 10)
    return np.concatenate([np.empty((0, 2)), *reached])


def _add(axes: Axes, collection: Collection, count: int) -> None:
    vertices = sum(len(np.asarray(path.vertices)) for path in collection.get_paths())
    collection.set_rasterized(count > MOST_SHAPES or vertices > _MOST_VERTICES)
    axes.add_collection(collection, autolim=False)


def _lines(axes: Axes, marks: Marks, lines: Any) -> Iterator[Doubles]:
    _add(axes, LineCollection(lines, joinstyle="round", **marks.pen()), len(lines))
    yield np.concatenate(lines)


def _line(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    return _lines(axes, marks, [marks.numbers("x", "y").T])


def _step(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    x, y = marks.numbers("x", "y").repeat(2, axis=1)
    corners = (x[1:], y[:-1]) if marks.glyph.mode == "after" else (x[:-1], y[1:])
    return _lines(axes, marks, [np.column_stack(corners)])


def _segments(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    return _lines(axes, marks, marks.numbers("x0", "y0", "x1", "y1").T.reshape(-1, 2, 2))


def _multi_line(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    lines = zip(marks.each("xs"), marks.each("ys"), strict=True)
    return _lines(axes, marks, [np.column_stack(line).astype(float) for line in lines])


def _boxes(axes: Axes, marks: Marks, *sides: Any, **options: Any) -> Iterator[Doubles]:
    left, right, bottom, top = np.broadcast_arrays(*sides)
    corners = np.transpose([[left, right, right, left], [bottom, bottom, top, top]])
    options |= marks.pen()
    hatched = [pattern not in (None, " ") for pattern in marks.each("hatch_pattern")]
    fills = marks.colours("fill")
    fills[hatched] = to_rgba(BLANK)
    _add(axes, PolyCollection(list(corners), facecolors=fills, **options), len(marks))
    # A diagonal, since programs that edit figures differ on a hatch's pattern.
    if any(hatched):
        strokes: dict[str, Any] = {"colors": marks.colours("hatch")[hatched], "linewidths": 0.4}
        _add(axes, LineCollection(list(corners[hatched][:, 1::2]), **strokes), sum(hatched))
    yield corners.reshape(-1, 2)


def _quads(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    return _boxes(axes, marks, *marks.numbers("left", "right", "bottom", "top"))


def _rects(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    x, y, width, height = marks.numbers("x", "y", "width", "height")
    return _boxes(axes, marks, x - width / 2, x + width / 2, y - height / 2, y + height / 2)


def _lying_bars(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    left, right, y, height = marks.numbers("left", "right", "y", "height")
    return _boxes(axes, marks, left, right, y - height / 2, y + height / 2)


def _standing_bars(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    x, width, bottom, top = marks.numbers("x", "width", "bottom", "top")
    return _boxes(axes, marks, x - width / 2, x + width / 2, bottom, top)


def _strips(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    sides = *marks.numbers("x0", "x1"), 0, 1
    for corners in _boxes(axes, marks, *sides, transform=axes.get_xaxis_transform()):
        yield corners * [1, np.nan]


def _band(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    upright = hasattr(marks.glyph, "y1")
    along, low, high = marks.numbers(*("x", "y1", "y2") if upright else ("y", "x1", "x2"))
    fill = axes.fill_between if upright else axes.fill_betweenx
    fill(along, low, high, facecolor=tuple(marks.colours("fill")[0]), linewidth=0)
    yield np.column_stack([np.r_[along, along], np.r_[low, high]])[:, :: 1 if upright else -1]


def _polygons(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    paths = []
    for shape in zip(marks.each("xs"), marks.each("ys"), strict=True):
        rings = [
            _ring(np.column_stack(ring), hole=place > 0)
            for part in zip(*shape, strict=True)
            for place, ring in enumerate(zip(*part, strict=True))
        ]
        paths.append(Path.make_compound_path(*rings))
        yield np.asarray(paths[-1].vertices)
    _add(axes, PathCollection(paths, facecolors=marks.colours("fill"), **marks.pen()), len(paths))


def _ring(corners: Doubles, *, hole: bool) -> Path:
    """A hole must run the other way round."""
    x, y = corners.T
    clockwise = x @ np.roll(y, -1) < y @ np.roll(x, -1)
    return Path(corners if clockwise == hole else corners[::-1], closed=True)


def _scatter(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    places, (sizes, angles) = marks.numbers("x", "y").T, marks.numbers("size", "angle")
    kinds = list(zip(marks.each("marker"), angles.tolist(), strict=True))
    styles = {kind: MarkerStyle(_MARKERS[kind[0]]) for kind in set(kinds)}
    paths = {
        kind: style.get_path().transformed(style.get_transform() + Affine2D().rotate(kind[1]))
        for kind, style in styles.items()
    }
    dots = PathCollection(
        [paths[kind] for kind in kinds[: 1 if len(paths) == 1 else None]],
        sizes=(POINTS * sizes) ** 2,
        offsets=places,
        offset_transform=axes.transData,
        transform=IdentityTransform(),
        facecolors=marks.colours("fill"),
        **marks.pen(),
    )
    _add(axes, dots, len(marks))
    yield places[np.isfinite(places).all(axis=1)]


def _circles(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    places, across = marks.numbers("x", "y").T, 2 * marks.numbers("radius")[0]
    options = {"offsets": places, "offset_transform": axes.transData, **marks.pen()}
    dots = EllipseCollection(
        across, across, 0, units="xy", facecolors=marks.colours("fill"), **options
    )
    _add(axes, dots, len(marks))
    yield places


def _images(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    boxes = marks.numbers("x", "y", "dw", "dh", "global_alpha").T
    for image, (x, y, width, height, alpha) in zip(marks.each("image"), boxes, strict=True):
        if hasattr(marks.glyph, "color_mapper"):
            pixels = (255 * mapped(marks.glyph.color_mapper, image)).round().astype(np.uint8)
        else:
            pixels = np.ascontiguousarray(image)[..., None].view(np.uint8)
        # A viewer smooths small pixels into a blur, and clear black ones into a grey rim.
        pixels = np.where(pixels[..., 3:] == 0, _CLEAR_WHITE, pixels)
        times = max(1, _SHARP_SIDE // (max(pixels.shape[:2]) * int(np.sqrt(len(boxes)))))
        pixels = pixels.repeat(times, axis=0).repeat(times, axis=1)
        extent = x, x + width, y, y + height
        axes.imshow(
            pixels, extent=extent, origin="lower", aspect="auto", interpolation="none", alpha=alpha
        )
        yield np.reshape(extent, (2, 2)).T


def _texts(axes: Axes, marks: Marks) -> Iterator[Doubles]:
    places, offsets = marks.numbers("x", "y").T, marks.numbers("x_offset", "y_offset").T
    inks, grounds, rims = map(marks.colours, ("text", "background_fill", "border_line"))
    names = "text", "anchor", "text_align", "text_baseline", "text_font_size", "text_font_style"
    for at, (text, anchor, across, down, size, style) in enumerate(
        zip(*map(marks.each, names), strict=True)
    ):
        if not (str(text) and inks[at, 3] and np.isfinite(places[at]).all()):
            continue
        upward, _, sideways = anchor.partition("_")
        box = {"boxstyle": "round,pad=0.2", "fc": grounds[at], "ec": rims[at], "lw": 0.5}
        axes.annotate(
            str(text),
            tuple(places[at]),
            tuple(POINTS * offsets[at] * [1, -1]),
            textcoords="offset points",
            ha=across if anchor == "auto" else sideways or "center",
            va=(down if anchor == "auto" else upward).replace("middle", "center"),
            color=tuple(inks[at]),
            fontsize=points(size),
            fontweight="bold" if style == "bold" else "normal",
            bbox=box if grounds[at, 3] else None,
        )
    yield places


_DRAWERS: dict[str, Drawer] = {
    "Circle": _circles,
    "HArea": _band,
    "HBar": _lying_bars,
    "Image": _images,
    "ImageRGBA": _images,
    "Line": _line,
    "MultiLine": _multi_line,
    "MultiPolygons": _polygons,
    "Quad": _quads,
    "Rect": _rects,
    "Scatter": _scatter,
    "Segment": _segments,
    "Step": _step,
    "Text": _texts,
    "VArea": _band,
    "VBar": _standing_bars,
    "VStrip": _strips,
}
