"""The table of cells that every method takes: x, y, cell_class, and perhaps image and patient."""

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing

UNKNOWN_UNIT = "unknown"
_UNCLASSIFIED = frozenset({"", "#n/a", "unlabelled", "unlabeled", "unclassified"})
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
    return cells.assign(
        x=_coordinates(cells["x"]),
        y=_coordinates(cells["y"]),
        cell_class=_classes(cells["cell_class"]),
    )


def repeated_cells(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Mark the rows that repeat an earlier cell's position and class.

    Counted twice, a cell would be its own neighbour and pass for structure. But where different
    classes share positions too, those are rounded or are spots, and each row is a cell of its own.
    """
    rows = pd.DataFrame({"y": points[:, 0], "x": points[:, 1], "label": labels})
    repeated, stacked = rows.duplicated().to_numpy(), rows.duplicated(["y", "x"]).to_numpy()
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
    kept = [np.nan if name.lower() in _UNCLASSIFIED else name for name in names]
    return pd.Series(np.array([*kept, np.nan], dtype=object)[codes], index=column.index, dtype=str)
