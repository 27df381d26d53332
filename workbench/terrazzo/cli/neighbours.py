"""The command that counts neighbours, in one image or many."""

from dataclasses import dataclass
from pathlib import Path

import terrazzo as tz
from terrazzo.cli.cells import PLACING, Recoding, regions_of
from terrazzo.cli.command import Flags, command
from terrazzo.cli.folder import Folder, Running
from terrazzo.cli.printing import print_notes
from terrazzo.errors import InputError, Option
from terrazzo.io.cells.settings import CellSettings, reading_setting
from terrazzo.neighbours.settings import Settings
from terrazzo.settings import REQUIRED, Declared, setting
from terrazzo.tissue.settings import Placement

_PRINTED_SKIPS = 10


@dataclass(frozen=True)
class Arguments(Declared):
    cells: list[Path] = setting(REQUIRED, "A table of one image or many, a folder, or files.")
    scheduler: str | None = setting(None, "A Dask scheduler to run on.")
    images: Path | None = reading_setting(None, "A table of each image's patient and slide.")
    slide: str | None = reading_setting(None, "The column of slides.")


@command(
    Flags(Running, defaults={"out": Path("terrazzo-neighbours")}),
    Arguments,
    Settings,
    CellSettings,
    Recoding,
    PLACING,
)
def neighbours(
    running: Running,
    arguments: Arguments,
    settings: Settings,
    reading: CellSettings,
    recoding: Recoding,
    placing: Placement,
) -> None:
    """Find which cell classes are neighbours more often than chance, and at what distance."""
    from terrazzo.io.results import notes
    from terrazzo.neighbours.wording import SIGN, facts, skipped_text, summary_text

    recode, within = recoding.mapping, regions_of(settings.within, placing)
    if placing.changed() and not (within and within.placed):
        raise InputError(
            f"{Option(min(placing.changed()))} places annotations: give them with "
            f"{Option('within')}."
        ).renamed(**PLACING.renamed)
    folder = Folder(running)
    run = tz.neighbours.start(
        arguments.cells[0] if len(arguments.cells) == 1 else arguments.cells,
        radius=settings.radius,
        within=within,
        reading=reading.changed(),
        recode=recode,
        images=arguments.images,
        slide=arguments.slide,
        exclude=[settings.within] if settings.within else [],
        allow_unmatched=reading.allow_unmatched,
        seed=settings.seed,
        threads=running.threads,
        scheduler=arguments.scheduler,
    )
    result = folder.wait(run)
    print_notes(notes(result))
    skipped = skipped_text(result).head(_PRINTED_SKIPS).to_numpy()
    print_notes(f"Skipped {name}: {reason}" for name, reason in skipped)
    folder.deliver(
        result,
        facts=facts(result),
        printed=summary_text(result),
        printed_from="overview.csv",
        findings=[
            f"{SIGN} A distance is from the first class to the second.",
            *tz.neighbours.describe(result),
        ],
    )
