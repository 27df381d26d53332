"""A gallery of every image's niches. Its clicks run in the browser, so reports have them too."""

import math
from typing import Any, NamedTuple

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
)
from bokeh.plotting import figure

from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.niches.shapes import labelled_sites
from terrazzo.niches.wording import percent
from terrazzo.plots.maps import naming
from terrazzo.plots.niches.charts import heatmap, niche_choice
from terrazzo.plots.niches.pictures import Picture, picture
from terrazzo.plots.style import FONT, INK, MUTED, add_key, new_figure, shorten

MAX_IMAGES = 600
_PIXELS, _LIVE_PIXELS = 3_000_000, 250_000  # of all the pictures together
_LEAST_TILE, _LARGE_TILE = 96, 200  # pixels across
_GUTTER, _CAPTION, _BAR = 12, 17, 12  # pixels
_ALIKE = 3.0  # images share one scale unless the largest is this many times the smallest
_LETTER = 6.0  # pixels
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
if (!all) data.caption = tiles.map((tile) => `${Math.round(100 * share(tile))}% ${first.brief[tile]}`)
source.data = {...source.data, ...data}
"""
_PICK = """
const niche = key.items.indexOf(cb_obj.item)
choice.selected.indices = choice.selected.indices.includes(niche) ? [] : [niche]
"""
_ENLARGE = """
const {left, top} = source.data, [width, height] = tile
const at = [...left.keys()].find((n) =>
    left[n] <= cb_obj.x && cb_obj.x < left[n] + width && top[n] >= cb_obj.y && cb_obj.y > top[n] - height)
const enlarged = view.data.right[0] - view.data.left[0] < whole.right[0] - 1
if (enlarged) view.data = {...whole}
else if (at !== undefined) view.data = {
    left: [left[at]], right: [left[at] + width], top: [top[at]], bottom: [top[at] - height]}
plot.reset.emit()
"""
_FIT = "if (plot.inner_width > 0) plot.frame_height = Math.round(height * Math.min(1, plot.inner_width / width))"


class Sheet(NamedTuple):
    """A gallery's content, in pixels at its full width, from the top left. y falls below 0."""

    tiles: dict[str, Any]
    tile: tuple[float, float]  # the width and height of each
    size: tuple[float, float]
    title: str


def lay_out(found: xr.Dataset, *, width: int, height: int, live: bool = False) -> Sheet:
    """Set the images in rows. They fit in `height` if that leaves each large enough to read."""
    sites = labelled_sites(found)
    images, remarks = list(sites), []
    if len(images) > MAX_IMAGES:
        remarks.append(f"{MAX_IMAGES} of {len(images):,} images")
        images = [images[at] for at in np.linspace(0, len(images) - 1, MAX_IMAGES).astype(int)]
    room = min((_LIVE_PIXELS if live else _PIXELS) / max(len(images), 1), width * height)
    pictures = [picture(*sites[image], room) for image in images]
    sizes = np.array(
        [np.multiply(one.pixels.shape[::-1], one.step) for one in pictures] or [(1, 1)]
    )
    sizes = sizes * found.attrs["spacing"]
    alike = sizes.max() <= _ALIKE * sizes.max(axis=1).min()
    box = sizes.max(axis=0) if alike else np.array([4.0, 3.0])
    columns, scale = _arrange(len(sizes), box, width, height)
    inner = box * scale
    scales = np.full(len(sizes), scale) if alike else (inner / sizes).min(axis=1)
    bars = [_round_down(0.3 * inner[0] / one) for one in scales]
    lettered = inner[0] >= _LARGE_TILE or not alike
    lengths = [_length(bar, found.attrs["unit"]) for bar in bars]
    if not lettered:
        remarks.append(f"one scale: each bar is {lengths[0]}")
    if any(one.packed for one in pictures):
        remarks.append("* far-apart pieces are moved together")

    tile = max(inner[0], _LEAST_TILE - _GUTTER) + _GUTTER, inner[1] + _CAPTION + _BAR + 8
    row, column = np.divmod(np.arange(len(sizes)), columns)
    left, top, (across, down) = column * tile[0], -row * tile[1], (sizes * scales[:, None]).T
    names = [str(found["each_image"].values[image]) for image in images]
    letters = int((tile[0] - _GUTTER) / _LETTER)
    tiles = {
        "image": [_upright(one, found) for one in pictures],
        **{"x": left, "y": top - _CAPTION - down, "dw": across, "dh": down},
        **{"left": left, "top": top, "bar_y": top - _CAPTION - down - _BAR / 2 - 2},
        "bar_end": left + np.multiply(bars, scales),
        "bar_text": [length * lettered for length in lengths],
        "name": names,
        "caption": _captions(names, pictures, letters),
        "brief": _captions(names, pictures, letters - 5),
        "patient": [str(found["image_patient"].values[image]) for image in images],
        "shares": np.nan_to_num(found["share"].values[images]).round(4).tolist(),
    }
    return Sheet(
        {name: values[: len(images)] for name, values in tiles.items()},
        tile,
        (columns * tile[0], (row[-1] + 1) * tile[1]),
        "Where the niches lie" + f" ({'; '.join(remarks)})" * bool(remarks),
    )


class Gallery:
    """A figure of a `Sheet`, which can be redrawn in place while a run goes on."""

    def __init__(self) -> None:
        self.source = ColumnDataSource(name="gallery", syncable=False)
        self.view = ColumnDataSource(name="gallery view", syncable=False)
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
    width: int = 1150,
    height: int = 620,
) -> figure:
    """Draw every image's niches. Click a niche in the key to see it alone, or an image to enlarge.

    `choice` is one that a `heatmap` has too. The gallery is laid out for `width` pixels, and takes
    more than `height` only if there are many images.
    """
    sheet, drawn = lay_out(found, width=width, height=height), Gallery()
    drawn.show(found, sheet)
    plot, names = drawn.figure, list(map(str, found["niche"].values))
    choice = niche_choice(found) if choice is None else choice
    cells = found["niche_cells"].values
    labels = [
        f"{shorten(name, 38)} ({percent(count / max(cells.sum(), 1))})"
        for name, count in zip(names, cells, strict=True)
    ]
    add_key(plot, names, list(found["niche_colour"].values))
    key = plot.below.pop()
    for item, label in zip(key.items, labels, strict=True):
        item.update(label={"value": label}, syncable=False)
    columns = max(1, int(0.9 * width / (6.5 * max(map(len, labels)) + 45)))
    key.update(ncols=min(columns, len(labels)), stylesheets=[".bk-item { cursor: pointer }"])
    plot.above.insert(0, key)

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
    if len(first["name"]) > 2:
        viewing = {"view": drawn.view, "whole": dict(drawn.view.data), "tile": sheet.tile}
        plot.js_on_event(Tap, CustomJS(args=shared | viewing | {"plot": plot}, code=_ENLARGE))
    size = {"plot": plot, "width": sheet.size[0], "height": sheet.size[1]}
    plot.js_on_change("inner_width", CustomJS(args=size, code=_FIT))
    return plot


def linked(found: xr.Dataset, **size: int) -> tuple[figure, figure]:
    """A heatmap and a gallery that share the niche that is clicked."""
    choice = niche_choice(found)
    return heatmap(found, choice=choice), gallery(found, choice=choice, **size)


def explorer(found: xr.Dataset) -> Column:
    """The heatmap above the gallery. A click on a niche in either shows where it lies."""
    return Column(children=list(linked(found)), sizing_mode="stretch_width", spacing=10)


def _arrange(count: int, box: np.ndarray, width: int, height: int) -> tuple[int, float]:
    """The count of columns at which images are largest, and their pixels for a unit of length."""

    def scale(columns: int) -> float:
        tall = max(height / math.ceil(count / columns) - _CAPTION - _BAR - 8, 1) / box[1]
        return float(min((width / columns - _GUTTER) / box[0], tall))

    most = max(1, min(count, width // _LEAST_TILE))
    columns = max(range(1, most + 1), key=scale)
    least = (width / max(1, width // _LEAST_TILE) - _GUTTER) / max(box[0], box[1] / 2)
    return (columns, scale(columns)) if scale(columns) >= least else (most, float(least))


def _upright(drawn: Picture, found: xr.Dataset) -> np.ndarray:
    return np.ascontiguousarray(drawn.pixels[:: -1 if found.attrs["y_down"] else 1])


def _captions(names: list[str], pictures: list[Picture], letters: int) -> list[str]:
    return [
        shorten(name, max(letters, 6)) + "*" * one.packed
        for name, one in zip(names, pictures, strict=True)
    ]


def _round_down(length: float) -> float:
    power = 10.0 ** math.floor(math.log10(length))
    return max(step * power for step in (1, 2, 5) if step * power <= length * (1 + 1e-9))


def _length(length: float, unit: str) -> str:
    return f"{length:,.10g} {'units' if unit == UNKNOWN_UNIT else unit}"
