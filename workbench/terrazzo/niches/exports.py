"""Take the niches back to where the cells came from: QuPath, a table or AnnData."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.io.files import Location
from terrazzo.io.folders import write_together
from terrazzo.io.stems import file_stems
from terrazzo.io.tables.h5ad import AnnDataLike
from terrazzo.niches.shapes import Geometry
from terrazzo.niches.summaries import labels
from terrazzo.settings import documented
from terrazzo.tissue.frame import conversion_to_pixels, for_image, frame_of_image
from terrazzo.tissue.matching import (
    id_variable,
    merged_labels,
    put_in_obs,
    with_ids,
    with_saved_ids,
)
from terrazzo.tissue.outlines import (
    GeoJson,
    annotation,
    classification,
    collection,
    write_collection,
)
from terrazzo.tissue.settings import Origin, Placement
from terrazzo.tissue.sources import Source


@documented(Placement)
def geojson(
    found: xr.Dataset,
    *,
    image: str | None = None,
    pixel_size: float | None = None,
    origin: Origin | None = None,
    image_height: float | None = None,
    y_down: bool | None = None,
    magnification: float | None = None,
) -> GeoJson:
    """Outline one image's niches as QuPath annotations, one for each niche that it has.

    Coordinates are the image's full-resolution pixels, from its top left corner. Where the cells'
    file leaves open how to reach those, an InputError names the options that settle it.

    Args:
        found: A niches result.
        image: Its name, if the result has several.
        {settings}

    Returns:
        A FeatureCollection, as a dict.
    """
    geometry = Geometry(found)
    placement = Placement(pixel_size, origin, image_height, y_down, magnification)
    return _outline(geometry, _find_image(geometry, image), placement)


def save_geojson(
    found: xr.Dataset,
    path: Location,
    *,
    image: str | None = None,
    pixel_size: float | Mapping[str, float] | None = None,
    origin: Origin | Mapping[str, Origin] | None = None,
    image_height: float | Mapping[str, float] | None = None,
    y_down: bool | Mapping[str, bool] | None = None,
    magnification: float | Mapping[str, float] | None = None,
    overwrite: bool = False,
) -> None:
    """Write one image's `geojson` to a `.geojson` file, or every image's to a folder.

    All files are written, or none.

    Args:
        found: A niches result.
        path: The file or the folder.
        image: The one image to write, by name.
        pixel_size, origin, image_height, y_down, magnification: As for `geojson`. Each is one
            value, or a mapping by image or by slide.
        overwrite: Replace files that are there.
    """
    geometry, path = Geometry(found), Path(path).expanduser()
    placing = {"pixel_size": pixel_size, "origin": origin, "image_height": image_height}
    placing |= {"y_down": y_down, "magnification": magnification}
    if image is not None or path.suffix.lower() in (".geojson", ".json"):
        place = _find_image(geometry, image)
        features = _outline(geometry, place, _placement(found, place, placing))
        write_collection(features, path, overwrite=overwrite)
    else:
        files = outline_files(geometry, placing)
        makers = {name: partial(Path.write_bytes, data=content) for name, content in files}
        write_together(path, makers, overwrite=overwrite)


def outline_names(found: xr.Dataset) -> list[str]:
    """The file of each image, labelled or not."""
    return [f"{stem}.geojson" for stem in file_stems(list(map(str, found["each_image"].values)))]


def outline_files(geometry: Geometry, placing: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    """Each labelled image's file. If any lacks an option, this raises before the first is made."""
    found, names = geometry.found, outline_names(geometry.found)
    placements = {image: _placement(found, image, placing) for image in geometry.images}
    faults: dict[str, list[str]] = {}
    for image, placement in placements.items():
        try:
            conversion_to_pixels(frame_of_image(found, image), placement)
        except InputError as error:
            faults.setdefault(error.template, []).append(found["each_image"].values[image])
    for fault, images in faults.items():
        which = f" This is so for {listing(images)}." * (len(images) < len(placements))
        raise InputError(fault + which)
    return (
        (names[image], json.dumps(_outline(geometry, image, placement)).encode())
        for image, placement in placements.items()
    )


def to_obs(
    found: xr.Dataset,
    cells: pd.DataFrame,
    adata: AnnDataLike,
    *,
    key: str = "niche",
    overwrite: bool = False,
) -> None:
    """Put each cell's niche into `adata.obs[key]`, in place, matched by obs_names.

    It is a categorical, with its colours in `uns[key + "_colors"]` and its probability in `obs[key
    + "_probability"]`. Other rows keep their niches.

    Args:
        found: A niches result.
        cells: The rows of `read_cells(adata)` that were fitted or assigned, of any number of
            images.
        adata: The AnnData object.
        key: The column of `obs`.
        overwrite: Replace values that these cells have there.
    """
    if not (isinstance(cells, pd.DataFrame) and hasattr(adata, "uns")):
        raise InputError("Give the result, then the table of cells, and then the AnnData object.")
    table = with_ids(labels(found), cells)
    column = merged_labels(table["niche"], adata, key, overwrite)
    put_in_obs(table["probability"], adata, f"{key}_probability", overwrite)
    adata.obs[key] = column
    adata.uns[f"{key}_colors"] = np.array(found["niche_colour"].values, object)


def keeping_ids(found: xr.Dataset, source: Source) -> xr.Dataset:
    """Read a result's cells again, and keep their ids in it for `cell_table`."""
    parts = []
    for image in source:
        table = image.refused if image.cells is None else image.cells
        if table is not None and image.rows is not None:
            parts.append(table.reindex(columns=["x", "y", "cell_id"]).set_axis(image.rows))
    ids = with_ids(labels(found), pd.concat(parts).sort_index())["cell_id"]
    return found.assign(id_variable(ids))


def has_unread_ids(found: xr.Dataset) -> bool:
    columns = json.loads(found.attrs.get("input_columns", "{}"))
    return bool(columns.get("cell_id")) and "cell_ids" not in found


def cell_table(found: xr.Dataset) -> pd.DataFrame:
    """`labels`, after any ids that the result keeps."""
    return with_saved_ids(labels(found), found)


def _find_image(geometry: Geometry, image: str | None) -> int:
    names = geometry.found["each_image"].values
    labelled = {str(names[place]): place for place in geometry.images}
    if image is None and len(labelled) == 1:
        return geometry.images[0]
    if image is None or str(image) not in labelled:
        fault = "A file holds one image" if image is None else f"No labelled image is {image!r}"
        raise InputError(f"{fault}. Choose among {listing(labelled)} with {Option('image')}.")
    return labelled[str(image)]


def _placement(found: xr.Dataset, image: int, placing: Mapping[str, Any]) -> Placement:
    names = (str(found[name].values[image]) for name in ("each_image", "image_slide"))
    return Placement(**for_image(placing, *names))


def _outline(geometry: Geometry, image: int, placement: Placement) -> GeoJson:
    import shapely

    found, spacing = geometry.found, geometry.spacing
    convert = conversion_to_pixels(frame := frame_of_image(found, image), placement)
    corner = np.array([frame["x"].item(), frame["y"].item()])
    unit = found.attrs["unit"]
    area = "Niche area" + f" ({unit}²)" * (unit != UNKNOWN_UNIT)
    looks = zip(geometry.names, found["niche_colour"].values, strict=True)
    features = []
    for (name, colour), patches in zip(looks, geometry.tiling(image).patches, strict=True):
        if patches:
            shape = shapely.MultiPolygon(patches)
            placed = shapely.transform(
                shape, lambda xy: np.column_stack(convert(*(corner + spacing * xy).T))
            )
            measurements = {area: shape.area * spacing**2, "Patches": len(patches)}
            features.append(
                annotation(placed, measurements, {"name": name} | classification(name, colour))
            )
    return collection(features)
