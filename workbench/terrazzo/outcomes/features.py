"""What the tests of many features share. Values are (feature, row), and NaN where missing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from terrazzo_kernels.arrays import Doubles, Mask

ALPHA = 0.05
_BATCH = 1_000_000  # numbers in one array


def holm(p: pd.Series) -> pd.Series:
    """Correct p-values, so that the chance of any false finding among them is held."""
    ranked = p.dropna().sort_values()
    return (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def q_values(p: pd.Series) -> pd.Series:
    """Benjamini and Hochberg's correction, which holds the share of findings that are false."""
    ranked = p.dropna().sort_values(ascending=False)
    return (ranked * len(ranked) / np.arange(len(ranked), 0, -1)).cummin().reindex(p.index)


def batches(count: int, size: int) -> Iterator[slice]:
    """Divide features that each take `size` numbers, so that memory stays bounded."""
    step = max(_BATCH // max(size, 1), 1)
    return (slice(start, start + step) for start in range(0, count, step))


def stacked(count: int, *terms: Doubles) -> Doubles:
    """Join (feature, term, row) arrays with (term, row) ones, which hold for every feature."""
    return np.concatenate([np.broadcast_to(one, (count, *one.shape[-2:])) for one in terms], axis=1)


def spread(values: Doubles, known: Mask) -> Doubles:
    """The standard deviation of the known values along the last axis."""
    count = known.sum(axis=-1)
    mean = np.where(known, values, 0).sum(axis=-1) / np.maximum(count, 1)
    squares = np.where(known, values - mean[..., None], 0) ** 2
    return np.asarray(np.sqrt(squares.sum(axis=-1) / np.where(count > 1, count - 1, np.nan)))


def standardised(terms: Doubles, known: Mask) -> tuple[Doubles, Doubles]:
    """Centre and scale (feature, term, row) values over each feature's known rows.

    Other rows become 0. So does a term that adds nothing to those before it, as one share of two
    does: its scale, which is returned too, is NaN.
    """
    known = known[:, None]
    terms = np.where(known, terms, 0)
    largest, scale = np.abs(terms).max(axis=2, initial=0), spread(terms, known)
    scale[~(scale > 1e-10 * largest)] = np.nan
    mean = terms.sum(axis=2, keepdims=True) / np.maximum(known.sum(axis=2, keepdims=True), 1)
    terms = np.nan_to_num((terms - mean) * known / scale[..., None])
    rest = terms.copy()
    for term in range(terms.shape[1]):  # Gram and Schmidt
        length = np.linalg.norm(rest[:, term], axis=1)
        scale[length < 1e-5, term] = np.nan
        unit = (rest[:, term] / np.where(length < 1e-5, np.inf, length)[:, None])[:, None]
        rest[:, term + 1 :] -= (rest[:, term + 1 :] * unit).sum(axis=2, keepdims=True) * unit
    return terms * np.isfinite(scale)[..., None], scale


def gram(left: Doubles, right: Doubles) -> Doubles:
    """For each feature, the sums over rows of the products of two sets of terms."""
    return np.asarray(left @ right.transpose(0, 2, 1))


def padded(matrices: Doubles, unused: Mask) -> Doubles:
    """Put 1 on the diagonal for the (feature, term) that are unused, so that they invert."""
    return np.asarray(matrices + unused[..., None] * np.eye(unused.shape[1]))


def in_both(first: pd.DataFrame, second: pd.DataFrame, effect: str) -> pd.DataFrame:
    """Keep the first test's effect, but only the certainty that a second test has too.

    That is the larger p, and an interval that spans both. Effects of opposite signs give p = 1.
    """
    p = np.maximum(first["p"], second["p"])
    opposed = (first[effect] * second[effect] < 0) & pd.notna(p)
    return first.assign(
        p=np.where(opposed, 1.0, p),
        low=np.minimum(first["low"], second["low"]),
        high=np.maximum(first["high"], second["high"]),
        note=first["note"].mask(first["p"].notna() & second["p"].isna(), second["note"]),
    )


def with_remark(notes: pd.Series, where: pd.Series | Mask, remark: pd.Series | str) -> pd.Series:
    return notes.mask(where, (notes + " " + remark).str.strip())
