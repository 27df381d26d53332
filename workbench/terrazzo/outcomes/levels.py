"""The groups of a column: their names, their order, and which is the reference."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.patients.columns import level_key
from terrazzo.io.tables.columns import matching
from terrazzo.io.tables.table import TableSource
from terrazzo.outcomes.follow_up import MAX_LEVELS, level_name, levels_of
from terrazzo.outcomes.image_rows import id_error
from terrazzo.outcomes.settings import Settings

_FEWEST_IDS = 4  # fewer patients may each have a group of their own by chance


class Levels(NamedTuple):
    names: list[str]
    reference: str = ""
    ordered: bool = False


def grouping(
    column: pd.Series, owners: pd.Series, source: TableSource | None, settings: Settings
) -> tuple[pd.Series, Levels]:
    """Name the groups of a column, whose rows belong to `owners` and were read from `source`."""
    group, column = str(settings.group), column.where(owners != "")
    patients = owners.groupby(column).nunique()
    measurement = column.dtype == float and len(patients) > MAX_LEVELS
    if len(patients) >= _FEWEST_IDS and patients.max() == 1 and not measurement:
        raise id_error(group)
    names = {level: level_name(level) for level in levels_of(column.rename(group))}
    if not names:
        raise InputError(f"{group!r} is blank for all the imaged patients.")
    by_key = {level_key(name): name for name in names.values()}
    order, levels = _split(settings.order, by_key) or _own_order(source, group), [*names.values()]
    if order:
        keys = dict.fromkeys(map(level_key, order))
        levels = [by_key[key] for key in keys if key in by_key]
        if len(levels) < len(names):
            raise InputError(
                f"{Option('order')} must name every group of {group!r}, and lacks "
                f"{listing(name for name in names.values() if name not in levels)}."
            )
    reference = levels[0]
    if settings.reference is not None:
        if (key := level_key(settings.reference)) not in by_key:
            raise InputError(
                f"{Option('reference', settings.reference)} is not a group of {group!r}, which "
                f"has {listing(levels, 20)}."
            )
        reference = by_key[key]
    return column.map(names).astype(object), Levels(levels, reference, bool(order))


def _split(order: Sequence[str], known: dict[str, str]) -> list[str]:
    """On the command, one text may list all the groups."""
    if len(order) == 1 and level_key(order[0]) not in known:
        return order[0].split(",")
    return list(order)


def _own_order(source: TableSource | None, group: str) -> list[str]:
    if not isinstance(source, pd.DataFrame):
        return []
    columns = {str(name): column for name, column in source.items()}
    for name in [group] if group in columns else matching(list(columns), [group]):
        if isinstance(kind := columns[name].dtype, pd.CategoricalDtype) and kind.ordered:
            return list(map(level_name, kind.categories))
    return []
