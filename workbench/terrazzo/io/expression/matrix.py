"""Wide tables, long tables and AnnData, each as one matrix of genes by samples."""

from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.content import File, Upload, as_file, reading
from terrazzo.io.expression.samples import (
    CONDITION_NAMES,
    REPLICATE_NAMES,
    SAMPLE_NAMES,
    Columns,
    Sheet,
    condition_columns,
    joined_conditions,
)
from terrazzo.io.tables.columns import (
    UNNAMED,
    columns_found,
    distinct_names,
    guessed_column,
    matching,
    named_column,
)
from terrazzo.io.tables.h5ad import Arrays, read_h5ad
from terrazzo.io.tables.table import Table, TableSource, open_table
from terrazzo.io.tables.values import is_missing, joined_text, numbers, texts

MAX_MATRIX = 50_000_000
_GENE_NAMES = (
    ("gene", "genes"),
    ("gene_id", "ensembl_gene_id", "feature_id", "target_id", "probe_id", "id_ref", "orf"),
    ("id", "feature", "probe", "transcript_id", "protein"),
)
_SYMBOL_NAMES = ("gene_name", "gene_symbol", "symbol", "name")
_VALUE_NAMES = ("value", "expression", "expr", "count", "counts", "abundance", "intensity", "tpm")
# Columns that describe a gene, and may hold numbers.
_ANNOTATIONS = (
    *("length", "gene_length", "entrez", "entrez_id", "entrez_gene_id", "gweight", "gorder"),
    *("mean", "average", "total", "sd"),
    *("baseMean", "log2FoldChange", "lfcSE", "stat", "pvalue", "padj", "logFC", "logCPM", "FDR"),
)
_GENOME = ("chr", "chrom", "chromosome", "seqnames", "strand")
_SNIFFED_ROWS = 500


class Matrix(NamedTuple):
    values: pd.DataFrame  # genes by samples
    conditions: pd.Series | None  # by sample, if the source itself has them
    notes: list[str]


def read_matrix(
    source: TableSource,
    columns: Columns,
    listed: Sheet | None,
    *,
    layer: str | None,
    decimal: str | None,
    sheet: str | None,
) -> Matrix:
    if not isinstance(source, pd.DataFrame) and hasattr(source, "var"):
        return _from_anndata(source, layer, columns, listed)
    if isinstance(source, str | PathLike | Upload):
        file = as_file(source)
        with reading(file.name):
            if file.first_bytes().startswith(b"\x89HDF"):
                return _from_h5ad(file, layer, columns, listed)
    if layer is not None:
        raise InputError("layer= is for AnnData, and this is a table.")
    wanted = [name for rank in (*_GENE_NAMES, _SYMBOL_NAMES) for name in rank]
    wanted += [name for name in (columns.gene, columns.value) if name]
    table = open_table(source, wanted=wanted, sheet=sheet)
    frame = table.load()
    layout = [*SAMPLE_NAMES, *CONDITION_NAMES[0], *REPLICATE_NAMES, *columns.condition]
    long = matching(table.columns, [*layout, *filter(None, [columns.sample])])
    if (
        columns.value
        or (long and matching(table.columns, _VALUE_NAMES))
        or matching(long, ["condition"])
    ):
        return _from_long(table, frame, columns, listed, decimal)
    return _from_wide(table, frame, columns, listed, decimal)


def _holds_numbers(column: pd.Series) -> bool:
    """Whether most of a column's values are numbers. An empty one counts."""
    present = column[~is_missing(column)].head(_SNIFFED_ROWS)
    return 2 * int((numbers(present).notna() | numbers(present, ",").notna()).sum()) >= len(present)


def _gene_column(table: Table, frame: pd.DataFrame, named: str | None) -> str:
    if named:
        return named_column(table.columns, named, "gene")
    if guess := guessed_column(table.columns, _GENE_NAMES, "gene"):
        return guess
    words = [name for name in table.columns if not _holds_numbers(frame[name])]
    unnamed = [name for name in table.columns if name == UNNAMED and frame[name].is_unique]
    found = [name for name in unnamed if name in words] or matching(table.columns, _SYMBOL_NAMES)
    if found := found or [name for name in words if name == table.columns[0]] or unnamed:
        return found[0]
    raise InputError(
        f"{table.name} has no column known to hold gene ids. Name it with gene=. "
        f"{columns_found(table.columns)}"
    )


def _ids(table: Table, column: pd.Series) -> pd.Series:
    ids = texts(column)
    if (blank := ids == "").any():
        raise InputError(
            f"{table.name}: {column.name!r} is blank in data row {blank.argmax() + 1:,} "
            f"({blank.sum():,} in all). Fill those rows in, or remove them."
        )
    return ids


def _numbers(
    table: Table, frame: pd.DataFrame, genes: pd.Series, decimal: str | None
) -> pd.DataFrame:
    advice = "Leave a cell empty, or write NA, where there is no measurement."
    for name, column in frame.items():
        unread = column[~np.isfinite(numbers(column))]
        unread = unread[~np.isfinite(numbers(unread, ",")) & ~is_missing(unread)]
        if len(unread):
            raise InputError(
                f"{table.name}: {name!r} holds {listing(texts(unread).unique(), 3)} in place of a "
                f"number, for {listing(genes[unread.index], 5)}. {advice}"
            )
    return table.numbers(frame, decimal, allow_missing=True, advice=advice)


def _from_wide(
    table: Table, frame: pd.DataFrame, columns: Columns, listed: Sheet | None, decimal: str | None
) -> Matrix:
    if listed is None and columns.condition:
        raise InputError("condition= names a column of the sample sheet, so give samples= too.")
    gene = _gene_column(table, frame, columns.gene)
    ignored = {gene, *(named_column(table.columns, name, "ignore") for name in columns.ignore)}
    known = set(matching(table.columns, [*_ANNOTATIONS, *_SYMBOL_NAMES, *sum(_GENE_NAMES, ())]))
    if matching(table.columns, _GENOME):
        known.update(matching(table.columns, [*_GENOME, "start", "end", "width"]))
    if len(frame) > 3 and (numbers(frame.iloc[:, 0]).diff()[1:] == 1).all():
        known.add(table.columns[0])  # it numbers the rows
    samples, others = [], []
    for name in (name for name in table.columns if name not in ignored):
        if listed is not None and name in listed.words:
            samples.append(name)
        elif name in known or name.startswith(UNNAMED) or not _holds_numbers(frame[name]):
            others.append(name)
        else:
            samples.append(name)
    if not samples:
        raise InputError(
            f"{table.name} has no column of measurements. {columns_found(table.columns)}"
        )
    _require_modest(len(frame), len(samples))
    genes = _ids(table, frame[gene])
    values = _numbers(table, frame[samples], genes, decimal).set_axis(pd.Index(genes))
    notes = [*table.notes, f"Genes are named by {gene!r}."]
    if others:
        notes.append(f"Columns that are not samples are left out: {listing(others)}.")
    return Matrix(values, None, notes)


def _from_long(
    table: Table, frame: pd.DataFrame, columns: Columns, listed: Sheet | None, decimal: str | None
) -> Matrix:
    def find(option: str, named: str | None, usual: tuple[str, ...]) -> list[str]:
        name = (
            named_column(table.columns, named, option)
            if named
            else guessed_column(table.columns, [usual], option)
        )
        return [name] if name else []

    gene, value = (
        _gene_column(table, frame, columns.gene),
        find("value", columns.value, _VALUE_NAMES),
    )
    sample, replicate = (
        find("sample", columns.sample, SAMPLE_NAMES),
        matching(table.columns, REPLICATE_NAMES)[:1],
    )
    condition = [] if listed else condition_columns(table.columns, columns.condition)
    if not value or not (sample or condition):
        raise InputError(
            f"{table.name} seems to have a row for each measurement. Name its columns with "
            "value=, and sample= or condition=. If it has a row for each sample, transpose it. "
            f"{columns_found(table.columns)}"
        )
    genes = _ids(table, frame[gene])
    for name in sample or condition:
        _ids(table, frame[name])
    names = joined_text(frame, sample or [*condition, *replicate])
    if not (sample or replicate):
        names = names + "_" + (names.groupby([genes, names]).cumcount() + 1).astype(str)
    rows = pd.DataFrame(
        {
            "gene": genes,
            "sample": names,
            "value": _numbers(table, frame[value], genes, decimal)[value[0]],
        }
    )
    rows = rows[~names.isin(_known(columns.ignore, names))]
    if (twice := rows.duplicated(["gene", "sample"])).any():
        first = rows[twice].iloc[0]
        raise InputError(
            f"{table.name} has several values of {listing(rows['gene'][twice].unique())}, such as "
            f"of {first['gene']!r} in {first['sample']!r}. Keep one, or name the columns that "
            "tell them apart with sample= or condition=."
        )
    _require_modest(rows["gene"].nunique(), rows["sample"].nunique())
    values = rows.pivot(index="gene", columns="sample", values="value")
    values = values.loc[rows["gene"].unique(), rows["sample"].unique()]
    notes = [*table.notes, f"Each row is one measurement: {value[0]!r} of {gene!r}."]
    if not condition:
        return Matrix(values, None, notes)
    pairs = pd.DataFrame(
        {"sample": rows["sample"], "condition": joined_conditions(frame.loc[rows.index], condition)}
    )
    sheet = Sheet(pairs.drop_duplicates(), columns._replace(sample="sample", condition=[]))
    conditions = sheet.conditions(list(values.columns), notes)
    notes[-1] = f"Rows with the same {' and '.join(map(repr, condition))} are replicates."
    return Matrix(values, conditions, notes)


def _known(ignored: list[str], samples: pd.Series | pd.Index) -> list[str]:
    if unknown := set(ignored) - set(samples):
        raise InputError(
            f"There is no sample {listing(unknown)} to ignore. There are "
            f"{listing(samples.unique())}."
        )
    return ignored


def _require_modest(n_genes: int, n_samples: int) -> None:
    if n_genes * n_samples > MAX_MATRIX:
        raise InputError(
            f"{n_genes:,} genes in {n_samples:,} samples are past the limit of {MAX_MATRIX:,} "
            "values. Add up single cells by sample first."
        )


def _matrix_node(stored: Any, layers: Any, layer: str | None) -> Any:
    node = stored if layer is None else layers.get(layer)
    if node is None:
        wanted = "X" if layer is None else f"layer {layer!r}"
        raise InputError(
            f"The AnnData has no {wanted}. For layer= there is "
            f"{listing(filter(None, layers)) or 'nothing'}."
        )
    return node


def _from_anndata(data: Any, layer: str | None, columns: Columns, listed: Sheet | None) -> Matrix:
    _require_modest(*data.shape[::-1])
    node = _matrix_node(data.X, data.layers, layer)
    node = node.to_memory() if hasattr(node, "to_memory") else node
    values = node.toarray() if hasattr(node, "toarray") else np.asarray(node)
    name = columns.gene and named_column(list(data.var), columns.gene, "gene")
    return _annotated(values, data.var[name] if name else data.var.index, data.obs, columns, listed)


def _from_h5ad(file: File, layer: str | None, columns: Columns, listed: Sheet | None) -> Matrix:
    import h5py
    from scipy import sparse

    obs, arrays = read_h5ad(file), Arrays(file.name)
    with file.open() as stream, h5py.File(stream, "r") as root:
        var = root["var"]
        name = columns.gene and named_column(list(var.attrs["column-order"]), columns.gene, "gene")
        genes = arrays.read(var[name or var.attrs["_index"]])
        _require_modest(len(genes), len(obs))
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
    frame = frame.drop(columns=_known(columns.ignore, samples))
    if (infinite := np.isinf(frame.to_numpy()).any(axis=1)).any():
        raise InputError(f"These genes have infinite values: {listing(frame.index[infinite])}.")
    notes = ["AnnData's observations are the samples, and its variables the genes."]
    if listed is not None or not condition_columns(list(obs.columns), columns.condition):
        return Matrix(frame, None, notes)
    sheet = Sheet(
        obs.reset_index(drop=True).assign(obs_names=samples), columns._replace(sample="obs_names")
    )
    return Matrix(frame, sheet.conditions(list(frame.columns), notes), notes)
