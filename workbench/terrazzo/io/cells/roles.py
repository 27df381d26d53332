"""Which column plays which part in a table of cells, from the user's options and the format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from terrazzo.errors import InputError, Option
from terrazzo.io.cells.check import UNKNOWN_UNIT
from terrazzo.io.cells.formats import (
    CORE_NAMES,
    FORMATS,
    PATIENT_NAMES,
    PLAIN,
    UNIT_WORDS,
    Format,
    Position,
)
from terrazzo.io.tables.columns import (
    columns_found,
    guessed_column,
    matching,
    name_key,
    named_column,
)
from terrazzo.io.tables.table import Table

ROLES = ("x", "y", "cell_class", "image", "patient", "cell_id")
Choice = str | Sequence[str] | None


@dataclass(frozen=True)
class Roles:
    """Finds columns. A choice of None is guessed, and a choice of "" means no column."""

    table: Table
    format: Format
    position: Position | None

    def find(self, role: str, choice: Choice = None) -> list[str]:
        """Return a role's columns: none, one, or the few that make it up together."""
        columns = self.table.columns
        if choice is not None:
            return [named_column(columns, name, role) for name in chosen_names(choice)]
        if role in ("x", "y"):
            names = self.position.names(role) if self.position else [role]
            found = [guessed_column(columns, [[name]], role) for name in names]
        elif role == "image" and self.stated_images():
            return self.stated_images()
        else:
            ranks = PATIENT_NAMES if role == "patient" else getattr(self.format, role)
            found = [guessed_column(columns, ranks, role)]
        if role == "cell_id" and found[0] and self.format.id_within:
            return [*matching(columns, [self.format.id_within]), found[0]]
        if role == "cell_class" and sorted(map(name_key, columns)) == ["x", "y", "z"]:
            return matching(columns, ["z"])  # the layout of Li et al. 2019
        return [column for column in found if column]

    def stated_images(self) -> list[str]:
        """Return the columns that the format, or the file itself, says tell images apart."""
        names = [
            self.position.restarts_in if self.position else None,
            self.table.stated.get("image"),
        ]
        return matching(self.table.columns, filter(None, names))

    def image_columns(self) -> list[str]:
        """Return every column whose name says that it may tell images apart, likeliest first."""
        ranks = *self.format.image, CORE_NAMES, self.format.planes
        named = [column for rank in ranks for column in matching(self.table.columns, rank)]
        return list(dict.fromkeys([*self.stated_images(), *named]))

    def with_columns_of(self, other: Table | None) -> "Roles":
        """Let roles be found in a second table too, where the first has no column of that name."""
        own = self.table.columns
        more = [name for name in other.columns if not matching(own, [name])] if other else []
        return replace(self, table=replace(self.table, columns=own + more))

    def coordinates(self, axis: str, choice: Choice) -> list[str]:
        """Return the columns of an axis, which must exist."""
        if found := self.find(axis, choice):
            return found
        headless = any(re.fullmatch(r"-?\d+([.,]\d+)?", name) for name in self.table.columns[:2])
        advice = (
            "It seems to lack a header row"
            if headless
            else f"Name them with {Option('x')} and {Option('y')}"
        )
        raise InputError(
            f"{self.table.name} has no columns known to hold the cells' x and y positions. "
            f"{advice}. {columns_found(self.table.columns)}"
        )

    def unit(self, x_column: str) -> str:
        """Return the unit that the format or the column names state."""
        if self.position and self.position.unit != UNKNOWN_UNIT:
            return self.position.unit
        names = [x_column]
        if self.position and self.format.unit_in_other_names:
            names = self.table.columns
        endings = {name_key(word) for name in names for word in re.findall(r"[^\W_]+", name)[-1:]}
        units = [unit for unit, words in UNIT_WORDS.items() if endings & set(map(name_key, words))]
        return units[0] if len(units) == 1 else UNKNOWN_UNIT


def chosen_names(choice: Choice) -> list[str]:
    """Return the column names in an option."""
    if isinstance(choice, list | tuple):
        return [str(name) for name in choice if name != ""]
    return [] if choice is None or choice == "" else [str(choice)]


def recognize(table: Table, x: Choice = None) -> Roles:
    """Find the format of a table, and its position columns unless `x` names others."""
    keys = set(map(name_key, table.columns))
    candidates = [known for known in FORMATS if known.kind == table.kind]
    for known in candidates:
        present = [
            position
            for position in known.positions
            if keys.issuperset(map(name_key, position.names("x") + position.names("y")))
        ]
        if present and any(keys.issuperset(map(name_key, group)) for group in known.signs or [()]):
            if x is not None:
                chosen = list(map(name_key, chosen_names(x)))
                present = [one for one in present if list(map(name_key, one.names("x"))) == chosen]
            return Roles(table, known, present[0] if present else None)
    general = [known for known in candidates if known.name in (table.kind, PLAIN.name)]
    return Roles(table, general[0] if general else PLAIN, None)
