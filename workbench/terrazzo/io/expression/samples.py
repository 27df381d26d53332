"""Which condition each sample belongs to: from a sample sheet, or from the samples' names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.tables.columns import columns_found, guessed_column, matching, named_column
from terrazzo.io.tables.table import TableSource, open_table
from terrazzo.io.tables.values import joined_text, texts

SAMPLE_NAMES = ("sample", "sample_id", "sample_name", "library", "run")
CONDITION_NAMES = ("condition", "conditions"), ("group",)
REPLICATE_NAMES = ("replicate", "rep", "replicate_id", "biological_replicate")

_REPEATED = re.compile(r"(.+) \(repeat \d+\)")  # a column name that the table has twice
_MARKED = re.compile(
    r"(.+?)(?:[\W_]+r|[\W_]*rep(?:licate)?)[\W_]*(?:\d+|(?<=[\W_])[a-z])", re.IGNORECASE
)
_NUMBERED = re.compile(r"(.+?)(?: - |[\s_.-])?(?<!\d)(\d{1,3})")
_DOSE = re.compile(r"[\W_]0\.\d+$")
_A_SERIES = re.compile(
    r"(?:^|[\W_])(?:t|tp|time|d|day|h|hr|hour|w|wk|week|month|dose|stage)$", re.IGNORECASE
)


class Columns(NamedTuple):
    """What the user said about columns."""

    gene: str | None
    sample: str | None
    condition: list[str]
    value: str | None
    ignore: list[str]


def condition_columns(columns: Sequence[str], named: Sequence[str]) -> list[str]:
    """Return the columns that were named, or else the one with a usual name, if any."""
    if named:
        return [named_column(columns, name, "condition") for name in named]
    guess = guessed_column(columns, CONDITION_NAMES, "condition")
    return [guess] if guess else []


def joined_conditions(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Each row's condition, which is empty if all its parts are. `-` and `null` are conditions."""
    joined = joined_text(frame, columns).str.split().str.join(" ")
    return joined.mask(joined.str.fullmatch("(_|NA|#N/A)*"), "")


class Sheet:
    """A table with a row for each sample."""

    def __init__(self, source: TableSource, columns: Columns) -> None:
        wanted = [*SAMPLE_NAMES, *CONDITION_NAMES[0], *REPLICATE_NAMES, *columns.condition]
        table = open_table(source, wanted=wanted)
        self._name = table.name if table.name != "The table" else "The sample sheet"
        self._frame, self._columns = table.load().apply(texts), columns
        self.words = set(self._frame.to_numpy().ravel()) - {""}

    def conditions(self, samples: Sequence[str], notes: list[str]) -> pd.Series:
        """Return the conditions by sample, in the samples' order."""
        frame, key = self._frame, self._sample_column(samples)
        frame = frame[frame[key] != ""]
        columns = condition_columns(
            list(frame.columns), self._columns.condition
        ) or self._only_other(key)
        conditions = joined_conditions(frame, columns).set_axis(_as_spelled(frame[key], samples))
        conditions = conditions[
            ~pd.MultiIndex.from_arrays([conditions.index, conditions]).duplicated()
        ]
        if (torn := conditions.index.duplicated()).any():
            raise InputError(
                f"{self._name} gives several conditions for {listing(conditions.index[torn])}."
            )
        extra = [
            name
            for name in conditions.index.difference(list(samples))
            if name not in self._columns.ignore
        ]
        if absent := [name for name in samples if name not in conditions.index]:
            unmatched = f" It lists {listing(extra)}, which the table lacks." if extra else ""
            raise InputError(
                f"{self._name} lacks these samples ({len(absent):,}): "
                f"{listing(absent)}.{unmatched} Add them, or leave them out with ignore=."
            )
        if extra:
            notes.append(f"{self._name} lists samples that the table lacks: {listing(extra)}.")
        conditions = conditions[list(samples)]
        if (blank := conditions == "").any():
            notes.append(
                f"Samples with a blank condition are left out: {listing(conditions.index[blank])}."
            )
        numbering = matching(list(frame.columns), REPLICATE_NAMES)[:1]
        if numbering and not self._columns.condition:
            numbered = frame[(frame[[*columns, *numbering]] != "").all(axis=1)].drop_duplicates(key)
            if (twice := numbered.duplicated([*columns, *numbering])).any():
                raise InputError(
                    f"In {self._name}, {numbered[key][twice].iloc[0]!r} has the same "
                    f"{columns[0]!r} and {numbering[0]!r} as another sample. Name all the columns "
                    f"that make a condition with condition=. {columns_found(list(frame.columns))}"
                )
        notes.append(f"Samples with the same {' and '.join(map(repr, columns))} are replicates.")
        return conditions[~blank]

    def _sample_column(self, samples: Sequence[str]) -> str:
        columns = list(self._frame.columns)
        if self._columns.sample and matching(columns, [self._columns.sample]):
            return named_column(columns, self._columns.sample, "sample")
        found = {
            name: len({*_as_spelled(self._frame[name], samples)} & {*samples}) for name in columns
        }
        best = max(columns, key=lambda name: (found[name], bool(matching([name], SAMPLE_NAMES))))
        if not found[best]:
            raise InputError(
                f"No column of {self._name} names the table's samples, which are "
                f"{listing(samples)}. Genes must be in the table's rows. {columns_found(columns)}"
            )
        return best

    def _only_other(self, key: str) -> list[str]:
        columns = [name for name in self._frame.columns if self._frame[name].ne("").any()]
        others = [name for name in columns if name != key and not matching([name], REPLICATE_NAMES)]
        if len(others) != 1:
            raise InputError(
                f"{self._name} has no column called 'condition'. Name the column, or the columns, "
                f"that replicates have in common with condition=. {columns_found(columns)}"
            )
        return others


def _as_spelled(listed: pd.Series, samples: Sequence[str]) -> list[str]:
    """Respell names as the table does, since R writes `wt-1` as `wt.1`, and `1h` as `X1h`."""

    def key(name: str) -> str:
        return re.sub(r"^x(?=\d)", "", re.sub(r"[\s_.-]+", ".", name.casefold()))

    exact, free = set(samples), pd.Series(sorted(set(samples) - set(listed)), dtype=object)
    keys = free.map(key)
    loose = dict(
        zip(keys[~keys.duplicated(keep=False)], free[~keys.duplicated(keep=False)], strict=True)
    )
    return [name if name in exact else loose.get(key(name), name) for name in listed]


def conditions_from_names(samples: Sequence[str], replicates: bool, notes: list[str]) -> pd.Series:
    """Strip each name of its replicate's number, where the names as a whole show that it is one."""
    stems = list(samples)
    if replicates:
        marked = [_REPEATED.fullmatch(name) or _MARKED.fullmatch(name) for name in samples]
        if any(marked):
            stems = [
                found[1] if found else name for found, name in zip(marked, samples, strict=True)
            ]
        if len(set(stems)) == len(stems):
            stems = _without_numbers(samples)
    conditions = pd.Series(stems, list(samples), object)
    if conditions.is_unique:
        if replicates:
            notes.append("The samples' names show no replicates. A sample sheet can declare some.")
        return pd.Series(list(samples), list(samples), object)
    first = conditions[conditions.duplicated()].iloc[0]
    notes.append(
        f"Replicates come from the names: {listing(conditions.index[conditions == first], 4)} are "
        f"{first!r}. If that is wrong, give a sample sheet or turn off the replicates option."
    )
    return conditions


def _without_numbers(samples: Sequence[str]) -> list[str]:
    """Numbers in `wt_1, wt_2, ko_1` count replicates; not so in `t1, t2` or `wt_day1, ko_day1`."""
    parts = [_NUMBERED.fullmatch(name) for name in samples]
    stems = [found[1] if found else name for found, name in zip(parts, samples, strict=True)]
    numbers = {int(found[2]) for found in parts if found}
    timed = all(_A_SERIES.search(found[1]) for found in parts if found)
    counted = numbers == set(range(1, len(numbers) + 1))
    dosed = any(map(_DOSE.search, samples)) and all(parts)
    return stems if counted and len(set(stems)) > 1 and not (timed or dosed) else list(samples)
