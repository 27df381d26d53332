"""The table in an Excel workbook."""

import re
import warnings
import zipfile
from collections.abc import Sequence, Set

import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.content import File, require_size
from terrazzo.io.tables.header import (
    ROWS_COMPARED,
    ROWS_SEARCHED,
    TOTALS_NOTE,
    header_score,
    is_filled,
    is_totals,
)
from terrazzo.io.tables.values import as_text

MAX_SHEET_VALUES = 50_000_000
_ADDRESS = re.compile(rb"""\br=["']([A-Z]{1,3})(\d+)["']""")


def read_workbook(
    file: File, wanted: Set[str], sheet: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the sheet whose header has the most wanted names, or the one named, and notes."""
    from python_calamine import CalamineWorkbook

    _require_modest(file)
    with file.open() as stream:
        book = CalamineWorkbook.from_filelike(stream)
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"{file.name} has no sheet {sheet!r}. It has {listing(book.sheet_names)}.")
    sheets = {}
    for name in book.sheet_names if sheet is None else [sheet]:
        # calamine 0.12 asks for an option on merged cells, which are not used. 0.11 refuses it.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            rows = book.get_sheet_by_name(name).to_python()
        if filled := [row for row in rows if is_filled(map(as_text, row))]:
            sheets[name] = filled
    if not sheets:
        raise InputError(f"{file.name} is empty.")
    headers = {name: _find_header(rows, wanted) for name, rows in sheets.items()}
    most = max(hits for hits, _ in headers.values())
    best = [name for name, (hits, _) in headers.items() if hits == most]
    if len(best) > 1:
        raise InputError(
            f"{file.name} has several sheets that could be the table: {listing(best)}. "
            f"Choose one with {Option('sheet')}."
        )
    titles = headers[best[0]][1]
    header, *body = sheets[best[0]][titles:]
    notes = [f"Sheet {best[0]!r} is read, of several."] if len(sheets) > 1 else []
    if titles:
        notes.append("The rows above the header are ignored.")
    if body and is_totals(map(as_text, body[-1])):
        body.pop()
        notes.append(TOTALS_NOTE)
    return pd.DataFrame(body, columns=list(map(as_text, header)), dtype=object), notes


def _find_header(rows: Sequence[Sequence[object]], wanted: Set[str]) -> tuple[int, int]:
    """Return how many wanted names the header has, and its place."""
    opening = [list(map(as_text, row)) for row in rows[:ROWS_SEARCHED]]
    scores = [
        header_score(row, opening[place + 1 : place + 1 + ROWS_COMPARED], wanted)
        for place, row in enumerate(opening)
    ]
    return max(scores)[0], scores.index(max(scores))


def _require_modest(file: File) -> None:
    """calamine allocates a sheet's whole rectangle, and ends the process if that fails."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        require_size(file, sum(member.file_size for member in archive.infolist()))
        sheets = [name for name in archive.namelist() if re.search(r"worksheets/[^/]+xml$", name)]
        if not sheets:
            raise InputError(f"{file.name} is a zip archive but not an xlsx workbook. Unpack it.")
        for name in sheets:
            letters, height = set(), 0
            for address in _ADDRESS.finditer(archive.read(name)):
                letters.add(address[1])
                height = max(height, int(address[2]))
            if height * max(map(_column_number, letters), default=0) > MAX_SHEET_VALUES:
                raise InputError(
                    f"A sheet of {file.name} spans over {MAX_SHEET_VALUES:,} places. Delete any "
                    "stray value far from the table, or save the table as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**place for place, code in enumerate(reversed(letters)))
