"""Clusters for other programs: outlines and GeoJSON."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.files import Location
from terrazzo.io.results import settings_of
from terrazzo.scan.settings import LEVEL
from terrazzo.scan.summaries import members, on_grid, summary
from terrazzo.tissue.outlines import (
    GeoJson,
    Shape,
    annotation,
    classification,
    collection,
    feature,
    in_pixels,
    outline_squares,
    write_collection,
)
from terrazzo.tissue.settings import Origin, Placement

_SIGNIFICANT, _DOUBTFUL = "#d55e00", "#e6b800"  # as on the map


def outlines(result: xr.Dataset, *, plane: int | None = None) -> list[Shape]:
    """Each cluster as a shapely geometry: polygons, or points for regions that have none.

    A cluster that is not in the chosen slice, or whose regions have no position, gives None.

    Args:
        result: A scan's result.
        plane: Of a stack, the slice to draw in. By default, that in which each cluster is largest.
    """
    import shapely

    clusters = [rows for _, rows in members(result).groupby("cluster")]
    if "outline" in result:
        shapes = (result["outline"].sel(region=rows["region"].to_numpy()) for rows in clusters)
        return [_joined(shapely.from_wkt(own.values)) for own in shapes]
    if "slice" in result.dims:
        planes = summary(result)["slice"] if plane is None else [plane] * len(clusters)
        clusters = [rows[rows["slice"] == at] for rows, at in zip(clusters, planes, strict=True)]
    if on_grid(result):
        return [_outline(result, rows) if len(rows) else None for rows in clusters]
    return [shapely.multipoints(rows[["x", "y"]]) if "x" in rows else None for rows in clusters]


def _joined(polygons: Any) -> Shape:
    """Mending a polygon can leave lines beside it, which a GIS would take for another layer."""
    import shapely

    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(polygons)))
    return shapely.union_all(parts[shapely.area(parts) > 0])


def _outline(result: xr.Dataset, sites: pd.DataFrame) -> Shape:
    return outline_squares(result, sites[["x", "y"]].to_numpy())


def geojson(
    result: xr.Dataset,
    *,
    pixel_size: float | None = None,
    origin: Origin | None = None,
    image_height: float | None = None,
    y_down: bool | None = None,
    magnification: float | None = None,
) -> GeoJson:
    """The clusters as a FeatureCollection.

    Those of an image or of cells open in QuPath, so they are in pixels from the top left corner.
    Regions keep their own coordinates. A nodule has a feature in each of its slices.

    Args:
        result: A scan's result.
        pixel_size, origin, image_height, y_down, magnification: As for
            `terrazzo.potts.aoi_geojson`.
    """
    return _placed(result, Placement(pixel_size, origin, image_height, y_down, magnification))


def _placed(result: xr.Dataset, placement: Placement) -> GeoJson:
    features, table = [], summary(result)
    if "volume" in result:
        slices = list(members(result).groupby(["cluster", "slice"]))
        shapes = [_outline(result, sites) for _, sites in slices]
        ranks, planes = np.array([key for key, _ in slices], int).reshape(-1, 2).T
        table = table.iloc[ranks - 1].assign(slice=planes)
    else:
        shapes = outlines(result)
    if on_grid(result):
        shapes = in_pixels(shapes, result, placement)
    elif placement.changed():
        raise InputError("Regions keep their own coordinates, so their GeoJSON takes no options.")
    for row, shape in zip(table.to_dict("records"), shapes, strict=True):
        # JSON has no infinity, which is the relative risk when there is no case outside.
        measures = {str(name): value for name, value in row.items() if value != np.inf}
        properties = {"name": f"Cluster {row['cluster']}"} | measures
        if "cell_class" in measures:  # QuPath's measurements are numbers
            properties |= _class_of(result, measures.pop("cell_class"), row["p_value"])
        if on_grid(result):
            features.append(annotation(shape, measures, properties, plane=row.get("slice")))
        else:
            features.append(feature(shape, properties))
    # Without the input's projection, a GIS takes coordinates for longitude and latitude.
    projection = {"crs": json.loads(result.attrs["crs"])} if "crs" in result.attrs else {}
    return collection(features) | projection


def _class_of(result: xr.Dataset, scanned: str, p_value: float) -> GeoJson:
    name = f"{scanned} {'hot' if settings_of(result)['direction'] == 'high' else 'cold'} spot"
    if p_value <= LEVEL:
        return classification(name, _SIGNIFICANT)
    return classification(f"{name}, not significant", _DOUBTFUL)


def write_geojson(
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
    """Write the clusters' outlines and measures, as `geojson` gives them.

    Args:
        result: A scan's result.
        path: The file to write.
        pixel_size, origin, image_height, y_down, magnification: As for
            `terrazzo.potts.aoi_geojson`.
        overwrite: Replace the file if it is there.
    """
    placement = Placement(pixel_size, origin, image_height, y_down, magnification)
    write_collection(_placed(result, placement), path, overwrite=overwrite)
