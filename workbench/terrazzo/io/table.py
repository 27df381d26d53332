"""Any file of rows and columns, behind one small interface.

    table = open_table(path, wanted=["gene"])
    frame = table.load([named_column(table.columns, "gene", "gene")])

`columns` has the helpers that match names, and `values` those that parse what is loaded.
"""

import re
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import pandas as pd

from terrazzo.errors import InputError
from terrazzo.io.columns import columns_found, distinct_names, name_key
from terrazzo.io.content import first_bytes, read_text, reading, require_rows
from terrazzo.io.delimited import DelimitedText
from terrazzo.io.h5ad import AnnDataLike, anndata_frame, read_h5ad
from terrazzo.io.outlines import read_json
from terrazzo.io.workbook import read_workbook

TableSource = str | PathLike[str] | pd.DataFrame | AnnDataLike

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')


@dataclass(frozen=True)
class Table:
    """Named columns, not yet loaded."""

    name: str
    columns: list[str]
    loader: Callable[[Sequence[str]], pd.DataFrame]
    kind: str = "table"
    notes: list[str] = field(default_factory=list)
    # False after semicolons, which come from regions where 1.234 may be over a thousand.
    decimal_point: bool = True

    def load(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        """Return some columns, or all. They are text, unless the source has types of its own."""
        with reading(self.name):
            frame = self.loader(list(dict.fromkeys(self.columns if names is None else names)))
        if frame.empty:
            raise InputError(f"{self.name} has no rows. {columns_found(self.columns)}")
        return frame


def open_table(
    source: TableSource, *, wanted: Iterable[str] = (), sheet: str | None = None
) -> Table:
    """Open text, xlsx, Parquet, h5ad or JSON, whatever the file's suffix, or a table in memory.

    Where a title may stand above it, the header is the row with the most of the `wanted` names.
    """
    if isinstance(source, pd.DataFrame):
        # Unnamed whole numbers are row numbers; any other index may hold the ids.
        if source.index.dtype.kind != "i" or source.index.name not in (None, *source.columns):
            index = source.index.to_frame(name=[name or "" for name in source.index.names])
            extra = [name for name in index.columns if name not in source.columns]
            source = pd.concat([source, index[extra]], axis=1)
        return _in_memory("The table", source)
    if isinstance(source, str | PathLike):
        path = Path(source)
        with reading(path.name):
            return _open_file(path, set(map(name_key, wanted)), sheet)
    if hasattr(source, "obs") and hasattr(source, "obsm"):
        with reading("The AnnData object"):
            return _in_memory("The AnnData object", anndata_frame(source), "AnnData")
    raise InputError(
        f"Give a file's path, a DataFrame or an AnnData object, not a {type(source).__name__}."
    )


def _open_file(path: Path, wanted: Set[str], sheet: str | None) -> Table:
    start = first_bytes(path)
    if start.startswith(b"PK\x03\x04"):
        frame, notes = read_workbook(path, wanted, sheet)
        return _in_memory(path.name, frame, notes=notes)
    if start.startswith(b"\x89HDF"):
        return _in_memory(path.name, read_h5ad(path), "AnnData")
    if start.startswith(b"PAR1"):
        return _parquet(path)
    text = read_text(path)
    if _JSON_START.match(text):
        return _in_memory(path.name, *read_json(path.name, text))
    rows = DelimitedText(path.name, text, wanted)
    return Table(path.name, rows.columns, rows.load, "table", rows.notes, rows.delimiter != ";")


def _in_memory(
    name: str, frame: pd.DataFrame, kind: str = "table", notes: Iterable[str] = ()
) -> Table:
    columns = distinct_names(frame.columns)
    renamed = frame.set_axis(columns, axis=1).reset_index(drop=True)
    renamed.attrs = {}
    return Table(
        name, columns, lambda names: renamed[list(names)].infer_objects(), kind, list(notes)
    )


def _parquet(path: Path) -> Table:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    require_rows(path.name, metadata.num_rows)
    stored = metadata.schema.to_arrow_schema().names
    stored_name = dict(zip(distinct_names(stored), stored, strict=True))

    def load(names: Sequence[str]) -> pd.DataFrame:
        with parquet.ParquetFile(path) as file:
            table = file.read([stored_name[name] for name in names]).rename_columns(list(names))
        # As floats, long ids would lose their last digits.
        frame: pd.DataFrame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        return frame

    return Table(path.name, list(stored_name), load)
