"""SaTScan's case, population and coordinates files, as one table of regions."""

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.content import as_file, file_names, read_text, reading, require_rows
from terrazzo.io.images.read import FileSource
from terrazzo.io.tables.values import numbers


def read_satscan(
    cases: FileSource,
    population: FileSource,
    coordinates: FileSource,
    *,
    degrees: bool | None = None,
) -> pd.DataFrame:
    """Read the files of a purely spatial Poisson analysis, for `terrazzo.scan.regions`.

    Args:
        cases: Lines of location, cases, and perhaps a time and covariates. All times are summed.
        population: Lines of location, time, population and the same covariates.
        coordinates: Lines of location and two coordinates.
        degrees: True if those are latitude and longitude, in that order; False for x and y. It is
            needed only where they could be either.
    """
    places = _read(coordinates, "a location and two coordinates", (1, 2))
    if places.shape[1] > 3:
        raise InputError("The coordinates file has more than two coordinates on a line.")
    if not places[0].is_unique:
        repeated = listing(places[0][places[0].duplicated()].unique())
        raise InputError(f"The coordinates file repeats the locations {repeated}.")
    counts = _read(cases, "a location and its cases", (1,))
    people = _read(population, "a location, a time and a population", (2,))
    for name, rows, column in (("case", counts, 1), ("population", people, 2)):
        if len(unknown := rows[0][~rows[0].isin(places[0])].unique()):
            raise InputError(f"The {name} file has unknown location ids: {listing(unknown)}.")
        if len(negative := rows[0][rows[column] < 0].unique()):
            raise InputError(f"The {name} file has negative numbers, at {listing(negative)}.")
    if len(absent := places[0][~places[0].isin(people[0])]):
        raise InputError(f"The population file lacks the locations {listing(absent)}.")

    notes: list[str] = []
    table = pd.DataFrame({"region": places[0]})
    table["cases"] = places[0].map(counts.groupby(0)[1].sum()).fillna(0)
    table["population"] = places[0].map(_exposure(counts, people, notes))
    if degrees is None and places[1].abs().max() <= 90 and places[2].abs().max() <= 180:
        raise InputError(
            "The coordinates could be latitude and longitude, or x and y. Say which, with "
            "degrees=True or degrees=False."
        )
    table[["latitude", "longitude"] if degrees else ["x", "y"]] = places[[1, 2]].to_numpy()
    table.attrs = {"notes": notes, "files": file_names(cases, population, coordinates)}
    return table


def _read(source: FileSource, layout: str, numeric: tuple[int, ...]) -> pd.DataFrame:
    file = as_file(source)
    with reading(file.name):
        lines = read_text(file).splitlines()
    require_rows(file.name, len(lines))
    split = {number: line.split() for number, line in enumerate(lines, 1) if line.strip()}
    if not split:
        raise InputError(f"{file.name} is empty.")
    width = max(len(next(iter(split.values()))), max(numeric) + 1)
    faulty = [number for number, words in split.items() if len(words) != width]
    if not faulty:
        rows = pd.DataFrame(list(split.values()), index=list(split), dtype=object)
        for column in numeric:
            rows[column] = numbers(rows[column].mask(rows[column].str.contains(",")))
        usable = np.isfinite(rows[list(numeric)]).all(axis=1)
        # A first line of words alone is a header.
        headed = not any(word[-1].isdigit() for word in split[rows.index[0]][1:]) and len(rows) > 1
        faulty = list(rows.index[~usable])[headed:]
    if faulty:
        raise InputError(
            f"Line {faulty[0]:,} of {file.name} is {lines[faulty[0] - 1][:60]!r}. Every line needs "
            f"{layout}, set apart by spaces, with decimal points and the same number of values."
        )
    return rows[usable].reset_index(drop=True)


def _exposure(counts: pd.DataFrame, people: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Each location's mean population, weighted by the overall rate in each covariate group."""
    covariates = people.shape[1] - 3
    if counts.shape[1] - 2 not in (covariates, covariates + 1):
        raise InputError(
            f"The population file has {covariates} covariates, but the case file has "
            f"{counts.shape[1] - 2} values after its counts."
        )

    def groups(rows: pd.DataFrame) -> list[str]:
        return [" ".join(row) for row in rows.iloc[:, rows.shape[1] - covariates :].to_numpy()]

    censuses = people.assign(group=groups(people), year=_years(people[1]))
    sizes = censuses.groupby([0, "group", "year"])[2].sum().rename("size").reset_index()
    # The trapezoid rule: a census stands for half of the time to each of its neighbours.
    years = sizes.groupby([0, "group"])["year"]
    span = years.shift(-1).fillna(sizes["year"]) - years.shift(1).fillna(sizes["year"])
    whole = 2 * (years.transform("max") - years.transform("min"))
    sizes["size"] *= (span / whole).fillna(1)
    if whole.any():
        notes.append("Each population is its mean from the first census to the last.")
    if covariates:
        observed, at_risk = (
            counts[1].groupby(groups(counts)).sum(),
            sizes.groupby("group")["size"].sum(),
        )
        if len(unknown := observed.index[observed > 0].difference(at_risk.index[at_risk > 0])):
            raise InputError(
                f"There are cases but no population with covariates {listing(unknown)}."
            )
        if observed.any():
            risk = (observed / at_risk).fillna(0) * at_risk.sum() / observed.sum()
            sizes["size"] *= sizes["group"].map(risk)
        notes.append("Populations are adjusted for the covariates, by indirect standardisation.")
    return sizes.groupby(0)["size"].sum()


def _years(times: pd.Series) -> pd.Series:
    """Read 2010, 2010/06 or 2010/06/30. One time for all may be anything."""
    if times.nunique() == 1:
        return pd.Series(0.0, times.index)
    parts = times.str.extract(r"^(\d+)(?:[/-](\d\d?))?(?:[/-](\d\d?))?$").astype(float)
    if len(unread := times[parts[0].isna()]):
        raise InputError(f"The census time {unread.iloc[0]!r} is not a year, or year/month/day.")
    return pd.Series(parts[0] + (parts[1].fillna(7) - 1) / 12 + (parts[2].fillna(1) - 1) / 365)
