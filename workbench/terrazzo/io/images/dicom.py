"""One stack of DICOM slices, in the scanner's own unit."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import xarray as xr

from terrazzo.io.content import File, reading
from terrazzo.io.images.dicom_files import frames_in, stored_values
from terrazzo.io.images.dicom_stacks import Frame, stacks_of
from terrazzo.io.images.orientation import upright
from terrazzo.io.images.pixels import (
    GREY,
    Reading,
    ct_padding,
    edge_below_air,
    imaging,
    require_voxels,
    voxel_sizes,
)

_MEASURED = "CT", "PT", "NM", "RTDOSE"  # whose values have a unit, however they are shown


def read_dicom(files: Sequence[File], read: Reading) -> xr.DataArray:
    stacks = stacks_of(frames_in(files))
    proper = [at for at, stack in enumerate(stacks) if not stack.is_survey]
    labels = [
        f"{stack.label}: {len(stack.frames):,} slice{'s' * (len(stack.frames) > 1)}"
        for stack in stacks
    ]
    frames = stacks[read.choose("series", labels, proper[0] if len(proper) == 1 else None)].frames
    if len(stacks) > 1 and read.series is None:
        read.note("Localisers and saved screens are left out.")
    first = frames[0]
    shape = len(frames), first.record.Rows, first.record.Columns
    require_voxels("The DICOM series", shape)
    values, stored = np.empty(shape, np.float32), lru_cache(1)(stored_values)
    for plane, frame in zip(values, frames, strict=True):
        with reading(frame.file.name):
            plane[:] = _values(stored(frame.file)[frame.index], frame, read)
    if np.linalg.det(directions := np.array([np.cross(*first.axes), *first.axes[::-1]])):
        turned = upright(values, directions)
        if not np.shares_memory(turned, values):
            read.note("The slices are stored turned or mirrored, and are shown the usual way up.")
        values = turned
    down, across = map(float, first.tag("PixelSpacing") or (0, 0))
    sizes = voxel_sizes(_slice_spacing(frames, read), down, across)
    return read.image(values, unit="HU" if first.tag("Modality") == "CT" else GREY, **sizes)


def _slice_spacing(frames: list[Frame], read: Reading) -> float:
    """By the slices' positions, since they may overlap or leave gaps. 0 if it is not known."""
    corners = [frame.corner for frame in frames if frame.corner is not None]
    gaps = np.diff([np.cross(*frames[0].axes) @ corner for corner in corners])
    if len(corners) < len(frames) or not gaps.any():
        return abs(float(frames[0].tag("SpacingBetweenSlices", "SliceThickness") or 0))
    if np.ptp(gaps) <= 0.1 * gaps.mean():
        return float(gaps.mean())
    read.note(
        f"The slices lie from {gaps.min():.3g} to {gaps.max():.3g} mm apart, so some may be "
        "missing. Lengths and volumes across them take the median."
    )
    return float(np.median(gaps))


def _values(samples: np.ndarray, frame: Frame, read: Reading) -> np.ndarray:
    pixels, model = imaging("pydicom").pixels, frame.tag("PhotometricInterpretation")
    padding = _declared_padding(samples[..., 0], frame)
    if model == "PALETTE COLOR":
        samples = pixels.apply_color_lut(samples[..., 0], frame.record)[..., :3]
    scale = frame.holder("RescaleSlope")
    values = pixels.apply_modality_lut(read.grey(samples), scale).astype(np.float32)
    values *= float(frame.tag("DoseGridScaling") or 1)
    if frame.tag("Modality") == "CT":
        if frame.tag("LossyImageCompression") == "01":  # which leaves the padding no one value
            padding |= edge_below_air(values)
        padding |= ct_padding(np.where(padding, np.nan, values))
    if model == "MONOCHROME1" and frame.tag("Modality") not in _MEASURED:
        ends = np.array([0, 2**frame.record.BitsStored - 1])
        ends -= 2 ** (frame.record.BitsStored - 1) * frame.record.PixelRepresentation
        values = float(pixels.apply_modality_lut(ends, scale).sum()) - values
        read.note("The file stores bright as low, so its values are turned over.")
    return read.without(values, padding, "Padding")


def _declared_padding(stored: np.ndarray, frame: Frame) -> np.ndarray:
    """The padding is a stored value, or the range between that and a limit."""
    ends = [
        frame.tag(f"PixelPadding{end}", f"FloatPixelPadding{end}", f"DoubleFloatPixelPadding{end}")
        for end in ("Value", "RangeLimit")
    ]
    if ends[0] is None:
        return np.zeros(stored.shape, bool)
    limits = np.array([end for end in ends if end is not None])
    if stored.dtype == np.int16:  # some scanners write −2000 as 63536
        limits = limits.astype(np.int16)
    return np.asarray((limits.min() <= stored) & (stored <= limits.max()))
