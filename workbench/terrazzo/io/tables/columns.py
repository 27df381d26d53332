"""Column names, matched whatever their letter case, spacing and punctuation."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from terrazzo.errors import InputError, Option, listing

UNNAMED = "(unnamed)"
_REPEAT = re.compile(r" \(repeat \d+\)$")


def name_key(name: str) -> str:
    """Reduce a name to its letters and digits: `Centroid.X.µm` is `centroid x um`."""
    # NFKC makes the micro sign a Greek mu.
    folded = unicodedata.normalize("NFKC", _REPEAT.sub("", name)).casefold()
    return re.sub(r"[\W_]", "", folded.replace("\N{GREEK SMALL LETTER MU}", "u"))


def distinct_names(header: Iterable[object]) -> list[str]:
    """Give each column a name of its own, by which an option can choose it."""
    seen: Counter[str] = Counter()
    names = []
    for value in header:
        name = str(value).strip() or UNNAMED
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} (repeat {seen[name]})")
    return names


def columns_found(columns: Sequence[str]) -> str:
    """Return the sentence that ends every message about a column."""
    return f"The columns found are {listing(columns, 60)}."


def matching(columns: Sequence[str], names: Iterable[str]) -> list[str]:
    """Return the columns that go by any of these names."""
    keys = {name_key(name) for name in names}
    return [column for column in columns if name_key(column) in keys]


def named_column(columns: Sequence[str], name: str, option: str) -> str:
    """Return the column that the user named in an option."""
    found = [name] if name in columns else matching(columns, [str(name)])
    if len(found) != 1:
        fault = f"could be any of {listing(found)}" if found else "is not a column"
        raise InputError(f"{Option(option, name)} {fault}. {columns_found(columns)}")
    return found[0]


def guessed_column(
    columns: Sequence[str], ranks: Iterable[Sequence[str]], option: str
) -> str | None:
    """Return the column that has one of its usual names, trying the likeliest group first."""
    for names in ranks:
        found = matching(columns, names)
        if len({name_key(column) for column in found}) == 1 and not any(map(_REPEAT.search, found)):
            # R calls its row numbers `X`, beside a real `x`.
            found = [column for column in found if column in names] or found
        if len(found) > 1:
            raise InputError(
                f"Several columns could be the {option.replace('_', ' ')}: {listing(found)}. "
                f"Choose one with {Option(option)}. {columns_found(columns)}"
            )
        if found:
            return found[0]
    return None
