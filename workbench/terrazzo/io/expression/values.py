"""Normalise counts, and rank genes. Tables here are genes by samples."""

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing

_LEAST_TOP_COUNT = 50  # smaller whole numbers are more likely scores
_FEWEST_REFERENCE_GENES = 10


def looks_like_counts(frame: pd.DataFrame) -> bool:
    values = frame.fillna(0).to_numpy()
    return bool(values.min() >= 0 and values.max() > _LEAST_TOP_COUNT and (values % 1 == 0).all())


def log_counts(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return log2(1 + count / size factor), with the median ratios of Anders and Huber (2010)."""
    if (negative := frame.lt(0).any(axis=1)).any():
        raise InputError(
            f"Counts cannot be negative, as they are for {listing(frame.index[negative])}."
        )
    if (empty := frame.sum().eq(0)).any():
        raise InputError(
            f"These samples have no counts at all: {listing(frame.columns[empty])}. Leave them "
            "out with ignore=."
        )
    reference = frame[~frame.eq(0).any(axis=1)]
    if reference.count().min() >= _FEWEST_REFERENCE_GENES:
        logs, method = reference.apply(np.log), "median of ratios"
        sizes = logs.sub(logs.mean(axis=1), axis=0).median()
    else:
        sizes, method = frame.mean().apply(np.log), "total count"
    factors = (sizes - sizes.mean()).apply(np.exp)
    notes.append(
        f"The values are taken as raw counts: divided by size factors ({method}, "
        f"{factors.min():.2f} to {factors.max():.2f}), then log2(1 + count). To use them as they "
        "are, turn off the counts option."
    )
    logged: pd.DataFrame = (frame / factors + 1).apply(np.log2)
    return logged


def responsiveness(frame: pd.DataFrame, conditions: pd.Series) -> pd.Series:
    """The variance of a gene's condition means, less the part that noise explains."""
    groups = frame.T.groupby(conditions)
    noise = (
        groups.var().mean().fillna(0) * (1 / groups.count().where(lambda count: count > 0)).mean()
    )
    return groups.mean().var().fillna(0) - noise
