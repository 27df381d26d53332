"""Read an image or a stack: PNG, JPEG, TIFF, DICOM, NIfTI or NumPy, whatever the file's suffix."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from terrazzo.errors import InputError
from terrazzo.io.content import File, Upload, as_file, reading, require_size
from terrazzo.io.images.dicom import read_dicom
from terrazzo.io.images.dicom_files import indexed_files, is_dicom
from terrazzo.io.images.nifti import read_nifti
from terrazzo.io.images.picture import read_picture
from terrazzo.io.images.pixels import Reading, channels_last, unzipped
from terrazzo.io.images.settings import ImageSettings
from terrazzo.io.images.tiff import read_tiff
from terrazzo.settings import documented

FileSource = str | PathLike[str] | Upload
ImageSource = FileSource | Sequence[FileSource] | ArrayLike


def as_image(
    source: ImageSource,
    role: str,
    *,
    channel: int | str | None = None,
    series: int | str | None = None,
) -> xr.DataArray:
    """An array or a file's image as (row, column), or as (slice, row, column)."""
    files: Any = source if isinstance(source, list | tuple) and source else [source]
    read = Reading(f"The {role}", channel, series, role)
    if all(isinstance(file, str | PathLike | Upload) for file in files):
        return _from_files(files, read)
    return _from_array(source, read)


def _from_array(source: Any, read: Reading) -> xr.DataArray:
    try:
        values = np.asarray(source)
        if np.ma.isMaskedArray(source):
            values = np.where(np.ma.getmaskarray(source), np.nan, values)
    except ValueError as error:
        raise InputError(f"{read.name} is not a rectangular array of numbers.") from error
    read.choose("series", [""])
    if channels_last(values.shape) or (values.ndim == 3 and values.shape[2] in (3, 4)):
        if read.channel is None and values.shape[2] > 1:
            raise InputError(
                f"{read.name} has shape {values.shape}, which looks like colour or channels. "
                + read.advice("channel", "from 0")
            )
        values = values[..., read.choose("channel", [""] * values.shape[2])]
    else:
        read.choose("channel", [""])
    if not isinstance(source, xr.DataArray):
        return read.image(values)
    image, number = read.image(values, **source.attrs), source.coords.get("slice")
    if image.ndim == 2 and number is not None and number.size == 1 and number.dtype.kind in "iu":
        return image.assign_coords(slice=number.item())
    return image


@documented(ImageSettings)
def read_image(
    source: FileSource | Sequence[FileSource],
    *,
    channel: int | str | None = None,
    series: int | str | None = None,
) -> xr.DataArray:
    """Read one file, or a DICOM series from a folder, a DICOMDIR, a zip or a list of files.

    The result is (row, column) or (slice, row, column), counted from 0. Padding, no-data and
    transparent pixels are NaN. Its `attrs` has the notes on what was assumed, `unit` ("HU" for CT)
    and, where the file gives it, `pixel_size` and `slice_spacing` in mm. If a series must be
    chosen, the error lists them.

    Args:
        source: The file, or the files.
        {settings}
    """
    sources = [source] if isinstance(source, str | PathLike | Upload) else list(source)
    return _from_files(sources, Reading("", channel, series))


def _from_files(sources: Sequence[FileSource], read: Reading) -> xr.DataArray:
    if not isinstance(first := sources[0], Upload) and Path(first).expanduser().is_dir():
        inside = sorted(path for path in Path(first).expanduser().rglob("*") if path.is_file())
        sources = [path for path in inside if image_format(as_file(path)) == "dicom"]
        if not sources:
            raise InputError(f"The folder {first} holds no DICOM file. Name one image in it.")
    elif not (isinstance(first, Upload) or sources[1:]) and image_format(as_file(first)) == "dicom":
        sources = indexed_files(Path(first).expanduser()) or sources
    files = [as_file(each) for each in sources]
    if len(files) == 1 and files[0].first_bytes().startswith(b"PK\x03\x04"):
        files = _zipped_dicom(files[0])
    formats, file = {image_format(file) for file in files}, files[0]
    read = replace(read, name=file.name if len(files) == 1 else "The set of DICOM files")
    with reading(file.name):
        if formats == {"dicom"}:
            return read_dicom(files, read)
        if len(files) > 1:
            raise InputError("Several files must be the slices of one DICOM series.")
        if (kind := formats.pop()) is None:
            raise InputError(f"{file.name} is not a PNG, JPEG, TIFF, DICOM, NIfTI or .npy file.")
        with unzipped(file) as stream:
            return _READERS[kind](stream, read)


def image_format(file: File) -> str | None:
    """Tell an image's format from its first bytes. None if it is no image."""
    with reading(file.name), unzipped(file) as stream:
        start = stream.read(348)
    if start[344:347] == b"n+1" or start[4:7] == b"n+2":
        return "nifti"
    if is_dicom(start):
        return "dicom"
    starts = {
        "picture": (b"\x89PNG", b"\xff\xd8\xff"),
        "tiff": (b"II*\x00", b"MM\x00*", b"II+\x00", b"MM\x00+"),
        "numpy": (b"\x93NUMPY",),
    }
    return next((kind for kind, marks in starts.items() if start.startswith(marks)), None)


def _zipped_dicom(file: File) -> list[File]:
    with reading(file.name), file.open() as stream, zipfile.ZipFile(stream) as archive:
        require_size(file, sum(entry.file_size for entry in archive.infolist()))
        inside = [as_file(Upload(name, archive.read(name))) for name in archive.namelist()]
    if not (slices := [each for each in inside if image_format(each) == "dicom"]):
        raise InputError(f"{file.name} is a zip file with no DICOM file in it.")
    return slices


def _read_numpy(stream: BinaryIO, read: Reading) -> xr.DataArray:
    return _from_array(np.load(stream, allow_pickle=False), read)


_READERS = {"picture": read_picture, "tiff": read_tiff, "numpy": _read_numpy, "nifti": read_nifti}
