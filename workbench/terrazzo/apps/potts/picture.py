"""Read a picture of the tissue, to put under the cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from terrazzo.apps.widgets.uploads import Source
from terrazzo.errors import InputError
from terrazzo.io.content import as_file, reading

MAX_PIXELS = 64_000_000
_DRAWN_SIDE = 1600


class Picture(NamedTuple):
    name: str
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
    return Picture(file.name, np.asarray(image), width, height)
