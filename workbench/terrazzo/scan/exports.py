"""Clusters for other programs: outlines, GeoJSON and a label image."""

import io

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.files import Location, writing
from terrazzo.io.results import require_method
from terrazzo.scan.summaries import members, on_grid, summary
from terrazzo.tissue.outlines import (
    GeoJson,
    Shape,
    annotation,
    collection,
    feature,
    in_pixels,
    outline_squares,
    write_collection,
)
from terrazzo.tissue.pieces import is_packed, unpacked
from terrazzo.tissue.settings import Origin, Placement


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
        return [
            shapely.union_all(shapely.make_valid(shapely.from_wkt(own.values))) for own in shapes
        ]
    if "slice" in result.dims:
        planes = summary(result)["slice"] if plane is None else [plane] * len(clusters)
        clusters = [rows[rows["slice"] == at] for rows, at in zip(clusters, planes, strict=True)]
    if on_grid(result):
        return [_outline(result, rows) if len(rows) else None for rows in clusters]
    return [shapely.multipoints(rows[["x", "y"]]) if "x" in rows else None for rows in clusters]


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
        if on_grid(result):
            features.append(annotation(shape, measures, properties, plane=row.get("slice")))
        else:
            features.append(feature(shape, properties))
    return collection(features)


def label_bytes(result: xr.Dataset) -> bytes:
    from PIL import Image

    require_method(result, "scan")
    zone = result["zone"].values
    if zone.ndim == 1:
        raise InputError("Regions have no label image. Use their members, or their GeoJSON.")
    if is_packed(result):
        zone = unpacked(result, zone, result["scanned"].values, result.attrs["spacing"], 0)
    kind = np.uint16 if zone.max() < 2**16 else np.int32
    first, *others = (
        Image.fromarray(page.astype(kind)) for page in zone.reshape(-1, *zone.shape[-2:])
    )
    content = io.BytesIO()
    first.save(
        content, "TIFF", save_all=True, append_images=others, compression="tiff_adobe_deflate"
    )
    return content.getvalue()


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


def write_labels(result: xr.Dataset, path: Location, *, overwrite: bool = False) -> None:
    """Write a TIFF in which each pixel or square holds its cluster's rank, or 0.

    Args:
        result: A scan's result.
        path: The file to write.
        overwrite: Replace the file if it is there.
    """
    with writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(label_bytes(result))
