"""Genes by samples: what every source is first read as."""

from typing import NamedTuple

import pandas as pd

from terrazzo.errors import InputError, listing

MAX_MATRIX = 50_000_000


class Matrix(NamedTuple):
    values: pd.DataFrame  # genes by samples
    notes: list[str]
    processed: bool = False  # whether the source says that its values are not counts
    about: pd.DataFrame | None = None  # what it says of its samples, indexed by their names
    name: str = ""  # of that description, for messages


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
