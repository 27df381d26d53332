"""The commands on one image: fit and demo."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import terrazzo as tz
from terrazzo.cli.cells import PLACING, OneImage, Recoding, read_image_of_cells, regions_of
from terrazzo.cli.command import Flags, command
from terrazzo.cli.folder import Folder, Running
from terrazzo.cli.printing import console, print_notes
from terrazzo.io.cells.settings import CellSettings
from terrazzo.potts.settings import Settings
from terrazzo.settings import REQUIRED, Declared, setting
from terrazzo.tissue.settings import Placement

if TYPE_CHECKING:
    import pandas as pd

_FOR_DEVELOPERS = "tau_radius", "auxiliary_sweeps"


@dataclass(frozen=True)
class Arguments(Declared):
    file: Path = setting(REQUIRED, "A table of cells: x, y and class.")


@command(
    Flags(Running, without=["threads"], defaults={"out": Path("terrazzo-demo")}),
    Flags(Settings, without=set(Settings.declared()) - {"iterations", "seed"}),
)
def demo(running: Running, settings: Settings) -> None:
    """Fit the bundled cervix biopsy, and write its report."""
    cells = tz.examples.cervix_biopsy()
    print_notes(cells.attrs["notes"])
    _fit(cells, running, settings, Placement())


@command(
    Arguments,
    Running,
    OneImage,
    CellSettings,
    Recoding,
    PLACING,
    Flags(Settings, without=_FOR_DEVELOPERS),
)
def fit(
    arguments: Arguments,
    running: Running,
    one: OneImage,
    reading: CellSettings,
    recoding: Recoding,
    placing: Placement,
    settings: Settings,
) -> None:
    """Learn which cell classes mix in one image, and where."""
    within = regions_of(settings.within, placing)
    cells = read_image_of_cells(
        arguments.file, reading, one, recoding, within.column if within else None
    )
    _fit(cells, running, settings, placing, within=within)


def _fit(
    cells: "pd.DataFrame", running: Running, settings: Settings, placing: Placement, **given: Any
) -> None:
    from terrazzo.io.results import image_fact
    from terrazzo.potts.slides import SLIDE_CELLS
    from terrazzo.potts.wording import SIGN, facts, summary_text

    options: dict[str, Any] = settings.changed() | {"threads": running.threads} | given
    folder = Folder(running)
    folder.claim()
    if len(cells) >= SLIDE_CELLS:
        console.print(f"{tz.potts.estimate(cells, **options)} Ctrl-C keeps the draws so far.")
    result = folder.wait(tz.potts.start(cells, **options))
    folder.deliver(
        result,
        view={"placing": placing.changed()},
        facts=image_fact(result) | facts(result),
        printed=summary_text(tz.potts.summary(result), result.attrs["unit"]),
        findings=[SIGN, *tz.potts.describe(result)],
    )
