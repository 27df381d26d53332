"""What every command prints."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Console

from terrazzo.cli.terminal import table_lines

if TYPE_CHECKING:
    import pandas as pd

# Users' names may look like rich's markup.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True, style="red")

_MAX_PRINTED_ROWS = 60


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        console.print(note, style="dim")


def print_table(table: "pd.DataFrame", file: str) -> None:
    """Print a table that is formatted already, and whose rows are all in `file`."""
    from terrazzo.plots.page import MAX_TABLE_ROWS

    console.print()
    for line in table_lines(table.head(_MAX_PRINTED_ROWS), console.width, console.encoding):
        console.print(line, soft_wrap=True)
    console.print()
    if file == "report.html" and len(table) > MAX_TABLE_ROWS:
        print_notes([f"Of {len(table):,} rows, the first {MAX_TABLE_ROWS} are in {file}."])
    elif len(table) > _MAX_PRINTED_ROWS:
        print_notes([f"{len(table) - _MAX_PRINTED_ROWS:,} more rows are in {file}."])
