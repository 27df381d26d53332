"""The commands on one image: fit, demo and simulate."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import terrazzo as tz
from terrazzo.cli import options as given
from terrazzo.cli.options import lattice_shape, modelling, one_image, sampling, taken_by
from terrazzo.cli.output import (
    RESULT_FILES,
    Out,
    Overwrite,
    Seed,
    Threads,
    claim,
    console,
    csv_makers,
    finish,
    optional,
    print_notes,
    write_outputs,
)

if TYPE_CHECKING:
    import pandas as pd

_GEOJSON = "aoi.geojson"


class Positions(StrEnum):
    POISSON = "poisson"
    COX = "cox"


def fit(
    file: Annotated[Path, typer.Argument(help="A table of cells: x, y and class.")],
    out: Out = Path("terrazzo-out"),
    overwrite: Overwrite = False,
    only: Annotated[str | None, given.reading("The one image to fit, of several.")] = None,
    x: given.X = None,
    y: given.Y = None,
    cell_class: given.CellClass = None,
    image: given.Image = None,
    patient: given.Patient = None,
    cell_id: given.CellId = None,
    pixel_size: given.PixelSize = None,
    y_down: given.YDown = None,
    labels: given.Labels = None,
    label_id: given.LabelId = None,
    markers: given.Markers = None,
    negative: given.Negative = None,
    decimal: given.Decimal = None,
    sheet: given.Sheet = None,
    allow_unmatched: given.AllowUnmatched = False,
    origin: given.Origin = None,
    image_height: given.ImageHeight = None,
    magnification: given.Magnification = None,
    geojson_pixel_size: given.GeojsonPixelSize = None,
    model: given.Model = given.ModelName.DEFAULT,
    regions: Annotated[int, modelling("2 to look for an area of interest; 1 for one θ.")] = 2,
    spacing: given.Spacing = None,
    lattice: given.LatticeText = None,
    aoi_share: Annotated[float | None, modelling("The area's expected share, up to 0.4.")] = None,
    e: Annotated[float | None, modelling("A lone site's prior log-odds of the area.")] = None,
    f: Annotated[float | None, modelling("What each neighbour in the area adds to e.")] = None,
    d: Annotated[float | None, modelling("Published model: fix d.")] = None,
    tau: Annotated[float | None, modelling("Published model: the distance decay τ.")] = None,
    chains: given.Chains = 4,
    iterations: given.Iterations = None,
    max_iterations: Annotated[int | None, sampling("The cap on a run to convergence.")] = None,
    target_ess: Annotated[float | None, sampling("The effective samples to reach.")] = None,
    target_r_hat: Annotated[float | None, sampling("The R-hat to reach.")] = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Learn which cell classes mix in one image, and where."""
    options = locals() | {"lattice": lattice_shape(lattice)}
    placing = given.placement(options)
    cells = tz.read_cells(file, **taken_by(tz.read_cells, options))
    _fit(one_image(cells, only), out, overwrite, taken_by(tz.potts.fit, options), placing)


def demo(
    out: Out = Path("terrazzo-demo"),
    overwrite: Overwrite = False,
    iterations: given.Iterations = None,
    seed: Seed = 0,
) -> None:
    """Fit the bundled cervix biopsy, and write its report."""
    _fit(tz.examples.cervix_biopsy(), out, overwrite, {"iterations": iterations, "seed": seed}, {})


def simulate(
    out: Out = Path("terrazzo-simulation"),
    overwrite: Overwrite = False,
    scenario: Annotated[int, typer.Option(help="The area: 1 a disc, 2 four squares.")] = 1,
    classes: Annotated[int, typer.Option(help="How many classes.")] = 3,
    positions: Annotated[Positions, typer.Option(help="Even, or patchy.")] = Positions.POISSON,
    lattice: Annotated[str, typer.Option(help="Rows and columns of sites.")] = "50x50",
    density: Annotated[float, typer.Option(help="Mean cells in a square.")] = 4.0,
    seed: Seed = 0,
) -> None:
    """Draw an image of cells from the model, and write it with its truth."""
    options = locals() | {"lattice": lattice_shape(lattice)}
    cells, truth = tz.potts.simulate(**taken_by(tz.potts.simulate, options))
    sites = truth[["aoi", "spins"]].to_dataframe()
    sites["cell_class"] = truth["cell_class"].values[sites["spins"]]
    theta = truth["theta"].to_dataframe().reset_index().drop(columns="pair")
    tables = {
        "cells.csv": cells,
        "true_sites.csv": sites[["x", "y", "cell_class", "aoi"]],
        "true_theta.csv": theta,
    }
    claim(out, tables, overwrite=overwrite)
    write_outputs(out, csv_makers(tables), overwrite=overwrite)
    console.print(f"Wrote {len(cells):,} cells and their truth. To fit them on the same lattice:")
    console.print(f"  terrazzo fit {out / 'cells.csv'} --lattice {lattice}", soft_wrap=True)


def _fit(
    cells: "pd.DataFrame",
    out: Path,
    overwrite: bool,
    options: dict[str, Any],
    placing: dict[str, Any],
) -> None:
    from terrazzo import potts
    from terrazzo.potts.exports import labelled_cells
    from terrazzo.potts.reading import SIGN, facts, summary_text
    from terrazzo.potts.slides import SLIDE_CELLS

    print_notes(cells.attrs["notes"])
    shapes = [] if options.get("regions") == 1 else [_GEOJSON]
    claim(out, [*RESULT_FILES, "cell_aoi.csv", *shapes], overwrite=overwrite)
    if len(cells) >= SLIDE_CELLS:
        console.print(f"{potts.estimate(cells, **options)} Ctrl-C keeps the draws so far.")
    result = potts.fit(cells, **options)
    wording = partial(given.placement_wording, unit=result.attrs["unit"], placing=placing)
    outline = optional(partial(potts.save_geojson, result, **placing), wording)
    summary = potts.summary(result)
    finish(
        result,
        out,
        tables={"summary.csv": summary, "cell_aoi.csv": labelled_cells(result, cells)},
        files=dict.fromkeys(shapes, outline),
        facts=facts(result),
        printed=summary_text(summary),
        reading=[SIGN, *potts.describe(result)],
        overwrite=overwrite,
    )


COMMANDS = demo, fit, simulate
