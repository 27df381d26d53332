"""The command that finds niches, labels new images with them, or writes a result out anew."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import terrazzo as tz
from terrazzo.cli.cells import PLACING, Recoding
from terrazzo.cli.command import Flags, command
from terrazzo.cli.folder import ON_FAILURE, RESULT, Folder, Running, outline_request
from terrazzo.cli.printing import print_notes
from terrazzo.errors import InputError, Option
from terrazzo.io.cells.settings import CellSettings, reading_setting
from terrazzo.niches.settings import Settings
from terrazzo.settings import REQUIRED, Declared, setting
from terrazzo.tissue.settings import Placement

if TYPE_CHECKING:
    import xarray as xr

_PRINTED_SKIPS = 10
_SHOWING = "Showing the result"


@dataclass(frozen=True)
class Arguments(Declared):
    cells: list[Path] = setting(
        REQUIRED, "One image, a table of many, files or a folder; or a result.nc to write anew."
    )
    assign: Path | None = setting(None, "A saved result, whose niches are to label these cells.")
    scheduler: str | None = setting(None, "A Dask scheduler on which to label the images.")
    images: Path | None = reading_setting(None, "A table of each image's patient and slide.")
    slide: str | None = reading_setting(None, "The column of slides.")


@dataclass(frozen=True)
class Showing(Declared):
    """What needs no new fit. Each applies to what the one before it gives."""

    level: int | None = setting(
        None, "Show this many niches, merged or split.", section=_SHOWING, within=(1, None)
    )
    rename: list[str] | None = setting(
        None, "OLD=NEW renames a niche. Repeat it for each.", section=_SHOWING
    )
    margin: list[str] | None = setting(
        None,
        "Give each cell's distance to this niche's edge. Repeat it to take several as one.",
        section=_SHOWING,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if faulty := [rule for rule in self.rename or () if "=" not in rule.strip()[1:-1]]:
            raise InputError(f"{Option('rename')} takes OLD=NEW, not {faulty[0]!r}.")

    def applied(self, found: "xr.Dataset") -> "xr.Dataset":
        from terrazzo.niches.shapes import find_niches

        if self.level is not None:
            try:
                found = tz.niches.at_level(found, self.level)
            except InputError as error:
                raise error.renamed(k="level") from None
        if self.rename:
            names = list(map(str, found["niche"].values))
            changes: dict[str, str] = {}
            for old, new in (_old_and_new(rule, names) for rule in self.rename):
                if changes.setdefault(old, new) != new:
                    raise InputError(f"{Option('rename')} changes {old!r} in two ways. Keep one.")
            found = tz.niches.rename(found, changes)
        if self.margin:
            find_niches(found, self.margin)
        return found


@command(
    Flags(Running, defaults={"out": Path("terrazzo-niches")}),
    Arguments,
    Settings,
    Showing,
    CellSettings,
    Recoding,
    PLACING,
)
def niches(
    running: Running,
    arguments: Arguments,
    settings: Settings,
    showing: Showing,
    reading: CellSettings,
    recoding: Recoding,
    placing: Placement,
) -> None:
    """Find the kinds of tissue that recur in one image or many, and where they lie."""
    folder = Folder(running)
    outdated = _claim(folder, arguments.cells)
    sourcing = {"reading": reading.changed(), "recode": recoding.mapping, "slide": arguments.slide}
    if len(arguments.cells) == 1 and arguments.cells[0].suffix.lower() == ".nc":
        given = settings.changed() | reading.changed() | recoding.changed() | arguments.changed()
        _refuse_idle(set(given) - {"cells"}, "A saved result is not fitted again")
        found = showing.applied(_opened(arguments.cells[0]))
        _deliver(found, folder, outdated, showing, placing)
        return

    found = _found(arguments, settings, sourcing, running.threads)
    if found.attrs["status"] == "stopped":
        _deliver(found, folder, outdated, Showing(), placing)
    try:
        shown = showing.applied(found)
    except InputError:
        # The names are not known before the fit, which a wrong one must not cost.
        _deliver(found, folder, outdated, Showing(), placing)
        ON_FAILURE[folder.path] = (
            f"The result is written without these changes. To make them with no new fit, give "
            f"{folder.path / RESULT} in place of the cells, and add --overwrite."
        )
        raise
    _deliver(shown, folder, outdated, showing, placing)


def _found(
    arguments: Arguments, settings: Settings, sourcing: dict[str, Any], threads: int | None
) -> "xr.Dataset":
    from terrazzo.niches.exports import has_unread_ids, keeping_ids
    from terrazzo.tissue.sources import Source

    cells = arguments.cells[0] if len(arguments.cells) == 1 else arguments.cells
    options: dict[str, Any] = {"images": arguments.images, "scheduler": arguments.scheduler}
    options |= {"threads": threads, **sourcing, **settings.changed()}
    if arguments.assign is None:
        found = tz.niches.fit(cells, **options)
    else:
        _refuse_idle(set(settings.changed()) - {"seed"}, "The saved result settles the niches")
        found = tz.niches.assign(_opened(arguments.assign), cells, **options)
    if has_unread_ids(found):
        found = keeping_ids(found, Source(cells, sourcing["reading"], exclude=[arguments.images]))
    return found


def _opened(path: Path) -> "xr.Dataset":
    from terrazzo.io.results import require_method

    require_method(found := tz.load(path), "niches")
    return found


def _refuse_idle(options: set[str], why: str) -> None:
    if options:
        raise InputError(
            f"{why}, so leave out {Option(min(options))}. {Option('level')} shows more or fewer."
        )


def _old_and_new(rule: str, names: list[str]) -> tuple[str, str]:
    """Either name may hold an equals sign."""
    cuts = [(rule[:at].strip(), rule[at + 1 :]) for at, sign in enumerate(rule) if sign == "="]
    return next((cut for cut in cuts if cut[0] in names), cuts[0])


def _claim(folder: Folder, inputs: list[Path]) -> list[str]:
    """Check the folder before the run. Return the outlines of the result that it holds."""
    from contextlib import suppress

    from terrazzo.niches.exports import outline_names
    from terrazzo.niches.outputs import OUTLINES, outputs

    if any(folder.path.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise InputError(
            f"The results would mix with the cells. Choose another folder with {Option('out')}."
        )
    there = [f"{OUTLINES}/{path.name}" for path in folder.path.glob(f"{OUTLINES}/*.geojson")]
    files = [RESULT, "report.html", *(name for name in outputs.names if name != OUTLINES)]
    folder.claim([*files, *there, f"{OUTLINES}/image.geojson"])
    folder.refuse_stale([*files, OUTLINES])
    if there:
        with suppress(InputError):
            return [f"{OUTLINES}/{name}" for name in outline_names(_opened(folder.path / RESULT))]
    return []


def _deliver(
    found: "xr.Dataset", folder: Folder, outdated: list[str], showing: Showing, placing: Placement
) -> None:
    from terrazzo.io.results import notes
    from terrazzo.niches import wording
    from terrazzo.niches.exports import outline_files
    from terrazzo.niches.outputs import OUTLINES
    from terrazzo.niches.shapes import Geometry

    geometry = Geometry(found)

    def write_outlines(path: Path) -> None:
        try:
            files = outline_files(geometry, placing.changed())
        except InputError as error:
            request = outline_request(error, found.attrs["unit"], placing.changed())
            again = f"No new fit is needed: give {RESULT} in place of the cells."
            print_notes([f"The outlines are not written. {request} {again}"])
            return
        path.mkdir()
        for name, content in files:
            (path / name).write_bytes(content)

    skipped = [f"Skipped {name}: {why}" for name, why in wording.skipped_text(found).to_numpy()]
    print_notes([*notes(found), *skipped[:_PRINTED_SKIPS]])
    folder.deliver(
        found,
        view={"geometry": geometry, "margin": showing.margin or ()},
        more={OUTLINES: write_outlines},
        outdated=outdated,
        facts=wording.facts(found),
        printed=wording.niche_text(found).drop(columns="Flag", errors="ignore"),
        printed_from="niches.csv",
        findings=wording.describe(found),
    )
