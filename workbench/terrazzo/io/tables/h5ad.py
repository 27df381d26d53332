"""The per-cell columns of AnnData, from a file or an object. The expression matrix is not read."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from terrazzo.errors import InputError
from terrazzo.io.content import MAX_BYTES, File, require_rows


class AnnDataLike(Protocol):
    """What is needed of an AnnData object, so that the package itself is not."""

    @property
    def obs(self) -> pd.DataFrame: ...

    @property
    def obsm(self) -> Mapping[str, Any]: ...


def anndata_frame(data: AnnDataLike) -> pd.DataFrame:
    """Return `obs`, with the columns obs_names, and spatial_x and spatial_y from obsm."""
    return _with_positions(data.obs.assign(obs_names=data.obs.index), _spatial(data.obsm))


def read_h5ad(file: File) -> pd.DataFrame:
    """Return the same from a file."""
    import h5py

    with file.open() as stream, h5py.File(stream, "r") as root:
        obs = root.get("obs")
        if not isinstance(obs, h5py.Group):
            raise InputError(
                f"{file.name} is an HDF5 file, but has no obs table as AnnData 0.7 and later "
                "write it. If it is older, open it with anndata and save it again."
            )
        arrays = Arrays(file.name)
        stored = {name: name for name in obs.attrs["column-order"]}
        stored["obs_names"] = obs.attrs["_index"]
        frame = pd.DataFrame({name: arrays.read(obs[key]) for name, key in stored.items()})
        node = _spatial(root.get("obsm", {}))
        spatial = None if node is None else arrays.read(node)
    return _with_positions(frame.set_axis(frame["obs_names"].to_numpy()), spatial)


def _spatial(obsm: Mapping[str, Any]) -> Any:
    return obsm.get("spatial", obsm.get("X_spatial"))


def _with_positions(obs: pd.DataFrame, spatial: Any) -> pd.DataFrame:
    if spatial is None:
        return obs
    positions = np.asarray(spatial)
    if positions.ndim != 2 or positions.shape[1] < 2:
        raise InputError(f"obsm['spatial'] has shape {positions.shape}; it needs two columns.")
    return obs.assign(spatial_x=positions[:, 0], spatial_y=positions[:, 1])


class Arrays:
    """Reads arrays within the size limit: a small HDF5 file can declare huge ones."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._bytes = 0

    def read(self, node: Any) -> np.ndarray:
        if hasattr(node, "dtype"):
            self._admit(node)
            values: np.ndarray = node.asstr()[()] if node.dtype.kind in "OS" else node[()]
            if "categories" in node.attrs:  # before AnnData 0.8
                return self._decoded(values, node.file[node.attrs["categories"]])
            return values
        if "codes" in node:
            return self._decoded(self.read(node["codes"]), node["categories"])
        if "mask" in node:
            values = self.read(node["values"]).astype(object)
            values[self.read(node["mask"])] = None
            return values
        return np.column_stack([self.read(node[name]) for name in node.attrs["column-order"]])

    def _admit(self, dataset: Any) -> None:
        require_rows(self._name, len(dataset))
        self._bytes += dataset.nbytes
        if self._bytes > MAX_BYTES:
            raise InputError(
                f"The obs table of {self._name} is past the limit of {MAX_BYTES / 1e9:g} GB. "
                "Open it with anndata and pass the object."
            )
        # An upload must not reach the files of the machine that serves it.
        if dataset.external or dataset.is_virtual:
            raise InputError(f"{self._name} keeps its data in other files. Save it as one file.")

    def _decoded(self, codes: np.ndarray, categories: Any) -> np.ndarray:
        # A missing value has the code -1, which picks the None.
        decoded: np.ndarray = np.array([*self.read(categories), None], dtype=object)[codes]
        return decoded
