"""Look at a table of cells before reading it, to offer its columns in a form."""

from contextlib import suppress

from terrazzo.errors import InputError
from terrazzo.io.cells.classes import marker_columns
from terrazzo.io.cells.formats import known_names
from terrazzo.io.cells.roles import ROLES, recognize
from terrazzo.io.tables.table import TableSource, open_table


def list_columns(source: TableSource, *, sheet: str | None = None) -> dict[str, str | None]:
    """Map each column, in order, to the option of `read_cells` it is guessed to fill, or None."""
    table = open_table(source, wanted=known_names(), sheet=sheet)
    roles = recognize(table)
    guesses: dict[str, str | None] = dict.fromkeys(table.columns)
    guesses.update(dict.fromkeys(marker_columns(table.columns), "markers"))
    for role in ROLES:
        with suppress(InputError):  # an ambiguous role stays open
            guesses.update(dict.fromkeys(roles.find(role), role))
    return guesses
