"""DICOM files: which hold images, and the values that they store."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from terrazzo.errors import InputError, listing
from terrazzo.io.content import File, as_file, reading
from terrazzo.io.images.dicom_codecs import can_unpack, unpack
from terrazzo.io.images.dicom_stacks import Frame
from terrazzo.io.images.pixels import MAX_VOXELS, imaging, is_gzip, require_voxels, unzipped

_MAX_FRAMES = 100_000
_PIXELS = "PixelData", "FloatPixelData", "DoubleFloatPixelData"
# Old files have no preamble. They start with their first tag, in either byte order.
_FIRST_TAG = re.compile(rb"\x08\0.\0|(\x02\0.\0|\0\x08\0.)[A-Z]{2}", re.DOTALL)
_NO_PIXELS = "is cut short, or was saved without its pixels. Export or copy it again."


def is_dicom(start: bytes) -> bool:
    return start[128:132] == b"DICM" or bool(_FIRST_TAG.match(start))


def indexed_files(path: Path) -> list[Path]:
    """The files that a DICOMDIR lists, in its own folder. Any other file lists none."""
    with reading(path.name):
        entries = _record(as_file(path), pixels=False).get("DirectoryRecordSequence", [])
        parts = (entry.get("ReferencedFileID") for entry in entries)
        names = ["/".join(np.atleast_1d(own)).upper() for own in parts if own]
    if not names:
        return []
    # The index has capitals, but a disc may be mounted with small letters.
    there = {own.relative_to(path.parent).as_posix().upper(): own for own in path.parent.rglob("*")}
    if missing := [name for name in names if name not in there]:
        raise InputError(
            f"{path.name} lists files that are not beside it ({len(missing):,}): "
            f"{listing(missing, 3)}. Copy the whole disc, or give the folder of one series."
        )
    return [there[name] for name in names]


def frames_in(files: Sequence[File]) -> list[Frame]:
    """Every image's frames, without copies. Reports, plans and the like are passed over."""
    frames: list[Frame] = []
    seen: dict[str, Frame] = {}
    refusal = ""
    for file in files:
        with reading(file.name):
            record = _record(file, pixels=False)
            if "Rows" not in record:
                refusal = refusal or _why_no_image(file, record)
                if "Image Storage" in _kind(record):
                    raise InputError(f"{file.name} {_NO_PIXELS}")
                continue
            first, count = Frame(file, record, 0), int(record.get("NumberOfFrames") or 1)
            twin = seen.setdefault(f"{record.get('SOPInstanceUID')} {first.place}", first)
        if twin is not first and _content(twin.file) == _content(file):
            continue
        if len(frames) + count > _MAX_FRAMES:
            raise InputError(f"There are over {_MAX_FRAMES:,} DICOM frames. Give one series.")
        frames += [Frame(file, record, index) for index in range(count)]
    if not frames:
        raise InputError(refusal)
    return frames


def stored_values(file: File) -> np.ndarray:
    """A file's values as (frame, row, column, sample)."""
    record, uid = _record(file, pixels=True), imaging("pydicom").uid
    if not any(name in record for name in _PIXELS):
        raise InputError(f"{file.name} {_NO_PIXELS}")
    require_voxels(file.name, [record.get("NumberOfFrames") or 1, record.Rows, record.Columns])
    if "TransferSyntaxUID" not in record.file_meta:
        little = record.original_encoding[1]
        record.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        )
    try:
        stored: np.ndarray = record.pixel_array
    except RuntimeError:
        stored = _unpacked(file, record)
    return stored.reshape(-1, record.Rows, record.Columns, record.get("SamplesPerPixel", 1))


def _unpacked(file: File, record: Any) -> np.ndarray:
    syntax = record.file_meta.TransferSyntaxUID
    packed = f"{file.name} is compressed as {syntax.name}"
    if not can_unpack(syntax):
        raise InputError(f"{packed}, which cannot be unpacked here. Export it uncompressed.")
    try:
        return unpack(record)
    except RuntimeError as error:
        raise InputError(
            f"{packed}, and its pixels are damaged. Export it again, uncompressed if you can."
        ) from error


def _record(file: File, *, pixels: bool) -> Any:
    with unzipped(file) as stream:
        # A small gzip file may unpack to any size.
        bounded = io.BytesIO(stream.read(4 * MAX_VOXELS)) if is_gzip(file) else stream
        return imaging("pydicom").dcmread(bounded, force=True, stop_before_pixels=not pixels)


def _kind(record: Any) -> str:
    kind = record.file_meta.get("MediaStorageSOPClassUID") or record.get("SOPClassUID")
    return str(kind.name) if kind and kind.name != kind else ""


def _why_no_image(file: File, record: Any) -> str:
    if record.get("DirectoryRecordSequence"):
        return f"{file.name} is only the index of other DICOM files. Give their folder, or a zip."
    kind = _kind(record).removesuffix(" Storage")
    return f"{file.name} is a DICOM file with no image in it" + (f": {kind}." if kind else ".")


def _content(file: File) -> bytes:
    with file.open() as stream:
        return stream.read()
