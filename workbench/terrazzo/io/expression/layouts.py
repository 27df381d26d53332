"""Tell a source's layout, and read wide and long tables as a matrix of genes by samples."""

from os import PathLike

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.content import Upload, as_file, read_text, reading
from terrazzo.io.expression import wide
from terrazzo.io.expression.annotated import from_anndata, from_h5ad
from terrazzo.io.expression.design import REPLICATE_NAMES
from terrazzo.io.expression.formats import Wrapped, unwrap, unwrap_workbook
from terrazzo.io.expression.matrix import (
    OWN_NAMES,
    Matrix,
    described_conditions,
    known_samples,
    require_modest,
)
from terrazzo.io.expression.samples import (
    CONDITION_NAMES,
    SAMPLE_NAMES,
    Columns,
    Sheet,
    condition_columns,
)
from terrazzo.io.tables.columns import (
    UNNAMED,
    columns_found,
    guessed_column,
    matching,
    named_column,
)
from terrazzo.io.tables.table import Table, TableSource, open_table
from terrazzo.io.tables.values import is_missing, joined_text, numbers, texts

_GENE_NAMES = (
    ("gene", "genes"),
    ("gene_id", "ensembl_gene_id", "feature_id", "target_id", "probe_id", "id_ref", "orf"),
    ("id", "feature", "probe", "transcript_id", "protein"),
)
_SYMBOL_NAMES = ("gene_name", "gene_symbol", "symbol", "name")
_VALUE_NAMES = ("value", "expression", "expr", "count", "counts", "abundance", "intensity", "tpm")
_WORKBOOK = b"PK\x03\x04"


def read_matrix(
    source: TableSource,
    columns: Columns,
    listed: Sheet | None,
    *,
    header: bool | None,
    layer: str | None,
    decimal: str | None,
    sheet: str | None,
) -> Matrix:
    if not isinstance(source, pd.DataFrame) and hasattr(source, "var"):
        return from_anndata(source, layer, columns, listed)
    wrapped, start = None, b""
    if isinstance(source, str | PathLike | Upload):
        file = as_file(source)
        with reading(file.name):
            if (start := file.first_bytes()).startswith(b"\x89HDF"):
                return from_h5ad(file, layer, columns, listed)
            if not start.startswith((_WORKBOOK, b"PAR1")):
                wrapped = unwrap(file.name, read_text(file))
    if layer is not None:
        raise InputError("layer= is for AnnData, and this is a table.")
    if wrapped:
        return _from_wrapped(wrapped, columns, listed, decimal)
    wanted = [name for rank in (*_GENE_NAMES, _SYMBOL_NAMES) for name in rank]
    wanted += [name for name in (columns.gene, columns.value) if name]
    table = open_table(source, wanted=wanted, sheet=sheet)
    if start.startswith(_WORKBOOK) and (wrapped := unwrap_workbook(source, table, sheet)):
        return _from_wrapped(wrapped, columns, listed, decimal)
    frame = table.load()
    if header is None:
        header = isinstance(source, pd.DataFrame) or not wide.lacks_header(table, frame)
    if not header:
        table, frame = wide.with_first_row(table, frame)
        columns = columns._replace(gene=columns.gene or table.columns[0])
    layout = [*SAMPLE_NAMES, *CONDITION_NAMES[0], *REPLICATE_NAMES, *columns.condition]
    long = matching(table.columns, [*layout, *filter(None, [columns.sample])])
    if (
        (columns.value and (long or matching(table.columns, [columns.value])))
        or (long and matching(table.columns, _VALUE_NAMES))
        or matching(long, ["condition"])
    ):
        return _from_long(table, frame, columns, listed, decimal)
    matrix = _from_wide(table, frame, columns, listed, decimal)
    wide.require_one_strand(table.name, matrix.values, header=header)
    return matrix


def _gene_column(table: Table, frame: pd.DataFrame, named: str | None) -> str:
    if named:
        return named_column(table.columns, named, "gene")
    if guess := guessed_column(table.columns, _GENE_NAMES, "gene"):
        return guess
    words = [name for name in table.columns if not wide.holds_numbers(frame[name])]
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
    known = matching(table.columns, [*_SYMBOL_NAMES, *sum(_GENE_NAMES, ())])
    known += wide.annotations(table.columns)
    if len(frame) > 3 and (numbers(frame.iloc[:, 0]).diff()[1:] == 1).all():
        known.append(table.columns[0])  # it numbers the rows
    samples = [
        name
        for name in table.columns
        if name not in ignored
        and (
            (listed is not None and name in listed.words)
            or not (
                name in known or name.startswith(UNNAMED) or not wide.holds_numbers(frame[name])
            )
        )
    ]
    names = wide.of_one_measure(table.name, samples, columns.value)
    matrix = _measured(table, frame, gene, list(names), columns, listed, decimal)
    values = matrix.values.rename(columns=names)
    if listed is None:
        wide.require_samples_alike(values)
    return matrix._replace(values=values, processed=all(map(wide.RATES.search, names)))


def _from_wrapped(
    wrapped: Wrapped, columns: Columns, listed: Sheet | None, decimal: str | None
) -> Matrix:
    table = wrapped.table
    gene = named_column(table.columns, columns.gene or table.columns[0], "gene")
    ignored = {named_column(table.columns, name, "ignore") for name in columns.ignore}
    samples = [name for name in wrapped.samples if name not in ignored]
    matrix = _measured(table, wrapped.genes, gene, samples, columns, listed, decimal)
    about = wrapped.about.loc[samples]
    conditions = None if listed else described_conditions(table.name, about, columns, matrix.notes)
    return matrix._replace(conditions=conditions, processed=wrapped.processed)


def _measured(
    table: Table,
    frame: pd.DataFrame,
    gene: str,
    samples: list[str],
    columns: Columns,
    listed: Sheet | None,
    decimal: str | None,
) -> Matrix:
    """Take the columns of a wide table that are known to be its samples."""
    if listed is not None and columns.sample:  # here it can only mean a column of the sheet
        named_column(listed.columns, columns.sample, "sample")
    if not samples:
        raise InputError(
            f"{table.name} has no column of measurements. {columns_found(table.columns)}"
        )
    require_modest(len(frame), len(samples))
    genes = _ids(table, frame[gene])
    values = _numbers(table, frame[samples], genes, decimal).set_axis(pd.Index(genes))
    notes = [*table.notes, f"Genes are named by {gene!r}."]
    used = {gene, *samples, *columns.ignore}
    if others := [name for name in table.columns if name not in used]:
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
    rows = rows[~names.isin(known_samples(columns.ignore, names))]
    if (twice := rows.duplicated(["gene", "sample"])).any():
        first = rows[twice].iloc[0]
        raise InputError(
            f"{table.name} has several values of {listing(rows['gene'][twice].unique())}, such as "
            f"of {first['gene']!r} in {first['sample']!r}. Keep one, or name the columns that "
            "tell them apart with sample= or condition=."
        )
    require_modest(rows["gene"].nunique(), rows["sample"].nunique())
    values = rows.pivot(index="gene", columns="sample", values="value")
    values = values.loc[rows["gene"].unique(), rows["sample"].unique()]
    notes = [*table.notes, f"Each row is one measurement: {value[0]!r} of {gene!r}."]
    processed = bool(wide.RATES.search(value[0]))
    if not condition:
        return Matrix(values, None, notes, processed)
    about = frame.loc[rows.index].drop(columns=[gene, *value]).set_axis(pd.Index(rows["sample"]))
    varies = about.groupby(level=0).nunique(dropna=False).max() > 1
    about = about[[name for name in about.columns if name in condition or not varies[name]]]
    about = about[~about[condition].reset_index(names=OWN_NAMES).duplicated().to_numpy()]
    return Matrix(values, described_conditions(table.name, about, columns, notes), notes, processed)
