"""Maps of a fit's hidden classes and area. Each can be redrawn in place while a run goes on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper
from bokeh.plotting import figure

from terrazzo import potts
from terrazzo.io.results import require_method
from terrazzo.plots.maps import (
    class_mapper,
    map_figure,
    naming,
    no_image,
    piece_images,
    piece_outline,
)
from terrazzo.plots.style import INK, PROBABILITY, add_key, add_scale, colours
from terrazzo.potts.summaries import has_outline, region_map
from terrazzo.potts.wording import region_name
from terrazzo.tissue.pieces import pieces_of

_AREA = "Area of interest"


class BlankClassMap:
    """A map that is ready for the hidden classes of a fit. `frame` has unit and y_down."""

    def __init__(
        self,
        names: Sequence[str],
        frame: Mapping[Any, Any],
        *,
        like: figure | None = None,
        height: int = 340,
    ) -> None:
        self.source = ColumnDataSource(no_image("probability"), name="hidden classes")
        self.figure = map_figure("Hidden classes", frame, like=like, height=height)
        self.image = self.figure.image(
            "image", "x", "y", "dw", "dh", source=self.source, color_mapper=class_mapper(len(names))
        )
        hover = HoverTool(
            renderers=[self.image],
            tooltips=[("class", "@image{name}"), ("probability", "@probability{0.00}")],
            formatters={"@image": naming(names)},
        )
        self.figure.add_tools(hover)

    def clear(self) -> None:
        self.source.data = no_image("probability")

    def show(self, result: xr.Dataset, *, snapshot: int | None = None) -> None:
        """Draw the most probable classes, or the first chain's at the snapshot with this index."""
        probability = np.nan_to_num(result["class_probability"].values)
        labels = probability.argmax(-1) if snapshot is None else result["spins"].values[0, snapshot]
        chosen = np.take_along_axis(probability, labels[..., None], -1)[..., 0]
        self.source.data = piece_images(
            pieces_of(result),
            image=np.where(result["tissue"], labels, np.nan).astype(np.float32),
            probability=np.where(result["tissue"], chosen, np.nan).astype(np.float32),
        )


class ClassMap(BlankClassMap):
    """The hidden class of each site."""

    def __init__(self, result: xr.Dataset, *, like: figure | None = None, height: int = 340):
        require_method(result, "potts")
        names = [str(name) for name in result["cell_class"].values]
        super().__init__(names, result.attrs, like=like, height=height)
        add_key(self.figure, names, colours(len(names)))
        self.show(result)


class BlankAoiMap:
    """A map that is ready for the area of interest of a fit."""

    def __init__(self, frame: Mapping[Any, Any], *, like: figure | None = None, height: int = 340):
        self.source = ColumnDataSource(name="aoi probability")
        self.border = ColumnDataSource(name="aoi outline")
        self.figure = map_figure(_AREA, frame, like=like, height=height)
        self.clear()
        mapper = LinearColorMapper(palette=PROBABILITY, low=0, high=1, nan_color="#00000000")
        self.image = self.figure.image(
            "image", "x", "y", "dw", "dh", source=self.source, color_mapper=mapper
        )
        self.outline_on(self.figure)
        tooltips = [("AOI probability", "@image{0.00}")]
        self.figure.add_tools(HoverTool(renderers=[self.image], tooltips=tooltips))
        self._mapper = mapper

    def clear(self) -> None:
        self.figure.title.text.text = _AREA
        self.source.data = no_image()
        self.border.data = {end: [] for end in ("x0", "y0", "x1", "y1")}

    def outline_on(self, plot: figure) -> None:
        """Draw the area's outline on another map too."""
        add_outline(plot, self.border)

    def show(
        self,
        result: xr.Dataset,
        *,
        cut: float | None = None,
        fdr: float | None = None,
        snapshot: int | None = None,
    ) -> None:
        """Outline `potts.aoi`, or the first chain's area at the snapshot with this index."""
        inside = potts.aoi(result, cut=cut, fdr=fdr).values
        outlined = result.attrs["status"] == "running" or has_outline(result)
        inside = inside & outlined
        if self.figure.title.text.text.startswith(_AREA):
            self.figure.title.text.text = _AREA + ": chains disagree" * (not outlined)
        pieces = pieces_of(result)
        image = result["aoi_probability"].values.astype(np.float32)
        self.source.data = piece_images(pieces, image=image)
        drawn = inside if snapshot is None else result["aoi"].values[0, snapshot]
        self.border.data = dict(piece_outline(pieces, drawn))


class AoiMap(BlankAoiMap):
    """Each site's probability of being in the area of interest, with the area's outline."""

    def __init__(self, result: xr.Dataset, *, like: figure | None = None, height: int = 340):
        super().__init__(result.attrs, like=like, height=height)
        add_scale(self.figure, self._mapper, "Probability")
        self.show(result)


class GivenRegions:
    """A layer of a map, for the regions that a fit was given. Its pale colours are no class's."""

    def __init__(self, plot: figure) -> None:
        self.source, self._mapper = ColumnDataSource(no_image(), name="regions"), class_mapper(1)
        drawn = plot.image(
            "image", "x", "y", "dw", "dh", source=self.source, color_mapper=self._mapper
        )
        self._hover = HoverTool(
            renderers=[drawn], tooltips=[("region", "@image{name}")], visible=False
        )
        plot.add_tools(self._hover)

    def show(self, result: xr.Dataset) -> tuple[list[str], list[str]]:
        """Draw them, and return their names and colours."""
        names, codes = list(map(region_name, result["region"].values)), region_map(result)
        fills = colours(32)[:15:-1] * (1 + len(names) // 16)
        self._mapper.update(palette=fills[: len(names)], high=len(names) - 0.5)
        self._hover.formatters = {"@image": naming(names)}
        image = np.where(codes < 0, np.nan, codes).astype(np.float32)
        self.source.data = piece_images(pieces_of(result), image=image)
        return names, fills[: len(names)]


def given_regions(result: xr.Dataset, *, like: figure | None = None) -> figure:
    plot = map_figure("Regions", result.attrs, like=like, height=340)
    add_key(plot, *GivenRegions(plot).show(result))
    return plot


def add_outline(plot: figure, border: ColumnDataSource) -> None:
    plot.segment("x0", "y0", "x1", "y1", source=border, color=INK, line_cap="round")


def hidden_classes(result: xr.Dataset) -> figure:
    """Map each site's most probable hidden class.

    Args:
        result: A Potts fit.
    """
    return ClassMap(result).figure


def aoi(result: xr.Dataset, *, cut: float | None = None, fdr: float | None = None) -> figure:
    """Map the AOI probability, and outline the sites that `terrazzo.potts.aoi` takes.

    Args:
        result, cut, fdr: As for `terrazzo.potts.aoi`.
    """
    plot = AoiMap(result)
    plot.show(result, cut=cut, fdr=fdr)
    return plot.figure
