"""Any file of rows and columns, behind one small interface.

    table = open_table(path, wanted=["gene"])
    frame = table.load([named_column(table.columns, "gene", "gene")])

`columns` has the helpers that match names, and `values` those that parse what is loaded.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import pandas as pd

from terrazzo.errors import InputError
from terrazzo.io.columns import columns_found, distinct_names, name_key
from terrazzo.io.content import first_bytes, read_text, reading
from terrazzo.io.delimited import DelimitedText

TableSource = str | PathLike[str] | pd.DataFrame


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


def frame_table(
    frame: pd.DataFrame, name: str, kind: str = "table", notes: Iterable[str] = ()
) -> Table:
    """Wrap a table that is already in memory."""
    columns = distinct_names(frame.columns)
    renamed = frame.set_axis(columns, axis=1).reset_index(drop=True)
    return Table(name, columns, lambda names: renamed[list(names)], kind, list(notes))


def open_table(source: TableSource, *, wanted: Iterable[str] = ()) -> Table:
    """Open a file or a DataFrame. The header is the row with the most of the `wanted` names."""
    if isinstance(source, pd.DataFrame):
        return frame_table(source, "The table")
    if not isinstance(source, str | PathLike):
        raise InputError(f"Give a file's path or a DataFrame, not a {type(source).__name__}.")
    path = Path(source)
    with reading(path.name):
        first_bytes(path)
        text = DelimitedText(path.name, read_text(path), set(map(name_key, wanted)))
        return Table(path.name, text.columns, text.load, "table", text.notes, text.delimiter != ";")
