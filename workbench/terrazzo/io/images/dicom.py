"""One stack of DICOM slices, in the scanner's own unit."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.content import File, reading
from terrazzo.io.images.dicom_stacks import Frame, stacks_of
from terrazzo.io.images.orientation import upright
from terrazzo.io.images.pixels import (
    GREY,
    Reading,
    ct_padding,
    imaging,
    require_voxels,
    voxel_sizes,
)

_MEASURED = "CT", "PT", "NM", "RTDOSE"  # whose values have a unit, however they are shown
_MAX_FRAMES = 100_000


def read_dicom(files: Sequence[File], read: Reading) -> xr.DataArray:
    stacks = stacks_of(_frames(files))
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
    values, stored = np.empty(shape, np.float32), lru_cache(1)(_stored)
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


def _frames(files: Sequence[File]) -> list[Frame]:
    frames: list[Frame] = []
    seen: dict[str, Frame] = {}
    for file in files:
        with reading(file.name), file.open() as stream:
            record = imaging("pydicom").dcmread(stream, force=True, stop_before_pixels=True)
        if "Rows" not in record:
            kind = record.file_meta.get("MediaStorageSOPClassUID")
            if kind and "Image Storage" in kind.name:
                raise InputError(f"{file.name} is cut short. Export or copy it again.")
            continue
        first = Frame(file, record, 0)
        twin = seen.setdefault(f"{record.get('SOPInstanceUID')} {first.place}", first)
        if twin is not first and _content(twin.file) == _content(file):
            continue  # a copy
        if len(frames) + (count := int(record.get("NumberOfFrames") or 1)) > _MAX_FRAMES:
            raise InputError(f"There are over {_MAX_FRAMES:,} DICOM frames. Give one series.")
        frames += [Frame(file, record, index) for index in range(count)]
    if not frames:
        raise InputError(f"{files[0].name} is a DICOM file with no image in it.")
    return frames


def _content(file: File) -> bytes:
    with file.open() as stream:
        return stream.read()


def _stored(file: File) -> np.ndarray:
    """A file's values as (frame, row, column, sample)."""
    pydicom = imaging("pydicom")
    with file.open() as stream:
        record = pydicom.dcmread(stream, force=True)
    require_voxels(file.name, [record.get("NumberOfFrames") or 1, record.Rows, record.Columns])
    if "TransferSyntaxUID" not in record.file_meta:
        record.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    try:
        stored: np.ndarray = record.pixel_array
    except RuntimeError as error:
        raise InputError(
            f"{file.name} is compressed as {record.file_meta.TransferSyntaxUID.name}, and cannot "
            "be unpacked. Export it uncompressed, or run: pip install python-gdcm"
        ) from error
    return stored.reshape(-1, record.Rows, record.Columns, record.get("SamplesPerPixel", 1))


def _values(samples: np.ndarray, frame: Frame, read: Reading) -> np.ndarray:
    pixels, model = imaging("pydicom").pixels, frame.tag("PhotometricInterpretation")
    padding = _declared_padding(samples[..., 0], frame)
    if model == "PALETTE COLOR":
        samples = pixels.apply_color_lut(samples[..., 0], frame.record)[..., :3]
    scale = frame.holder("RescaleSlope")
    values = pixels.apply_modality_lut(read.grey(samples), scale).astype(np.float32)
    if frame.tag("Modality") == "CT":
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
