"""What every command prints and writes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

import terrazzo as tz
from terrazzo.cli.terminal import table_lines
from terrazzo.errors import InputError
from terrazzo.io.files import WriteError, writing
from terrazzo.io.folders import Maker, recover, refuse_obstacles, require_writable, write_together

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
ON_FAILURE: dict[Path, str] = {}  # what to say of each folder, should the command fail now


def claim(folder: Path, names: Collection[str], *, overwrite: bool) -> None:
    """Find out before a long run, and not after it, that its files cannot be written."""
    put_right(folder)
    refuse_obstacles(folder, names, overwrite=overwrite)
    if "result.nc" in names:
        refuse_stale(folder, names)
    require_writable(folder)


def put_right(folder: Path) -> None:
    """Begin a command's work on a folder, by finishing or undoing a write that was cut off."""
    if side := recover(folder):
        kept = "Its new files are now in place" if side == "new" else "Its files are discarded"
        print_notes([f"An earlier command was cut off as it wrote to {folder}. {kept}."])
    ON_FAILURE[folder] = f"No result was written to {folder}, and none was replaced."


def _earlier(folder: Path) -> dict[str, Any]:
    """The attributes of the folder's result, if it has one that opens."""
    from terrazzo.io.results import attributes

    try:
        return attributes(folder / "result.nc")
    except InputError:
        return {}


def holds_finished_result(folder: Path) -> bool:
    return bool(_earlier(folder).get("status", "stopped") != "stopped")


def refuse_stale(folder: Path, names: Collection[str]) -> None:
    """Refuse to leave an earlier result's files beside a new one, which has these `names`."""
    if not (folder / "result.nc").exists():
        return
    # Beside a damaged result, any method's files may be its own.
    beside = SIDE_FILES.get(_earlier(folder).get("method", ""), chain(*SIDE_FILES.values()))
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


def print_table(table: pd.DataFrame, file: str) -> None:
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


def optional(make: Maker, wording: Callable[[str], str] = str) -> Maker:
    """Mark a file that needs more of the input than the rest do. If it lacks that, say so."""

    def attempt(path: Path) -> None:
        try:
            make(path)
        except WriteError:
            raise
        except InputError as error:
            print_notes([f"{path.name} is not written. {wording(str(error))}"])

    return attempt


def csv_makers(tables: Mapping[str, pd.DataFrame]) -> dict[str, Maker]:
    from terrazzo.io.tables.write import write_csv

    return {name: partial(write_csv, table) for name, table in tables.items()}


def write_outputs(
    folder: Path, outputs: Mapping[str, Maker], *, overwrite: bool, outdated: Collection[str] = ()
) -> None:
    """Put all of a command's files in its folder, or none."""

    def switched() -> None:
        ON_FAILURE[folder] = (
            f"The new result is written whole. The next command on {folder} puts in place any "
            "file that is not yet."
        )

    write_together(folder, outputs, overwrite=overwrite, outdated=outdated, on_switch=switched)
    ON_FAILURE[folder] = f"The new result is whole in {folder}."


def finish(
    result: xr.Dataset,
    folder: Path,
    *,
    tables: Mapping[str, pd.DataFrame],
    files: Mapping[str, Maker] | None = None,
    outdated: Collection[str] = (),
    facts: Mapping[str, str],
    printed: pd.DataFrame,
    printed_from: str = "summary.csv",
    reading: Iterable[str],
    overwrite: bool,
) -> None:
    """Write a result, its report, `tables` and other `files` as one, and say what it found.

    `printed` is a formatted table, whose rows are all in the file `printed_from`.
    """
    from terrazzo.plots.reports import report_html

    def write_report(path: Path) -> None:
        with writing(path, overwrite=False) as draft:
            draft.write_text(report_html(result, wording=with_flags), "utf-8")

    stopped = result.attrs["status"] == "stopped"
    if stopped and holds_finished_result(folder):
        print_notes([f"The finished result in {folder} is left as it was."])
        folder = _unused(folder / "stopped")
    outputs: dict[str, Maker] = {"result.nc": partial(tz.save, result), "report.html": write_report}
    outputs |= {**csv_makers(tables), **(files or {})}
    write_outputs(folder, outputs, overwrite=overwrite, outdated=outdated)

    for name, value in facts.items():
        console.print(f"{name}: {value}")
    print_table(printed, printed_from)
    for sentence in reading:
        console.print(with_flags(sentence), end="\n\n")
    console.print(result.attrs["verdict"], style="green" if result.attrs["converged"] else "yellow")
    console.print(f"Open {folder / 'report.html'}. The tables are beside it.", soft_wrap=True)
    if stopped:
        raise typer.Exit(INTERRUPTED)


def _unused(path: Path) -> Path:
    numbered = (path.with_name(f"{path.name}-{number}") for number in count(2))
    return next(choice for choice in chain([path], numbered) if not choice.exists())
