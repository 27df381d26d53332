"""The table of cells that every method takes: x, y, cell_class, and perhaps image and patient."""

import unicodedata

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing

UNKNOWN_UNIT = "unknown"
# NA and None are not among them: both are in use as names of classes.
_UNCLASSIFIED = frozenset(
    {"", "unlabelled", "unlabeled", "unclassified", "n/a", "n.a.", "<na>", "nan", "null"}
    | {"#n/a", "#na", "#nv", "#ref!", "#value!", "#name?", "#div/0!", "[not available]"}
)
_MISSING_CODES = -99.0, -999.0, -9999.0, -99999.0, 9999.0, 99999.0, 999999.0
_LARGEST_COORDINATE = 1e100  # sums of squares must stay finite
_CHANCE_OVERLAP = 0.01  # the share of positions that two classes may have by accident


def unit_name(unit: str) -> str:
    """A unit of length as it reads on its own."""
    return "unit unknown" if unit == UNKNOWN_UNIT else unit


def with_unit(length: str, unit: str) -> str:
    return f"{length} ({unit_name(unit)})" if unit == UNKNOWN_UNIT else f"{length} {unit}"


def check_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Return a copy with float coordinates and text classes, missing where unclassified."""
    if not isinstance(cells, pd.DataFrame):
        raise InputError(
            f"Cells must be a DataFrame, not a {type(cells).__name__}. "
            "terrazzo.read_cells(path) makes one from a file."
        )
    for name in ("x", "y", "cell_class"):
        if list(cells.columns).count(name) != 1:
            raise InputError(
                f"The table needs one column named {name!r}. It has {listing(cells.columns, 40)}."
            )
    if cells.empty:
        raise InputError("The table has no cells.")
    x, y = _coordinates(cells["x"]), _coordinates(cells["y"])
    refuse_missing_codes(x, y)
    return cells.assign(x=x, y=y, cell_class=_classes(cells["cell_class"]))


def refuse_missing_codes(x: np.ndarray, y: np.ndarray) -> None:
    """Refuse positions such as −999 that stand for a missing one: they lie far from the rest."""
    for axis, values in (("x", x), ("y", y)):
        coded = np.isin(values, _MISSING_CODES)
        if coded.any() and not coded.all():
            rest = values[~coded]
            coded &= (values < min(0, 2 * rest.min())) | (values > max(0, 2 * rest.max()))
            if coded.any():
                raise InputError(
                    f"The {axis} coordinate of cell {coded.argmax() + 1:,} is "
                    f"{values[coded][0]:g}, a code for a missing value. In all, {coded.sum():,} of "
                    f"{coded.size:,} cells have no usable {axis}. Mend or remove those rows."
                )


def repeated_cells(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Mark the rows that repeat an earlier cell's position and class.

    Counted twice, a cell would be its own neighbour and pass for structure. But where different
    classes share positions too, those are rounded or are spots, and each row is a cell of its own.
    """
    # One number a position rules out most rows, in a fraction of the memory.
    suspect = pd.Index(points[:, 0] * np.pi + points[:, 1]).duplicated(keep=False)
    rows = pd.DataFrame(points[suspect]).assign(label=labels[suspect])
    repeated, stacked = np.zeros((2, len(points)), bool)
    repeated[suspect], stacked[suspect] = rows.duplicated(), rows.duplicated([0, 1])
    rounded = (stacked & ~repeated).sum() > _CHANCE_OVERLAP * (~stacked).sum()
    return repeated & (not rounded)


def _coordinates(column: "pd.Series[float] | pd.Series[str]") -> np.ndarray:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = np.flatnonzero(~(np.abs(values) < _LARGEST_COORDINATE))
    if bad.size:
        first = column.iloc[bad[0]]
        if pd.isna(first) or str(first).strip().lower() in ("", "na", "nan", "#n/a"):
            fault = "missing"
        else:
            fault = f"not a number ({first!r})" if np.isnan(values[bad[0]]) else "infinite"
        raise InputError(
            f"The {column.name} coordinate of cell {bad[0] + 1:,} is {fault}. In all, {bad.size:,} "
            f"of {values.size:,} cells have no usable {column.name}. Mend or remove those rows."
        )
    return values


def _classes(column: "pd.Series[str]") -> "pd.Series[str]":
    codes, values = pd.factorize(column)
    # A column of whole numbers turns to floats when one is missing; 1.0 is still class "1".
    names = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
        for value in values
    ]
    # Pasted text has no-break spaces, and macOS stores accents apart. Neither shows.
    names = [
        unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ") for name in names
    ]
    kept = [np.nan if name.lower() in _UNCLASSIFIED else name for name in names]
    return pd.Series(np.array([*kept, np.nan], dtype=object)[codes], index=column.index, dtype=str)
