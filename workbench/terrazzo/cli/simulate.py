"""The command that makes cells with a known truth."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import terrazzo as tz
from terrazzo.cli.command import Flags, command
from terrazzo.cli.folder import Folder, Writing
from terrazzo.cli.printing import console
from terrazzo.errors import InputError, Option
from terrazzo.niches.settings import MAX_K
from terrazzo.settings import Declared, seed_setting, setting
from terrazzo.tissue.settings import lattice_shape

if TYPE_CHECKING:
    import pandas as pd

_IMAGE, _COHORT = "One image with an area of interest", "A cohort with niches"
_STUDY = "A cohort with outcomes"
_TRUTHS = "true_sites.csv", "true_theta.csv", "true_niches.csv", "true_mixes.csv"
_EFFECT = -4.0  # as in the Cohort page's example


@dataclass(frozen=True)
class Common(Declared):
    classes: int | None = setting(None, "How many classes. By default 3, or 8 with niches.")
    seed: int = seed_setting()


@dataclass(frozen=True)
class Scenario(Declared):
    scenario: int = setting(1, "The area: 1 a disc, 2 four squares.", section=_IMAGE)
    positions: Literal["poisson", "cox"] = setting("poisson", "Even, or patchy.", section=_IMAGE)
    lattice: tuple[int, int] = setting(
        (50, 50),
        "Rows and columns of sites; 50x50 by default.",
        section=_IMAGE,
        parse=lattice_shape,
    )
    density: float = setting(4.0, "Mean cells in a square.", section=_IMAGE)


@dataclass(frozen=True)
class Cohort(Declared):
    niches: int | None = setting(
        None, "Make a cohort with this many niches.", section=_COHORT, within=(1, MAX_K)
    )
    images: int | None = setting(None, "How many images; 6 by default.", section=_COHORT)
    cells: int | None = setting(None, "In each image; 2,000 by default.", section=_COHORT)


@dataclass(frozen=True)
class Study(Declared):
    patients: int | None = setting(
        None,
        "Make this many patients, who live longer the more their stroma and tumour mix.",
        section=_STUDY,
    )


@command(
    Flags(Writing, defaults={"out": Path("terrazzo-simulation")}), Common, Scenario, Cohort, Study
)
def simulate(
    writing: Writing, common: Common, scenario: Scenario, cohort: Cohort, study: Study
) -> None:
    """Make an image of cells, or a cohort with niches or outcomes, and write it with its truth."""
    from terrazzo.io.tables.write import csv_bytes

    options = cohort.changed()
    if study.patients is not None:
        if idle := options | scenario.changed() | replace(common, seed=0).changed():
            raise InputError(f"{Option(min(idle))} has no effect with {Option('patients')}.")
        cells, patients = tz.cohort.simulate(
            patients=study.patients, effect=_EFFECT, seed=common.seed
        )
        tables = {"cells.csv": cells, "patients.csv": patients}
        then = "cohort {} --patients {} --time days --event died"
    elif cohort.niches is None:
        if options:
            raise InputError(f"{Option(min(options))} is for a cohort. Give {Option('niches')}.")
        tables = _image(vars(scenario) | {"classes": 3} | common.changed())
        then = "fit {} --lattice " + "x".join(map(str, scenario.lattice))
    else:
        if idle := scenario.changed():
            raise InputError(f"{Option(min(idle))} has no effect with {Option('niches')}.")
        tables, then = (
            _cohort({"k": options.pop("niches")} | options | common.changed()),
            "niches {}",
        )
    folder = Folder(writing)
    folder.claim(tables)
    if stale := [name for name in _TRUTHS if name not in tables and (folder.path / name).exists()]:
        raise InputError(
            f"{folder.path} holds the truth of another kind of simulation ({', '.join(stale)}). "
            f"Move or delete that first, or choose another folder with {Option('out')}."
        )
    folder.write_bytes({name: csv_bytes(table) for name, table in tables.items()})
    console.print(f"Wrote {len(tables['cells.csv']):,} cells and their truth. To fit them:")
    paths = folder.path / "cells.csv", folder.path / "patients.csv"
    console.print(f"  terrazzo {then.format(*paths)}", soft_wrap=True)


def _image(options: dict[str, Any]) -> dict[str, "pd.DataFrame"]:
    cells, truth = tz.potts.simulate(**options)
    sites = truth[["aoi", "spins"]].to_dataframe()
    sites["cell_class"] = truth["cell_class"].values[sites["spins"]]
    return {
        "cells.csv": cells,
        "true_sites.csv": sites[["x", "y", "cell_class", "aoi"]],
        "true_theta.csv": truth["theta"].to_dataframe().reset_index().drop(columns="pair"),
    }


def _cohort(options: dict[str, Any]) -> dict[str, "pd.DataFrame"]:
    cells, niches, mixes = tz.niches.simulate(**options)
    return {
        "cells.csv": cells,
        "true_niches.csv": cells[["image", "x", "y"]].assign(niche=niches + 1),
        "true_mixes.csv": mixes.set_axis(mixes.index + 1).rename_axis("niche").reset_index(),
    }
