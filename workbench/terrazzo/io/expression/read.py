"""Read a table of genes and a sample sheet as replicated profiles."""

import json
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.content import file_names
from terrazzo.io.expression import values
from terrazzo.io.expression.layouts import read_matrix
from terrazzo.io.expression.names import conditions_from_names
from terrazzo.io.expression.samples import Sheet, described_conditions
from terrazzo.io.expression.settings import Duplicates
from terrazzo.io.expression.settings import ExpressionSettings as Settings
from terrazzo.io.expression.wide import TALLIES
from terrazzo.io.tables.table import TableSource
from terrazzo.settings import documented

MAX_VALUES = 50_000_000  # genes times conditions times the most replicates
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]00:00:00)?|\d\d?-(Mar|Sep|Oct|Dec)")


@documented(Settings)
def read_expression(
    source: TableSource,
    *,
    samples: TableSource | None = None,
    gene: str | None = Settings.gene,
    sample: str | None = Settings.sample,
    condition: str | Sequence[str] | None = Settings.condition,
    value: str | None = Settings.value,
    ignore: str | Sequence[str] = Settings.ignore,
    allow_unmatched: bool = Settings.allow_unmatched,
    header: bool | None = Settings.header,
    replicates: bool = Settings.replicates,
    duplicates: Duplicates = Settings.duplicates,
    counts: bool | None = Settings.counts,
    min_count: float = Settings.min_count,
    top: int | None = Settings.top,
    scale: bool | None = Settings.scale,
    layer: str | None = Settings.layer,
    decimal: str | None = Settings.decimal,
    sheet: str | None = Settings.sheet,
) -> xr.DataArray:
    """Read genes' expression in replicated conditions.

    Without a sample sheet, conditions come from a long table's column, AnnData's obs, or the
    samples' names. Columns need naming only where the guess fails or is wrong.

    Args:
        source: A wide or long table, as a file, an Upload or a DataFrame; or samples in an AnnData.
        {settings}
        samples: A sample sheet, which gives each sample's condition.

    Returns:
        Values by (gene, condition, replicate), with NaN where missing. `attrs["notes"]` says what
        was done, `attrs["quantity"]` what the values are, and `attrs["level"]` whether the genes'
        levels are "kept", "removed" or "to be removed" by the fit.
    """
    options = Settings(
        gene=gene,
        sample=sample,
        condition=_several(condition),
        value=value,
        ignore=_several(ignore),
        allow_unmatched=allow_unmatched,
        header=header,
        replicates=replicates,
        duplicates=duplicates,
        counts=counts,
        min_count=min_count,
        top=top,
        scale=scale,
        layer=layer,
        decimal=decimal,
        sheet=sheet,
    )
    listed = None if samples is None else Sheet(samples, options)
    matrix = read_matrix(source, options, listed)
    frame, notes = matrix.values, matrix.notes
    if listed:
        conditions = listed.conditions(list(frame.columns), notes)
    elif (described := described_conditions(matrix, options)) is not None:
        conditions = described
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
    left_out: dict[str, list[str]] = {}  # genes, by the reason
    without = partial(_without, notes=notes, left_out=left_out)
    frame = without(frame, tallies, "that count unassigned reads")
    if dates := [name for name in frame.index if _DATE.fullmatch(name)]:
        notes.append(
            f"Some gene ids look like dates ({len(dates):,}): {listing(dates, 5)}. Spreadsheets "
            "do that to names such as MARCH1 and SEPT2."
        )
    if decimal is None:
        values.require_no_thousands(frame)
    guessed = counts is None
    if counts is None:
        whole = (frame.fillna(0) % 1 == 0).all(axis=None)
        counts = bool(whole or not matrix.processed) and values.looks_like_counts(frame.to_numpy())
        if not (counts or matrix.processed):
            values.require_even_depth(frame)
    abundances = counts or (guessed and values.is_unlogged(frame.to_numpy()))
    frame = _one_row_a_gene(frame, duplicates, notes)
    frame = without(frame, frame.isna().all(axis=1), "with no value")
    constant = (frame.min(axis=1) == frame.max(axis=1)) & (frame.shape[1] > 1)
    frame = without(frame, constant, "that are constant")
    if counts:
        frame = values.log_counts(frame, notes, way_out="say that they are not counts")
        highest = (2**frame - 1).T.groupby(conditions).mean().max()
        reason = f"with a mean count under {min_count:g} in every condition"
        frame = without(frame, highest < min_count, reason)
    elif values.is_unlogged(frame.to_numpy()):
        notes.append(
            "The values are used as they are. To normalise and log them, say that they are counts."
        )
    if top is not None and top < len(frame):
        notes.append(f"The {top:,} most responsive of {len(frame):,} genes are kept.")
        kept = values.responsiveness(frame, conditions).sort_index().nlargest(top)
        left_out[f"outside the {top:,} most responsive"] = list(frame.index.difference(kept.index))
        frame = frame[frame.index.isin(kept.index)]
    quantity = "log2 normalised count" if counts else "expression"
    if scale:
        frame, flat = _scaled(frame, conditions, notes)
        frame = without(frame, flat, "with one mean in all conditions")
        quantity = f"scaled {quantity}"
    level = "removed" if scale else "to be removed" if abundances and scale is None else "kept"
    files = file_names(source, samples)
    attrs = {"quantity": quantity, "level": level, "notes": notes, "files": files}
    return _stack(frame, conditions, notes).assign_attrs(attrs, left_out=json.dumps(left_out))


def _several(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _without(
    frame: pd.DataFrame,
    unwanted: pd.Series | np.ndarray,
    which: str,
    *,
    notes: list[str],
    left_out: dict[str, list[str]],
) -> pd.DataFrame:
    names = frame.index[np.asarray(unwanted)]
    if len(names) == len(frame):
        raise InputError(f"The table has only rows {which}, such as {listing(names, 3)}.")
    if len(names):
        notes.append(f"Rows {which} are left out ({len(names):,}): {listing(names, 5)}.")
        left_out[which] = list(names)
    return frame[~np.asarray(unwanted)]


def _one_row_a_gene(frame: pd.DataFrame, rule: Duplicates, notes: list[str]) -> pd.DataFrame:
    repeated = frame.index[frame.index.duplicated()].unique()
    if repeated.empty:
        return frame
    if rule == "refuse":
        raise InputError(
            f"Some gene ids have several rows ({len(repeated):,}): {listing(repeated)}. Name "
            f"another column with {Option('gene')}, or use {Option('duplicates', 'mean')}, "
            f"{Option('duplicates', 'sum')} or {Option('duplicates', 'separate')}."
        )
    done = {"mean": "averaged", "sum": "added up", "separate": "numbered"}
    notes.append(
        f"Rows that share an id are {done[rule]} ({len(repeated):,} ids): {listing(repeated, 5)}."
    )
    rows = frame.groupby(level=0, sort=False)
    if rule == "separate":
        return frame.set_axis(
            [f"{name} ({n + 1})" if n else name for name, n in rows.cumcount().items()]
        )
    return rows.mean() if rule == "mean" else rows.sum(min_count=1)


def _scaled(
    frame: pd.DataFrame, conditions: pd.Series, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """Also say which genes are flat, and so cannot be scaled."""
    means = frame.T.groupby(conditions).mean()
    spread = means.std(ddof=0)
    flat = spread <= 1e-12 * means.abs().max()
    scaled = frame.sub(means.mean(), axis=0).div(spread.mask(flat), axis=0)
    notes.append("Each gene is shifted and scaled, so that its conditions have mean 0 and SD 1.")
    return scaled, flat


def _stack(frame: pd.DataFrame, conditions: pd.Series, notes: list[str]) -> xr.DataArray:
    places, names = pd.factorize(conditions)
    sizes = np.bincount(places)
    shape = len(frame), len(names), int(sizes.max())
    if np.prod(shape) > MAX_VALUES:
        raise InputError(
            f"{shape[0]:,} genes, {shape[1]:,} conditions and up to {shape[2]:,} replicates are "
            f"past the limit of {MAX_VALUES:,} values. Keep fewer genes with {Option('top')}."
        )
    cube = np.full(shape, np.nan)
    cube[:, places, conditions.groupby(places).cumcount()] = frame.to_numpy()
    span = " to ".join(map(str, sorted({sizes.min(), sizes.max()})))
    notes.append(
        f"{len(frame):,} genes are read in {len(names):,} conditions ({listing(names, 4)}), with "
        f"{'no' if shape[2] == 1 else span} replicates."
    )
    if missing := int(frame.isna().to_numpy().sum()):
        notes.append(f"{missing:,} of {frame.size:,} values are missing. None is filled in.")
    labels = frame.index.to_numpy(object), names.to_numpy(object), np.arange(shape[2]) + 1
    return xr.DataArray(cube, list(zip(("gene", "condition", "replicate"), labels, strict=True)))
