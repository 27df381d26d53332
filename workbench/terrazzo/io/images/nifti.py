"""NIfTI volumes."""

import math
from typing import BinaryIO

import numpy as np
import xarray as xr

from terrazzo.io.images.orientation import upright
from terrazzo.io.images.pixels import (
    GREY,
    Reading,
    ct_padding,
    imaging,
    require_voxels,
    voxel_sizes,
)

_AIR_HU = -1200, -700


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
    values = np.asarray(volume.dataobj[(*[slice(None)] * 3, *chosen)[: volume.ndim]])
    values, header = values.reshape((*values.shape, 1, 1)[:3]).T, volume.header
    millimetres = {"meter": 1000, "micron": 0.001}.get(header.get_xyzt_units()[0], 1)
    sizes = millimetres * np.array((*header.get_zooms(), 1, 1)[2::-1], float)
    directions = volume.affine[:3, 2::-1].T * [-1, -1, 1]  # NIfTI counts to the right and front
    if (header["sform_code"] or header["qform_code"]) and np.linalg.det(directions):
        order = np.roll(np.arange(3), -_slice_axis(values.shape, sizes, directions))
        values, sizes = upright(values.transpose(order), directions[order]), sizes[order]
    else:
        read.note("The file does not say which way is up, so it is shown as it is stored.")
    unit = GREY
    if values.dtype.kind in "if" and _is_ct(values, padding := ct_padding(values)):
        values, unit = read.without(values, padding, "Padding"), "HU"
    return read.image(values, unit=unit, **voxel_sizes(*sizes))


def _slice_axis(shape: tuple[int, ...], sizes: np.ndarray, directions: np.ndarray) -> int:
    """The axis across the scanner's slices: one that is flat or coarse, or else the body's own."""
    if 1 in shape:
        return shape.index(1)
    finest, middle, coarsest = np.sort(sizes)
    if math.isclose(finest, middle, rel_tol=0.01) and coarsest > 1.01 * middle:
        return int(sizes.argmax())
    return int(np.abs(directions[:, 2] / np.linalg.norm(directions, axis=1)).argmax())


def _is_ct(values: np.ndarray, padding: np.ndarray) -> bool:
    """The format does not say. But only CT has its darkest values at those of air or lung."""
    sample = values[::3, ::3, ::3][~padding[::3, ::3, ::3]]
    sample = sample[np.isfinite(sample)]
    air = sample.size and _AIR_HU[0] <= np.quantile(sample, 0.01) <= _AIR_HU[1]
    return bool(air or padding[:, [0, 0, -1, -1], [0, -1, 0, -1]].all())
