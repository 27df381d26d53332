"""The per-cell columns of AnnData, from a file or an object. The expression matrix is not read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from terrazzo.errors import InputError
from terrazzo.io.content import require_rows


class AnnDataLike(Protocol):
    """What is needed of an AnnData object, so that the package itself is not."""

    @property
    def obs(self) -> pd.DataFrame: ...

    @property
    def obsm(self) -> Mapping[str, Any]: ...


def anndata_frame(data: AnnDataLike) -> pd.DataFrame:
    """Return `obs`, with its index as obs_names and obsm["spatial"] as spatial_x and spatial_y."""
    return _with_positions(data.obs.assign(obs_names=data.obs.index), data.obsm)


def read_h5ad(path: Path) -> pd.DataFrame:
    """Return the same from a file."""
    import h5py

    with h5py.File(path, "r") as file:
        obs = file.get("obs")
        if not isinstance(obs, h5py.Group):
            raise InputError(
                f"{path.name} is an HDF5 file, but has no obs table as AnnData 0.7 and later "
                "write it. If it is older, open it with anndata and save it again."
            )
        stored = {name: name for name in obs.attrs["column-order"]}
        stored["obs_names"] = obs.attrs["_index"]
        frame = pd.DataFrame({name: _column(obs[key]) for name, key in stored.items()})
        spatial = {name: _column(node) for name, node in _spatial(file.get("obsm", {})).items()}
    return _with_positions(frame, spatial)


def _spatial(obsm: Mapping[str, Any]) -> dict[str, Any]:
    return {"spatial": obsm[name] for name in ("X_spatial", "spatial") if name in obsm}


def _with_positions(obs: pd.DataFrame, obsm: Mapping[str, Any]) -> pd.DataFrame:
    for spatial in _spatial(obsm).values():
        positions = np.asarray(spatial)
        if positions.ndim != 2 or positions.shape[1] < 2:
            raise InputError(f"obsm['spatial'] has shape {positions.shape}; it needs two columns.")
        obs = obs.assign(spatial_x=positions[:, 0], spatial_y=positions[:, 1])
    return obs.reset_index(drop=True)


def _column(node: Any) -> np.ndarray:
    if hasattr(node, "dtype"):
        require_rows(Path(node.file.filename).name, len(node))
        values: np.ndarray = node.asstr()[()] if node.dtype.kind in "OS" else node[()]
        if "categories" in node.attrs:  # before AnnData 0.8
            return _decoded(values, node.file[node.attrs["categories"]])
        return values
    if "codes" in node:
        return _decoded(_column(node["codes"]), node["categories"])
    if "mask" in node:
        values = _column(node["values"]).astype(object)
        values[_column(node["mask"])] = None
        return values
    return np.column_stack([_column(node[name]) for name in node.attrs["column-order"]])


def _decoded(codes: np.ndarray, categories: Any) -> np.ndarray:
    # A missing value has the code -1, which picks the None.
    decoded: np.ndarray = np.array([*_column(categories), None], dtype=object)[codes]
    return decoded
