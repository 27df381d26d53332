"""Where a table starts and ends, when titles may stand above it and totals below."""

from collections.abc import Iterable, Sequence, Set

from terrazzo.io.tables.columns import name_key

ROWS_SEARCHED = 100
ROWS_COMPARED = 9
TOTALS_NOTE = "The last row holds totals, and is ignored."


def is_filled(row: Iterable[str]) -> bool:
    """Tell whether a row holds anything."""
    return any(map(str.strip, row))


def is_totals(row: Iterable[str]) -> bool:
    """Tell whether a row begins as a spreadsheet's row of totals does."""
    return name_key(next(filter(str.strip, row), "")) in ("total", "totals", "grandtotal")


def heads_rows(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether most rows below are as wide as this one, or wider by R's row names."""
    return 2 * sum(len(other) - len(row) in (0, 1) for other in below) >= len(below)


def header_score(
    row: Sequence[str], below: Sequence[Sequence[str]], wanted: Set[str]
) -> tuple[int, bool]:
    """Score a row by the wanted names in it, and then by its shape. Of equals, take the first."""
    names = [value for value in row if value.strip()]
    if len(row) < 2:  # unless R wrote one column, and row names that have no header
        is_header = len(below) > 1 and all(len(other) == 2 for other in below)
        return is_header * len(wanted & set(map(name_key, names))), False
    fullest = max((sum(bool(value.strip()) for value in other) for other in below), default=0)
    # An index column may have no name.
    shaped = heads_rows(row, below) and len(names) >= max(2, fullest - 1)
    return len(wanted & set(map(name_key, names))), shaped
