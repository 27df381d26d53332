"""The table of a SpatialData object or store, with each cell's position."""

from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.tables.h5ad import anndata_frame, declared_keys

_ZARR_MARKS = "zarr.json", ".zgroup"


def is_spatial_data(source: object) -> bool:
    if isinstance(source, str | PathLike):
        with suppress(OSError, RuntimeError):  # a name that is no path is for `as_file` to word
            return any(Path(source, name).expanduser().is_file() for name in _ZARR_MARKS)
    return hasattr(source, "tables") and hasattr(source, "coordinate_systems")


def spatial_frame(source: Any, table: str | None) -> tuple[pd.DataFrame, dict[str, str], list[str]]:
    """Return `obs` with positions, the columns of images and ids, and notes."""
    try:
        import spatialdata
    except ImportError as error:
        raise InputError(
            'This needs SpatialData. In a clone of Terrazzo, run: pip install ".[spatialdata]"'
        ) from error
    if isinstance(source, str | PathLike):
        source = spatialdata.read_zarr(Path(source).expanduser())
    if not (names := list(source.tables)):
        raise InputError("The SpatialData has no table, and so no classes of cells.")
    if (name := names[0] if table is None and len(names) == 1 else table) not in names:
        raise InputError(f"Choose one of the tables {listing(names)}, with {Option('sheet')}.")
    data = source.tables[name]
    frame, keys = anndata_frame(data), declared_keys(data.uns)
    if "spatial_x" in frame or not keys:
        return frame, keys, []
    positions, notes = np.full((len(frame), 2), np.nan), dict[str, None]()
    for region, rows in frame.groupby(keys["image"], observed=True).indices.items():
        if (element := source.get(region)) is None:
            raise InputError(
                f"The table {name!r} describes {region!r}, which the SpatialData lacks."
            )
        systems = spatialdata.transformations.get_transformation(element, get_all=True)
        system = "global" if "global" in systems else min(systems)
        centres = spatialdata.get_centroids(element, coordinate_system=system).compute()
        # An instance's id is unique only within its region.
        positions[rows] = centres.reindex(frame[keys["cell_id"]].iloc[rows])[["x", "y"]]
        notes[f"Positions are centroids, in the coordinate system {system!r}."] = None
    return frame.assign(spatial_x=positions[:, 0], spatial_y=positions[:, 1]), keys, [*notes][:3]
