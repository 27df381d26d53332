"""AnnData, in memory or in a file, as a matrix of genes by samples."""

from typing import Any

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.content import File
from terrazzo.io.expression.matrix import Matrix, known_samples, require_modest
from terrazzo.io.expression.settings import ExpressionSettings
from terrazzo.io.tables.columns import distinct_names, named_column
from terrazzo.io.tables.h5ad import Arrays, read_h5ad
from terrazzo.io.tables.values import texts


def _matrix_node(stored: Any, layers: Any, layer: str | None) -> Any:
    node = stored if layer is None else layers.get(layer)
    if node is None:
        wanted = "X" if layer is None else f"layer {layer!r}"
        raise InputError(
            f"The AnnData has no {wanted}. For {Option('layer')} there is "
            f"{listing(filter(None, layers)) or 'nothing'}."
        )
    return node


def from_anndata(data: Any, options: ExpressionSettings) -> Matrix:
    require_modest(*data.shape[::-1])
    node = _matrix_node(data.X, data.layers, options.layer)
    node = node.to_memory() if hasattr(node, "to_memory") else node
    values = node.toarray() if hasattr(node, "toarray") else np.asarray(node)
    name = options.gene and named_column(list(data.var), options.gene, "gene")
    return _annotated(values, data.var[name] if name else data.var.index, data.obs, options.ignore)


def from_h5ad(file: File, options: ExpressionSettings) -> Matrix:
    import h5py
    from scipy import sparse

    obs, arrays = read_h5ad(file), Arrays(file.name)
    with file.open() as stream, h5py.File(stream, "r") as root:
        var = root["var"]
        name = options.gene and named_column(list(var.attrs["column-order"]), options.gene, "gene")
        genes = arrays.read(var[name or var.attrs["_index"]])
        require_modest(len(genes), len(obs))
        node = _matrix_node(root.get("X"), root.get("layers", {}), options.layer)
        if isinstance(node, h5py.Group):
            by_row = node.attrs["encoding-type"] == "csr_matrix"
            kind = sparse.csr_array if by_row else sparse.csc_array
            data, indices, ends = (arrays.read(node[key]) for key in ("data", "indices", "indptr"))
            packed = kind((data, indices, ends), shape=(len(obs), len(genes)))
            packed.check_format(full_check=True)
            values = packed.toarray()
        else:
            values = arrays.read(node)
    return _annotated(values, genes, obs.drop(columns="obs_names"), options.ignore)


def _annotated(values: np.ndarray, genes: Any, obs: pd.DataFrame, ignore: list[str]) -> Matrix:
    """AnnData has samples in its rows, and `obs` is its sample sheet."""
    samples = pd.Index(distinct_names(obs.index))
    frame = pd.DataFrame(values.T.astype(float), pd.Index(texts(pd.Series(genes))), samples)
    frame = frame.drop(columns=known_samples(ignore, samples))
    if (infinite := np.isinf(frame.to_numpy()).any(axis=1)).any():
        raise InputError(f"These genes have infinite values: {listing(frame.index[infinite])}.")
    notes = ["AnnData's observations are the samples, and its variables the genes."]
    return Matrix(frame, notes, about=obs.set_axis(samples).loc[frame.columns], name="obs")
