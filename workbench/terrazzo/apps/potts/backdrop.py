"""The controls that put a picture of the tissue under the cells."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from terrazzo.apps.controls import Fold, Number
from terrazzo.apps.tasks import Tasks
from terrazzo.apps.text import hint
from terrazzo.apps.uploads import FileChooser, Source
from terrazzo.errors import InputError, require_positive
from terrazzo.io.content import as_file, reading
from terrazzo.plots.potts.tissue import TissueMaps

MAX_PIXELS = 64_000_000
_DRAWN_SIDE = 1600
_SUFFIXES = ".jpg", ".jpeg", ".png", ".tif", ".tiff"


class Picture(NamedTuple):
    pixels: NDArray[np.uint8]  # (row, column, RGBA), perhaps shrunk
    width: int  # of the file, in its pixels
    height: int


def read_picture(source: Source) -> Picture:
    file = as_file(source)
    too_large = InputError(f"{file.name} has over {MAX_PIXELS:,} pixels. Export a smaller copy.")
    with reading(file.name), file.open() as stream:
        try:
            opened = Image.open(stream, formats=("JPEG", "PNG", "TIFF"))
        except UnidentifiedImageError:
            raise InputError(f"{file.name} is not a JPEG, PNG or TIFF image.") from None
        except Image.DecompressionBombError:
            raise too_large from None
        width, height = opened.size
        if width * height > MAX_PIXELS:
            raise too_large
        deep = opened.mode.startswith(("I", "F"))
        image = opened.convert("F" if deep else "RGBA")
    image.thumbnail((_DRAWN_SIDE, _DRAWN_SIDE))
    if deep:  # more than 8 bits, which a plain conversion would clip to white
        values = np.nan_to_num(np.asarray(image))
        grey = np.interp(values, np.quantile(values, [0, 0.999]), [0, 255])
        image = Image.fromarray(grey.astype(np.uint8)).convert("RGBA")
    return Picture(np.asarray(image), width, height)


class Backdrop:
    def __init__(self, tasks: Tasks, redrawn: Callable[[], None]) -> None:
        self._tasks, self._redrawn = tasks, redrawn
        self._picture: Picture | None = None
        self._maps: TissueMaps
        self.chooser = FileChooser(tasks, "Upload an image", self._open, suffixes=_SUFFIXES)
        self.scale = Number("Side of an image pixel", 1, empty="")
        self.scale.param.watch(lambda _: self._draw(), "value")
        self.layout = Fold(
            "Tissue image",
            self.chooser,
            self.scale,
            hint("In the cells' unit. The image's corner goes at the origin."),
        )

    def attach(self, maps: TissueMaps, *, pixel_size: float | None, same_tissue: bool) -> None:
        self._maps = maps
        if not same_tissue:
            self._picture, self.scale.value = None, pixel_size or 1
        self._draw()

    def _open(self, source: Source) -> None:
        self._tasks.submit("Reading the image", lambda: read_picture(source), self._use)

    def _use(self, picture: Picture) -> None:
        self._picture = picture
        self._draw()

    def _draw(self) -> None:
        if self._picture is None:
            return
        with self._tasks.guard():
            require_positive("The side of an image pixel", scale := self.scale.value)
            pixels, width, height = self._picture
            self._maps.underlay(pixels, width * scale, height * scale)
            self._redrawn()
