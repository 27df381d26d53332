"""Recognise and normalise counts, and rank genes. Tables here are genes by samples."""

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing

_LEAST_TOP_COUNT = 50  # smaller whole numbers are more likely scores
_FEWEST_REFERENCE_GENES = 10
_COMPARED_COUNTS = 50
_LEAST_LIBRARY = 3e6  # a sample's TPM add up to a million, and its FPKM to about that
_UNLOGGED = 1000  # no logarithm of a measurement is this large
_MOST_UNEVEN = 1.3  # the ratio of size factors among samples that are already normalised


def looks_like_counts(values: np.ndarray) -> bool:
    """Recognise counts, and the estimates of salmon, kallisto, RSEM and tximport."""
    known = values[np.isfinite(values)]
    if not known.size or known.min() < 0 or known.max() <= _LEAST_TOP_COUNT:
        return False
    if (known % 1 == 0).all():
        return True
    # An estimate is whole where no read is shared between genes. Of other values written with one
    # decimal a tenth are whole, and large ones may have lost their decimals.
    positive = known[known > 0]
    limit = next((limit for limit in (100, 1000) if (positive < limit).sum() >= 10), np.inf)
    small = positive[positive < limit]
    whole = np.abs(small - small.round()) < 1e-6
    if whole.mean() > 0.2 + 1 / np.sqrt(len(small)) and known.max() > 100:
        return True
    # Estimates scaled by length are never whole. Unlike intensities they have zeros, and unlike
    # rates they add up to a library.
    return bool((known == 0).mean() > 0.01 and np.median(np.nansum(values, 0)) > _LEAST_LIBRARY)


def looks_like_log_counts(values: np.ndarray) -> bool:
    """Recognise what `log_counts` returns: unlogged, a sample's values are whole steps apart."""
    lowest = np.unique(values[:, 0][values[:, 0] > 0])[:_COMPARED_COUNTS]
    if (values < 0).any() or len(lowest) < 10 or lowest[-1] > 40 or not (lowest % 1).any():
        return False
    unlogged = 2**lowest - 1
    steps = np.diff(unlogged).min() / np.arange(1, 200)
    multiples = unlogged / steps[:, None]
    exact = (np.abs(multiples - multiples.round()) < 1e-4).all(axis=1)
    return bool((exact & (steps > 1e-3)).any())


def is_unlogged(values: np.ndarray) -> bool:
    """Recognise abundances such as TPM and intensities, whose levels dwarf their changes."""
    return bool(not (values < 0).any() and (values > _UNLOGGED).any())


def require_no_thousands(frame: pd.DataFrame) -> None:
    """Ask about counts in which a gene's 987 stands beside its 1.013."""
    if not _LEAST_TOP_COUNT < frame.max().max() < 1000:
        return
    whole = frame % 1 == 0
    ratios = (frame.where(whole).max(axis=1) / frame.mask(whole).min(axis=1)).dropna()
    if len(ratios) and ratios.median() > 100 and frame.mask(whole).min().min() > 1:
        raise InputError(
            f"The values of {listing(ratios.index, 3)} seem to have points that set off thousands. "
            f"If so, give {Option('decimal', ',')}, or else {Option('decimal', '.')}."
        )


def require_even_depth(frame: pd.DataFrame) -> None:
    """Ask about abundances that may be counts, if the answer would change the profiles."""
    totals = frame.sum()
    if len(frame) < _FEWEST_REFERENCE_GENES or frame.lt(0).any(axis=None) or totals.eq(0).any():
        return
    if frame.max().max() <= 100 or totals.max() < 1.01 * totals.min():  # logs or percents; TPM
        return
    factors, _ = _size_factors(frame)
    if (ratio := factors.max() / factors.min()) > _MOST_UNEVEN:
        raise InputError(
            f"The values are not whole, but those of {factors.idxmax()!r} are {ratio:.1f} times "
            f"those of {factors.idxmin()!r}, as if it was sequenced more deeply. For estimated "
            f"counts or raw intensities, give {Option('counts', True)}, which normalises and logs "
            f"them. To use them as they are, give {Option('counts', False)}."
        )


def _size_factors(frame: pd.DataFrame) -> tuple[pd.Series, str]:
    reference = frame[~frame.eq(0).any(axis=1)]
    if reference.count().min() >= _FEWEST_REFERENCE_GENES:
        logs, method = reference.apply(np.log), "median of ratios"
        sizes = logs.sub(logs.mean(axis=1), axis=0).median()
    else:
        sizes, method = frame.mean().apply(np.log), "total count"
    return (sizes - sizes.mean()).apply(np.exp), method


def log_counts(frame: pd.DataFrame, notes: list[str], way_out: str) -> pd.DataFrame:
    """Return log2(1 + count / size factor), with the median ratios of Anders and Huber (2010)."""
    if (negative := frame.lt(0).any(axis=1)).any():
        raise InputError(
            f"Counts cannot be negative, as they are for {listing(frame.index[negative])}."
        )
    if (empty := frame.sum().eq(0)).any():
        raise InputError(
            f"These samples have no counts at all: {listing(frame.columns[empty])}. Leave them "
            f"out with {Option('ignore')}."
        )
    factors, method = _size_factors(frame)
    notes.append(
        f"The values are taken as raw counts: divided by size factors ({method}, "
        f"{factors.min():.2f} to {factors.max():.2f}), then log2(1 + count). To use them as they "
        f"are, {way_out}."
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
