"""PNG and JPEG."""

from typing import BinaryIO

import numpy as np
import xarray as xr

from terrazzo.io.images.pixels import GREY, Reading, require_voxels


def read_picture(stream: BinaryIO, read: Reading) -> xr.DataArray:
    from PIL import Image

    read.choose("series", [""])
    with Image.open(stream) as stored:
        require_voxels(read.name, stored.size)
        picture = stored.convert("RGBA") if stored.mode in ("P", "CMYK") else stored
        values = np.atleast_3d(np.asarray(picture))
    # A PNG has a channel of opacity, or names one colour as clear.
    if picture.mode.endswith("A"):
        values, clear = values[..., :-1], values[..., -1] == 0
    else:
        clear = (values == picture.info.get("transparency", np.nan)).all(axis=-1)
    return read.image(read.without(read.grey(values), clear, "Transparent"), unit=GREY)
