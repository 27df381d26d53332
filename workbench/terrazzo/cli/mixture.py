"""The command that clusters expression profiles."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import terrazzo as tz
from terrazzo.cli import options as given
from terrazzo.cli.command import COMMANDS
from terrazzo.cli.options import modelling, reading, sampling, taken_by
from terrazzo.cli.output import (
    RESULT_FILES,
    Out,
    Overwrite,
    Seed,
    Threads,
    claim,
    finish,
    print_notes,
)
from terrazzo.errors import require_count


class Variances(StrEnum):
    MODERATED = "moderated"
    ELLIPTICAL = "elliptical"
    SPHERICAL = "spherical"
    AVERAGED = "averaged"


class Duplicates(StrEnum):
    REFUSE = "refuse"
    MEAN = "mean"
    SUM = "sum"
    SEPARATE = "separate"


def cluster(
    file: Annotated[
        Path, typer.Argument(help="A table of genes by samples, a long table or h5ad.")
    ],
    samples: Annotated[Path | None, typer.Option(help="A sheet of samples and conditions.")] = None,
    k: Annotated[int | None, typer.Option("--k", "--groups", help="Show this many groups.")] = None,
    out: Out = Path("terrazzo-out"),
    overwrite: Overwrite = False,
    gene: Annotated[str | None, reading("The column of gene ids.")] = None,
    sample: Annotated[str | None, reading("The column of sample names.")] = None,
    condition: Annotated[list[str] | None, reading("A column that replicates share.")] = None,
    value: Annotated[str | None, reading("The column, or the measure, of the values.")] = None,
    ignore: Annotated[list[str] | None, reading("A sample or column to leave out.")] = None,
    allow_unmatched: Annotated[bool, reading("Leave out samples that the sheet lacks.")] = False,
    header: Annotated[bool | None, reading("Whether the first row names the columns.")] = None,
    replicates: Annotated[bool, reading("Whether wt_1 and wt_2 are replicates.")] = True,
    duplicates: Annotated[Duplicates, reading("For rows with one gene id.")] = Duplicates.REFUSE,
    counts: Annotated[bool | None, reading("Whether to normalise and log the values.")] = None,
    min_count: Annotated[float | None, reading("A gene needs this mean count somewhere.")] = None,
    top: Annotated[int | None, reading("Keep this many of the most responsive genes.")] = None,
    scale: Annotated[bool | None, reading("Cluster by shape alone. By default, counts do.")] = None,
    layer: Annotated[str | None, reading("The AnnData layer to read instead of X.")] = None,
    decimal: given.Decimal = None,
    sheet: given.Sheet = None,
    model: Annotated[Variances, modelling("The replicates' variances.")] = Variances.MODERATED,
    min_width: Annotated[float, modelling("More gives fewer, broader clusters; try 0.3.")] = 0.0,
    components: Annotated[int | None, modelling("Fit a finite mixture of this size.")] = None,
    chains: given.Chains = 4,
    iterations: Annotated[int, sampling("Of each chain. Half are warm-up.")] = 1000,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Cluster genes by their replicated profiles, without choosing how many clusters."""
    options = dict(locals())

    from terrazzo.mixture import outputs as exports
    from terrazzo.mixture.wording import facts, notes, summary_text

    data = tz.read_expression(file, **taken_by(tz.read_expression, options))
    if k is not None:
        require_count("--k", k, 1, len(data))
    print_notes(data.attrs["notes"])
    claim(out, {*RESULT_FILES, *exports.FILES}, overwrite=overwrite)
    del options["scale"]  # the data carry that choice
    result = exports.with_groups(tz.mixture.fit(data, **taken_by(tz.mixture.fit, options)), k)
    print_notes(notes(result)[len(data.attrs["notes"]) :])
    finish(
        result,
        out,
        tables={name: make() for name, (_, make) in exports.tables(result).items()},
        facts=facts(result),
        printed=summary_text(result, k),
        reading=tz.mixture.describe(result),
        overwrite=overwrite,
    )


COMMANDS["cluster"] = cluster
