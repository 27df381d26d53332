"""NIfTI volumes."""

import math
from typing import BinaryIO

import numpy as np
import xarray as xr

from terrazzo.io.images.pixels import GREY, Reading, ct_padding, imaging, require_voxels


def read_nifti(stream: BinaryIO, read: Reading) -> xr.DataArray:
    nibabel = imaging("nibabel")
    kind = nibabel.Nifti2Image if stream.read(8)[4:7] == b"n+2" else nibabel.Nifti1Image
    stream.seek(0)
    volume = kind.from_stream(stream)
    require_voxels(read.name, volume.shape[:3])
    # After the three axes of space come time, and then the parts of a vector.
    times, parts = (*volume.shape[3:], 1, 1)[:2]
    require_voxels(read.name, [times, parts])
    chosen = read.choose("series", [""] * times), read.choose("channel", [""] * parts)
    values = np.asarray(volume.dataobj[(*[slice(None)] * 3, *chosen)[: volume.ndim]]).T
    millimetres = {"meter": 1000, "micron": 0.001}.get(volume.header.get_xyzt_units()[0], 1)
    size = millimetres * math.sqrt(math.prod(map(float, volume.header.get_zooms()[:2])))
    # The format does not say what is CT. Only padding fills every corner with such a value.
    if values.dtype.kind in "if" and values.ndim > 1:
        padding = ct_padding(values)
        if padding[..., [0, 0, -1, -1], [0, -1, 0, -1]].all():
            values = read.without(values, padding, "Padding")
    return read.image(values, unit=GREY, pixel_size=size)
