"""A gallery of every image's niches. Its clicks run in the browser, so reports have them too."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.events import LegendItemClick, Tap
from bokeh.models import (
    BoxZoomTool,
    Column,
    ColumnDataSource,
    CustomJS,
    DataRange1d,
    HoverTool,
    LinearColorMapper,
    Row,
)
from bokeh.plotting import figure

from terrazzo.niches.wording import percent
from terrazzo.plots.labels import widest
from terrazzo.plots.maps import naming, no_image
from terrazzo.plots.niches.charts import heatmap, niche_choice
from terrazzo.plots.niches.sheet import Sheet, lay_out
from terrazzo.plots.style import FONT, INK, MUTED, add_key, new_figure

_ENLARGED, _NARROWEST = 440, 300  # pixels across
_TOOLBAR = 40  # pixels
WIDTH, HEIGHT = 1220, 620  # a report's room for a gallery
_KEY = ".bk-item { cursor: pointer; padding-right: 4px }"
_KEY_LETTERS = 46
_SHIFTED = "x", "y", "left", "top", "bar_end", "bar_y"

_CHOOSE = """
const [niche] = choice.selected.indices, all = niche === undefined
mapper.palette = choice.data.colour.map((colour, at) => all || at == niche ? colour : "#e9ecf0")
key.items.forEach((item, at) => item.label = {value: (at === niche ? "▸ " : "") + labels[at]})
const share = (tile) => all ? 0 : first.shares[tile][niche]
const tiles = [...first.name.keys()], data = {...first}
const order = sorts ? [...tiles].sort((a, b) => share(b) - share(a) || a - b) : tiles
for (const name of shifted) {
    const slots = ["x", "left", "bar_end"].includes(name) ? first.left : first.top
    data[name] = Array.from(first[name])
    order.forEach((tile, slot) => data[name][tile] += slots[slot] - slots[tile])
}
if (!all) data.caption = first.brief.map((name, at) => `${Math.round(100 * share(at))}% ${name}`)
source.data = {...source.data, ...data}
"""
_PICK = """
const niche = key.items.indexOf(cb_obj.item)
choice.selected.indices = choice.selected.indices.includes(niche) ? [] : [niche]
"""
# The tile grows towards the middle of the sheet, and so stays under the pointer.
_ENLARGE = """
const {left, top} = source.data, [width, height] = tile
const within = (offset, side) => 0 <= offset && offset < side
const at = [...left.keys()].find(
    (n) => within(cb_obj.x - left[n], width) && within(top[n] - cb_obj.y, height))
const [whole] = view.tags
if (whole === undefined && at === undefined) return
view.tags = whole ? [] : [view.data]
if (whole) view.data = whole
else {
    const across = view.data.right[0] / zoom, down = -view.data.bottom[0] / zoom
    const x = left[at] - (across - width) * left[at] / Math.max(view.data.right[0] - width, 1)
    const y = top[at] - (down - height) * top[at] / Math.max(-view.data.bottom[0] - height, 1)
    view.data = {left: [x], right: [x + across], top: [y], bottom: [y - down]}
}
plot.reset.emit()
"""
# A narrow window shrinks the sheet, and a wide one leaves it at the left.
_FIT = """
if (!(plot.inner_width > 0)) return
plot.frame_height = Math.round(height * Math.min(1, plot.inner_width / width))
view.tags = []
view.data = {left: [0], right: [Math.max(width, plot.inner_width)], top: [0], bottom: [-height]}
"""


class Gallery:
    """A figure of a `Sheet`, which can be redrawn in place while a run goes on."""

    def __init__(self) -> None:
        tiles = no_image(*_SHIFTED, "caption", "bar_text")
        edges: dict[str, Any] = {"left": [0], "right": [1], "top": [0], "bottom": [-1]}
        self.source = ColumnDataSource(tiles, name="gallery", syncable=False)
        self.view = ColumnDataSource(edges, name="gallery view", syncable=False)
        self.mapper = LinearColorMapper([MUTED], low_color="#00000000", syncable=False)
        self.figure = plot = new_figure(
            "",
            tools="reset,save",
            x_range=DataRange1d(range_padding=0),
            y_range=DataRange1d(range_padding=0),
            match_aspect=True,
            frame_align=False,
            syncable=False,
        )
        plot.add_tools(BoxZoomTool(match_aspect=True))
        plot.axis.visible = plot.grid.visible = False
        extent = plot.quad("left", "right", "top", "bottom", source=self.view, alpha=0)
        plot.x_range.renderers = plot.y_range.renderers = [extent]
        self.pictures = plot.image(
            "image", "x", "y", "dw", "dh", source=self.source, color_mapper=self.mapper
        )
        plot.segment("left", "bar_y", "bar_end", "bar_y", source=self.source, color=MUTED, width=2)
        lettering: dict[str, Any] = {"source": self.source, "text_font_size": "11px"}
        lettering["text_font"] = {"value": FONT}
        plot.text("left", "top", "caption", anchor="top_left", color=INK, y_offset=2, **lettering)
        plot.text(
            "bar_end",
            "bar_y",
            "bar_text",
            anchor="center_left",
            color=MUTED,
            x_offset=5,
            **lettering,
        )

    def show(self, found: xr.Dataset, sheet: Sheet) -> None:
        count, (width, height) = found.sizes["niche"], sheet.size
        self.mapper.update(palette=list(found["niche_colour"].values), low=-0.5, high=count - 0.5)
        self.source.data = sheet.tiles
        self.view.data = {"left": [0], "right": [width], "top": [0], "bottom": [-height]}
        self.figure.title.text.text = sheet.title
        self.figure.frame_height = round(height)


def gallery(
    found: xr.Dataset,
    *,
    choice: ColumnDataSource | None = None,
    width: int = WIDTH,
    height: int = HEIGHT,
) -> figure:
    """Draw every image's niches. Click a niche in the key to see it alone, or an image to enlarge.

    Args:
        found: A niches result.
        choice: The chosen niche, to share with a `heatmap`, as `explorer` does.
        width, height: The room to lay it out for, in pixels. Only many images take more height.
    """
    sheet, drawn = lay_out(found, width=width, height=height), Gallery()
    drawn.show(found, sheet)
    plot, names = drawn.figure, list(map(str, found["niche"].values))
    plot.max_width = width + _TOOLBAR
    choice = niche_choice(found) if choice is None else choice
    cells = found["niche_cells"].values
    shares = [
        f"{name} ({percent(count / max(cells.sum(), 1))})"
        for name, count in zip(names, cells, strict=True)
    ]
    add_key(plot, shares, list(found["niche_colour"].values), letters=_KEY_LETTERS)
    key = plot.below.pop()
    labels = [item.label.value for item in key.items]
    for item in key.items:
        item.syncable = False
    columns = max(1, int(0.8 * width / (6.5 * widest(labels) + 45)))
    key.update(ncols=min(columns, len(labels)), stylesheets=[*key.stylesheets, _KEY])
    key.update(glyph_width=22, glyph_height=22, spacing=2, padding=6)
    # One tall column of names would push the images out of sight.
    (plot.above if columns > 1 else plot.below).insert(0, key)

    tooltips = [("niche", "@image{name}"), ("image", "@name")]
    tooltips += [("patient", "@patient")] * (sheet.tiles["patient"] != sheet.tiles["name"])
    formatters = {"@image": naming(names)}
    plot.add_tools(
        HoverTool(
            renderers=[drawn.pictures], tooltips=tooltips, formatters=formatters, visible=False
        )
    )
    kept = *_SHIFTED, "name", "caption", "brief", "shares"
    first = {name: np.asarray(sheet.tiles[name]).tolist() for name in kept}
    shared = {"choice": choice, "key": key, "source": drawn.source}
    choosing = {"mapper": drawn.mapper, "labels": labels, "first": first, "shifted": _SHIFTED}
    choosing["sorts"] = bool(sheet.size[1] > 1.5 * sheet.tile[1])
    choice.selected.js_on_change("indices", CustomJS(args=shared | choosing, code=_CHOOSE))
    key.js_on_event(LegendItemClick, CustomJS(args=shared, code=_PICK))
    viewing = {"plot": plot, "view": drawn.view}
    if (zoom := min(_ENLARGED / sheet.tile[0], sheet.size[1] / sheet.tile[1])) > 1.5:
        tiles = {"source": drawn.source, "tile": sheet.tile, "zoom": zoom}
        plot.js_on_event(Tap, CustomJS(args=viewing | tiles, code=_ENLARGE))
    size = viewing | {"width": sheet.size[0], "height": sheet.size[1]}
    plot.js_on_change("inner_width", CustomJS(args=size, code=_FIT))
    return plot


def explorer(found: xr.Dataset, *, width: int = WIDTH, height: int = HEIGHT) -> Row | Column:
    """The gallery with the heatmap. A click on a niche in either shows where it lies.

    Args:
        found: A niches result.
        width, height: The room to lay it out for, in pixels.
    """
    choice = niche_choice(found)
    chart = heatmap(found, choice=choice)
    spare = width - (chart.max_width or 0) - _TOOLBAR
    across, down = lay_out(found, width=width, height=height, live=True).size
    beside = spare >= max(across, _NARROWEST)
    images = gallery(found, choice=choice, width=spare if beside else width, height=height)
    # The two must be in sight together, so a long gallery comes second.
    parts = [chart, images] if down > 1.05 * height else [images, chart]
    return (Row if beside else Column)(children=[*parts], sizing_mode="stretch_width", spacing=10)
