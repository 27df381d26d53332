"""Lay a gallery out: each image's picture, caption and scale bar."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.niches.shapes import labelled_sites
from terrazzo.plots.labels import LETTER, telling_parts
from terrazzo.plots.maps import bar_length
from terrazzo.plots.niches.pictures import Picture, picture

MAX_IMAGES = 600
_PIXELS, _LIVE_PIXELS = 3_000_000, 250_000  # of all the pictures together
_LEAST_TILE, _LARGE_TILE = 96, 200  # pixels across
_GUTTER, _CAPTION, _BAR = 12, 17, 12  # pixels
_ALIKE = 3.0  # images share one scale unless the largest is this many times the smallest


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
    bars = [bar_length(0.3 * inner[0] / one) for one in scales]
    lettered = bool(inner[0] >= _LARGE_TILE or not alike)
    lengths = [_length(bar, found.attrs["unit"]) for bar in bars]
    if not lettered:
        remarks.append(f"one scale: each bar is {lengths[0]}")
    if any(one.packed for one in pictures):
        remarks.append("* far-apart pieces are moved together")

    tile = max(inner[0], _LEAST_TILE - _GUTTER) + _GUTTER, inner[1] + _CAPTION + _BAR + 8
    row, column = np.divmod(np.arange(len(sizes)), columns)
    left, top, (across, down) = column * tile[0], -row * tile[1], (sizes * scales[:, None]).T
    names = [str(found["each_image"].values[image]) for image in images]
    letters = int((tile[0] - _GUTTER) / LETTER)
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
    parts = telling_parts(names, letters)
    return [part + "*" * one.packed for part, one in zip(parts, pictures, strict=True)]


def _length(length: float, unit: str) -> str:
    return f"{length:,.10g} {'units' if unit == UNKNOWN_UNIT else unit}"
