"""What every command prints and writes."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
import xarray as xr
from rich import box
from rich.console import Console
from rich.table import Table

from terrazzo.errors import InputError
from terrazzo.io.exports import write_csv
from terrazzo.io.files import refuse_existing
from terrazzo.io.results import save
from terrazzo.plots.page import numeric_columns
from terrazzo.plots.reports import report

# Users' names may look like rich's markup.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True, style="red")

Out = Annotated[Path, typer.Option("--out", "-o", help="The folder to write to.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that are there.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same numbers.")]
Threads = Annotated[int | None, typer.Option(help="By default, as many as there are cores.")]

RESULT_FILES = "result.nc", "summary.csv", "report.html"
OPTION_NAMES: set[str] = set()  # of all commands
_MAX_PRINTED_ROWS = 60
_INTERRUPTED = 130


def claim(folder: Path, names: Iterable[str], *, overwrite: bool) -> None:
    """Find out before a long run, and not after it, that its files cannot be written."""
    if not overwrite:
        for name in names:
            refuse_existing(folder / name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def with_flags(message: str) -> str:
    """Turn the Python options in a message, such as `cell_class=`, into the command's."""

    def flag(found: re.Match[str]) -> str:
        if found[1] not in OPTION_NAMES:
            return found[0]
        negation = "no-" * (found[2] == "False")
        return f"--{negation}{found[1].replace('_', '-')}{' ' * (found[3] is not None)}"

    return re.sub(r"""(?<![\w'"/])(\w+)=(True\b|False\b|(?=[\w'"]()))?""", flag, message)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        console.print(with_flags(note), style="dim")


def print_table(table: pd.DataFrame) -> None:
    """Print a table that is formatted already."""
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(table.columns, numeric_columns(table), strict=True):
        drawn.add_column(
            name, justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in table.head(_MAX_PRINTED_ROWS).astype(str).to_numpy():
        drawn.add_row(*row)
    console.print(drawn)
    if len(table) > _MAX_PRINTED_ROWS:
        print_notes([f"{len(table) - _MAX_PRINTED_ROWS:,} more rows are in summary.csv."])


def finish(
    result: xr.Dataset,
    folder: Path,
    *,
    tables: Mapping[str, pd.DataFrame],
    facts: Mapping[str, str],
    printed: pd.DataFrame,
    reading: Iterable[str],
    overwrite: bool,
) -> None:
    """Write a result, its tables by file name and its report, and say what it found."""
    save(result, folder / "result.nc", overwrite=overwrite)
    for name, table in tables.items():
        write_csv(table, folder / name, overwrite=overwrite)
    report(result, folder / "report.html", overwrite=overwrite)

    for name, value in facts.items():
        console.print(f"{name}: {value}")
    print_table(printed)
    for sentence in reading:
        console.print(sentence, end="\n\n")
    console.print(result.attrs["verdict"], style="green" if result.attrs["converged"] else "yellow")
    console.print(f"Open {folder / 'report.html'}. The tables are beside it.", soft_wrap=True)
    if result.attrs["status"] == "stopped":
        raise typer.Exit(_INTERRUPTED)
