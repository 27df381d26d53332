"""From sites to shapes, and from shapes to annotations that QuPath opens on the image."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from terrazzo.io.files import Location, writing
from terrazzo.tissue.frame import conversion_to_pixels
from terrazzo.tissue.pieces import pieces_of
from terrazzo.tissue.settings import Placement
from terrazzo_kernels.arrays import Doubles, Integers, Mask

Shape = Any  # a shapely geometry. shapely is slow to import, so each function does it.
GeoJson = dict[str, Any]


class Patch(NamedTuple):
    """Sites that touch."""

    shape: Shape  # in the image's pixels
    sites: tuple[Integers, Integers]  # their rows and columns in the result's arrays


def outline_patches(result: xr.Dataset, inside: Mask, placement: Placement) -> Iterator[Patch]:
    """Outline each patch of some of a lattice's sites, in a result that holds its cells."""
    convert = conversion_to_pixels(result, placement)
    x_span, y_span = (
        (cells.min(), cells.max()) for cells in (result["cell_x"].values, result["cell_y"].values)
    )
    for window, y, x in pieces_of(result):
        x_lines, y_lines = convert(_lines_between(x, *x_span), _lines_between(y, *y_span))
        numbers = ndimage.label(inside[window])[0]
        for number, box in enumerate(filter(None, ndimage.find_objects(numbers)), 1):
            rows, columns = np.nonzero(numbers[box] == number)
            rows, columns = rows + box[0].start, columns + box[1].start
            left, top, right, bottom = _runs(rows, columns)
            shape = _merged(x_lines[left], y_lines[top], x_lines[right], y_lines[bottom])
            if not shape.is_empty:
                yield Patch(shape, (rows + window[0].start, columns + window[1].start))


def outline_squares(result: xr.Dataset, centres: Doubles) -> Shape:
    """One shape, in the result's unit, for some of its squares or pixels.

    `centres` are their (x, y), row by row. Their side is the result's attribute `spacing`.
    """
    import shapely

    side = result.attrs["spacing"]
    corner = np.array([result["x"].min(), result["y"].min()]) - side / 2
    # Whole numbers leave no slivers.
    columns, rows = ((centres - corner) // side).astype(np.int64).T
    return shapely.transform(_merged(*_runs(rows, columns)), lambda xy: corner + side * xy)


def in_pixels(shapes: Iterable[Shape], result: xr.Dataset, placement: Placement) -> list[Shape]:
    """Take shapes from a result's unit to its image's pixels."""
    import shapely

    convert = conversion_to_pixels(result, placement)
    return [shapely.transform(one, lambda xy: np.column_stack(convert(*xy.T))) for one in shapes]


def feature(shape: Shape | None, properties: Mapping[str, Any]) -> GeoJson:
    import shapely

    geometry = None if shape is None else json.loads(shapely.to_geojson(shape))
    return {"type": "Feature", "geometry": geometry, "properties": dict(properties)}


def annotation(
    shape: Shape,
    measurements: Mapping[str, Any],
    properties: Mapping[str, Any],
    *,
    plane: int | None = None,
) -> GeoJson:
    """A feature for QuPath, in pixels, and perhaps on one `plane` of a stack.

    Of the `properties`, QuPath shows a `name`, and a `classification` with a name and a color.
    """
    made = feature(shape, {**properties, "objectType": "annotation", "measurements": measurements})
    if plane is not None:
        made["geometry"]["plane"] = {"c": -1, "z": plane, "t": 0}
    return made


def classification(name: str, colour: str) -> GeoJson:
    """An annotation's property for its class. QuPath would take a colon to start a derived one."""
    kind = {"name": name.replace(":", ";"), "color": list(bytes.fromhex(colour[1:]))}
    return {"classification": kind}


def collection(features: Iterable[GeoJson]) -> GeoJson:
    return {"type": "FeatureCollection", "features": list(features)}


def write_collection(features: GeoJson, path: Location, *, overwrite: bool) -> None:
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(json.dumps(features))


def _lines_between(sites: Doubles, first_cell: float, last_cell: float) -> Doubles:
    """They stay among the cells, and so within the image."""
    half = (sites[1] - sites[0]) / 2
    return np.asarray(np.append(sites - half, sites[-1] + half).clip(first_cell, last_cell))


def _runs(rows: Integers, columns: Integers) -> tuple[Integers, Integers, Integers, Integers]:
    """The left, top, right and bottom of each run of sites along a row: far fewer than sites."""
    breaks = (np.diff(rows) != 0) | (np.diff(columns) != 1)
    first, last = np.r_[True, breaks], np.r_[breaks, True]
    return columns[first], rows[first], columns[last] + 1, rows[last] + 1


def _merged(*sides: Doubles | Integers) -> Shape:
    """The union of boxes, given as by `_runs`."""
    import shapely

    boxes = shapely.box(*sides)
    return shapely.union_all(boxes[shapely.area(boxes) > 0]).simplify(0)
