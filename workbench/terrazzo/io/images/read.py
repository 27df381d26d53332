"""Read an image or a stack: PNG, JPEG, TIFF, DICOM, NIfTI or NumPy, whatever the file's suffix."""

import gzip
import io
import math
import zipfile
from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from terrazzo.errors import InputError, listing
from terrazzo.io.content import File, Upload, as_file, reading, require_size

FileSource = str | PathLike[str] | Upload
ImageSource = FileSource | Sequence[FileSource] | ArrayLike

MAX_VOXELS = 512**3
GREY = "grey value"
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
_DIMS = "slice", "row", "column"


def as_image(source: ImageSource, role: str) -> xr.DataArray:
    """An array or a file's image as (row, column), or as (slice, row, column)."""
    files: Any = source if isinstance(source, list | tuple) and source else [source]
    if all(isinstance(file, str | PathLike | Upload) for file in files):
        return read_image(files)
    try:
        values = np.asarray(source)
        if np.ma.isMaskedArray(source):
            values = np.where(np.ma.getmaskarray(source), np.nan, values)
    except ValueError as error:
        raise InputError(f"The {role} is not a rectangular array of numbers.") from error
    if values.ndim == 3 and values.shape[2] in (3, 4):
        raise InputError(
            f"The {role} has shape {values.shape}, which looks like colour. Take one channel."
        )
    attrs = source.attrs if isinstance(source, xr.DataArray) else {}
    return _image(f"The {role}", values, **attrs)


def read_image(source: FileSource | Sequence[FileSource]) -> xr.DataArray:
    """Read one file, or a DICOM series from a folder, a zip file or a list of its files.

    The result is (row, column) or (slice, row, column), counted from 0. Its `attrs` has the notes
    on what was assumed, `unit` ("HU" for CT) and, where the file gives it, `pixel_size` in mm.
    """
    sources = [source] if isinstance(source, str | PathLike | Upload) else list(source)
    if not isinstance(first := sources[0], Upload) and Path(first).expanduser().is_dir():
        inside = sorted(path for path in Path(first).expanduser().rglob("*") if path.is_file())
        sources = [path for path in inside if image_format(as_file(path)) == "dicom"]
        if not sources:
            raise InputError(f"The folder {first} holds no DICOM file. Name one image in it.")
    files = [as_file(each) for each in sources]
    if len(files) == 1 and files[0].first_bytes().startswith(b"PK\x03\x04"):
        files = _zipped_dicom(files[0])
    formats = {image_format(file) for file in files}
    with reading(files[0].name):
        if formats == {"dicom"}:
            return _read_dicom(files)
        if len(files) > 1:
            raise InputError("Several files must be the slices of one DICOM series.")
        if (kind := formats.pop()) is None:
            raise InputError(
                f"{files[0].name} is not a PNG, JPEG, TIFF, DICOM, NIfTI or .npy file."
            )
        return _READERS[kind](files[0])


def image_format(file: File) -> str | None:
    """Tell an image's format from its first bytes. None if it is no image."""
    with reading(file.name), _unpacked(file) as stream:
        start = stream.read(348)
    if start[344:347] == b"n+1" or start[4:7] == b"n+2":
        return "nifti"
    # Old DICOM files have no preamble, and start with their first tag.
    if start[128:132] == b"DICM" or (start[:2] == b"\x08\x00" and start[3:4] == b"\x00"):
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


def _unpacked(file: File) -> Any:
    if not file.first_bytes().startswith(b"\x1f\x8b"):
        return file.open()
    with file.open() as stream:
        return gzip.GzipFile(fileobj=io.BytesIO(stream.read()))


def _imaging(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f'This file needs {module}. In a clone of Terrazzo, run: pip install ".[imaging]"'
        ) from error


def _require_voxels(name: str, shape: Sequence[int]) -> None:
    if (count := math.prod(map(int, shape))) > MAX_VOXELS:
        raise InputError(f"{name} has {count:,} values, past the limit of {MAX_VOXELS:,}. Crop it.")


def _image(name: str, values: np.ndarray, /, **attrs: Any) -> xr.DataArray:
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not values of type {values.dtype}.")
    while values.ndim > 2 and len(values) == 1:
        values = values[0]
    if values.ndim not in (2, 3) or not values.size:
        raise InputError(
            f"{name} has shape {values.shape}. It must be rows and columns, or a stack of those."
        )
    _require_voxels(name, values.shape)
    # Result files hold neither half floats nor another byte order.
    values = values.astype(np.promote_types(values.dtype, np.uint8).newbyteorder("="), copy=False)
    values = values.astype(np.float32) if values.dtype == np.float16 else values
    return xr.DataArray(values, dims=_DIMS[-values.ndim :], attrs=attrs)


def _from_colour(name: str, values: np.ndarray) -> xr.DataArray:
    """The last axis is grey or red, green and blue, and then perhaps opacity."""
    if values.shape[-1] < 3 or (values[..., 1:3] == values[..., :1]).all():
        return _image(name, values[..., 0], unit=GREY, notes=[])
    notes = ["The colour image is read as its brightness."]
    return _image(name, values[..., :3] @ _LUMINANCE, unit=GREY, notes=notes)


def _read_picture(file: File) -> xr.DataArray:
    from PIL import Image

    with file.open() as stream, Image.open(stream) as picture:
        _require_voxels(file.name, picture.size)
        values = np.asarray(picture.convert("RGBA") if picture.mode in ("P", "CMYK") else picture)
    image = _from_colour(file.name, np.atleast_3d(values))
    if values.ndim == 2 or values.shape[2] == 3 or values[..., -1].all():
        return image
    # What lies under a clear pixel is whatever the program that saved it left there.
    notes = [*image.attrs["notes"], "Transparent pixels are left out."]
    return image.where(values[..., -1] > 0).assign_attrs(notes=notes)


def _read_tiff(file: File) -> xr.DataArray:
    tifffile = _imaging("tifffile")
    with file.open() as stream, tifffile.TiffFile(stream, name="image") as tiff:
        series = tiff.series[0]
        _require_voxels(file.name, [sum(math.prod(each.shape) for each in tiff.series)])
        if "C" in series.axes:
            raise InputError(f"{file.name} has several channels. Save the one to scan on its own.")
        if series.keyframe.photometric == tifffile.PHOTOMETRIC.SEPARATED:  # CMYK
            return _read_picture(file)
        inverted = series.keyframe.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        if series.keyframe.compression in tifffile.TIFF.DECOMPRESSORS:
            values = series.asarray()
            if len(tiff.series) > 1 and all(each.shape == series.shape for each in tiff.series):
                values = np.stack([each.asarray() for each in tiff.series])
        else:
            # tifffile needs a further package for LZW and JPEG, which Pillow has built in.
            from PIL import Image, ImageSequence

            stream.seek(0)
            pages = [np.asarray(page) for page in ImageSequence.Iterator(Image.open(stream))]
            values = np.stack([np.atleast_3d(page) for page in pages])
            # Pillow inverts such files of up to 8 bits. The stored values are the data.
            return _from_colour(file.name, ~values if inverted and values.itemsize == 1 else values)
    if "S" not in series.axes:
        return _image(file.name, values, unit=GREY, notes=[])
    samples = series.axes.index("S") - len(series.axes)
    return _from_colour(file.name, np.moveaxis(values, samples, -1))


def _read_numpy(file: File) -> xr.DataArray:
    with file.open() as stream:
        return as_image(np.load(stream, allow_pickle=False), f"array in {file.name}")


def _read_nifti(file: File) -> xr.DataArray:
    nibabel = _imaging("nibabel")
    with _unpacked(file) as stream:
        kind = nibabel.Nifti2Image if stream.read(8)[4:7] == b"n+2" else nibabel.Nifti1Image
        stream.seek(0)
        volume = kind.from_stream(stream)
        _require_voxels(file.name, volume.shape)
        values = np.asarray(volume.dataobj).T
    millimetres = {"meter": 1000, "micron": 0.001}.get(volume.header.get_xyzt_units()[0], 1)
    size = millimetres * math.sqrt(math.prod(map(float, volume.header.get_zooms()[:2])))
    return _image(file.name, values, unit=GREY, pixel_size=size, notes=[])


def _read_dicom(files: Sequence[File]) -> xr.DataArray:
    pydicom, slices, total = _imaging("pydicom"), [], 0
    for file in files:
        with reading(file.name), file.open() as stream:
            record = pydicom.dcmread(stream, force=True)
        if "Rows" in record:
            total += record.Rows * record.Columns * int(record.get("NumberOfFrames") or 1)
            _require_voxels("The DICOM series", [total])
            slices.append((file.name, record))
    if not slices:
        raise InputError(f"{files[0].name} is a DICOM file with no image in it.")
    series = {each.get("SeriesInstanceUID"): each.get("SeriesDescription") for _, each in slices}
    if len(series) > 1:
        names = listing(name or "unnamed" for name in series.values())
        raise InputError(f"The files hold {len(series)} series ({names}). Give the files of one.")
    slices.sort(key=lambda item: _position(item[1]))
    planes = [_dicom_values(name, record) for name, record in slices]
    if len({plane.shape[1:] for plane in planes}) > 1:
        raise InputError("The DICOM slices differ in size. Leave out any scout or summary image.")
    first, notes = slices[0][1], []
    attrs: dict[str, Any] = {"unit": "HU" if first.get("Modality") == "CT" else GREY}
    if spacing := _frame_part(first, 0, "PixelMeasuresSequence").get("PixelSpacing"):
        attrs["pixel_size"] = math.sqrt(float(spacing[0]) * float(spacing[1]))
    if first.get("PhotometricInterpretation") == "MONOCHROME1":
        notes.append("In this file, what a viewer shows as bright has a low value.")
    return _image(files[0].name, np.concatenate(planes), notes=notes, **attrs)


def _position(record: Any) -> float:
    """How far along the series a slice lies. File names are often in another order."""
    corner, axes = record.get("ImagePositionPatient"), record.get("ImageOrientationPatient")
    if corner and axes:
        return float(np.cross(*np.array(axes, float).reshape(2, 3)) @ np.array(corner, float))
    return float(record.get("InstanceNumber") or 0)


def _frame_part(record: Any, frame: int, name: str) -> Any:
    """Enhanced files keep a frame's tags in nested groups. Plain ones keep them at the top."""
    own = record.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    groups = [*own, *record.get("SharedFunctionalGroupsSequence", [])]
    return next((group[name][0] for group in groups if group.get(name)), record)


def _dicom_values(name: str, record: Any) -> np.ndarray:
    pydicom = _imaging("pydicom")
    if "TransferSyntaxUID" not in record.file_meta:
        record.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    with reading(name):
        try:
            stored = record.pixel_array
        except RuntimeError as error:
            raise InputError(
                f"{name} is compressed as {record.file_meta.TransferSyntaxUID.name}, and cannot be "
                "unpacked. Export it uncompressed, or run: pip install python-gdcm"
            ) from error
    if record.get("SamplesPerPixel", 1) > 1:
        stored = stored @ _LUMINANCE
    frames = stored.reshape(-1, record.Rows, record.Columns)
    tags = (
        _frame_part(record, at, "PixelValueTransformationSequence") for at in range(len(frames))
    )
    rescaled = map(pydicom.pixels.apply_modality_lut, frames, tags)
    return np.array(list(rescaled), np.float32)


_READERS = {
    "picture": _read_picture,
    "tiff": _read_tiff,
    "numpy": _read_numpy,
    "nifti": _read_nifti,
}
