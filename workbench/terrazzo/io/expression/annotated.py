"""AnnData, in memory or in a file, as a matrix of genes by samples."""

from typing import Any

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.content import File
from terrazzo.io.expression.matrix import (
    Matrix,
    described_conditions,
    known_samples,
    require_modest,
)
from terrazzo.io.expression.samples import (
    Columns,
    Sheet,
)
from terrazzo.io.tables.columns import (
    distinct_names,
    named_column,
)
from terrazzo.io.tables.h5ad import Arrays, read_h5ad
from terrazzo.io.tables.values import texts


def _matrix_node(stored: Any, layers: Any, layer: str | None) -> Any:
    node = stored if layer is None else layers.get(layer)
    if node is None:
        wanted = "X" if layer is None else f"layer {layer!r}"
        raise InputError(
            f"The AnnData has no {wanted}. For layer= there is "
            f"{listing(filter(None, layers)) or 'nothing'}."
        )
    return node


def from_anndata(data: Any, layer: str | None, columns: Columns, listed: Sheet | None) -> Matrix:
    require_modest(*data.shape[::-1])
    node = _matrix_node(data.X, data.layers, layer)
    node = node.to_memory() if hasattr(node, "to_memory") else node
    values = node.toarray() if hasattr(node, "toarray") else np.asarray(node)
    name = columns.gene and named_column(list(data.var), columns.gene, "gene")
    return _annotated(values, data.var[name] if name else data.var.index, data.obs, columns, listed)


def from_h5ad(file: File, layer: str | None, columns: Columns, listed: Sheet | None) -> Matrix:
    import h5py
    from scipy import sparse

    obs, arrays = read_h5ad(file), Arrays(file.name)
    with file.open() as stream, h5py.File(stream, "r") as root:
        var = root["var"]
        name = columns.gene and named_column(list(var.attrs["column-order"]), columns.gene, "gene")
        genes = arrays.read(var[name or var.attrs["_index"]])
        require_modest(len(genes), len(obs))
        node = _matrix_node(root.get("X"), root.get("layers", {}), layer)
        if isinstance(node, h5py.Group):
            kind = (
                sparse.csr_array
                if node.attrs["encoding-type"] == "csr_matrix"
                else sparse.csc_array
            )
            data, indices, pointers = (
                arrays.read(node[part]) for part in ("data", "indices", "indptr")
            )
            packed = kind((data, indices, pointers), shape=(len(obs), len(genes)))
            packed.check_format(full_check=True)
            values = packed.toarray()
        else:
            values = arrays.read(node)
    return _annotated(values, genes, obs.drop(columns="obs_names"), columns, listed)


def _annotated(
    values: np.ndarray, genes: Any, obs: pd.DataFrame, columns: Columns, listed: Sheet | None
) -> Matrix:
    """AnnData has samples in its rows, and `obs` is its sample sheet."""
    samples = pd.Index(distinct_names(obs.index))
    frame = pd.DataFrame(values.T.astype(float), pd.Index(texts(pd.Series(genes))), samples)
    frame = frame.drop(columns=known_samples(columns.ignore, samples))
    if (infinite := np.isinf(frame.to_numpy()).any(axis=1)).any():
        raise InputError(f"These genes have infinite values: {listing(frame.index[infinite])}.")
    notes = ["AnnData's observations are the samples, and its variables the genes."]
    about = obs.set_axis(samples).loc[frame.columns]
    return Matrix(
        frame, None if listed else described_conditions("obs", about, columns, notes), notes
    )
