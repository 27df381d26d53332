"""The words and numbers that clinical tables write where a value is not known."""

import re

import numpy as np
import pandas as pd

from terrazzo.io.tables.columns import name_key
from terrazzo.io.tables.values import texts

# Matched without case, spaces or punctuation: `[Not Available]`, `not_available`, `n.a.`.
_WORDS = re.compile(
    r"na|nan|nat|null|unk|unkn|unknown|missing|pending|discrepancy|unavailable|unspecified"
    r"|no(data|info|information)|(data)?not(available|applicable|evaluated|reported|known|recorded"
    r"|assessed|done|specified|stated|documented|collected|provided|allowedtocollect)"
)
# Dashes and question marks, GDC's `'--`, Excel's errors, and a remark of TCGA's.
_SIGNS = re.compile(r"'?[-–—−.?\s]*|#(value!|ref!|div/0!|num!|null!|name\?|nv)|\[completed\]")
# As groups these may be meant: no treatment, non-diabetic, non-responder.
_NO_NUMBER = frozenset({"none", "nd", "nk", "nr", "ne", "u", "x"})
_CODE = re.compile(r"-9|-?(99|9{2,}[789]|888+|777+)(\.9+)?|-(77|88|98)")
_APART = 1.5  # times the largest of the other values
_APART_99 = 4  # 99 is also an age, a percentage and a count of months
_REPEATS = 3


def is_unknown(column: pd.Series) -> pd.Series:
    """Mark blanks, and words such as `Unknown`, `[Not Available]` and `?`."""
    written = texts(column)
    distinct = written.unique()
    unknown = {
        text
        for text in distinct
        if _SIGNS.fullmatch(text.lower()) or (_WORDS.fullmatch(name_key(text)) and "+" not in text)
    }
    if any(set(text) == {"+"} for text in distinct):  # beside +, a dash is a negative stain
        unknown -= set("-–−")
    return written.isin(unknown)


def is_no_number(column: pd.Series) -> pd.Series:
    """Mark the further words that stand for a missing value only among numbers."""
    written = texts(column)
    return written.isin([text for text in written.unique() if name_key(text) in _NO_NUMBER])


def looks_like_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.12g}"))


def number_codes(values: pd.Series, patients: pd.Series | None = None) -> list[float]:
    """Find the numbers, such as −999 and 999, that this column cannot have measured.

    A code has a sign that no other value has, lies far beyond them, or recurs as they do not.
    `patients` gives the rows' owners, where one has several.
    """
    counts = values.value_counts() if patients is None else patients.groupby(values).nunique()
    name = str(values.name).lower()
    is_age = bool(re.search(r"(?<![a-z])age", name))
    suspects = [
        value for value in counts.index if looks_like_code(value) or (is_age and value == -1)
    ]
    others = counts.drop(suspects)
    if others.empty:
        return [value for value in suspects if value < -9 or value > 100]
    largest, signed = np.abs(others.index).max(), others.index.min() < 0

    def is_code(value: float) -> bool:
        if value < 0 and not signed:
            return True
        if abs(value) < 100:
            return bool(abs(value) > max(10, _APART_99 * largest))
        if counts[value] >= max(_REPEATS, 2 * others.drop(0, errors="ignore").max()):
            return True
        return bool(abs(value) > _APART * largest) and not ("day" in name and 0 < value < 1000)

    return sorted(filter(is_code, suspects))
