"""Maps of a fit's hidden fields. Each can be redrawn in place while a run goes on."""

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper
from bokeh.plotting import figure

from terrazzo import potts
from terrazzo.io.results import require_method
from terrazzo.plots.maps import class_mapper, map_figure, naming, outline, placement
from terrazzo.plots.style import INK, PROBABILITY, add_key, add_scale, colours


class ClassMap:
    """The hidden class of each site."""

    def __init__(self, result: xr.Dataset, *, like: figure | None = None, height: int = 340):
        require_method(result, "potts")
        names = [str(name) for name in result["cell_class"].values]
        self.source = ColumnDataSource(name="hidden classes")
        self.show(result)
        self.figure = map_figure("Hidden classes", result.attrs, like=like, height=height)
        self.image = self.figure.image(
            "image", "x", "y", "dw", "dh", source=self.source, color_mapper=class_mapper(len(names))
        )
        hover = HoverTool(
            renderers=[self.image],
            tooltips=[("class", "@image{name}"), ("probability", "@probability{0.00}")],
            formatters={"@image": naming(names)},
        )
        self.figure.add_tools(hover)
        add_key(self.figure, names, colours(len(names)))

    def show(self, result: xr.Dataset, *, snapshot: int | None = None) -> None:
        """Draw the most probable classes, or the first chain's at the snapshot with this index."""
        probability = np.nan_to_num(result["class_probability"].values)
        labels = probability.argmax(-1) if snapshot is None else result["spins"].values[0, snapshot]
        chosen = np.take_along_axis(probability, labels[..., None], -1)[..., 0]
        self.source.data = {
            "image": [np.where(result["tissue"], labels, np.nan).astype(np.float32)],
            "probability": [np.where(result["tissue"], chosen, np.nan).astype(np.float32)],
            **placement(result["y"].values, result["x"].values),
        }


class AoiMap:
    """Each site's probability of being in the area of interest, with the area's outline."""

    def __init__(self, result: xr.Dataset, *, like: figure | None = None, height: int = 340):
        self.source, self.border = ColumnDataSource(name="aoi probability"), ColumnDataSource()
        self.show(result)
        self.figure = map_figure("Area of interest", result.attrs, like=like, height=height)
        mapper = LinearColorMapper(palette=PROBABILITY, low=0, high=1, nan_color="#00000000")
        self.image = self.figure.image(
            "image", "x", "y", "dw", "dh", source=self.source, color_mapper=mapper
        )
        self.outline_on(self.figure)
        tooltips = [("AOI probability", "@image{0.00}")]
        self.figure.add_tools(HoverTool(renderers=[self.image], tooltips=tooltips))
        add_scale(self.figure, mapper, "Probability")

    def outline_on(self, plot: figure) -> None:
        """Draw the area's outline on another map too."""
        plot.segment("x0", "y0", "x1", "y1", source=self.border, color=INK, line_cap="round")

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
        y, x = result["y"].values, result["x"].values
        image = result["aoi_probability"].values.astype(np.float32)
        self.source.data = {"image": [image], **placement(y, x)}
        drawn = inside if snapshot is None else result["aoi"].values[0, snapshot]
        self.border.data = dict(outline(drawn, y, x))


def hidden_classes(result: xr.Dataset) -> figure:
    """Map each site's most probable hidden class."""
    return ClassMap(result).figure


def aoi(result: xr.Dataset, *, cut: float | None = None, fdr: float | None = None) -> figure:
    """Map the AOI probability, and outline the sites that `terrazzo.potts.aoi` takes."""
    plot = AoiMap(result)
    plot.show(result, cut=cut, fdr=fdr)
    return plot.figure
