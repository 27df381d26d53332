"""What every command prints and writes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

import terrazzo as tz
from terrazzo.errors import InputError
from terrazzo.io.files import refuse_existing, writing

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# Users' names may look like rich's markup.
console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True, style="red")

Out = Annotated[Path, typer.Option("--out", "-o", help="The folder to write to.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that are there.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same numbers.")]
Threads = Annotated[int | None, typer.Option(help="By default, as many as there are cores.")]

RESULT_FILES = "result.nc", "summary.csv", "report.html"
# What else may stand beside each method's result, and would be stale beside another.
SIDE_FILES = {
    "potts": ("cell_aoi.csv", "aoi.geojson"),
    "cohort": (
        *("by_image.csv", "by_patient.csv", "survival.csv", "groups.csv", "group_curves.csv"),
        "aoi",
    ),
    "mixture": ("clusters.csv", "gene_lists.csv"),
    "scan": ("members.csv", "clusters.geojson", "labels.tif"),
}
OPTION_NAMES: set[str] = set()  # of all commands
# How messages name an option, and what the command has in its place. Users' own names may look
# much the same, such as time=0 or sheet=B.
_NAME = r"""(?<![\w'"/])(?P<name>\w+)"""
_SPELLINGS = {
    rf"{_NAME}=False\b": "--no-{}",
    rf"{_NAME}=True\b": "--{}",
    rf"""{_NAME}=(?=['"])""": "--{} ",
    rf"(?:(?<=[Uu]se )|(?<=with )){_NAME}=(?=\d)": "--{} ",
    rf"{_NAME}=(?!\w)": "--{}",
    rf"^{_NAME}(?= must be )": "--{}",
}
_MAX_PRINTED_ROWS = 60
INTERRUPTED = 130


def claim(folder: Path, names: Collection[str], *, overwrite: bool) -> None:
    """Find out before a long run, and not after it, that its files cannot be written."""
    if not overwrite:
        for name in names:
            refuse_existing(folder / name)
    elif "result.nc" in names:
        refuse_stale(folder, earlier_result(folder), names)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error


def earlier_result(folder: Path) -> xr.Dataset | None:
    try:
        return tz.load(folder / "result.nc")
    except InputError:
        return None


def refuse_stale(folder: Path, earlier: xr.Dataset | None, names: Collection[str]) -> None:
    """Refuse to leave an earlier result's files beside a new one. Nothing is ever deleted."""
    beside = () if earlier is None else SIDE_FILES.get(earlier.attrs["method"], ())
    if stale := [name for name in beside if name not in names and (folder / name).exists()]:
        raise InputError(
            f"{folder} holds an earlier result, and this run would not update {', '.join(stale)} "
            "beside it. Move or delete that first, or choose another folder with --out."
        )


def with_flags(message: str) -> str:
    """Turn the Python options in a message, such as `cell_class=`, into the command's."""

    def flag(spelling: str, found: re.Match[str]) -> str:
        name = found["name"]
        return spelling.format(name.replace("_", "-")) if name in OPTION_NAMES else found[0]

    for pattern, spelling in _SPELLINGS.items():
        message = re.sub(pattern, partial(flag, spelling), message)
    return message


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        console.print(with_flags(note), style="dim")


@contextmanager
def if_possible(path: Path) -> Iterator[None]:
    """Write a file that needs more of the input than the rest do, or say why it is missing."""
    try:
        yield
    except InputError as error:
        stale = " The one there is from an earlier run." * path.exists()
        print_notes([f"{path.name} is not written.{stale} {error}"])


def print_table(table: pd.DataFrame) -> None:
    """Print a table that is formatted already."""
    from terrazzo.plots.page import numeric_columns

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
    from terrazzo.io.tables.write import write_csv
    from terrazzo.plots.reports import report_html

    tz.save(result, folder / "result.nc", overwrite=overwrite)
    for name, table in tables.items():
        write_csv(table, folder / name, overwrite=overwrite)
    with writing(folder / "report.html", overwrite=overwrite) as draft:
        draft.write_text(report_html(result, wording=with_flags), "utf-8")

    for name, value in facts.items():
        console.print(f"{name}: {value}")
    print_table(printed)
    for sentence in reading:
        console.print(with_flags(sentence), end="\n\n")
    console.print(result.attrs["verdict"], style="green" if result.attrs["converged"] else "yellow")
    console.print(f"Open {folder / 'report.html'}. The tables are beside it.", soft_wrap=True)
    if result.attrs["status"] == "stopped":
        raise typer.Exit(INTERRUPTED)
