"""Tell a source's layout, and read wide and long tables as a matrix of genes by samples."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.content import Upload, as_file, read_text, reading
from terrazzo.io.expression import wide
from terrazzo.io.expression.annotated import from_anndata, from_h5ad
from terrazzo.io.expression.design import REPLICATE_NAMES
from terrazzo.io.expression.formats import Wrapped, unwrap, unwrap_workbook
from terrazzo.io.expression.matrix import Matrix, known_samples, require_modest
from terrazzo.io.expression.samples import CONDITION_NAMES, SAMPLE_NAMES, Sheet, condition_columns
from terrazzo.io.expression.settings import ExpressionSettings as Options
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
_ID_NAMES = [*_SYMBOL_NAMES, *(name for rank in _GENE_NAMES for name in rank)]
_VALUE_NAMES = ("value", "expression", "expr", "count", "counts", "abundance", "intensity", "tpm")
_WORKBOOK = b"PK\x03\x04"


def read_matrix(source: TableSource, options: Options, listed: Sheet | None) -> Matrix:
    if not isinstance(source, pd.DataFrame) and hasattr(source, "var"):
        return from_anndata(source, options)
    wrapped, start = None, b""
    if isinstance(source, str | PathLike | Upload):
        file = as_file(source)
        with reading(file.name):
            if (start := file.first_bytes()).startswith(b"\x89HDF"):
                return from_h5ad(file, options)
            if not start.startswith((_WORKBOOK, b"PAR1")):
                wrapped = unwrap(file.name, read_text(file))
    if options.layer is not None:
        raise InputError(f"{Option('layer')} is for AnnData, and this is a table.")
    if wrapped:
        return _from_wrapped(wrapped, options, listed)
    wanted = [*_ID_NAMES, *filter(None, [options.gene, options.value])]
    table = open_table(source, wanted=wanted, sheet=options.sheet)
    if start.startswith(_WORKBOOK) and (wrapped := unwrap_workbook(source, table, options.sheet)):
        return _from_wrapped(wrapped, options, listed)
    frame = table.load()
    if (header := options.header) is None:
        header = isinstance(source, pd.DataFrame) or not wide.lacks_header(table, frame)
    if not header:
        table, frame = wide.with_first_row(table, frame)
        options = replace(options, gene=options.gene or table.columns[0])
    layout = [*SAMPLE_NAMES, *CONDITION_NAMES[0], *REPLICATE_NAMES, *options.condition]
    long = matching(table.columns, [*layout, *filter(None, [options.sample])])
    if (
        (options.value and (long or matching(table.columns, [options.value])))
        or (long and matching(table.columns, _VALUE_NAMES))
        or matching(long, ["condition"])
    ):
        return _from_long(table, frame, options, listed)
    matrix = _from_wide(table, frame, options, listed)
    wide.require_one_strand(table.name, matrix.values, header=header)
    return matrix


def _column(table: Table, option: str, named: str | None, *ranks: Sequence[str]) -> str | None:
    if named:
        return named_column(table.columns, named, option)
    return guessed_column(table.columns, ranks, option)


def _gene_column(table: Table, frame: pd.DataFrame, named: str | None) -> str:
    if gene := _column(table, "gene", named, *_GENE_NAMES):
        return gene
    words = [name for name in table.columns if not wide.holds_numbers(frame[name])]
    unnamed = [name for name in table.columns if name == UNNAMED and frame[name].is_unique]
    found = [name for name in unnamed if name in words] or matching(table.columns, _SYMBOL_NAMES)
    if found := found or [name for name in words if name == table.columns[0]] or unnamed:
        return found[0]
    raise InputError(
        f"{table.name} has no column known to hold gene ids. Name it with {Option('gene')}. "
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
    advice = "Leave a blank, or write NA, where there is no measurement."
    for name, column in frame.items():
        unread = column[~np.isfinite(numbers(column))]
        unread = unread[~np.isfinite(numbers(unread, ",")) & ~is_missing(unread)]
        if len(unread):
            raise InputError(
                f"{table.name}: {name!r} holds {listing(texts(unread).unique(), 3)} in place of a "
                f"number, for {listing(genes[unread.index], 5)}. {advice}"
            )
    return table.numbers(frame, decimal, allow_missing=True, advice=advice)


def _from_wide(table: Table, frame: pd.DataFrame, options: Options, listed: Sheet | None) -> Matrix:
    if listed is None and options.condition:
        raise InputError(
            f"{Option('condition')} names a column of the sample sheet, so give "
            f"{Option('samples')} too."
        )
    gene = _gene_column(table, frame, options.gene)
    ignored = {gene, *(named_column(table.columns, name, "ignore") for name in options.ignore)}
    known = matching(table.columns, _ID_NAMES) + wide.annotations(table.columns)
    if len(frame) > 3 and (numbers(frame.iloc[:, 0]).diff()[1:] == 1).all():
        known.append(table.columns[0])  # it numbers the rows

    def measured(name: str) -> bool:
        return not (name in known or name.startswith(UNNAMED)) and wide.holds_numbers(frame[name])

    samples = [
        name
        for name in table.columns
        if name not in ignored and ((listed and name in listed.words) or measured(name))
    ]
    names = wide.of_one_measure(table.name, samples, options.value)
    matrix = _measured(table, frame, gene, list(names), options, listed)
    values = matrix.values.rename(columns=names)
    if listed is None:
        wide.require_samples_alike(values)
    return matrix._replace(values=values, processed=all(map(wide.RATES.search, names)))


def _from_wrapped(wrapped: Wrapped, options: Options, listed: Sheet | None) -> Matrix:
    table = wrapped.table
    gene = named_column(table.columns, options.gene or table.columns[0], "gene")
    ignored = {named_column(table.columns, name, "ignore") for name in options.ignore}
    samples = [name for name in wrapped.samples if name not in ignored]
    matrix = _measured(table, wrapped.genes, gene, samples, options, listed)
    about = wrapped.about.loc[samples]
    return matrix._replace(processed=wrapped.processed, about=about, name=table.name)


def _measured(
    table: Table,
    frame: pd.DataFrame,
    gene: str,
    samples: list[str],
    options: Options,
    listed: Sheet | None,
) -> Matrix:
    """Take the columns of a wide table that are known to be its samples."""
    if listed is not None and options.sample:  # here it can only mean a column of the sheet
        named_column(listed.columns, options.sample, "sample")
    if not samples:
        raise InputError(
            f"{table.name} has no column of measurements. {columns_found(table.columns)}"
        )
    require_modest(len(frame), len(samples))
    genes = _ids(table, frame[gene])
    values = _numbers(table, frame[samples], genes, options.decimal).set_axis(pd.Index(genes))
    notes = [*table.notes, f"Genes are named by {gene!r}."]
    used = {gene, *samples, *options.ignore}
    if others := [name for name in table.columns if name not in used]:
        notes.append(f"Columns that are not samples are left out: {listing(others)}.")
    return Matrix(values, notes)


def _from_long(table: Table, frame: pd.DataFrame, options: Options, listed: Sheet | None) -> Matrix:
    gene = _gene_column(table, frame, options.gene)
    value = _column(table, "value", options.value, _VALUE_NAMES)
    sample = _column(table, "sample", options.sample, SAMPLE_NAMES)
    replicate = matching(table.columns, REPLICATE_NAMES)[:1]
    condition = [] if listed else condition_columns(table.columns, options.condition)
    if not value or not (sample or condition):
        raise InputError(
            f"{table.name} seems to have a row for each measurement. Name its columns with "
            f"{Option('value')}, and {Option('sample')} or {Option('condition')}. If it has a row "
            f"for each sample, transpose it. {columns_found(table.columns)}"
        )
    genes = _ids(table, frame[gene])
    for name in [sample] if sample else condition:
        _ids(table, frame[name])
    names = joined_text(frame, [sample] if sample else [*condition, *replicate])
    if not (sample or replicate):
        names = names + "_" + (names.groupby([genes, names]).cumcount() + 1).astype(str)
    measured = _numbers(table, frame[[value]], genes, options.decimal)[value]
    rows = pd.DataFrame({"gene": genes, "sample": names, "value": measured})
    rows = rows[~names.isin(known_samples(options.ignore, names))]
    if (twice := rows.duplicated(["gene", "sample"])).any():
        first = rows[twice].iloc[0]
        raise InputError(
            f"{table.name} has several values of {listing(rows['gene'][twice].unique())}, such as "
            f"of {first['gene']!r} in {first['sample']!r}. Keep one, or name the columns that "
            f"tell them apart with {Option('sample')} or {Option('condition')}."
        )
    require_modest(rows["gene"].nunique(), rows["sample"].nunique())
    values = rows.pivot(index="gene", columns="sample", values="value")
    values = values.loc[rows["gene"].unique(), rows["sample"].unique()]
    notes = [*table.notes, f"Each row is one measurement: {value!r} of {gene!r}."]
    processed = bool(wide.RATES.search(value))
    if not condition:
        return Matrix(values, notes, processed)
    about = frame.loc[rows.index].drop(columns=[gene, value]).set_axis(pd.Index(rows["sample"]))
    varies = about.groupby(level=0).nunique(dropna=False).max() > 1
    about = about[[name for name in about.columns if name in condition or not varies[name]]]
    about = about[~about[condition].reset_index(names="(sample)").duplicated().to_numpy()]
    return Matrix(values, notes, processed, about, table.name)
