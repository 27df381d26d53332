"""The clusters as an image of their ranks.

QuPath, Fiji and napari lay one image on another pixel for pixel, from the top left corner, and pay
no heed to a stated position. So a cell scan's labels are drawn in its image's own pixels.
"""

import io
import warnings
import zlib
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from terrazzo.errors import InputError, Option
from terrazzo.io.cells.formats import MICRONS
from terrazzo.io.files import Location, writing
from terrazzo.io.images.pixels import imaging
from terrazzo.io.results import require_method
from terrazzo.tissue.frame import conversion_to_pixels
from terrazzo.tissue.pieces import is_packed, unpacked
from terrazzo.tissue.settings import Origin, Placement

MOST_PLAIN_PIXELS = 2**27  # a larger image is written in tiles, which ImageJ alone cannot open
_LONGEST_SIDE = 2**18  # pixels: 65 mm of a slide at 40×
_TILE, _LEVEL_STEP = 1024, 4
_CM = 3  # as a TIFF names that unit
_LABELS = "The label image"
BY_SQUARE = "As it is, it has a pixel for each square, and does not lie on the image."


def write_labels(
    result: xr.Dataset,
    path: Location,
    *,
    pixel_size: float | None = None,
    origin: Origin | None = None,
    image_height: float | None = None,
    y_down: bool | None = None,
    magnification: float | None = None,
    overwrite: bool = False,
) -> None:
    """Write a TIFF in which each pixel holds its cluster's rank, or 0.

    For cells, those are their image's pixels, from its top left corner to the tissue's far edges.
    If they are not known and no option is given, it warns, and writes a pixel for each square.

    Args:
        result: A scan's result.
        path: The file to write.
        pixel_size, origin, image_height, y_down, magnification: For cells, as for
            `terrazzo.potts.aoi_geojson`.
        overwrite: Replace the file if it is there.
    """
    placement = Placement(pixel_size, origin, image_height, y_down, magnification)
    if placement.changed() and result.attrs.get("kind") != "cells":
        raise InputError(f"{Option(min(placement.changed()))} applies only to a scan of cells.")
    with writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(label_bytes(result, placement))
    if fault := why_unplaced(result, placement):
        warnings.warn(f"{fault} {BY_SQUARE}", stacklevel=2)


def why_unplaced(result: xr.Dataset, placement: Placement) -> InputError | None:
    """What keeps a cell scan's labels from lying on their image, if anything does."""
    try:
        if result.attrs["kind"] == "cells":
            _Raster(result, placement)
    except InputError as error:
        return error
    return None


def label_bytes(result: xr.Dataset, placement: Placement) -> bytes:
    require_method(result, "scan")
    if result["zone"].ndim == 1:
        raise InputError("Regions have no label image. Use their members, or their GeoJSON.")
    if result.attrs["kind"] != "cells":
        return _plain(_ranks(result, np.uint16))
    if why_unplaced(result, placement) and not placement.changed():
        return _by_square(result)
    raster = _Raster(result, placement)
    if len(raster.rows) * len(raster.columns) > MOST_PLAIN_PIXELS:
        return _pyramid(raster)
    scale = {"resolution": 1e4 / raster.microns, "resolution_unit": _CM} if raster.microns else {}
    return _plain(raster.ranks[raster.rows][:, raster.columns], **scale)


def _ranks(result: xr.Dataset, least: type[np.unsignedinteger[Any]]) -> NDArray[Any]:
    zone = result["zone"].values
    if is_packed(result):
        zone = unpacked(result, zone, result["scanned"].values, result.attrs["spacing"], 0)
    return zone.astype(np.promote_types(least, np.min_scalar_type(zone.max())))


class _Raster:
    """The square that the centre of each of the image's `rows` and `columns` lies in."""

    def __init__(self, result: xr.Dataset, placement: Placement) -> None:
        ranks, side = _ranks(result, np.uint8), result.attrs["spacing"]
        lines = (
            float(result[axis].min()) + side * (np.arange(count + 1) - 0.5)
            for axis, count in zip("xy", ranks.shape[::-1], strict=True)
        )
        across, down = conversion_to_pixels(result, placement, what=_LABELS)(*lines)
        if (pixels := across[1] - across[0]) < 1 or max(across[-1], down.max()) > _LONGEST_SIDE:
            raise InputError(
                f"{_LABELS} is in the image's pixels, and these positions are not: a square would "
                f"be {pixels:.3g} pixels wide, and the image {across[-1]:,.0f}."
            )
        # An origin may be that of a crop. A square may overhang the image's edge.
        inner = min(np.sort(own)[-1 if placement.origin else 1] for own in (across, down))
        if inner < 1:
            raise InputError(
                f"{_LABELS} starts at the image's top left corner, and cells lie beyond that: "
                f"check {Option('origin')}, its x and y in the file's coordinates."
            )
        self.ranks = np.pad(ranks, 1)  # with a rim for the pixels that are in no square
        self.rows, self.columns = (
            np.digitize(np.arange(round(own.max())) + 0.5, own) for own in (down, across)
        )
        in_microns = result.attrs["unit"] == MICRONS or placement.pixel_size is not None
        self.microns: float | None = side / pixels if in_microns else None


def _plain(pages: NDArray[Any], **tags: Any) -> bytes:
    from PIL import Image

    first, *others = map(Image.fromarray, pages.reshape(-1, *pages.shape[-2:]))
    content = io.BytesIO()
    first.save(
        content,
        "TIFF",
        save_all=True,
        append_images=others,
        compression="tiff_adobe_deflate",
        **tags,
    )
    return content.getvalue()


def _by_square(result: xr.Dataset) -> bytes:
    """With the squares' side and corner, as ImageJ takes them to show the cells' own positions."""
    side, unit = result.attrs["spacing"], "um" if result.attrs["unit"] == MICRONS else "unit"
    corner = "".join(f"{axis}origin={0.5 - float(result[axis].min()) / side}\n" for axis in "xy")
    described = f"ImageJ=1.11a\nunit={unit}\n{corner}"
    ranks = _ranks(result, np.uint16)
    return _plain(ranks, description=described, resolution=1 / side, resolution_unit=1)


def _pyramid(raster: _Raster) -> bytes:
    """An OME-TIFF in tiles and at several zooms, as slides are kept. It is made tile by tile."""
    longest, steps = max(len(raster.rows), len(raster.columns)), [1]
    while longest > 2 * _TILE * steps[-1]:
        steps.append(steps[-1] * _LEVEL_STEP)
    sizes = {f"PhysicalSize{axis}": raster.microns for axis in "XY" if raster.microns}
    first = {"subifds": len(steps) - 1, "metadata": {"axes": "YX", **sizes}}
    content = io.BytesIO()
    with imaging("tifffile").TiffWriter(content, ome=True) as tiff:
        for step in steps:
            rows, columns = raster.rows[::step], raster.columns[::step]
            tiff.write(
                _tiles(raster.ranks, rows, columns),
                shape=(len(rows), len(columns)),
                dtype=raster.ranks.dtype,
                tile=(_TILE, _TILE),
                compression="zlib",
                photometric="minisblack",
                **(first if step == 1 else {"subfiletype": 1, "metadata": None}),
            )
    return content.getvalue()


def _tiles(ranks: NDArray[Any], rows: NDArray[Any], columns: NDArray[Any]) -> Iterator[bytes]:
    """Each tile, compressed. Nearly all are of one value, and those are compressed once."""
    even = cache(lambda rank: zlib.compress(np.full((_TILE, _TILE), rank, ranks.dtype).tobytes()))
    downs, acrosses = (
        np.pad(own, (0, -len(own) % _TILE), "edge").reshape(-1, _TILE) for own in (rows, columns)
    )
    for down in downs:
        for across in acrosses:
            part = ranks[down.min() : down.max() + 1, across.min() : across.max() + 1]
            if part.min() == part.max():
                yield even(part.max())
            else:
                yield zlib.compress(part[down - down.min()][:, across - across.min()].tobytes())
