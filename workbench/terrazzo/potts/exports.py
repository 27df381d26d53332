"""Take the area of interest back to where the cells came from: QuPath, a table or AnnData."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import ConvergenceWarning
from terrazzo.io.files import Location
from terrazzo.io.tables.h5ad import AnnDataLike
from terrazzo.potts.convergence import NO_OUTLINE, chains_agree
from terrazzo.potts.summaries import aoi, cell_table, has_outline
from terrazzo.settings import documented
from terrazzo.tissue.matching import put_in_obs, with_ids
from terrazzo.tissue.outlines import (
    GeoJson,
    annotation,
    collection,
    outline_patches,
    write_collection,
)
from terrazzo.tissue.settings import Origin, Placement

_CLASSIFICATION = {"name": "Area of interest", "color": [213, 94, 0]}


@documented(Placement)
def aoi_geojson(
    result: xr.Dataset,
    *,
    cut: float | None = None,
    fdr: float | None = None,
    pixel_size: float | None = None,
    origin: Origin | None = None,
    image_height: float | None = None,
    y_down: bool | None = None,
    magnification: float | None = None,
) -> GeoJson:
    """Outline the area of interest as QuPath annotations, one for each patch.

    Coordinates are the image's full-resolution pixels, from its top left corner. Where the cells'
    file leaves open how to reach those, an InputError names the options that settle it. While the
    chains disagree there are no annotations, and a ConvergenceWarning says so.

    Args:
        result: A fit with two regions.
        cut, fdr: Which sites to take, as for `aoi`.
        {settings}

    Returns:
        A FeatureCollection, as a dict.
    """
    placement = Placement(pixel_size, origin, image_height, y_down, magnification)
    return outline(result, placement, cut=cut, fdr=fdr)


def outline(
    result: xr.Dataset, placement: Placement, *, cut: float | None = None, fdr: float | None = None
) -> GeoJson:
    """`aoi_geojson`, for callers that hold a `Placement`."""
    inside, features = aoi(result, cut=cut, fdr=fdr).values, []
    if not has_outline(result):
        inside = np.zeros_like(inside)
        if not chains_agree(result):
            warnings.warn(NO_OUTLINE, ConvergenceWarning, stacklevel=3)
    rule = (
        {"Probability cut": 0.5 if cut is None else float(cut)}
        if fdr is None
        else {"FDR": float(fdr)}
    )
    for shape, sites in outline_patches(result, inside, placement):
        probability = float(result["aoi_probability"].values[sites].mean())
        measurements = {"AOI probability": round(probability, 4)} | rule
        features.append(annotation(shape, measurements, {"classification": dict(_CLASSIFICATION)}))
    return collection(features)


def save_geojson(
    result: xr.Dataset,
    path: Location,
    *,
    cut: float | None = None,
    fdr: float | None = None,
    pixel_size: float | None = None,
    origin: Origin | None = None,
    image_height: float | None = None,
    y_down: bool | None = None,
    magnification: float | None = None,
    overwrite: bool = False,
) -> None:
    """Write `aoi_geojson` to a file, which can be dragged onto the image in QuPath.

    Args:
        result, cut, fdr, pixel_size, origin, image_height, y_down, magnification: As for
            `aoi_geojson`.
        path: The file to write.
        overwrite: Replace the file if it is there.
    """
    placement = Placement(pixel_size, origin, image_height, y_down, magnification)
    write_collection(outline(result, placement, cut=cut, fdr=fdr), path, overwrite=overwrite)


def labelled_cells(result: xr.Dataset, cells: pd.DataFrame) -> pd.DataFrame:
    """Return `cell_table` with the index and the ids of the `cells` that were fitted."""
    return with_ids(cell_table(result), cells)


def to_obs(
    result: xr.Dataset,
    cells: pd.DataFrame,
    adata: AnnDataLike,
    *,
    key: str = "aoi_probability",
    overwrite: bool = False,
) -> None:
    """Put each cell's AOI probability into `adata.obs[key]`, in place, matched by obs_names.

    Other rows keep their values, so each image of one AnnData can add its own.

    Args:
        result: A fit with two regions.
        cells: The fitted rows of `read_cells(adata)`.
        adata: The AnnData object.
        key: The column of `obs`.
        overwrite: Replace values that these cells have there.
    """
    aoi(result)  # refuses a fit with one region
    put_in_obs(labelled_cells(result, cells)["aoi_probability"], adata, key, overwrite)
