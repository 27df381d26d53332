"""Scenes on a grid: images, and tissue cut into squares."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from terrazzo.errors import InputError, listing, require_positive
from terrazzo.io.images.read import ImageSource, as_image
from terrazzo.scan.layout import Layout, grid_layout
from terrazzo.scan.scene import Scene, build_scene
from terrazzo.scan.settings import MAX_PIXELS, Settings
from terrazzo.tissue.cells import take_image
from terrazzo.tissue.lattice import CELLS_PER_SQUARE, choose_spacing
from terrazzo.tissue.pieces import Packing, coordinates, pack
from terrazzo_kernels.arrays import Doubles, Mask

SCAN_CELLS_PER_SQUARE = 20
_SLICE_GAP = 2  # blank rows between slices, which no zone or halo crosses
_PIECE_GAP = 10  # blank squares between far-apart pieces: more than any search smooths over
_MAX_GROUND = 2**27  # squares, empty ones too, which a label image must hold


def image_frame(image: xr.DataArray, mask: ImageSource | None) -> xr.Dataset:
    """An image's values, and which to scan: those in the mask that are not missing."""
    values = image.values
    scanned = ~(missing := np.isnan(values))
    if mask is not None:
        scanned &= np.nan_to_num(matched(mask, image, "mask")) != 0
    if not scanned.any():
        raise InputError("There is nothing to scan: every pixel is masked or missing.")
    if values.dtype.kind == "f":
        values = np.where(scanned | np.isfinite(values), values, 0)
    rows, columns = (np.arange(side) + 0.5 for side in image.shape[-2:])
    return xr.Dataset(
        {"value": (image.dims, values.copy()), "scanned": (image.dims, scanned)}
        | ({"missing": (image.dims, missing)} if missing.any() else {}),
        {"y": ("row", rows), "x": ("column", columns)},
        {"kind": "image", "unit": "px", "y_down": 1, "spacing": 1.0}
        | {"value_name": image.attrs.get("unit", "value")}
        | ({"slice": int(image["slice"])} if "slice" in image.coords and image.ndim == 2 else {}),
    )


def matched(source: ImageSource | ArrayLike, image: xr.DataArray, name: str) -> np.ndarray:
    """An array of the image's shape. One number, or one slice, stands for all."""
    other = np.asarray(source) if isinstance(source, int | float | np.number) else None
    other = as_image(source, name).values if other is None else other
    if other.shape not in ((), image.shape, image.shape[-2:]):
        raise InputError(f"The {name} has shape {other.shape}, but the image has {image.shape}.")
    return np.broadcast_to(other, image.shape)


def image_scene(
    source: ImageSource,
    population: ImageSource | float | None,
    mask: ImageSource | None,
    settings: Settings,
) -> Scene:
    image = as_image(source, "image")
    if image.size > MAX_PIXELS:
        raise InputError(
            f"The image has {image.size:,} pixels, past the scan's limit of {MAX_PIXELS:,}. "
            "Crop it, bin it, or take fewer slices."
        )
    frame, notes = image_frame(image, mask), list(image.attrs.get("notes", ()))
    if population is not None:
        sizes = matched(population, image, "population").astype(float)
        frame["scanned"] &= ~np.isnan(sizes)
        frame["population"] = image.dims, np.where(np.isnan(sizes), 0, sizes)
        frame.attrs["value_name"] = "count"
    elif "unit" in image.attrs and _score_is_open(settings):
        settings = replace(settings, score="gaussian")
        notes.append("Pixels are taken as grey values. For counts, choose the Poisson score.")

    def name_of(index: int) -> str:
        place = zip(image.dims, np.unravel_index(index, image.shape), strict=True)
        return "The pixel at " + ", ".join(f"{axis} {at}" for axis, at in place)

    return build_scene(frame, settings, _lay_out, name_of, notes)


def _score_is_open(settings: Settings) -> bool:
    """The kind of input chooses the score, unless that or a null for counts is named."""
    return settings.score == "auto" and settings.null not in ("poisson", "bell")


def _lay_out(scanned: Mask) -> Layout:
    if scanned.ndim == 2:
        return grid_layout(scanned)
    spaced = np.pad(scanned, ((0, 0), (0, _SLICE_GAP), (0, 0)))
    return replace(grid_layout(np.concatenate(spaced)), points=None)


def scan_spacing(lattice_spacing: float) -> float:
    """The side of a scan's squares, in tissue that a lattice of this spacing suits."""
    return float(lattice_spacing * np.sqrt(SCAN_CELLS_PER_SQUARE / CELLS_PER_SQUARE))


def squares_of(points: Doubles, origin: Doubles, spacing: float) -> Doubles:
    """Each point's square. Rounding keeps a point on a border on one side, in any unit."""
    return np.floor(np.round((points - origin) / spacing, 6))


def tissue_scene(
    table: pd.DataFrame, cell_class: str | list[str], spacing: float | None, settings: Settings
) -> Scene:
    """Count the cells of some classes, and all classified cells, in each square."""
    cells = take_image(table)
    classified = cells.classified()
    (points, labels), classes = classified.in_use(), cells.classes
    wanted = [str(name) for name in np.atleast_1d(cell_class).tolist()]
    if unknown := [name for name in wanted if name not in classes]:
        raise InputError(
            f"No cell has the class {listing(unknown)}. There are {listing(classes, 40)}."
        )
    if not wanted or set(wanted) == set(classes):
        raise InputError(f"Choose some, but not all, of the classes {listing(classes, 40)}.")
    if not np.ptp(points, axis=0).any():
        raise InputError("All cells lie at one position. Check the x and y columns.")
    if spacing is None:
        spacing = scan_spacing(choose_spacing(points))
    require_positive("spacing", spacing)
    origin = points.min(axis=0)
    squares = squares_of(points, origin, spacing)
    packing = _packing(squares, spacing)
    if not squares.any():
        raise InputError(
            f"At a spacing of {spacing:.3g} one square holds every cell. Give a smaller spacing."
        )
    rows, columns = (packing.place(squares.astype(int)) if packing else squares.astype(int)).T
    shape = packing.shape if packing else (rows.max() + 1, columns.max() + 1)
    counts, totals = np.zeros((2, *shape))
    np.add.at(counts, (rows, columns), np.isin(classes, wanted)[labels])
    np.add.at(totals, (rows, columns), 1)

    dims = "row", "column"
    middles = coordinates(np.full(2, 0.5), 1.0, packing or shape)
    axes = {
        name: (own, start + spacing * steps)
        for start, (name, (own, steps)) in zip(origin, middles.items(), strict=True)
    }
    frame = xr.Dataset(
        {"value": (dims, counts), "population": (dims, totals), "scanned": (dims, totals > 0)},
        axes,
        {"kind": "cells", "spacing": float(spacing), "value_name": " + ".join(wanted)}
        | cells.frame,
    )
    left_out = {
        "unclassified cells": (cells.labels < 0).sum(),
        "repeated rows": (~classified.used).sum(),
    }
    notes = list(table.attrs.get("recoding", ()))
    notes += [f"{count:,} {what} are left out." for what, count in left_out.items() if count]
    if _score_is_open(settings):
        settings = replace(settings, score="binomial")

    def lay_out(scanned: Mask) -> Layout:
        layout = grid_layout(scanned)
        # Circles are drawn on the slide, and not on the packed arrays.
        return replace(layout, points=packing.steps[:, scanned].T.copy()) if packing else layout

    return build_scene(frame, settings, lay_out, lambda index: f"Square {index}", notes)


def _packing(squares: Doubles, spacing: float) -> Packing | None:
    """Leave out the empty ground, where the squares would otherwise be too many."""
    ground = np.prod(squares.max(axis=0) + 1)
    if ground <= MAX_PIXELS:
        return None
    if ground <= _MAX_GROUND and (
        packing := pack(squares.astype(np.int64), gap=_PIECE_GAP, limit=MAX_PIXELS)
    ):
        return packing
    raise InputError(
        f"A spacing of {spacing:.3g} gives more than the limit of {MAX_PIXELS:,} squares. "
        "Give a larger spacing, or remove far-off cells."
    )
