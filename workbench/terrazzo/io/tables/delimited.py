"""Text in columns, set apart by tabs, semicolons, commas, bars or spaces."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import islice

import numpy as np
import pandas as pd

from terrazzo.errors import InputError
from terrazzo.io.content import MAX_COLUMNS, Text, require_rows
from terrazzo.io.tables.columns import UNNAMED, columns_found, distinct_names
from terrazzo.io.tables.header import (
    ROWS_COMPARED,
    ROWS_SEARCHED,
    TOTALS_NOTE,
    header_score,
    heads_rows,
    is_filled,
    is_totals,
)

MAX_LINE = 1_000_000
MAX_VALUES = 500_000_000
_BATCH_ROWS = 500
_DELIMITERS = ",\t;| "
_SEPARATOR = re.compile(r"[\t;,|]")
_FENCE = re.compile(r" *(```|~~~)[`~]* ?\w*\s*")  # around a table copied from Markdown
_CONTENT = re.compile(r'[^\s;,|"]')


class DelimitedText:
    """A table whose columns are taken out on demand, since exports have hundreds of them."""

    def __init__(self, text: Text, wanted: Set[str]) -> None:
        name = text.file.name
        self._name, self._text = name, text
        self.notes: list[str] = []
        require_rows(name, text.lines - 1)
        filled = (item for item in enumerate(self._lines()) if _CONTENT.search(item[1]))
        opening = dict(islice(filled, ROWS_SEARCHED))
        if not opening:
            raise InputError(f"{name} is empty.")
        if any(
            line.count(mark) >= MAX_COLUMNS for line in opening.values() for mark in _DELIMITERS
        ):
            raise InputError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")
        titles, self.delimiter = _find_header(list(opening.values()), wanted)
        self._start = list(opening)[titles]
        if titles:
            self.notes.append(f"The header is on line {self._start + 1}; what is above is ignored.")
        header, *rows = [row for _, row in islice(self._rows(), ROWS_SEARCHED)]
        if self.delimiter != "," and _has_row_names(header, rows):
            header = [UNNAMED, *header]
        while len(header) > 1 and not header[-1].strip():
            header.pop()
        self.columns = distinct_names(header)

    def load(self, names: Sequence[str], limit: int | None = None) -> pd.DataFrame:
        """Return these columns as text: whole, or their first rows."""
        if (limit or self._text.lines) * len(names) > MAX_VALUES:
            raise InputError(f"{self._name} has more than the limit of {MAX_VALUES:,} values.")
        width, places = len(self.columns), [self.columns.index(name) for name in names]
        rows = islice(self._rows(), 1, limit and limit + 1)
        columns: list[list[str]] = [[] for _ in names]
        short, totals = 0, False
        while batch := list(islice(rows, _BATCH_ROWS)):
            for line, row in batch:
                if len(row) < width:
                    short += 1
                    row.extend([""] * (width - len(row)))
                elif len(row) > width and is_filled(row[width:]):
                    raise InputError(
                        f"Line {line:,} of {self._name} has {len(row)} values, but the header has "
                        f"{width}. Put quotes around any value that holds the separator "
                        f"{self.delimiter!r}. {columns_found(self.columns)}"
                    )
            for place, column in zip(places, columns, strict=True):
                values = [row[place].strip() for _, row in batch]
                # Equal values share one string, so that a column of names takes little memory.
                shared = dict(zip(values, values, strict=True))
                column += map(shared.__getitem__, values)
            totals = is_totals(batch[-1][1])
        if totals and limit is None:
            self.notes.append(TOTALS_NOTE)
        if short and limit is None:
            self.notes.append(f"{short:,} rows end early; their last values count as blank.")
        whole = {name: np.array(columns.pop(0), object) for name in names}
        frame = pd.DataFrame(whole, dtype=object, copy=False)
        return frame[:-1] if totals else frame

    def _lines(self) -> Iterator[str]:
        with self._text.open() as text:
            while line := text.readline(MAX_LINE + 1):
                if len(line) > MAX_LINE:
                    raise InputError(
                        f"{self._name} has a line of over {MAX_LINE:,} characters: it is no table."
                    )
                yield "\n" if line[0] in " `~" and _FENCE.fullmatch(line) else line

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the header and each row that holds something, with the line it starts on."""
        # Unless strict, one open quote swallows the rest of the file in silence.
        reader = csv.reader(
            _trimmed(islice(self._lines(), self._start, None), self.delimiter),
            delimiter=self.delimiter,
            skipinitialspace=True,
            strict=True,
        )
        line = self._start + 1
        try:
            for row in reader:
                if is_filled(row):
                    yield line, row
                line = self._start + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"Line {line:,} of {self._name} has a stray quote or an overlong value ({error})."
            ) from error


def _trimmed(lines: Iterable[str], delimiter: str) -> Iterable[str]:
    return map(str.strip, lines) if delimiter == " " else lines


def _split(line: str, delimiter: str) -> list[str]:
    try:
        lines = _trimmed([line], delimiter)
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]


def _find_header(lines: Sequence[str], wanted: Set[str]) -> tuple[int, str]:
    """Return the header's place among these lines, and the delimiter."""
    scores = {}
    for delimiter in _DELIMITERS:
        rows = [_split(line, delimiter) for line in lines]
        for place, row in enumerate(rows):
            below = rows[place + 1 : place + 1 + ROWS_COMPARED]
            if not below and place:
                continue
            # Titles and column names have spaces too, so spaces need more evidence.
            if delimiter == " " and (_SEPARATOR.search(lines[place]) or not heads_rows(row, below)):
                continue
            scores[place, delimiter] = (*header_score(row, below, wanted), -place, len(row))
    return max(scores, key=scores.__getitem__)


def _has_row_names(header: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Recognize R's write.table, whose header leaves out the first column."""
    wider = all(len(row) == len(header) + 1 for row in rows)
    return wider and any(row[-1] for row in rows) and len({row[0] for row in rows}) == len(rows)
