"""Tables for other programs."""

import pandas as pd

from terrazzo.io.files import Location, writing

# Text that a spreadsheet would run as a formula. A plain number, such as -1, is safe.
_FORMULA = r"^(?![+-]?[\d.]+$)(?=\s*[=+\-@])"


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table that a spreadsheet opens as it is meant: text that could run gets a `'`."""
    safe = table.replace(_FORMULA, "'", regex=True)
    safe.columns = pd.Index(
        table.columns.astype(str).to_series().replace(_FORMULA, "'", regex=True)
    )
    # Without the byte-order mark, Excel garbles letters such as µ. Other readers trip over it.
    text = safe.to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def write_csv(table: pd.DataFrame, path: Location, *, overwrite: bool = False) -> None:
    with writing(path, overwrite=overwrite) as draft:
        draft.write_bytes(csv_bytes(table))
