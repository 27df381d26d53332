"""A command's output folder: checked before a long run, and written whole after it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from terrazzo.cli.command import INTERRUPTED, as_flag
from terrazzo.cli.printing import console, print_notes, print_table
from terrazzo.errors import InputError, Option
from terrazzo.io.figures import CAPTIONS, FIGURES, Format, listed_figures
from terrazzo.io.files import WriteError, writing
from terrazzo.io.folders import Maker, recover, refuse_obstacles, require_writable, write_together
from terrazzo.settings import Declared, setting

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from terrazzo.outputs import File
    from terrazzo.run import Run

RESULT = "result.nc"
ON_FAILURE: dict[Path, str] = {}  # what to say of each folder, should the command fail now
_OF_EVERY_RESULT = RESULT, "report.html", "summary.csv"


@dataclass(frozen=True)
class Writing(Declared):
    out: Path = setting(Path("terrazzo-out"), "The folder to write to.")
    overwrite: bool = setting(False, "Replace files that are there.")


@dataclass(frozen=True)
class Running(Writing):
    threads: int | None = setting(None, "By default, as many as there are cores.")
    figures: Format | None = setting(
        None, "Also write the report's figures for print, in figures/."
    )


class Folder:
    """Making one finishes or undoes a write that was cut off."""

    def __init__(self, options: Writing) -> None:
        self.path, self.overwrite = options.out, options.overwrite
        self._figures = options.figures if isinstance(options, Running) else None
        if side := recover(self.path):
            kept = "Its new files are now in place" if side == "new" else "That write is undone"
            print_notes([f"An earlier command was cut off as it wrote to {self.path}. {kept}."])
        ON_FAILURE[self.path] = f"No result was written to {self.path}, and none was replaced."

    def claim(self, names: Collection[str] = _OF_EVERY_RESULT) -> None:
        """Find out before a long run, and not after it, that these files cannot be written."""
        listing = [f"{FIGURES}/{CAPTIONS}"] * bool(self._figures)
        refuse_obstacles(self.path, [*names, *listing], overwrite=self.overwrite)
        require_writable(self.path)

    def wait(self, run: Run) -> xr.Dataset:
        """Return a run's result. Its first draws tell which files it gives, so claim those."""
        from terrazzo.plots.reports import result_files

        try:
            names = list(result_files(run.first_result()))
            self.claim(names)
            self.refuse_stale(names)
        except BaseException:
            run.abandon()
            raise
        return run.wait()

    @property
    def holds_finished_result(self) -> bool:
        return bool(self._earlier().get("status", "stopped") not in ("stopped", "running"))

    def stale(self, names: Collection[str]) -> list[str]:
        """The earlier result's files that would be left beside a new one, with these `names`."""
        from terrazzo.outputs import methods_with_outputs, outputs_of

        if not (self.path / RESULT).exists():
            return []
        # Beside a damaged result, any method's files may be its own.
        known = methods_with_outputs()
        methods = [name for name in known if name == self._earlier().get("method")] or known
        beside = dict.fromkeys(chain(*(outputs_of(method).names for method in methods)))
        return [name for name in beside if name not in names and (self.path / name).exists()]

    def refuse_stale(self, names: Collection[str]) -> None:
        if stale := self.stale(names):
            raise InputError(
                f"{self.path} holds an earlier result, and this run would not update "
                f"{', '.join(stale)} beside it. Move or delete that first, or choose another "
                f"folder with {Option('out')}."
            )

    def write_bytes(self, contents: Mapping[str, bytes]) -> None:
        self._write({name: partial(_put, content) for name, content in contents.items()})

    def write(
        self,
        result: xr.Dataset,
        *,
        view: Mapping[str, Any] | None = None,
        more: Mapping[str, Maker] | None = None,
        outdated: Collection[str] = (),
    ) -> None:
        """Write a result's files and any `more` as one."""
        from terrazzo.plots.reports import result_files

        view = view or {}
        makers: dict[str, Maker] = {
            name: partial(_make, file, result.attrs.get("unit"), view.get("placing", {}))
            for name, file in result_files(result, **view).items()
        }
        # An earlier result's figures must not stay beside this one, so they are drawn again.
        earlier = listed_figures(self.path / FIGURES) if self._figures or self._earlier() else []
        if self._figures or earlier:
            makers[FIGURES] = partial(_draw, result, self._figures or earlier[0].split(".")[1])
        self._write(
            {**makers, **(more or {})}, [*outdated, *(f"{FIGURES}/{name}" for name in earlier)]
        )

    def deliver(
        self,
        result: xr.Dataset,
        *,
        view: Mapping[str, Any] | None = None,
        more: Mapping[str, Maker] | None = None,
        outdated: Collection[str] = (),
        facts: Mapping[str, str],
        printed: pd.DataFrame,
        printed_from: str = "summary.csv",
        findings: Iterable[str],
    ) -> None:
        """`write` a result, and say what it found.

        `printed` is a formatted table, whose rows are all in the file `printed_from`.
        """
        from terrazzo.io.results import is_reassuring

        stopped = result.attrs["status"] == "stopped"
        if stopped and self.holds_finished_result:
            print_notes([f"The finished result in {self.path} is left as it was."])
            choices = (self.path / ("stopped" + f"-{n}" * (n > 1)) for n in count(1))
            self.path = next(choice for choice in choices if not choice.exists())
        self.write(result, view=view, more=more, outdated=outdated)

        for name, value in facts.items():
            console.print(f"{name}: {value}")
        print_table(printed, printed_from)
        for sentence in findings:
            console.print(sentence, end="\n\n")
        colour = "green" if is_reassuring(result) else "yellow"
        console.print(result.attrs["verdict"], style=colour)
        console.print(
            f"Open {self.path / 'report.html'}. The tables are beside it.", soft_wrap=True
        )
        if stopped:
            raise typer.Exit(INTERRUPTED)

    def _write(self, makers: Mapping[str, Maker], outdated: Collection[str] = ()) -> None:
        def switched() -> None:
            ON_FAILURE[self.path] = (
                f"The new result is written whole. The next command on {self.path} puts in place "
                "any file that is not yet."
            )

        write_together(
            self.path, makers, overwrite=self.overwrite, outdated=outdated, on_switch=switched
        )
        ON_FAILURE[self.path] = f"The new result is whole in {self.path}."

    def _earlier(self) -> dict[str, Any]:
        """The attributes of the folder's result, if it has one that opens."""
        from terrazzo.io.results import attributes

        try:
            return attributes(self.path / RESULT)
        except InputError:
            return {}


def outline_request(error: InputError, unit: str | None, placing: Mapping[str, Any]) -> str:
    """Word what an outline lacks. --pixel-size would take positions of unknown unit for pixels."""
    from terrazzo.io.cells.check import UNKNOWN_UNIT

    own = unit == UNKNOWN_UNIT or "pixel_size" in placing
    return (error.renamed(pixel_size="geojson_pixel_size") if own else error).worded(as_flag)


def _make(file: File, unit: str | None, placing: Mapping[str, Any], path: Path) -> None:
    try:
        _put(file.content(), path)
    except InputError as error:
        if isinstance(error, WriteError) or not file.optional:
            raise
        print_notes([f"{path.name} is not written. {outline_request(error, unit, placing)}"])


def _draw(result: xr.Dataset, kind: Any, folder: Path) -> None:
    from terrazzo.plots.printing.files import figure_files
    from terrazzo.plots.reports import report_page

    for name, content in figure_files(report_page(result), kind).items():
        _put(content, folder / name)


def _put(content: bytes, path: Path) -> None:
    with writing(path, overwrite=False) as draft:
        draft.write_bytes(content)
