"""A clinical column as numbers or as levels, however it was typed."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing, require_choice
from terrazzo.io.patients.missing import is_no_number, is_unknown, number_codes
from terrazzo.io.tables.table import COMMA_NOTE
from terrazzo.io.tables.values import as_text, is_missing, numbers, texts

_MARKS = ".", ","
_DAYS = re.compile(r"day", re.IGNORECASE)
_NEVER_THOUSANDS = re.compile(r"week|month|years|yrs", re.IGNORECASE)
_MOST_DAYS = 40  # in thousands


@dataclass
class ColumnReader:
    """Reads the columns of one table, and notes what it took for missing or for the same."""

    decimal: str | None = None
    shown: set[str] = field(default_factory=set)  # the decimal marks that any column proves
    point: bool = True  # see `Table.decimal_point`
    patients: pd.Series | None = None  # the rows' owners, where one may have several
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("decimal", self.decimal, _MARKS)

    def read(self, column: pd.Series) -> pd.Series:
        """Return floats if every known value is a number, or else text. The unknown are NaN."""
        values = self.numbers(column)
        if values is not None:
            return values
        stray = stray_text(column)
        if 0 < texts(column).isin(stray).sum() < (~is_unknown(column)).sum() / 2:
            self.notes.append(
                f"{column.name!r} is kept as text, since it holds {listing(stray, 3)}."
            )
        return self.levels(texts(column)).astype(object).infer_objects()

    def numbers(self, column: pd.Series) -> pd.Series | None:
        """Return a column as floats, or None if it holds other text."""
        if len(stray_text(column)):
            return None
        written = _with_lost_zeros(column)
        mark = (
            "." if pd.api.types.is_numeric_dtype(written) else self._mark(written.drop_duplicates())
        )
        values = numbers(written, mark).where(np.isfinite)
        if values.isna().all() and is_no_number(column).any():
            return None
        if mark == "," and COMMA_NOTE not in self.notes:
            self.notes.append(COMMA_NOTE)
        values = values.mask(values.isin(number_codes(values, self.patients)))
        self._note_missing(column[values.isna()])
        return values

    def levels(self, column: pd.Series) -> pd.Series:
        """Return a categorical in which `F`, `f` and `F ` are one level. It keeps a given order."""
        values = numbers(column)
        unknown = is_unknown(column) | values.isin(number_codes(values, self.patients))
        self._note_missing(column[unknown])
        known = pd.Series(pd.Categorical(column.mask(unknown)), column.index, name=column.name)
        counts = known.cat.remove_unused_categories().value_counts(sort=False)
        names = _spellings(counts)
        if merged := [level for level, name in names.items() if level != name]:
            self.notes.append(
                f"In {column.name!r}, case and spaces are ignored: {listing(merged)} count as "
                f"{listing(names[level] for level in merged)}."
            )
        order = list(dict.fromkeys(names.values()))
        if column.dtype != "category":
            order = list(pd.Categorical(order).categories)
        return known.astype(object).map(names).astype(pd.CategoricalDtype(order))

    def _note_missing(self, lost: pd.Series) -> None:
        if len(codes := texts(lost)[~is_missing(lost)].unique()):
            self.notes.append(f"In {lost.name!r}, these count as missing: {listing(codes)}.")

    def _mark(self, column: pd.Series) -> str:
        """Settle the decimal mark of one column. `1.060` alone may be 1.06 or 1,060."""
        proven = proven_marks([column])
        if len(proven) == 2:
            raise InputError(
                f"The numbers of {column.name!r} have both decimal points and decimal commas. "
                "Write them all one way."
            )
        point, comma = (numbers(column, mark) for mark in _MARKS)
        doubtful = texts(column)[(point - comma).abs() > 0]
        if proven or doubtful.empty:
            return proven.pop() if proven else "."
        if self.decimal:
            return self.decimal
        seen, name = str(doubtful.iloc[0])[-4], str(column.name)
        if (doubtful.str[-4] == seen).all():
            if _NEVER_THOUSANDS.search(name) and not _DAYS.search(name):
                return seen
            if len(self.shown) == 1 and seen not in self.shown:
                return min(self.shown)
            # Whole numbers that dwarf all those with a mark suggest that these are thousands.
            plain = point[point == comma].abs()
            counted = numbers(doubtful, seen).abs().max() < plain.max() < 1000
            usual = self.shown == {seen} or (not self.shown and self.point == (seen == "."))
            if usual and not counted and not _DAYS.search(name):
                return seen
        example = doubtful.iloc[0]
        raise InputError(
            f"In {name!r}, {example!r} may be {numbers(doubtful, seen).iloc[0]:g} or "
            f"{example.replace(seen, '')}. Give the decimal mark: {Option('decimal', seen)} for "
            f"the first, or {Option('decimal', '.,'.replace(seen, ''))} for the second."
        )


def stray_text(column: pd.Series) -> pd.Series:
    """Return the distinct values that are neither numbers nor missing."""
    column = column.drop_duplicates()
    if pd.api.types.is_numeric_dtype(column):
        return texts(column[np.isinf(numbers(column))])
    is_number = np.isfinite(numbers(column)) | np.isfinite(numbers(column, ","))
    rest: pd.Series = texts(column)[~is_number]
    return rest.loc[~(is_unknown(rest) | is_no_number(rest))]


def proven_marks(columns: Iterable[pd.Series]) -> set[str]:
    """Return the decimal marks without which some value would be no number."""
    marks = set()
    for column in map(pd.Series.drop_duplicates, columns):
        point, comma = (numbers(column, mark).notna() for mark in _MARKS)
        if (point != comma).any() and stray_text(column).empty:
            marks |= {"." if by_point else "," for by_point in point[point != comma].unique()}
    return marks


def level_key(level: object) -> str:
    """Reduce a level to what does not depend on who typed it."""
    folded = " ".join(unicodedata.normalize("NFKC", as_text(level)).casefold().split())
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", folded)


def _spellings(counts: pd.Series) -> dict[object, object]:
    """Give each level the commonest of its spellings."""
    alike: dict[str, list[object]] = {}
    for level in counts.sort_values(ascending=False, kind="stable").index:
        spelling = " ".join(level.split()) if isinstance(level, str) else level
        alike.setdefault(level_key(level), []).append(spelling)
    chosen = {key: spellings[0] for key, spellings in alike.items()}
    if sorted(chosen) != sorted(chosen, key=lambda key: str(chosen[key])):
        # Capitals sort first, so `f` beside `M` would change the level of reference.
        chosen = {key: min(spellings, key=str) for key, spellings in alike.items()}
    return {level: chosen[level_key(level)] for level in counts.index}


def _with_lost_zeros(column: pd.Series) -> pd.Series:
    """Write days as `850, 1.060, 2.429` again, where another program has read them as decimals."""
    if not _DAYS.search(str(column.name)):
        return column
    values = numbers(column)
    parts = values[values % 1 > 0]
    if (
        parts.between(1, _MOST_DAYS).all()
        and parts.max() < values.max() < 1000
        and (parts.round(3) == parts).all()
        and (parts.round(2) != parts).any()
    ):
        return (
            texts(column).mask(values.notna(), values.map("{:.3f}".format)).str.removesuffix(".000")
        )
    return column
