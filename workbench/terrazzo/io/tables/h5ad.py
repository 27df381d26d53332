"""The per-cell columns of AnnData, from a file or an object. The expression matrix is not read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from terrazzo.errors import InputError
from terrazzo.io.content import MAX_BYTES, File, require_rows
from terrazzo.io.tables.columns import distinct_names
from terrazzo.io.tables.values import as_text

_AXIS_NAMES = {
    "x": r"(?<![a-z])x(?![a-z])|^x(coord|pos|cent)|col(umn)?(?![a-z])",
    "y": r"(?<![a-z])y(?![a-z])|^y(coord|pos|cent)|row(?![a-z])",
    "z": r"(?<![a-z])z(?![a-z])|^z(coord|pos|cent)|plane|slice",
}


class AnnDataLike(Protocol):
    """What is needed of an AnnData object, so that the package itself is not."""

    @property
    def obs(self) -> pd.DataFrame: ...

    @property
    def obsm(self) -> Mapping[str, Any]: ...


def anndata_frame(data: AnnDataLike) -> pd.DataFrame:
    """Return `obs`, with obs_names, and with spatial_x, spatial_y and spatial_z from obsm."""
    spatial = _spatial(data.obsm)
    axes = {} if spatial is None else _axes(np.asarray(spatial), getattr(spatial, "columns", ()))
    return data.obs.assign(obs_names=data.obs.index, **axes)


def declared_keys(uns: Mapping[str, Any]) -> dict[str, str]:
    """Return the columns that SpatialData names for a cell's image and id, by role."""
    attrs = uns.get("spatialdata_attrs", {})
    keys = {"image": attrs.get("region_key"), "cell_id": attrs.get("instance_key")}
    return {
        role: as_text(key[()] if hasattr(key, "asstr") else key)
        for role, key in keys.items()
        if key is not None
    }


class StoredObs:
    """The same table in a file, whose columns are taken out on demand."""

    def __init__(self, file: File) -> None:
        import h5py

        self._file = file
        with file.open() as stream, h5py.File(stream, "r") as root:
            obs = root.get("obs")
            if not isinstance(obs, h5py.Group):
                raise InputError(
                    f"{file.name} is an HDF5 file, but has no obs table as AnnData 0.7 and later "
                    "write it. If it is older, open it with anndata and save it again."
                )
            arrays = Arrays(file.name)
            self.index = pd.Index(arrays.read(obs[obs.attrs["_index"]]))
            self._held = {"obs_names": self.index.to_numpy()}
            if (node := _spatial(root.get("obsm", {}))) is not None:
                self._held |= _axes(arrays.read(node), node.attrs.get("column-order", ()))
            self.keys = declared_keys(root.get("uns", {}))
            stored = list(dict.fromkeys([*obs.attrs["column-order"], *self._held]))
        self.columns = distinct_names(stored)
        self._stored = dict(zip(self.columns, stored, strict=True))

    def load(self, names: Sequence[str], rows: int | None = None) -> pd.DataFrame:
        import h5py

        with self._file.open() as stream, h5py.File(stream, "r") as root:
            arrays = Arrays(self._file.name)
            values = {
                name: self._held[name][:rows]
                if name in self._held
                else arrays.read(root["obs"][self._stored[name]], rows)
                for name in names
            }
        return pd.DataFrame(values).infer_objects()


def read_h5ad(file: File) -> pd.DataFrame:
    """Return the whole of that table."""
    obs = StoredObs(file)
    return obs.load(obs.columns).set_axis(obs.index)


def _spatial(obsm: Mapping[str, Any]) -> Any:
    return obsm.get("spatial", obsm.get("X_spatial"))


def _axes(positions: np.ndarray, names: Iterable[object]) -> dict[str, np.ndarray]:
    """Axes are taken by their names if they have any, and else as x, y and z."""
    if positions.ndim != 2 or positions.shape[1] < 2:
        raise InputError(f"obsm['spatial'] has shape {positions.shape}; it needs two columns.")
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower() for name in names]
    named = {
        axis: [place for place, word in enumerate(words) if re.search(pattern, word)]
        for axis, pattern in _AXIS_NAMES.items()
    }
    if named["x"] and named["y"]:
        places = {axis: found[0] for axis, found in named.items() if found}
    else:
        places = dict(zip("xyz", range(positions.shape[1]), strict=False))
    return {f"spatial_{axis}": positions[:, place] for axis, place in places.items()}


class Arrays:
    """Reads arrays within the size limit: a small HDF5 file can declare huge ones."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._bytes = 0.0

    def read(self, node: Any, rows: int | None = None) -> np.ndarray:
        if hasattr(node, "dtype"):
            self._admit(node, rows)
            values: np.ndarray = (node.asstr() if node.dtype.kind in "OS" else node)[:rows]
            if "categories" in node.attrs:  # before AnnData 0.8
                return self._decoded(values, node.file[node.attrs["categories"]])
            return values
        if "codes" in node:
            return self._decoded(self.read(node["codes"], rows), node["categories"])
        if "mask" in node:
            values = self.read(node["values"], rows).astype(object)
            values[self.read(node["mask"], rows)] = None
            return values
        return np.column_stack([self.read(node[name], rows) for name in node.attrs["column-order"]])

    def _admit(self, dataset: Any, rows: int | None) -> None:
        require_rows(self._name, len(dataset))
        self._bytes += dataset.nbytes * min(1, rows / max(len(dataset), 1) if rows else 1)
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
