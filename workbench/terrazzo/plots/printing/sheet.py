"""Lay a figure out at a journal's width: its titles, its frames, and its keys under them."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh import models
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from terrazzo.plots.page import FOR_PRINT
from terrazzo.plots.printing import frame
from terrazzo.plots.printing.specs import POINTS, Marks, dashes, points, words

WIDTHS_MM = 89, 136, 183  # one column, one and a half, and two
POINTS_IN_MM = 72 / 25.4
_EDGE, _GAP = 3, 4  # points
_WIDE_MAP, _TALLEST_MAP = 0.7, 1.3  # of height to width
_SQUEEZE = 0.9  # of a plot's widest on screen
_LEAST_FRAME = 150  # points across
_TRIAL_HEIGHT = 4000


class Sheet:
    """Plots that share their x axis, one under another. Lengths are in points, from the top."""

    def __init__(self, plots: Sequence[models.Plot], *, wide: bool) -> None:
        self.figure = Figure(dpi=72)
        FigureCanvasAgg(self.figure)
        self._frames = [(self.figure.add_axes((0, 0, 1, 1)), plot) for plot in plots]
        self.is_blank = not any([frame.fill(*pair) for pair in self._frames])  # noqa: C419
        self._boxes: dict[Axes, tuple[float, float, float, float]] = {}
        self._anchors: list[tuple[Any, float]] = []
        self._resize(WIDTHS_MM[-1])
        left, right = self._margins(*self._margins(100, 20))
        wanted = max(_LEAST_FRAME + left + right, _SQUEEZE * POINTS * (plots[0].max_width or 0))
        if wide and not plots[0].max_width and self._shape(*self._frames[0]) < _WIDE_MAP:
            wanted = np.inf
        self.width_mm = next((mm for mm in WIDTHS_MM if mm * POINTS_IN_MM >= wanted), WIDTHS_MM[-1])
        self._resize(self.width_mm)
        margins = self._margins(*self._margins(left, right))
        for pair in self._frames:
            frame.untangle(*pair)
        self._stack(*self._margins(*margins))

    def _resize(self, millimetres: float) -> None:
        self._width = millimetres * POINTS_IN_MM
        self.figure.set_size_inches(self._width / 72, _TRIAL_HEIGHT / 72)

    def _put(self, axes: Axes, left: float, top: float, width: float, height: float) -> None:
        self._boxes[axes] = left, top, width, height
        across, down = self.figure.bbox.size
        axes.set_position((left / across, 1 - (top + height) / down, width / across, height / down))

    def _shape(self, axes: Axes, plot: models.Plot) -> float:
        """A map's height over its width, or 0 for a plot that may take any shape."""
        shape = np.ptp(axes.get_ylim()) / np.ptp(axes.get_xlim()) / plot.aspect_scale
        return float(shape * plot.match_aspect)

    def _fit(self, axes: Axes, plot: models.Plot, left: float, right: float, top: float) -> None:
        width, height = max(self._width - left - right, 40), POINTS * (plot.frame_height or 240)
        if shape := self._shape(axes, plot):
            height = width * min(shape, _TALLEST_MAP if plot.xaxis[0].visible else np.inf)
            left, width = left + (width - height / shape) / 2, height / shape
        self._put(axes, left, top, width, height)

    def _overhang(self, axes: Axes) -> tuple[float, ...]:
        """How far the labels reach beyond the left, the bottom, the right and the top."""
        labels = axes.get_tightbbox(for_layout_only=True)
        assert labels is not None
        return tuple(np.maximum(np.subtract(labels.extents, axes.bbox.extents) * [-1, -1, 1, 1], 0))

    def _margins(self, left: float, right: float) -> tuple[float, float]:
        """Those that the labels need, when the frames have these."""
        for axes, plot in self._frames:
            self._fit(axes, plot, left, right, 500)
        needed = _EDGE + np.max([self._overhang(axes) for axes, _ in self._frames], axis=0)
        return needed[0], needed[2]

    def _stack(self, left: float, right: float) -> None:
        depth = float(_EDGE)
        for axes, plot in self._frames:
            for title in plot.title, *plot.above[::-1]:
                depth = self._title(title, depth)
            self._fit(axes, plot, left, right, 500)
            _, below, _, above = self._overhang(axes)
            self._fit(axes, plot, left, right, depth + above)
            depth += above + self._boxes[axes][3] + below + 1
        for _, plot in self._frames:
            for part in *plot.below, *plot.above, *plot.right, *plot.center:
                if isinstance(part, models.Legend) and part.visible and part.items:
                    depth = self._key(part, depth + _GAP)
                elif isinstance(part, models.ColorBar) and part.visible:
                    depth = self._colour_bar(part, depth + _GAP)
            for part in plot.below:
                depth = self._title(part, depth)
        self.figure.set_size_inches(self._width / 72, (depth + _EDGE) / 72)
        for axes, box in self._boxes.items():
            self._put(axes, *box)
        for artist, top in self._anchors:
            self._anchor(artist, top)

    def _anchor(self, artist: Any, top: float) -> None:
        place = _EDGE / self._width, 1 - top / self.figure.bbox.height
        (artist.set_position if isinstance(artist, Text) else artist.set_bbox_to_anchor)(place)

    def _hang(self, artist: Any, top: float) -> float:
        """Return the depth under it."""
        self._anchors.append((artist, top))
        return float(top + artist.get_window_extent().height)

    def _text(self, text: str, top: float, **style: Any) -> float:
        drawn, letters = self.figure.text(0, 0, text, va="top", **style), len(text)
        while drawn.get_window_extent().width > self._width - 2 * _EDGE and letters > 10:
            letters = int(0.95 * letters)
            drawn.set_text("\n".join(textwrap.fill(line, letters) for line in text.splitlines()))
        return self._hang(drawn, top) + 2

    def _title(self, title: Any, top: float) -> float:
        shown = isinstance(title, models.Title) and (title.visible or FOR_PRINT in title.tags)
        if not (shown and words(title.text)):
            return top
        style = {"size": points(title.text_font_size), "color": title.text_color}
        return self._text(words(title.text), top, weight=title.text_font_style, **style)

    def _key(self, legend: models.Legend, top: float) -> float:
        items = [item for item in legend.items if item.visible]
        handles, names = [*map(_swatch, items)], [words(item.label) for item in items]
        style = {"frameon": False, "borderpad": 0, "borderaxespad": 0, "columnspacing": 1.2}
        style |= {"handlelength": 1.2, "handletextpad": 0.4, "labelspacing": 0.3}
        for columns in range(min(len(items), 8), 0, -1):
            # A name that starts with an underscore would be left out, so names are set afterwards.
            key = self.figure.legend(
                handles, ["x"] * len(names), loc="upper left", ncols=columns, **style
            )
            for text, name in zip(key.get_texts(), names, strict=True):
                text.set_text(name)
            if columns == 1 or key.get_window_extent().width <= self._width - 2 * _EDGE:
                break
            key.remove()
        return self._hang(key, top) + 2

    def _colour_bar(self, bar: models.ColorBar, top: float) -> float:
        if title := words(bar.title):
            top = self._text(title, top)
        mapper, axes = bar.color_mapper, self.figure.add_axes((0, 0, 1, 1))
        colours = ScalarMappable(
            Normalize(mapper.low, mapper.high), ListedColormap(list(mapper.palette))
        )
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10])
        drawn = self.figure.colorbar(colours, cax=axes, orientation="horizontal", ticks=ticks)
        drawn.outline.set_visible(False)
        axes.tick_params(length=2, width=0.5, pad=1.5)
        self._put(axes, 14, top, 160, 5)
        return top + 7 + self._overhang(axes)[1]


def _swatch(item: models.LegendItem) -> Line2D:
    marks, at = Marks(item.renderers[0]), item.index or 0
    if isinstance(marks.glyph, models.Line | models.Step | models.Segment | models.MultiLine):
        pen: dict[str, Any] = {"ls": dashes(marks.each("line_dash")[at]), "lw": 1.2}
        return Line2D([], [], color=tuple(marks.colours("line")[at]), **pen)
    return Line2D(
        [], [], ls="none", marker="s", ms=5.5, mew=0, color=tuple(marks.colours("fill")[at])
    )
