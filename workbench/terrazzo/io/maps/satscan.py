"""SaTScan's case, population and coordinates files, as one table of districts."""

from functools import cache

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.content import as_file, file_names, read_text, reading, require_rows
from terrazzo.io.images.read import FileSource
from terrazzo.io.maps.censuses import census_weights, moments_of, spans_of
from terrazzo.io.maps.joins import places_of
from terrazzo.io.maps.settings import SatScanSettings
from terrazzo.io.tables.values import numbers, texts
from terrazzo.settings import documented

_PERIOD = Option("study_period")


@documented(SatScanSettings)
def read_satscan(
    cases: FileSource,
    population: FileSource,
    coordinates: FileSource,
    *,
    degrees: bool | None = None,
    study_period: tuple[str | int, str | int] | None = None,
    allow_unmatched: bool = False,
) -> pd.DataFrame:
    """Read the files of a purely spatial Poisson analysis, for `terrazzo.scan.regions`.

    Args:
        cases: Lines of location, cases, and perhaps a time and covariates.
        population: Lines of location, time, population and the same covariates.
        coordinates: Lines of location and two coordinates.
        {settings}

    Returns:
        A row a location, with region, cases, population, and x and y or latitude and longitude.
    """
    places = _read(coordinates, "a location and two coordinates", (1, 2))
    if places.shape[1] > 3:
        raise InputError("The coordinates file has more than two coordinates on a line.")
    places = places.drop_duplicates(ignore_index=True)
    if not places[0].is_unique:
        repeated = listing(places[0][places[0].duplicated()].unique())
        raise InputError(f"The coordinates file repeats the locations {repeated}.")
    notes: list[str] = []
    counts = _read(cases, "a location and its cases", (1,))
    people = _read(population, "a location, a time and a population", (2,))
    counts = _located(counts, 1, "case", places[0], notes, allow_unmatched)
    people = _located(people, 2, "population", places[0], notes, allow_unmatched)
    spare = ~places[0].isin(people[0])
    if len(absent := places[0][spare & places[0].isin(counts[0][counts[1] > 0])]):
        raise InputError(f"The population file lacks the locations {listing(absent)}.")
    if spare.any():
        notes.append(f"Left out, with no population and no cases: {listing(places[0][spare])}.")
    places = places[~spare].reset_index(drop=True)

    covariates = people.shape[1] - 3
    if counts.shape[1] - 2 not in (covariates, covariates + 1):
        raise InputError(
            f"The population file has {covariates} covariates, but the case file has "
            f"{counts.shape[1] - 2} values after its counts."
        )
    counts, people = _by_group(counts, people, covariates)
    counts, sizes = _over_the_study(counts, people, study_period, notes)
    if covariates:
        sizes = _standardised(sizes, counts)
        notes.append("Populations are adjusted for the covariates, by indirect standardisation.")
    table = pd.DataFrame({"region": places[0]})
    table["cases"] = places[0].map(counts.groupby("place")["cases"].sum()).fillna(0)
    table["population"] = places[0].map(sizes.groupby("place")["size"].sum())
    if degrees is None and places[1].abs().max() <= 90 and places[2].abs().max() <= 180:
        raise InputError(
            "The coordinates could be latitude and longitude, or x and y. Say which, with "
            f"{Option('degrees', True)} or {Option('degrees', False)}."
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


def _located(
    rows: pd.DataFrame, count: int, name: str, ids: pd.Series, notes: list[str], lenient: bool
) -> pd.DataFrame:
    """Spell each location as the coordinates file does."""
    if len(negative := rows[0][rows[count] < 0].unique()):
        raise InputError(f"The {name} file has negative numbers, at {listing(negative)}.")
    at = pd.Series(places_of(rows[0], ids))
    if len(unknown := rows[0][at < 0].unique()):
        if not (lenient and at.max() >= 0):
            raise InputError(
                f"The {name} file has unknown location ids: {listing(unknown)}. The coordinates "
                f"file has {listing(ids, 4)}."
                + f" To leave the unknown ones out, give {Option('allow_unmatched', True)}."
                * int(at.max() >= 0)
            )
        notes.append(f"Left out of the {name} file, with no coordinates: {listing(unknown)}.")
    rows[0] = ids.to_numpy()[at]
    return rows[at >= 0].reset_index(drop=True)


def _by_group(
    counts: pd.DataFrame, people: pd.DataFrame, covariates: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Name the columns, and make one group of the covariates, as the population file has them."""
    cases = pd.DataFrame({"place": counts[0], "cases": counts[1], "group": ""})
    sizes = pd.DataFrame({"place": people[0], "time": people[1], "size": people[2], "group": ""})
    if counts.shape[1] - 2 > covariates:
        cases["time"] = counts[2]
    for back in range(-covariates, 0):
        own, levels = counts.iloc[:, back], people.iloc[:, back].drop_duplicates()
        at = places_of(own, levels)
        cases["group"] += " " + own.mask(at >= 0, levels.to_numpy()[at])
        sizes["group"] += " " + people.iloc[:, back]
    return cases, sizes


def _over_the_study(
    counts: pd.DataFrame,
    people: pd.DataFrame,
    period: tuple[str | int, str | int] | None,
    notes: list[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Keep the study's cases, and weight each census by its part in the study's population."""
    censuses = people.groupby(["place", "group", "time"], as_index=False)[["size"]].sum()
    strata = censuses.groupby(["place", "group"])["size"]
    if level := strata.nunique().max() == 1:
        censuses = censuses.drop_duplicates(["place", "group"])
        if period is None:
            return counts, censuses
    if period is None and "time" not in counts:
        raise InputError(
            "The populations change between censuses, and the cases have no dates. Give the first "
            f"and last year, month or day of the study with {_PERIOD}."
        )
    if period is not None and np.shape(period) != (2,):
        raise InputError(f"{_PERIOD} takes a first and a last time, not {period!r}.")
    none = pd.Series([], dtype=object)
    given = none if period is None else texts(pd.Series(list(period), dtype=object))
    dated, taken, ends = spans_of(
        counts.get("time", none), none if level else people["time"], given
    )
    if period is None:
        start, end = dated.min(), dated.max()
        given = counts["time"].iloc[np.array([dated[:, 0].argmin(), dated[:, 1].argmax()])]
    elif (start := ends[0, 0]) >= (end := ends[1, 1]):
        raise InputError(f"{_PERIOD} ends before it starts: {listing(given)}.")
    notes.append(f"The study period is from {given.iloc[0]} to {given.iloc[1]}.")
    if (outside := (dated[:, 1] <= start) | (dated[:, 0] >= end)).any():
        if outside.all():
            raise InputError(f"No case lies in the study period. Change {_PERIOD}.")
        notes.append(f"{counts['cases'][outside].sum():,.0f} cases outside it are left out.")
        counts = counts[~outside]
    if level:
        return counts, censuses
    moments = moments_of(start, end, whole_years=period is None and not (dated % 1).any())
    censuses = people.assign(time=taken.mean(axis=1))
    censuses = censuses.groupby(["place", "group", "time"], as_index=False)[["size"]].sum()
    weights = cache(lambda times: census_weights(times, moments))
    starts = np.flatnonzero(~censuses.duplicated(["place", "group"]))[1:]
    each = np.split(censuses["time"].to_numpy(), starts)
    censuses["size"] *= np.concatenate([weights(tuple(times)) for times in each])
    notes.append("Each population is its mean over that period, interpolated between censuses.")
    return counts, censuses


def _standardised(sizes: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    """Weight the populations by the overall rate in each group."""
    observed, at_risk = counts.groupby("group")["cases"].sum(), sizes.groupby("group")["size"].sum()
    if len(unknown := observed.index[observed > 0].difference(at_risk.index[at_risk > 0])):
        raise InputError(
            f"There are cases but no population with covariates {listing(unknown.str.strip())}."
        )
    if not observed.any():
        return sizes
    risk = (observed / at_risk).fillna(0) * at_risk.sum() / observed.sum()
    return sizes.assign(size=sizes["size"] * sizes["group"].map(risk))
