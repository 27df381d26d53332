"""Read a Bokeh renderer's properties as one value for each of its marks."""

from typing import Any

import numpy as np
from bokeh.core.property.vectorization import Field, Value
from bokeh.models import AllIndices, GlyphRenderer, GroupFilter, LinearColorMapper
from matplotlib.colors import to_rgba, to_rgba_array

from terrazzo_kernels.arrays import Doubles

POINTS = 0.6  # in a pixel of the screen, so that its 12 pixel text prints at 7.2 points


def words(text: Any) -> str:
    """Of a title or a label, which may be a model, a value or nothing."""
    return str(getattr(text, "text", getattr(text, "value", text)) or "").replace("\u200b", "")


def points(size: str) -> float:
    """Of a font."""
    return POINTS * float(size.removesuffix("px"))


def mapped(mapper: LinearColorMapper, values: Any) -> Doubles:
    """RGBA, on a last axis."""
    values, palette = np.asarray(values, float), to_rgba_array(list(mapper.palette))
    low = np.nanmin(values) if mapper.low is None else mapper.low
    high = np.nanmax(values) if mapper.high is None else mapper.high
    steps = np.nan_to_num((values - low) / ((high - low) or 1) * len(palette))
    colours = palette[steps.clip(0, len(palette) - 1).astype(int)]
    for beyond, colour in (
        (values < low, mapper.low_color),
        (values > high, mapper.high_color),
        (np.isnan(values), mapper.nan_color),
    ):
        if colour is not None:
            colours[beyond] = to_rgba(colour)
    return np.asarray(colours)


class Marks:
    def __init__(self, renderer: GlyphRenderer) -> None:
        self.glyph, self._data = renderer.glyph, renderer.data_source.data
        self._specs = self.glyph.properties_with_values()
        # With no column, a glyph's own values make one mark.
        self._rows = np.arange(max(map(len, self._data.values()), default=1))
        if isinstance(chosen := renderer.view.filter, GroupFilter):
            self._rows = self._rows[np.asarray(self._data[chosen.column_name]) == chosen.group]
        elif not isinstance(chosen, AllIndices):
            self._rows = np.asarray(chosen.indices, int)

    def __len__(self) -> int:
        return len(self._rows)

    def each(self, name: str) -> Any:
        spec = self._specs[name]
        if not isinstance(spec, Field):
            return [spec.value if isinstance(spec, Value) else spec] * len(self)
        column = self._data[spec.field]
        return (
            column[self._rows]
            if isinstance(column, np.ndarray)
            else [column[at] for at in self._rows]
        )

    def numbers(self, *names: str) -> Doubles:
        """(name, mark)"""
        return np.array([self.each(name) for name in names], float)

    def colours(self, part: str) -> Doubles:
        """(mark, RGBA) of the "fill", "line", "text" and so on."""
        values = self.each(f"{part}_color")
        mapper = getattr(self._specs[f"{part}_color"], "transform", None)
        if isinstance(mapper, LinearColorMapper):
            colours = mapped(mapper, values)
        else:
            known = {value: to_rgba(value or "none") for value in set(values)}
            colours = np.array([known[value] for value in values])
        colours[:, 3] *= self.numbers(f"{part}_alpha")[0]
        return colours

    def pen(self) -> dict[str, Any]:
        """The keywords of a Matplotlib collection's lines."""
        widths = POINTS * self.numbers("line_width")[0]
        return {
            "edgecolors": self.colours("line"),
            "linewidths": widths[:1] if np.ptp(widths) == 0 else widths,
            "linestyles": dashes(self.each("line_dash")[0]),
        }


def dashes(dash: Any) -> str:
    return (
        "solid"
        if dash == "solid" or not len(dash)
        else "dotted"
        if dash in ("dotted", [2, 4])
        else "dashed"
    )
