"""The options of `read_expression`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from terrazzo.io.cells.settings import TableSettings, reading_setting

Duplicates = Literal["refuse", "mean", "sum", "separate"]


@dataclass(frozen=True)
class ExpressionSettings(TableSettings):
    samples: Path | None = reading_setting(
        None, "A sheet with a row for each sample, in any order, and its condition."
    )
    gene: str | None = reading_setting(None, "The column of gene ids.", label="Gene column")
    sample: str | None = reading_setting(None, "The column of sample names.", label="Sample column")
    condition: list[str] = reading_setting(
        (), "The column, or the columns together, that replicates share.", label="Condition columns"
    )
    value: str | None = reading_setting(
        None,
        'The column of values, or the word in those to read where a sample has several: "count".',
        label="Value column",
    )
    ignore: list[str] = reading_setting(
        (), "Samples, or other columns, to leave out.", label="Samples to leave out"
    )
    allow_unmatched: bool = reading_setting(
        False, "Leave out the samples that the sheet gives no condition, however many."
    )
    header: bool | None = reading_setting(
        None, "Whether the first row names the columns, where it holds numbers.", label="First row"
    )
    replicates: bool = reading_setting(
        True,
        "Whether names such as wt_1 and wt_2 are replicates.",
        label="Find replicates in names",
    )
    duplicates: Duplicates = reading_setting(
        "refuse", "What to do with rows that share a gene id.", label="Duplicate ids"
    )
    counts: bool | None = reading_setting(
        None,
        "Whether the values are raw counts, to normalise and log. By default whole numbers and "
        "estimated counts are, if none is negative and some pass 50.",
        label="Raw counts",
    )
    min_count: float = reading_setting(
        5.0,
        "Leave out a gene whose mean normalised count is under this in every condition.",
        label="Least count",
        within=(0, 1e9),
    )
    top: int | None = reading_setting(
        None,
        "Keep this many genes: those that vary most between conditions, beyond their noise.",
        label="Most responsive genes",
        within=(2, None),
    )
    scale: bool | None = reading_setting(
        None,
        "Shift and scale each gene's profile to mean 0 and SD 1, to cluster by shape alone. By "
        "default the fit does so for counts and other unlogged abundances.",
        label="Cluster by",
    )
    layer: str | None = reading_setting(
        None, "The AnnData layer to read instead of X.", label="AnnData layer"
    )
