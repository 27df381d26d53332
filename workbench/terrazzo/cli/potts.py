"""The commands on one image: fit, demo and simulate."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import terrazzo as tz
from terrazzo.cli.cells import PLACING, OneImage, Recoding, read_image_of_cells
from terrazzo.cli.command import Flags, command
from terrazzo.cli.folder import Folder, Running, Writing
from terrazzo.cli.printing import console, print_notes
from terrazzo.io.cells.settings import CellSettings
from terrazzo.potts.settings import Settings
from terrazzo.settings import REQUIRED, Declared, seed_setting, setting
from terrazzo.tissue.settings import Placement, lattice_shape

if TYPE_CHECKING:
    import pandas as pd

_FOR_DEVELOPERS = "tau_radius", "auxiliary_sweeps"


@dataclass(frozen=True)
class Arguments(Declared):
    file: Path = setting(REQUIRED, "A table of cells: x, y and class.")


@dataclass(frozen=True)
class Scenario(Declared):
    scenario: int = setting(1, "The area: 1 a disc, 2 four squares.")
    classes: int = setting(3, "How many classes.")
    positions: Literal["poisson", "cox"] = setting("poisson", "Even, or patchy.")
    lattice: tuple[int, int] = setting(
        (50, 50), "Rows and columns of sites; 50x50 by default.", parse=lattice_shape
    )
    density: float = setting(4.0, "Mean cells in a square.")
    seed: int = seed_setting()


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
    cells = read_image_of_cells(arguments.file, reading, one, recoding)
    _fit(cells, running, settings, placing)


@command(Flags(Writing, defaults={"out": Path("terrazzo-simulation")}), Scenario)
def simulate(writing: Writing, scenario: Scenario) -> None:
    """Draw an image of cells from the model, and write it with its truth."""
    from terrazzo.io.tables.write import csv_bytes

    cells, truth = tz.potts.simulate(**vars(scenario))
    sites = truth[["aoi", "spins"]].to_dataframe()
    sites["cell_class"] = truth["cell_class"].values[sites["spins"]]
    tables = {
        "cells.csv": cells,
        "true_sites.csv": sites[["x", "y", "cell_class", "aoi"]],
        "true_theta.csv": truth["theta"].to_dataframe().reset_index().drop(columns="pair"),
    }
    folder = Folder(writing)
    folder.claim(tables)
    folder.write_bytes({name: csv_bytes(table) for name, table in tables.items()})
    console.print(f"Wrote {len(cells):,} cells and their truth. To fit them on the same lattice:")
    lattice = "x".join(map(str, scenario.lattice))
    console.print(f"  terrazzo fit {folder.path / 'cells.csv'} --lattice {lattice}", soft_wrap=True)


def _fit(cells: "pd.DataFrame", running: Running, settings: Settings, placing: Placement) -> None:
    from terrazzo.potts.slides import SLIDE_CELLS
    from terrazzo.potts.wording import SIGN, facts, summary_text

    options: dict[str, Any] = settings.changed() | {"threads": running.threads}
    folder = Folder(running)
    folder.claim()
    if len(cells) >= SLIDE_CELLS:
        console.print(f"{tz.potts.estimate(cells, **options)} Ctrl-C keeps the draws so far.")
    result = folder.wait(tz.potts.start(cells, **options))
    folder.deliver(
        result,
        view={"cells": cells, "placing": placing.changed()},
        facts=facts(result),
        printed=summary_text(tz.potts.summary(result)),
        findings=[SIGN, *tz.potts.describe(result)],
    )
