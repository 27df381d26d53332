"""Read a table of genes and a sample sheet as replicated profiles."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, listing, require_count, require_number
from terrazzo.io.content import file_names
from terrazzo.io.expression.layouts import read_matrix
from terrazzo.io.expression.names import conditions_from_names
from terrazzo.io.expression.samples import Columns, Sheet
from terrazzo.io.expression.values import (
    is_unlogged,
    log_counts,
    looks_like_counts,
    require_even_depth,
    require_no_thousands,
    responsiveness,
)
from terrazzo.io.expression.wide import TALLIES
from terrazzo.io.tables.table import TableSource

Duplicates = Literal["refuse", "mean", "sum", "separate"]

MAX_VALUES = 50_000_000  # genes times conditions times the most replicates
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]00:00:00)?|\d\d?-(Mar|Sep|Oct|Dec)")


def read_expression(
    source: TableSource,
    *,
    samples: TableSource | None = None,
    gene: str | None = None,
    sample: str | None = None,
    condition: str | Sequence[str] | None = None,
    value: str | None = None,
    ignore: str | Sequence[str] = (),
    allow_unmatched: bool = False,
    header: bool | None = None,
    replicates: bool = True,
    duplicates: Duplicates = "refuse",
    counts: bool | None = None,
    min_count: float = 5.0,
    top: int | None = None,
    scale: bool | None = None,
    layer: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> xr.DataArray:
    """Read a wide or long table from a file, an Upload or a DataFrame, or samples from AnnData.

    Args:
        samples: A sample sheet: a row for each sample, in any order, with its condition. Without
            one, conditions come from a long table's column, AnnData's obs, or the samples' names.
        gene, sample, value: Column names, where the guess fails or is wrong. In a wide table
            with several columns for each sample, `value` is the word in those to read: "count".
        condition: The column, or the columns together, whose value replicates have in common.
        ignore: Samples, or other columns, to leave out.
        allow_unmatched: Leave out the samples that the sheet gives no condition, however many.
        header: Whether the first row names the columns, where it holds numbers.
        replicates: False if names such as `wt_1` and `wt_2` are conditions, not replicates.
        duplicates: What to do with rows that share a gene id: "refuse", "mean", "sum", or keep
            them "separate".
        counts: Whether the values are raw counts, to normalise and log. By default whole
            numbers and estimated counts are, if none is negative and some pass 50.
        min_count: Leave out a gene whose mean normalised count is under this in every condition.
        top: Keep this many genes: those that vary most between conditions, beyond their noise.
        scale: Shift and scale each gene's profile to mean 0 and SD 1, to cluster by shape alone.
            By default `mixture.fit` does so for counts and other unlogged abundances. False has
            it keep their levels.
        layer: The AnnData layer to read instead of X.
        decimal: "." or ",", where the numbers leave it open.
        sheet: The sheet of a workbook, where several could be the table.

    Returns:
        Values by (gene, condition, replicate), with NaN where missing. `attrs["notes"]` says what
        was done, `attrs["quantity"]` what the values are, and `attrs["level"]` whether the genes'
        levels are "kept", "removed" or "to be removed" by the fit.
    """
    if top is not None:
        require_count("top", top, 2)
    require_number("min_count", min_count, 0, 1e9)
    columns = Columns(gene, sample, _several(condition), value, _several(ignore), allow_unmatched)
    listed = None if samples is None else Sheet(samples, columns)
    matrix = read_matrix(
        source, columns, listed, header=header, layer=layer, decimal=decimal, sheet=sheet
    )
    frame, notes = matrix.values, matrix.notes
    if listed is not None:
        conditions = listed.conditions(list(frame.columns), notes)
    elif matrix.conditions is not None:
        conditions = matrix.conditions
    else:
        conditions = conditions_from_names(list(frame.columns), replicates, notes)
    empty = frame.columns[frame.isna().all()]
    if len(empty):
        notes.append(f"Samples with no value are left out: {listing(empty)}.")
    conditions = conditions.drop(empty, errors="ignore")
    frame = frame[conditions.index]
    if frame.empty:
        raise InputError("No sample has both values and a condition.")

    tallies = np.array([bool(TALLIES.fullmatch(name)) for name in frame.index])
    frame = _without(frame, tallies, "that count unassigned reads", notes)
    if dates := [name for name in frame.index if _DATE.fullmatch(name)]:
        notes.append(
            f"Some gene ids look like dates ({len(dates):,}): {listing(dates, 5)}. Spreadsheets "
            "do that to names such as MARCH1 and SEPT2."
        )
    if decimal is None:
        require_no_thousands(frame)
    guessed = counts is None
    if counts is None:
        whole = (frame.fillna(0) % 1 == 0).all(axis=None)
        counts = bool(whole or not matrix.processed) and looks_like_counts(frame.to_numpy())
        if not (counts or matrix.processed):
            require_even_depth(frame)
    abundances = counts or (guessed and is_unlogged(frame.to_numpy()))
    frame = _one_row_a_gene(frame, duplicates, notes)
    frame = _without(frame, frame.isna().all(axis=1), "with no value", notes)
    frame = _without(
        frame,
        (frame.min(axis=1) == frame.max(axis=1)) & (frame.shape[1] > 1),
        "that are constant",
        notes,
    )
    if counts:
        frame = log_counts(frame, notes)
        highest = (2**frame - 1).T.groupby(conditions).mean().max()
        reason = f"with a mean count under {min_count:g} in every condition"
        frame = _without(frame, highest < min_count, reason, notes)
    elif is_unlogged(frame.to_numpy()):
        notes.append("The values are used as they are. The counts option normalises and logs them.")
    if top is not None and top < len(frame):
        notes.append(f"The {top:,} most responsive of {len(frame):,} genes are kept.")
        frame = frame[
            frame.index.isin(responsiveness(frame, conditions).sort_index().nlargest(top).index)
        ]
    quantity = "log2 normalised count" if counts else "expression"
    if scale:
        frame, quantity = _scaled(frame, conditions, notes), f"scaled {quantity}"
    level = "removed" if scale else "to be removed" if abundances and scale is None else "kept"
    files = file_names(source, samples)
    attrs = {"quantity": quantity, "level": level, "notes": notes, "files": files}
    return _stack(frame, conditions, notes).assign_attrs(attrs)


def _several(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _without(
    frame: pd.DataFrame, unwanted: pd.Series | np.ndarray, which: str, notes: list[str]
) -> pd.DataFrame:
    names = frame.index[np.asarray(unwanted)]
    if len(names) == len(frame):
        raise InputError(f"The table has only rows {which}, such as {listing(names, 3)}.")
    if len(names):
        notes.append(f"Rows {which} are left out ({len(names):,}): {listing(names, 5)}.")
    return frame[~np.asarray(unwanted)]


def _one_row_a_gene(frame: pd.DataFrame, rule: Duplicates, notes: list[str]) -> pd.DataFrame:
    done = {"mean": "averaged", "sum": "added up", "separate": "numbered"}
    if rule != "refuse" and rule not in done:
        raise InputError(f"duplicates must be 'refuse', {listing(done)}, not {rule!r}.")
    repeated = frame.index[frame.index.duplicated()].unique()
    if repeated.empty:
        return frame
    if rule == "refuse":
        raise InputError(
            f"Some gene ids have several rows ({len(repeated):,}): {listing(repeated)}. Name "
            "another column with gene=, or use duplicates='mean', duplicates='sum' or "
            "duplicates='separate'."
        )
    notes.append(
        f"Rows that share an id are {done[rule]} ({len(repeated):,} ids): {listing(repeated, 5)}."
    )
    rows = frame.groupby(level=0, sort=False)
    if rule == "separate":
        return frame.set_axis(
            [f"{name} ({n + 1})" if n else name for name, n in rows.cumcount().items()]
        )
    return rows.mean() if rule == "mean" else rows.sum(min_count=1)


def _scaled(frame: pd.DataFrame, conditions: pd.Series, notes: list[str]) -> pd.DataFrame:
    means = frame.T.groupby(conditions).mean()
    spread = means.std(ddof=0)
    flat = spread <= 1e-12 * means.abs().max()
    scaled = frame.sub(means.mean(), axis=0).div(spread.mask(flat), axis=0)
    notes.append("Each gene is shifted and scaled, so that its conditions have mean 0 and SD 1.")
    return _without(scaled, flat, "with one mean in all conditions", notes)


def _stack(frame: pd.DataFrame, conditions: pd.Series, notes: list[str]) -> xr.DataArray:
    places, names = pd.factorize(conditions)
    sizes = np.bincount(places)
    shape = len(frame), len(names), int(sizes.max())
    if np.prod(shape) > MAX_VALUES:
        raise InputError(
            f"{shape[0]:,} genes, {shape[1]:,} conditions and up to {shape[2]:,} replicates are "
            f"past the limit of {MAX_VALUES:,} values. Keep fewer genes with top=."
        )
    values = np.full(shape, np.nan)
    values[:, places, conditions.groupby(places).cumcount()] = frame.to_numpy()
    span = " to ".join(map(str, sorted({sizes.min(), sizes.max()})))
    notes.append(
        f"{len(frame):,} genes are read in {len(names):,} conditions ({listing(names, 4)}), with "
        f"{'no' if shape[2] == 1 else span} replicates."
    )
    if missing := int(frame.isna().to_numpy().sum()):
        notes.append(f"{missing:,} of {frame.size:,} values are missing. None is filled in.")
    labels = frame.index.to_numpy(object), names.to_numpy(object), np.arange(shape[2]) + 1
    return xr.DataArray(values, list(zip(("gene", "condition", "replicate"), labels, strict=True)))
