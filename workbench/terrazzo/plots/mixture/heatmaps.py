"""The co-clustering and expression heatmaps. Both can be redrawn in place.

Each draws at most `MAX_DRAWN` evenly spaced genes of those in view, so its size does not grow
with the data. Where Python is at hand, `follow_zoom` fills in the rest on zooming. An axis of genes
runs from 0 to 1, however many there are.
"""

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.events import RangesUpdate
from bokeh.layouts import column
from bokeh.models import (
    Column,
    ColumnDataSource,
    CustomJSHover,
    HoverTool,
    LinearColorMapper,
    Range1d,
    Span,
)
from bokeh.plotting import figure

from terrazzo import mixture
from terrazzo.mixture.summaries import gene_means
from terrazzo.mixture.trees import layout
from terrazzo.plots.mixture.profiles import label_conditions
from terrazzo.plots.style import (
    ACCENT,
    BLANK,
    DIVERGING,
    FONT,
    INK,
    PROBABILITY,
    add_scale,
    colours,
    new_figure,
)
from terrazzo_kernels.arrays import Integers

MAX_DRAWN = 600
_MARGIN = 44  # pixels, the same for the tree and the map under it
_NAME_AT = """
const {names, span} = source.data, [start, length] = span[format]
const place = (special_vars[format == 0 ? "x" : "y"] - start) / length
return names[format][Math.floor(place * names[format].length)] ?? ""
"""


class _Heatmap:
    """An image whose rows are genes, with a strip for their groups and a mark for one gene."""

    def __init__(
        self, title: str, mapper: LinearColorMapper, tools: str, height: int, name: str
    ) -> None:
        self.plot = new_figure(
            title,
            tools=tools,
            x_range=Range1d(0, 1),
            y_range=Range1d(1, 0, bounds=(0, 1)),
            frame_height=height,
            min_border_left=_MARGIN,
        )
        self.plot.grid.visible = self.plot.yaxis.visible = False
        self._image = ColumnDataSource(
            {key: [] for key in ("image", "x", "y", "dw", "dh")}, name=name
        )
        self._names = ColumnDataSource({"names": [], "span": []})
        self._drawn = self.plot.image(
            "image", "x", "y", "dw", "dh", color_mapper=mapper, source=self._image
        )
        self._mark = Span(dimension="width", line_color=ACCENT, line_width=2, visible=False)
        self.plot.add_layout(self._mark)
        self._genes: pd.Index[str] = pd.Index([], dtype=str)  # from the top

    def follow_zoom(self) -> None:
        """Redraw what is in view after each zoom. This needs a server or a live notebook."""

        def zoomed(event: RangesUpdate) -> None:
            if len(self._genes):
                self.draw((event.x0, event.x1), (event.y0, event.y1))

        self.plot.on_event(RangesUpdate, zoomed)

    def draw(self, across: tuple[float, float], down: tuple[float, float]) -> None:
        raise NotImplementedError

    def mark(self, gene: str | None) -> None:
        self._mark.visible = gene in self._genes
        if self._mark.visible:
            place = self._genes.get_indexer(pd.Index([gene]))[0]
            self._mark.location = (place + 0.5) / len(self._genes)

    def _hover(self, tooltips: list[tuple[str, str]]) -> None:
        names = CustomJSHover(args={"source": self._names}, code=_NAME_AT)
        formatters = {"$x": names, "$y": names}
        self.plot.add_tools(
            HoverTool(renderers=[self._drawn], tooltips=tooltips, formatters=formatters)
        )

    def _in_view(self, ends: tuple[float, float]) -> tuple[Integers, tuple[float, float]]:
        """The places to draw, and the start and length of the stretch that they stand for."""
        total = len(self._genes)
        start = int(np.clip(min(ends) * total, 0, total - 1))
        length = int(np.clip(np.ceil(max(ends) * total), start + 1, total)) - start
        count = min(length, MAX_DRAWN)
        places = start + ((np.arange(count) + 0.5) * length / count).astype(int)
        return places, (start / total, length / total)

    def _put(
        self, image: np.ndarray, names: list[list[str]], spans: list[tuple[float, float]]
    ) -> None:
        (x, dw), (y, dh) = spans
        self._image.data = {"image": [image], "x": [x], "y": [y], "dw": [dw], "dh": [dh]}
        self._names.data = {"names": names, "span": spans}


def _fit_range(extent: Range1d, start: float, end: float) -> None:
    extent.update(start=start, end=end, reset_start=start, reset_end=end)


def _runs(labels: np.ndarray) -> dict[str, object]:
    """The stretches of one label."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    stops = np.append(starts[1:], len(labels))
    palette = colours(int(labels.max()))
    roomy = stops - starts > len(labels) / 40
    return {
        "start": starts / len(labels),
        "stop": stops / len(labels),
        "middle": (starts + stops) / 2 / len(labels),
        "colour": [palette[label - 1] for label in labels[starts]],
        "text": np.where(roomy, labels[starts].astype(str), "").tolist(),
    }


class CoClustering(_Heatmap):
    """The probability that each two genes share a cluster, under the tree of 1 minus it."""

    def __init__(self, *, height: int = 360) -> None:
        mapper = LinearColorMapper(PROBABILITY, low=0, high=100)
        super().__init__("", mapper, "box_zoom,pan,reset,save", height, "similarity")
        self.plot.update(title=None, toolbar_location="right", min_border_top=2)
        self.plot.toolbar.active_drag = self.plot.toolbar.tools[0]
        self.plot.xaxis.visible, self.plot.x_range.bounds = False, (0, 1)
        add_scale(self.plot, mapper, "probability of sharing a cluster, %")
        self._hover([("this", "$y{1}"), ("and", "$x{0}"), ("together", "@image%")])
        self._top = new_figure(
            "Which share a cluster",
            y_label="1 − P",
            tools="",
            x_range=self.plot.x_range,
            y_range=Range1d(-0.14, 1.03),
            frame_height=84,
            min_border_left=_MARGIN,
            min_border_bottom=0,
            min_border_right=30,
        )
        self._top.toolbar_location, self._top.yaxis.ticker = None, [0, 1]
        self._top.xaxis.visible = self._top.grid.visible = False
        self._branches = ColumnDataSource({"xs": [], "ys": []}, name="tree")
        self._strip = ColumnDataSource(_runs(np.ones(1, int)) | {"colour": [BLANK]})
        self._top.multi_line("xs", "ys", color=INK, line_width=0.7, source=self._branches)
        self._top.quad(
            "start", "stop", -0.03, -0.14, color="colour", line_width=0, source=self._strip
        )
        self.figure = column(self._top, self.plot, sizing_mode="stretch_width")

    def show(
        self, result: xr.Dataset, labels: pd.Series, linkage: mixture.Linkage = "average"
    ) -> "CoClustering":
        tree = mixture.tree(result, linkage=linkage)
        self._order, spans = layout(tree)
        self._similarity, self._genes = result["similarity"].values, labels.index[self._order]
        count, children = len(labels), tree[:, :2].astype(int)
        self._spans = spans[:, ::2] / count
        across = np.concatenate([(np.argsort(self._order) + 0.5) / count, self._spans.mean(axis=1)])
        heights = np.concatenate([np.zeros(count), tree[:, 2]])
        self._xs = across[children].repeat(2, axis=1)
        self._ys = np.column_stack(
            [heights[children[:, 0]], tree[:, 2], tree[:, 2], heights[children[:, 1]]]
        )
        self._strip.data = _runs(labels.to_numpy()[self._order])
        _fit_range(self.plot.x_range, 0, 1)
        _fit_range(self.plot.y_range, 1, 0)
        self.draw((0, 1), (0, 1))
        return self

    def draw(self, across: tuple[float, float], down: tuple[float, float]) -> None:
        (columns, wide), (rows, tall) = self._in_view(across), self._in_view(down)
        shares = self._similarity[np.ix_(self._order[rows], self._order[columns])]
        names = [self._genes[columns].tolist(), self._genes[rows].tolist()]
        self._put(np.round(100 * shares).astype(np.uint8), names, [wide, tall])
        # A merge is no wider than the one above it, so the widest in view make a connected tree.
        widths = np.diff(self._spans.clip(wide[0], sum(wide)))[:, 0]
        shown = np.argsort(-widths)[: min(MAX_DRAWN, np.count_nonzero(widths))]
        self._branches.data = {
            "xs": self._xs[shown].round(6).tolist(),
            "ys": self._ys[shown].round(3).tolist(),
        }


class Expression(_Heatmap):
    """The mean of each gene's replicates in each condition, group by group."""

    def __init__(self, *, height: int = 400) -> None:
        self._mapper = LinearColorMapper(DIVERGING, low=-1, high=1, nan_color="#9aa5b1")
        super().__init__("", self._mapper, "ybox_zoom,ypan,reset,save", height, "expression")
        self.plot.update(min_border_left=8, toolbar_location="right")
        self.plot.toolbar.active_drag = self.plot.toolbar.tools[0]
        add_scale(self.plot, self._mapper)
        self._hover([("name", "$y{1}"), ("condition", "$x{0}"), ("mean", "@image")])
        self._strip = ColumnDataSource(_runs(np.ones(1, int)) | {"colour": [BLANK], "text": [""]})
        self.plot.extra_x_ranges = {"share": Range1d(0, 1, bounds=(0, 1))}
        beside = {"source": self._strip, "x_range_name": "share"}
        self.plot.quad(0.045, 0.07, "start", "stop", color="colour", line_width=0, **beside)
        self.plot.text(
            0.04,
            "middle",
            "text",
            anchor="center_right",
            text_font={"value": FONT},
            text_font_size="11px",
            **beside,
        )
        self.figure = self.plot

    def show(self, result: xr.Dataset, labels: pd.Series) -> "Expression":
        places = np.argsort(layout(mixture.tree(result))[0])
        order = np.lexsort([places, result["cluster"].values, labels.to_numpy()])
        self._means, self._genes = gene_means(result).iloc[order], labels.index[order]
        low, high = np.nanquantile(self._means, [0.01, 0.99])
        if signed := low < 0 < high:
            low, high = np.array([-1, 1]) * max(-low, high)
        self._mapper.update(palette=DIVERGING if signed else PROBABILITY, low=low, high=high)
        self.plot.title.text.text = f"Mean {result.attrs['quantity']}"
        self._strip.data = _runs(labels.to_numpy()[order])
        count = self._means.shape[1]
        label_conditions(self.plot, self._means.columns.tolist(), most=30, length=26)
        _fit_range(self.plot.x_range, -0.5 - 0.085 * count, count - 0.5)
        _fit_range(self.plot.y_range, 1, 0)
        self.draw((0, count), (0, 1))
        return self

    def draw(self, across: tuple[float, float], down: tuple[float, float]) -> None:
        rows, tall = self._in_view(down)
        means = self._means.iloc[rows]
        names = [means.columns.tolist(), means.index.tolist()]
        self._put(np.ascontiguousarray(means, np.float32), names, [(-0.5, means.shape[1]), tall])


def co_clustering(
    result: xr.Dataset, k: int | None = None, *, linkage: mixture.Linkage = "average"
) -> Column:
    """Draw the probability that each two genes share a cluster, under their tree.

    Args:
        result: A mixture's result.
        k: That many groups in place of the clusters, as for `terrazzo.mixture.clusters`.
        linkage: Of the tree: "average" or "complete".
    """
    return CoClustering().show(result, mixture.clusters(result, k), linkage).figure


def expression(result: xr.Dataset, k: int | None = None, *, height: int = 400) -> figure:
    """Draw each gene's mean in each condition, cluster by cluster, or in `k` groups.

    Args:
        result: A mixture's result.
        k: That many groups in place of the clusters, as for `terrazzo.mixture.clusters`.
        height: In pixels.
    """
    return Expression(height=height).show(result, mixture.clusters(result, k)).figure
