"""Clusters for other programs: outlines, GeoJSON and a label image."""

import io
import json
from typing import Any

import numpy as np
import xarray as xr

from terrazzo.errors import InputError
from terrazzo.io.files import Location, writing
from terrazzo.io.results import require_method
from terrazzo.scan.summaries import members, summary
from terrazzo.tissue.frame import Origin, to_pixels
from terrazzo.tissue.pieces import is_packed, unpacked


def outlines(result: xr.Dataset) -> list[Any]:
    """Each cluster as a shapely geometry: polygons, or points for regions that have none.

    Regions with no position give None.
    """
    import shapely

    clusters = [rows for _, rows in members(result).groupby("cluster")]
    if "outline" in result:
        shapes = (result["outline"].sel(region=rows["region"].to_numpy()) for rows in clusters)
        return [
            shapely.union_all(shapely.make_valid(shapely.from_wkt(own.values))) for own in shapes
        ]
    if "region" in result.dims:
        return [shapely.multipoints(rows[["x", "y"]]) if "x" in rows else None for rows in clusters]
    spacing, merged = result.attrs["spacing"], []
    corner = np.array([result["x"].min(), result["y"].min()]) - spacing / 2
    for rows in clusters:
        column, row = ((rows[["x", "y"]].to_numpy() - corner) // spacing).T
        # Whole runs of a row make far fewer boxes, and whole numbers leave no slivers.
        breaks = (np.diff(row) != 0) | (np.diff(column) != 1)
        first, last = np.r_[True, breaks], np.r_[breaks, True]
        runs = shapely.box(column[first], row[first], column[last] + 1, row[last] + 1)
        merged.append(shapely.union_all(runs).simplify(0))
    return [shapely.transform(shape, lambda points: corner + spacing * points) for shape in merged]


def geojson(
    result: xr.Dataset,
    *,
    pixel_size: float | None = None,
    origin: Origin | None = None,
    image_height: float | None = None,
    y_down: bool | None = None,
    magnification: float | None = None,
) -> dict[str, Any]:
    """The clusters as a FeatureCollection.

    Those of an image or of cells open in QuPath, so they are in pixels from the top left corner.
    The options are those of `potts.aoi_geojson`. Regions keep their own coordinates.
    """
    import shapely

    features, shapes = [], outlines(result)
    if "region" not in result.dims:
        convert = to_pixels(
            result,
            pixel_size=pixel_size,
            origin=origin,
            image_height=image_height,
            y_down=y_down,
            magnification=magnification,
        )
        shapes = [
            shapely.transform(shape, lambda xy: np.column_stack(convert(*xy.T))) for shape in shapes
        ]
    elif any(it is not None for it in (pixel_size, origin, image_height, y_down, magnification)):
        raise InputError("Regions keep their own coordinates, so their GeoJSON takes no options.")
    for row, shape in zip(summary(result).to_dict("records"), shapes, strict=True):
        # JSON has no infinity, which is the relative risk when there is no case outside.
        measures = {name: value for name, value in row.items() if value != np.inf}
        geometry = None if shape is None else json.loads(shapely.to_geojson(shape))
        properties = {"name": f"Cluster {row['cluster']}"} | measures
        if "region" not in result.dims:
            properties |= {"objectType": "annotation", "measurements": measures}
        if geometry and "slice" in row:
            geometry["plane"] = {"c": -1, "z": row["slice"], "t": 0}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "features": features}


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
    """Write the clusters' outlines and measures, as `geojson` gives them."""
    shapes = geojson(
        result,
        pixel_size=pixel_size,
        origin=origin,
        image_height=image_height,
        y_down=y_down,
        magnification=magnification,
    )
    with writing(path, overwrite=overwrite) as draft:
        draft.write_text(json.dumps(shapes))


def write_labels(result: xr.Dataset, path: Location, *, overwrite: bool = False) -> None:
    """Write a TIFF in which each pixel or square holds its cluster's rank, or 0."""
    with writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(label_bytes(result))
