"""Genes by samples: what every source is first read as."""

from typing import NamedTuple

import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.expression.samples import (
    Columns,
    Sheet,
    condition_columns,
)
from terrazzo.io.tables.columns import (
    distinct_names,
)

MAX_MATRIX = 50_000_000
OWN_NAMES = "(sample)"


class Matrix(NamedTuple):
    values: pd.DataFrame  # genes by samples
    conditions: pd.Series | None  # by sample, if the source itself has them
    notes: list[str]
    processed: bool = False  # whether the source says that its values are not counts


def described_conditions(
    name: str, about: pd.DataFrame, columns: Columns, notes: list[str]
) -> pd.Series | None:
    """Return conditions from what a source says of its own samples, which index `about`."""
    if not condition_columns(distinct_names(about.columns), columns.condition):
        if len(about.columns):
            notes.append(f"For condition=, the samples are described by {listing(about.columns)}.")
        return None
    rows = about.reset_index(drop=True).assign(**{OWN_NAMES: about.index})
    sheet = Sheet(rows, columns._replace(sample=OWN_NAMES), name)
    return sheet.conditions(list(about.index.unique()), notes)


def known_samples(ignored: list[str], samples: pd.Series | pd.Index) -> list[str]:
    if unknown := set(ignored) - set(samples):
        raise InputError(
            f"There is no sample {listing(unknown)} to ignore. There are "
            f"{listing(samples.unique())}."
        )
    return ignored


def require_modest(n_genes: int, n_samples: int) -> None:
    if n_genes * n_samples > MAX_MATRIX:
        raise InputError(
            f"{n_genes:,} genes in {n_samples:,} samples are past the limit of {MAX_MATRIX:,} "
            "values. Add up single cells by sample first."
        )
