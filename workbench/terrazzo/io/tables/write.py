"""Tables for other programs."""

import codecs
import io

import pandas as pd

from terrazzo.io.files import Location, writing

# Text that a spreadsheet would run as a formula. A plain number, such as -1, is safe.
_FORMULA = r"^(?![+-]?[\d.]+$)(?=\s*[=+\-@])"


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table that a spreadsheet opens as it is meant: text that could run gets a `'`."""
    safe = table.infer_objects().replace(_FORMULA, "'", regex=True)
    safe.columns = pd.Index(
        table.columns.astype(str).to_series().replace(_FORMULA, "'", regex=True)
    )
    # Without the byte-order mark, Excel garbles letters such as µ. Other readers trip over it.
    text = safe.to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def long_csv_bytes(table: pd.DataFrame) -> bytes:
    """`csv_bytes` for a row a cell: far quicker, with all text in quotes."""
    import pyarrow as pa
    from pyarrow import csv

    columns = {}
    for name, column in table.items():
        if column.dtype.kind == "O":
            codes, texts = pd.factorize(column)
            safe = pd.Series(list(map(str, texts)), dtype=object).replace(_FORMULA, "'", regex=True)
            columns[name] = pa.array(safe, pa.string()).take(pa.array(codes, mask=codes < 0))
        else:
            columns[name] = pa.array(column, from_pandas=True)
    csv.write_csv(pa.table(columns), content := io.BytesIO())
    text = content.getvalue()
    return text if text.isascii() else codecs.BOM_UTF8 + text


def write_csv(table: pd.DataFrame, path: Location, *, overwrite: bool = False) -> None:
    with writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(csv_bytes(table))
