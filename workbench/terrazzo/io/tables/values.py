"""The values of a column as text, as numbers with either decimal mark, or as yes and no."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, require_choice

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "."})
YES = frozenset({"1", "true", "t", "yes", "y"})
NO = frozenset({"0", "false", "f", "no", "n"})

_OTHER_MARK = {".": ",", ",": "."}
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '’\xa0\u202f](?=\d{3}(?!\d))")
_WHOLE = re.compile(r"-?\d+([.,]00?)?")
_EITHER_WAY = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}


def as_text(value: object) -> str:
    """Write a value as a text file would hold it. A spreadsheet's 7.0 is `7`."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    return "" if value is None else str(value).strip()


def texts(column: pd.Series) -> pd.Series:
    """Return a column as text, empty where it is missing."""
    if column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) == "string":
        # Columns of a text file, where nearly every value may differ, are quicker this way.
        stripped = np.fromiter(map(str.strip, column.to_numpy()), object, len(column))
        return pd.Series(stripped, column.index, object, column.name, copy=False)
    codes, values = pd.factorize(column)
    names = np.array([*map(as_text, values.tolist()), ""], dtype=object)
    return pd.Series(names[codes], index=column.index, name=column.name, dtype=object)


def identifiers(column: pd.Series) -> pd.Series:
    """Return ids or class names as text. A program that has met a blank writes 7 as 7.0."""
    written = texts(column)
    distinct = [text for text in written.unique() if text.lower() not in MISSING]
    if all(map(str.isdigit, distinct)) or not all(map(_WHOLE.fullmatch, distinct)):
        return written
    return written.str.replace(r"[.,]00?$", "", regex=True)


def joined_text(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Make one text of the columns that identify something together."""
    joined = identifiers(frame[columns[0]])
    for column in columns[1:]:
        joined = joined + "_" + identifiers(frame[column])
    return joined


def is_missing(column: pd.Series) -> pd.Series:
    """Mark blanks, and the words that programs write for a missing value."""
    return texts(column).str.lower().isin(MISSING)


def numbers(column: pd.Series, decimal: str = ".") -> pd.Series:
    """Return a column as floats, NaN where a value is not a number."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
    else:
        values = _parsed(texts(column).tolist(), decimal)
    return pd.Series(values, index=column.index, name=column.name)


def _parsed(written: list[str], decimal: str) -> np.ndarray:
    if decimal == "." and "_" not in "".join(written):  # Python would read 1_2 as 12
        with suppress(ValueError):
            return np.fromiter(map(float, written), float)
    return np.array([_number(text, decimal) for text in written], dtype=float)


def _number(text: str, decimal: str) -> float:
    if not text.isascii() or " " in text or "'" in text:
        text = _SPACED_THOUSANDS.sub("", text).replace("−", "-")
    other = _OTHER_MARK[decimal]
    if "_" in text or (other in text and not _GROUPED[decimal].fullmatch(text)):
        return np.nan
    try:
        return float(text.replace(other, "").replace(decimal, "."))
    except ValueError:
        return np.nan


def decimal_mark(frame: pd.DataFrame, decimal: str | None = None, *, point: bool = True) -> str:
    """Return `decimal` if given, or else the decimal mark that these columns show.

    `1,234` alone shows nothing. With `point`, `1.234` is taken at face value.
    """
    if decimal is not None:
        require_choice("decimal", decimal, _OTHER_MARK)
        return decimal
    written = [
        text
        for _, column in frame.items()
        if not pd.api.types.is_numeric_dtype(column)
        for text in texts(column).tolist()
    ]
    point = point and not any(_counts_in_thousands(column) for _, column in frame.items())
    if point and "," not in "".join(written):
        return "."
    proofs = {mark: _proof(written, mark) for mark in _OTHER_MARK}
    if proofs["."] and proofs[","]:
        raise InputError(
            f"The numbers have both decimal points ({proofs['.']!r}) and decimal commas "
            f"({proofs[',']!r}). Write them all one way."
        )
    if proofs["."] or proofs[","]:
        return "." if proofs["."] else ","
    doubtful = [text for text in written if _EITHER_WAY.fullmatch(text)]
    marks = {text[-4] for text in doubtful}
    if not marks or (point and marks == {"."}):
        return "."
    # Semicolons go with decimal commas, unless bare numbers suggest that these are thousands.
    if not point and marks == {","} and not any(map(str.isdigit, written)):
        return ","
    raise InputError(
        f"In {doubtful[0]!r} the mark may set off decimals or thousands. "
        f"Give the decimal mark with {Option('decimal', '.')} or {Option('decimal', ',')}."
    )


def _counts_in_thousands(column: pd.Series) -> bool:
    """Tell whether every point could set off thousands, beside whole numbers that dwarf them."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    written = texts(column.iloc[:5000])
    whole, marked = written[written.str.isdigit()], written[written.str.contains(".", regex=False)]
    if whole.empty or marked.empty or not marked.str.fullmatch(_EITHER_WAY).all():
        return False
    return bool(2 * numbers(marked).median() < numbers(whole).median() < 1000)


def _proof(written: Iterable[str], mark: str) -> str | None:
    """Find a value that is a number with this decimal mark alone."""
    other = _OTHER_MARK[mark]
    for text in written:
        telling = mark in text or text.count(other) > 1
        if telling and not np.isnan(_number(text, mark)) and np.isnan(_number(text, other)):
            return text
    return None
