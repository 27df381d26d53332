"""Small figures for the notebooks. Each is redrawn in place by its `show`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper, Range1d, Span
from bokeh.plotting import figure
from numpy.typing import ArrayLike

from terrazzo.plots.maps import class_mapper
from terrazzo.plots.style import (
    ACCENT,
    MUTED,
    PROBABILITY,
    WARM,
    add_key,
    add_scale,
    colours,
    new_figure,
)

_UNIT_SQUARE = {"x": 0, "y": 0, "dw": 1, "dh": 1}


def _square(title: str, side: int, margin: float = 0.0) -> figure:
    plot = new_figure(
        title,
        x_range=Range1d(-margin, 1 + margin),
        y_range=Range1d(1 + margin, -margin),
        frame_width=side,
        frame_height=side,
        sizing_mode=None,
        min_width=side,
    )
    plot.axis.visible = plot.grid.visible = False
    return plot


class Lattice:
    """A lattice of classes, in the class palette unless `fills` are given."""

    def __init__(self, names: Sequence[str], *, fills: Sequence[str] = (), side: int = 340) -> None:
        self.source = ColumnDataSource({"image": []}, name="lesson")
        self.figure = _square("", side)
        mapper = class_mapper(len(names))
        mapper.palette = list(fills) or mapper.palette
        self.figure.image("image", **_UNIT_SQUARE, source=self.source, color_mapper=mapper)
        add_key(self.figure, names, mapper.palette)

    def show(self, classes: ArrayLike, title: str = "") -> None:
        self.source.data = {"image": [np.asarray(classes, np.uint8)]}
        self.figure.title.text.text = title


class Projection:
    """The chance of one class over a small lattice, whose spins are drawn as dots."""

    def __init__(self, title: str, *, classes: int = 3, side: int = 230) -> None:
        self.source = ColumnDataSource({"image": []}, name="lesson")
        self._spins = ColumnDataSource({"x": [], "y": [], "colour": []})
        self._colours = np.array(colours(classes))
        self.figure = _square(title, side, margin=0.06)
        mapper = LinearColorMapper(PROBABILITY, low=0, high=1)
        heat = self.figure.image("image", **_UNIT_SQUARE, source=self.source, color_mapper=mapper)
        self.figure.scatter(
            "x", "y", source=self._spins, fill_color="colour", line_color="white", size=20
        )
        self.figure.add_tools(HoverTool(renderers=[heat], tooltips=[("chance", "@image{0.00}")]))
        add_scale(self.figure, mapper)

    def show(self, probability: ArrayLike, spins: ArrayLike) -> None:
        lattice = np.asarray(spins)
        y, x = np.indices(lattice.shape).reshape(2, -1) / np.subtract(lattice.shape, 1)[:, None]
        self.source.data = {"image": [np.asarray(probability, np.float32)]}
        self._spins.data = {"x": x, "y": y, "colour": self._colours[lattice.ravel()].tolist()}


class Curves:
    """One or two named curves over one axis, and an upright mark."""

    def __init__(self, title: str, names: Sequence[str], *, x_label: str, y_label: str = ""):
        self.source = ColumnDataSource({name: [] for name in ("x", *names)}, name="curves")
        size: dict[str, Any] = {"frame_width": 380, "frame_height": 280, "sizing_mode": None}
        self.figure = new_figure(title, x_label=x_label, y_label=y_label, **size)
        inks = [ACCENT, WARM][: len(names)]
        for name, ink in zip(names, inks, strict=True):
            self.figure.line("x", name, source=self.source, color=ink, line_width=2.5)
        self._mark = Span(dimension="height", line_color=MUTED, line_dash="dashed", visible=False)
        self.figure.add_layout(self._mark)
        if len(names) > 1:
            add_key(self.figure, names, inks)

    def show(
        self, x: ArrayLike, curves: Mapping[str, ArrayLike], *, mark: float | None = None
    ) -> None:
        self.source.data = {name: np.asarray(values) for name, values in {"x": x, **curves}.items()}
        self._mark.update(location=mark or 0, visible=mark is not None)
