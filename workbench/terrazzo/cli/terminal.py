"""Make text fit a terminal or a log: its encoding, and its width."""

from __future__ import annotations

import codecs
import io
import sys
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.cells import cell_len

if TYPE_CHECKING:
    import pandas as pd

_SPELL_OUT = "terrazzo.spell_out"
_SIGNS = {
    **dict.fromkeys("−–—─", "-"),
    **dict.fromkeys("\N{LEFT SINGLE QUOTATION MARK}’", "'"),
    **dict.fromkeys("“”", '"'),
    **{"µ": "u", "μ": "u", "×": "x", "±": "+/-", "≥": ">=", "≤": "<=", "≈": "~", "²": "^2"},
}
_GAP, _INDENT = "  ", "    "


def tolerate_any_text() -> None:
    """Spell out what the output's encoding lacks, as θ when Windows redirects it to a file."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_SPELL_OUT)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(map(_in_ascii, error.object[error.start : error.end])), error.end


def _in_ascii(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if (name := unicodedata.name(character, "")).startswith("GREEK ") and " LETTER " in name:
        letter = name.partition(" LETTER ")[2].partition(" WITH ")[0]
        return letter.capitalize() if character.isupper() else letter.lower()
    bare = unicodedata.normalize("NFKD", character).encode("ascii", "ignore")
    return (bare or character.encode("ascii", "backslashreplace")).decode()


codecs.register_error(_SPELL_OUT, _spell_out)


def table_lines(table: pd.DataFrame, width: int, encoding: str) -> Iterator[str]:
    """Lay out a formatted table, with no name or number broken up in a narrow column.

    Text that leaves the numbers too little room gets a line of its own: names above their
    numbers, and remarks below unless they are short.
    """
    from terrazzo.plots.page import numeric_columns

    def shown(value: object) -> str:
        return " ".join(str(value).split()).encode(encoding, _SPELL_OUT).decode(encoding)

    table = table.loc[:, (table != "").any().to_numpy()]
    if table.empty:
        return
    heads, numeric = list(map(shown, table.columns)), numeric_columns(table)
    rows = [list(map(shown, row)) for row in table.to_numpy(object)]
    widths = [
        max(map(cell_len, [*head.split(), *cells]))
        for head, *cells in zip(heads, *rows, strict=True)
    ]

    def spare(columns: Sequence[int]) -> int:
        return width - sum(widths[at] + len(_GAP) for at in columns) + len(_GAP)

    inline = list(range(len(heads)))
    for at in sorted((at for at in inline if not numeric[at]), key=lambda at: -widths[at]):
        if spare(inline) < len(_INDENT) * (len(inline) < len(heads)):
            inline.remove(at)
    indent = _INDENT * (len(inline) < len(heads))
    if not inline or spare(inline) < len(indent):
        yield from _records(heads, rows, width)
        return
    for at in inline:  # headings take one line where there is room
        if 0 < cell_len(heads[at]) - widths[at] <= spare(inline) - len(indent):
            widths[at] = cell_len(heads[at])
    remarks_from = numeric.index(True) if any(numeric) else len(heads) - 1
    apart = [at for at in range(len(heads)) if at not in inline]

    def aligned(cells: Sequence[str]) -> str:
        padded = []
        for at, cell in zip(inline, cells, strict=True):
            space = " " * (widths[at] - cell_len(cell))
            padded.append(space + cell if numeric[at] else cell + space)
        return indent + _GAP.join(padded)

    def above(row: Sequence[str]) -> list[str]:
        return _wrapped(": ".join(row[at] for at in apart if at < remarks_from), width)

    def with_remarks(line: str, row: Sequence[str]) -> list[str]:
        remarks = "; ".join(row[at] for at in apart if at >= remarks_from and row[at])
        if cell_len(joined := line + _GAP + remarks) <= width:
            return [joined.rstrip()]
        return [line.rstrip(), *_wrapped(remarks, width, indent + _GAP)]

    yield from above(heads)
    stacked = [textwrap.wrap(heads[at], widths[at])[::-1] for at in inline]
    lowest, *higher = map(aligned, zip_longest(*stacked, fillvalue=""))
    yield from map(str.rstrip, reversed(higher))
    yield from with_remarks(lowest, heads)
    yield shown("─") * (width if apart else width - spare(inline))
    for row in rows:
        yield from above(row)
        yield from with_remarks(aligned([row[at] for at in inline]), row)


def _records(heads: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    """A line for each value, where even the numbers do not fit side by side."""
    for row in rows:
        for at, (head, cell) in enumerate(zip(heads, row, strict=True)):
            yield from _wrapped(f"{head}: {cell}" * bool(cell), width, _GAP * bool(at))


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=indent,
        subsequent_indent=indent or _GAP,
        break_long_words=False,
        break_on_hyphens=False,
    )
