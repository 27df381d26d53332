"""Which condition each sample belongs to, by a sample sheet."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.expression.design import REPLICATE_NAMES, only_factor, require_whole_condition
from terrazzo.io.expression.matrix import Matrix
from terrazzo.io.expression.names import find_samples
from terrazzo.io.expression.settings import ExpressionSettings
from terrazzo.io.tables.columns import (
    columns_found,
    distinct_names,
    guessed_column,
    matching,
    named_column,
)
from terrazzo.io.tables.table import TableSource, open_table
from terrazzo.io.tables.values import joined_text, numbers, texts

SAMPLE_NAMES = ("sample", "sample_id", "sample_name", "library", "run")
CONDITION_NAMES = ("condition", "conditions"), ("group",)
_OWN_NAMES = "(sample)"


def condition_columns(columns: Sequence[str], named: Sequence[str]) -> list[str]:
    """Return the columns that were named, or else the one with a usual name, if any."""
    if named:
        return [named_column(columns, name, "condition") for name in named]
    guess = guessed_column(columns, CONDITION_NAMES, "condition")
    return [guess] if guess else []


def _joined_conditions(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Each row's condition, which is empty if all its parts are. `-` and `null` are conditions."""
    joined = joined_text(frame, columns).str.split().str.join(" ")
    return joined.mask(joined.str.fullmatch("(_|NA|#N/A)*"), "")


class Sheet:
    """A table with a row for each sample."""

    def __init__(
        self, source: TableSource, options: ExpressionSettings, unnamed: str = "The sample sheet"
    ) -> None:
        wanted = [*SAMPLE_NAMES, *CONDITION_NAMES[0], *REPLICATE_NAMES, *options.condition]
        table = open_table(source, wanted=wanted)
        self._name = table.name if table.name != "The table" else unnamed
        self._frame, self._options = table.load().apply(texts), options
        self.columns = table.columns
        self.words = set(self._frame.to_numpy().ravel()) - {""}

    def conditions(self, samples: Sequence[str], notes: list[str]) -> pd.Series:
        """Return the conditions by sample, in the samples' order."""
        key, ids = self._join(samples)
        self._report_unmatched(samples, key, ids, notes)
        rows = self._frame[self._frame[key].isin(ids)]
        columns = condition_columns(self.columns, self._options.condition)
        columns = columns or [only_factor(self._name, self._frame, key)]
        listed = _joined_conditions(rows, columns).set_axis(pd.Index(rows[key]))
        if (torn := listed.groupby(level=0).nunique() > 1).any():
            raise InputError(
                f"{self._name} gives several conditions for {listing(torn.index[torn])}."
            )
        conditions = ids.map(listed[~listed.index.duplicated()])
        blank = conditions == ""
        if blank.any():
            self._report_blank(conditions, notes)
        if not self._options.condition:
            kept = rows[rows[key].isin(ids[~blank])].drop_duplicates(key)
            require_whole_condition(self._name, kept, key, columns[0])
        notes.append(f"Samples with the same {' and '.join(map(repr, columns))} are replicates.")
        return conditions[~blank]

    def _join(self, samples: Sequence[str]) -> tuple[str, pd.Series]:
        """Return the column that names the samples, and the id there of each that it names."""
        usual = matching(self.columns, SAMPLE_NAMES)
        if self._options.sample and matching(self.columns, [self._options.sample]):
            keys = [named_column(self.columns, self._options.sample, "sample")]
        else:
            keys = _possible_keys(self._frame, usual)
        found = {}
        for name in keys:
            ids = self._frame[name].unique()
            places = find_samples(samples, list(ids))
            found[name] = pd.Series(ids[places], list(samples), object)[places >= 0]
        most = max(map(len, found.values()))
        if not most:
            raise InputError(
                f"No column of {self._name} names the table's samples, which are "
                f"{listing(samples)}. Genes must be in the table's rows, and {Option('sample')} "
                f"names the sheet's column. {columns_found(self.columns)}"
            )
        best = [name for name in keys if len(found[name]) == most]
        best = [name for name in best if name in usual] or best
        rows = {
            tuple(found[name].map({v: row for row, v in self._frame[name].items()}).items())
            for name in best
        }
        if len(rows) > 1:
            raise InputError(
                f"In {self._name}, {listing(best)} each name the table's samples, in different "
                f"rows. Choose one with {Option('sample')}."
            )
        return best[0], found[best[0]]

    def _report_unmatched(
        self, samples: Sequence[str], key: str, ids: pd.Series, notes: list[str]
    ) -> None:
        taken = {"", *ids, *self._options.ignore}
        spare = [name for name in self._frame[key].unique() if name not in taken]
        absent = [name for name in samples if name not in ids.index]
        lacks = f"{self._name} lacks these samples ({len(absent):,}): {listing(absent)}."
        if absent and not self._options.allow_unmatched:
            unmatched = f" Its {key!r} has {listing(spare)}, which the table lacks." * bool(spare)
            raise InputError(
                f"{lacks}{unmatched} Add them, or name another column with {Option('sample')}. To "
                f"leave them out, name them with {Option('ignore')}, or give "
                f"{Option('allow_unmatched', True)}."
            )
        if absent:
            notes.append(f"{lacks} They are left out.")
        if spare:
            notes.append(f"{self._name} lists samples that the table lacks: {listing(spare)}.")
        if len(changed := ids[ids != ids.index]):
            notes.append(
                f"Some samples are spelled otherwise in the sheet ({len(changed):,}), such as "
                f"{changed.index[0]!r}, which is {changed.iloc[0]!r} there."
            )

    def _report_blank(self, conditions: pd.Series, notes: list[str]) -> None:
        blank = conditions == ""
        # A spreadsheet's merged boxes leave a condition in the first row of its replicates alone.
        merged = 2 * blank.sum() == len(blank) and conditions[~blank].is_unique
        if (merged or 2 * blank.sum() > len(blank)) and not self._options.allow_unmatched:
            raise InputError(
                f"{self._name} gives no condition for {blank.sum():,} of {len(blank):,} samples: "
                f"{listing(conditions.index[blank])}. Fill in every row, without merged cells. To "
                f"leave those samples out, give {Option('allow_unmatched', True)}."
            )
        notes.append(
            f"Samples with a blank condition are left out: {listing(conditions.index[blank])}."
        )


def described_conditions(matrix: Matrix, options: ExpressionSettings) -> pd.Series | None:
    """Take what a source says of its own samples for their sheet, if it has their conditions."""
    if (about := matrix.about) is None:
        return None
    if not condition_columns(distinct_names(about.columns), options.condition):
        if len(about.columns):
            matrix.notes.append(
                f"Conditions can be made from what describes the samples: {listing(about.columns)}."
            )
        return None
    rows = about.reset_index(drop=True).assign(**{_OWN_NAMES: about.index})
    sheet = Sheet(rows, replace(options, sample=_OWN_NAMES), matrix.name)
    return sheet.conditions(list(about.index.unique()), matrix.notes)


def _possible_keys(frame: pd.DataFrame, usual: list[str]) -> list[str]:
    """Row numbers would match any numbered samples, so they do not count beside other ids."""
    numbering = [name for name in frame.columns if name not in usual and _counts_rows(frame[name])]
    rivals = [name for name in frame.columns if name not in numbering and frame[name].is_unique]
    if not set(rivals) & set(usual):
        numbering = [name for name in numbering if rivals and not matching([name], ["id"])]
    return [name for name in frame.columns if name not in numbering]


def _counts_rows(column: pd.Series) -> bool:
    values = numbers(column).to_numpy()
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())
