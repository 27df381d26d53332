"""TIFF, with the series, channels and missing pixels of OME, ImageJ and GDAL."""

import math
import re
from dataclasses import replace
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import xarray as xr

from terrazzo.io.images.pixels import COLOURS, GREY, Reading, channels_last, imaging, require_voxels

_PREVIEWS = "thumbnail", "label", "macro", "overview"
_COLOUR_SAMPLES = {"RGB": 3, "YCBCR": 3, "CIELAB": 3, "SEPARATED": 4}
_OPACITY = 1, 2  # among the extra samples
_NEAR_FLOAT_LIMIT = 3.4e38


def read_tiff(stream: BinaryIO, read: Reading) -> xr.DataArray:
    imaging("imagecodecs")  # without which tifffile cannot unpack most compressions
    with imaging("tifffile").TiffFile(stream, name="image") as tiff:
        if names := _named_pages(tiff):
            page = tiff.pages[read.choose("channel", names)]
            require_voxels(read.name, page.shape)
            samples = page.asarray()[..., None]
            values = _from_samples(samples, page, replace(read, channel=None), tinted=False)
            return read.image(values, unit=GREY)
        parts, volume = _choose_series(tiff, read)
        require_voxels(read.name, [len(parts), parts[0].keyframe.size])
        planes = [_values(tiff, part, volume, read) for part in parts]
        values = np.concatenate([own.reshape(-1, *own.shape[-2:]) for own in planes])
        for mask in tiff.series:
            if mask.keyframe.is_mask and mask.shape in (values.shape, values.shape[1:]):
                values = read.without(values, mask.asarray() == 0, "Transparent")
    return read.image(values, unit=GREY)


def _named_pages(tiff: Any) -> list[str]:
    """Pages that are named for markers, as MIBI's are, are channels. Slices differ by a number."""
    if tiff.is_ome or tiff.is_imagej or "PageName" not in tiff.pages.first.tags:
        return []
    pages = [page.aspage() for page in tiff.pages]
    names = [str(page.tags.valueof("PageName", "")) for page in pages]
    stems = {re.sub(r"(?<!CD)\d+", "", name) for name in names}
    alike = all(page.shape == pages[0].shape[:2] for page in pages)
    return names if alike and len(stems) > 1 else []


def _axes(series: Any) -> str:
    """An array saved with no word on its axes has a page for each of its rows."""
    unnamed = series.kind == "shaped" and series.axes[0] == "Q"
    return "YXC" if unnamed and channels_last(series.shape) else str(series.axes)


def _stack_axes(series: Any) -> dict[int, int]:
    """The lengths of those axes, such as time and depth, along which planes follow each other."""
    axes = enumerate(zip(_axes(series), series.shape, strict=True))
    return {at: length for at, (axis, length) in axes if axis not in "YXCS" and length > 1}


def _choose_series(tiff: Any, read: Reading) -> tuple[list[Any], int]:
    """Return the series that make up the stack, and which of their volumes is meant."""
    found = [each for each in tiff.series if not each.keyframe.is_mask]
    largest = max(found, key=lambda each: each.keyframe.imagewidth)
    images = [each for each in found if not _is_preview(each, largest)]
    # Pages that were written one at a time are a series each. OME's are different images.
    if not tiff.is_ome and all(
        each.size == each.keyframe.size and each.shape == largest.shape for each in images
    ):
        read.choose("series", [""])
        return images, 0
    options, labels = [], []
    for each in images:
        volumes = math.prod(list(_stack_axes(each).values())[:-1])
        require_voxels(read.name, [volumes, each.keyframe.size])
        name = each.name or f"{each.keyframe.imagewidth} × {each.keyframe.imagelength}"
        options += [([each], at) for at in range(volumes)]
        labels += [name + f", volume {at}" * (volumes > 1) for at in range(volumes)]
    return options[read.choose("series", labels)]


def _is_preview(series: Any, largest: Any) -> bool:
    page, whole = series.keyframe, largest.keyframe
    scale = page.imagewidth / whole.imagewidth
    shrunk = scale <= 0.5 and abs(scale * whole.imagelength - page.imagelength) <= 1
    marked = page.is_reduced or series.name.lower().startswith(_PREVIEWS)
    return series is not largest and bool(marked or (shrunk and series.kind != "ome"))


def _channel_names(tiff: Any, series: Any, count: int) -> list[str]:
    names = (tiff.imagej_metadata or {}).get("Labels", [])
    if series.kind == "ome":
        images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image")
        image = images[tiff.series.index(series)]
        names = [each.get("Name", "") for each in image.findall("{*}Pixels/{*}Channel")]
    return list(names[:count]) if isinstance(names, list) and len(names) >= count else [""] * count


def _values(tiff: Any, series: Any, volume: int, read: Reading) -> np.ndarray:
    """One channel of one volume."""
    outer = dict(list(_stack_axes(series).items())[:-1])
    place = np.unravel_index(volume, tuple(outer.values()))
    chosen = dict(zip(outer, map(int, place), strict=True))
    axes = _axes(series)
    chosen |= {at: 0 for at, axis in enumerate(axes) if series.shape[at] == 1 and axis not in "YX"}
    if (at := axes.find("C")) >= 0 and series.shape[at] > 1:
        chosen[at] = read.choose("channel", _channel_names(tiff, series, series.shape[at]))
        read = replace(read, channel=None)
    index = tuple(chosen.get(at, slice(None)) for at in range(series.ndim))
    leading = series.shape[: series.ndim - series.keyframe.ndim]
    if chosen and max(chosen) < len(leading) and len(series) == math.prod(leading):
        # The other channels' pages may be far too many to hold.
        pages = np.arange(len(series)).reshape(leading)[index[: len(leading)]]
        require_voxels(read.name, [pages.size, series.keyframe.size])
        values = series.asarray(key=pages.ravel().tolist())
        values = values.reshape(*pages.shape, *series.shape[len(leading) :])
    else:
        require_voxels(read.name, series.shape)
        values = series.asarray()[index]
    left = [axis for at, axis in enumerate(axes) if at not in chosen]
    samples = np.moveaxis(values, left.index("S"), -1) if "S" in left else values[..., None]
    # In ImageJ a palette only tints the measurements.
    return _from_samples(samples, series.keyframe, read, tinted=tiff.is_imagej)


def _from_samples(samples: np.ndarray, page: Any, read: Reading, *, tinted: bool) -> np.ndarray:
    """A pixel's samples are its grey or its colour, and then any opacity and further channels."""
    model, count = getattr(page.photometric, "name", ""), samples.shape[-1]
    first_extra = count - len(page.extrasamples)
    opacity = [at for at, kind in enumerate(page.extrasamples, first_extra) if kind in _OPACITY]
    opacity = opacity if count == page.samplesperpixel else []
    clear = (samples[..., opacity] == 0).any(axis=-1)
    samples = np.delete(samples, opacity, axis=-1) if opacity else samples
    if (count := samples.shape[-1]) not in (1, _COLOUR_SAMPLES.get(model)):
        names = [*COLOURS * (model == "RGB"), *[""] * count][:count]
        samples = samples[..., [read.choose("channel", names)]]
        read = replace(read, channel=None)
    missing = _no_data(samples, page.tags.valueof("GDAL_NODATA"))

    if model == "PALETTE" and not tinted:
        palette = page.colormap.T
        # A palette has 16 bits, of which a picture of 8 uses the upper half.
        narrow = samples.itemsize == 1 and palette.max() > 255
        samples = (palette >> 8 if narrow else palette)[samples[..., 0].astype(np.uint16)]
    elif model == "SEPARATED" and samples.shape[-1] == 4:
        full = np.float32(np.iinfo(samples.dtype).max)
        samples = (full - samples[..., :3]) * (full - samples[..., 3:]) / full
    elif model == "CIELAB" or (model == "YCBCR" and "JPEG" not in page.compression.name):
        samples = samples[..., :1]  # lightness; JPEG's decoder gives red, green and blue
    elif model == "MINISWHITE":
        # ImageJ and gel scanners store their measurements so, to show a signal as dark.
        read.note("In this file, what a viewer shows as bright has a low value.")
    values = read.without(read.grey(samples), clear, "Transparent")
    return read.without(values, missing, "No-data")


def _no_data(samples: np.ndarray, declared: str | None) -> np.ndarray:
    if not declared:
        return np.zeros((), bool)
    # Programs write the largest float with too few digits to match it.
    if abs(value := float(declared.replace(",", "."))) > _NEAR_FLOAT_LIMIT:
        return np.asarray((np.abs(samples) > _NEAR_FLOAT_LIMIT).all(axis=-1))
    return np.asarray((samples == value).all(axis=-1))
