"""Any file of rows and columns, behind one small interface.

    table = open_table(path, wanted=["gene"])
    frame = table.load()
    genes = texts(frame.pop(named_column(table.columns, "gene", "gene")))
    values = table.numbers(frame, allow_missing=True)

`columns` has the helpers that match names, and `values` those that parse what is loaded.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from terrazzo.errors import InputError
from terrazzo.io.content import (
    MAX_JSON_BYTES,
    File,
    Text,
    Upload,
    as_file,
    file_names,
    reading,
    require_rows,
)
from terrazzo.io.tables.columns import columns_found, distinct_names, name_key
from terrazzo.io.tables.delimited import DelimitedText
from terrazzo.io.tables.h5ad import AnnDataLike, StoredObs, anndata_frame, declared_keys
from terrazzo.io.tables.segmentations import read_json
from terrazzo.io.tables.spatial_data import is_spatial_data, spatial_frame
from terrazzo.io.tables.values import decimal_mark, is_missing, numbers, texts
from terrazzo.io.tables.workbook import read_workbook

TableSource = str | PathLike[str] | Upload | pd.DataFrame | AnnDataLike

COMMA_NOTE = "Commas in numbers are read as decimal marks."
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


@dataclass(frozen=True)
class Table:
    """Named columns, not yet loaded."""

    name: str
    columns: list[str]
    loader: Callable[[Sequence[str], int | None], pd.DataFrame]
    kind: str = "table"
    notes: list[str] = field(default_factory=list)
    # False after semicolons, which come from regions where 1.234 may be over a thousand.
    decimal_point: bool = True
    index: pd.Index | None = None  # what the source calls its rows, unless 0, 1, 2 and so on
    stated: Mapping[str, Any] = field(default_factory=dict)  # what the file says beside its rows

    def load(self, names: Iterable[str] | None = None, *, rows: int | None = None) -> pd.DataFrame:
        """Return some columns or all, whole or their first `rows`.

        They are text, unless the source has types of its own.
        """
        with reading(self.name):
            frame = self.loader(list(dict.fromkeys(self.columns if names is None else names)), rows)
        if frame.empty:
            raise InputError(f"{self.name} has no rows. {columns_found(self.columns)}")
        return frame

    def numbers(
        self,
        frame: pd.DataFrame,
        decimal: str | None = None,
        *,
        allow_missing: bool = False,
        advice: str = "Mend or remove those rows.",
    ) -> pd.DataFrame:
        """Return loaded columns as finite floats, with one decimal mark for them all."""
        mark = decimal_mark(frame, decimal, point=self.decimal_point)
        if mark == ",":
            self.notes.append(COMMA_NOTE)
        parsed = {}
        for name, column in frame.items():
            parsed[name] = numbers(column, mark)
            bad = column[~np.isfinite(parsed[name])]
            if allow_missing and len(bad):
                bad = bad[~is_missing(bad)]
            if len(bad):
                first = texts(bad).iloc[0][:60]
                fault = f"{first!r}, which is not a finite number" if first else "missing"
                raise InputError(
                    f"{self.name}: {name!r} in data row {bad.index[0] + 1:,} is {fault}. In all, "
                    f"{len(bad):,} of {len(column):,} rows have no usable {name!r}. {advice}"
                )
        return pd.DataFrame(parsed)


def open_table(
    source: TableSource, *, wanted: Iterable[str] = (), sheet: str | None = None
) -> Table:
    """Open text, xlsx, Parquet, h5ad or JSON, whatever the file's suffix, or a table in memory.

    Where a title may stand above it, the header is the row with the most of the `wanted` names.
    """
    if isinstance(source, pd.DataFrame):
        # Unnamed whole numbers are row numbers; any other index may hold the ids.
        if source.index.dtype.kind != "i" or source.index.name not in (None, *source.columns):
            index = source.index.to_frame().set_axis([n or "" for n in source.index.names], axis=1)
            extra = [name for name in index.columns if name not in source.columns]
            source = pd.concat([source, index[extra]], axis=1)
        return _in_memory("The table", source.dropna(how="all"))
    if is_spatial_data(source):
        name = next(iter(file_names(source)), "The SpatialData object")
        with reading(name):
            frame, stated, notes = spatial_frame(source, sheet)
            return _in_memory(name, frame, "AnnData", notes, stated)
    if isinstance(source, str | PathLike | Upload):
        file = as_file(source)
        with reading(file.name):
            return _open_file(file, set(map(name_key, wanted)), sheet)
    if hasattr(source, "obs") and hasattr(source, "obsm"):
        with reading("The AnnData object"):
            stated = declared_keys(getattr(source, "uns", {}))
            return _in_memory("The AnnData object", anndata_frame(source), "AnnData", (), stated)
    raise InputError(
        "Give a file's path, a DataFrame, an AnnData or SpatialData object, or "
        f"Upload(name, content), not a {type(source).__name__}."
    )


def _open_file(file: File, wanted: Set[str], sheet: str | None) -> Table:
    start = file.first_bytes()
    if start.startswith(b"PK\x03\x04"):
        frame, notes = read_workbook(file, wanted, sheet)
        return _in_memory(file.name, frame, notes=notes)
    if start.startswith(b"\x89HDF"):
        obs = StoredObs(file)
        return Table(file.name, obs.columns, obs.load, "AnnData", index=obs.index, stated=obs.keys)
    if start.startswith(b"PAR1"):
        return _parquet(file)
    text = Text(file)
    with text.open() as stream:
        is_json = _JSON_START.match(stream.read(10_000))
    if is_json:
        return _in_memory(file.name, *read_json(file.name, text.read(MAX_JSON_BYTES)))
    rows = DelimitedText(text, wanted)
    return Table(file.name, rows.columns, rows.load, "table", rows.notes, rows.delimiter != ";")


def _in_memory(
    name: str,
    frame: pd.DataFrame,
    kind: str = "table",
    notes: Iterable[str] = (),
    stated: Mapping[str, Any] | None = None,
) -> Table:
    columns = distinct_names(frame.columns)
    renamed = frame.set_axis(columns, axis=1).reset_index(drop=True)
    renamed.attrs = {}

    def load(names: Sequence[str], rows: int | None) -> pd.DataFrame:
        return renamed.iloc[:rows][list(names)].infer_objects()

    return Table(name, columns, load, kind, list(notes), index=frame.index, stated=stated or {})


def _parquet(file: File) -> Table:
    from pyarrow import parquet

    with file.open() as stream:
        metadata = parquet.read_metadata(stream)
    require_rows(file.name, metadata.num_rows)
    stored = metadata.schema.to_arrow_schema().names
    stored_name = dict(zip(distinct_names(stored), stored, strict=True))

    def load(names: Sequence[str], rows: int | None) -> pd.DataFrame:
        columns = [stored_name[name] for name in names]
        with file.open() as stream:
            opened = parquet.ParquetFile(stream, buffer_size=2**16)
            if rows and metadata.num_rows:
                chosen = next(opened.iter_batches(rows, columns=columns))
            else:
                chosen = opened.read(columns)
        table = chosen.rename_columns(list(names))
        # As floats, long ids would lose their last digits.
        frame: pd.DataFrame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        return frame

    return Table(file.name, list(stored_name), load)
