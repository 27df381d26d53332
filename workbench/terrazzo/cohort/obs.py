"""Give a whole study's labels back to the AnnData that its cells came from."""

import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import pandas as pd
import xarray as xr

from terrazzo.cohort import parts
from terrazzo.cohort.exports import load_image
from terrazzo.cohort.summaries import measured
from terrazzo.errors import InputError, Option, listing
from terrazzo.io.files import Location
from terrazzo.io.results import require_method, settings_of
from terrazzo.io.tables.h5ad import AnnDataLike
from terrazzo.niches import exports as niches
from terrazzo.potts.exports import labelled_cells
from terrazzo.scan.labelling import in_squares, put_hot_spots
from terrazzo.tissue.matching import put_in_obs
from terrazzo.tissue.sources import Source, field_options


def to_obs(
    study: xr.Dataset,
    cells: pd.DataFrame,
    adata: AnnDataLike,
    *,
    out: Location | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Put all that a study says of each cell into `adata.obs`, in place. Return the columns' names.

    They are `niche` and `niche_probability`; a `hot_spot_CLASS` for each scanned class; and, with
    `out`, `aoi_probability`. After an error, the AnnData is as it was.

    Args:
        study: A cohort's result.
        cells: What `read_cells(adata)` gave, as the study took it.
        adata: Its rows are matched by obs_names. Those of no measured image keep their values.
        out: The study's folder, which holds each image's Potts fit.
        overwrite: Replace values that these cells have in those columns.
    """
    require_method(study, "cohort")
    if not (isinstance(cells, pd.DataFrame) and hasattr(adata, "uns")):
        raise InputError("Give the study, then the table of cells, and then the AnnData object.")
    images, keys = dict(_images(study, cells)), []
    draft: Any = SimpleNamespace(obs=adata.obs.copy(), uns={})
    if parts.has(study, "niches"):
        niches.to_obs(parts.result_of(study, "niches"), cells, draft, overwrite=overwrite)
        keys += ["niche", "niche_probability"]
    if parts.has(study, "hot_spots"):
        for key, inside in _hot_spots(parts.result_of(study, "hot_spots"), images).items():
            put_hot_spots(inside, draft, key, overwrite)
            keys.append(key)
    if out is not None and parts.has(study, "theta") and settings_of(study)["regions"] == 2:
        chances = [
            labelled_cells(load_image(study, name, out=out), images[name])["aoi_probability"]
            for name in study["image"].values[study["state"].values == "fitted"]
        ]
        put_in_obs(pd.concat(chances), draft, "aoi_probability", overwrite)
        keys.append("aoi_probability")
    if not keys:
        raise InputError(
            "This study has no niches and no hot spots. For areas of interest, it needs θ with two "
            f"regions, and its folder as {Option('out')}."
        )
    for key in keys:
        adata.obs[key] = draft.obs[key]
    adata.uns.update(draft.uns)
    return keys


def _images(study: xr.Dataset, cells: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    settings, used = settings_of(study), measured(study)
    wanted = dict(zip(study["image"].values[used], study["cells_hash"].values[used], strict=True))
    for image in Source(cells, {}, settings.get("recode") or {}, fields=field_options(settings)):
        if image.cells is not None and wanted.get(image.name) == image.digest:
            del wanted[image.name]
            yield image.name, image.cells
    if wanted:
        raise InputError(
            f"These are not the cells that the study measured in {listing(wanted)}. Read them as "
            "they were read then."
        )


def _hot_spots(found: xr.Dataset, images: dict[str, pd.DataFrame]) -> dict[str, "pd.Series[bool]"]:
    squares = found[["square_image", "square_class", "square_x", "square_y"]].to_dataframe()
    columns: dict[str, pd.Series[bool]] = {}
    for place, name in enumerate(found["scanned_class"].values):
        own, inside = squares[squares["square_class"] == place], []
        for row, image in enumerate(found["image"].values):
            if image in images and found["count"][row, place].notnull():
                centres = own.loc[own["square_image"] == row, ["square_x", "square_y"]].to_numpy()
                inside.append(in_squares(images[image], centres, found.attrs["spacing"]))
        # SpatialData allows no other letters in a key, nor two that differ only in case.
        key = "hot_spot_" + re.sub(r"[^A-Za-z0-9.-]", "_", str(name).replace("+", "pos"))
        while key.lower() in map(str.lower, columns):
            key += "_"
        columns[key] = pd.concat(inside)
    return columns
