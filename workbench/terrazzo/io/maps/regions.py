"""Read a table of regions, and join their neighbours or outlines to it by id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo.io.content import file_names
from terrazzo.io.maps.neighbours import (
    EdgeSource,
    Links,
    Polygons,
    polygons_in,
    read_neighbours,
    touching,
)
from terrazzo.io.results import input_names
from terrazzo.io.tables.columns import (
    UNNAMED,
    columns_found,
    guessed_column,
    matching,
    named_column,
)
from terrazzo.io.tables.table import TableSource, open_table
from terrazzo.io.tables.values import texts
from terrazzo_kernels.arrays import Integers

MAX_REGIONS = 100_000
_LONGITUDE, _LATITUDE = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
_USUAL = {
    "cases": (("cases", "case"), ("count", "counts", "observed", "deaths", "events")),
    "population": (("population", "pop"), ("expected", "person years", "births", "at risk")),
    "x": (("x",), ("easting", "east"), _LONGITUDE),
    "y": (("y",), ("northing", "north"), _LATITUDE),
}
_IDS = "region", "id", "region id", "location id", "location", "geoid", "fips", "code"
_NAMES = "name", "region name", "county", "district"
USUAL_NAMES = [*_IDS, *(name for ranks in _USUAL.values() for names in ranks for name in names)]


@dataclass(frozen=True)
class Regions:
    table: pd.DataFrame  # by id: cases, and perhaps population, x, y, name and outline (WKT)
    pairs: Integers | None  # of row numbers
    degrees: bool
    cases_name: str
    notes: list[str]
    input_names: dict[str, str]  # see `io.results.input_names`


def read_regions(
    source: TableSource,
    edges: EdgeSource | None,
    chosen: Mapping[str, str | None],
    *,
    degrees: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Regions:
    """`chosen` names the columns of cases, population, region, x and y, or leaves them to guess."""
    polygons = polygons_in(source)
    wanted = [*USUAL_NAMES, *filter(None, chosen.values())]
    table = open_table(polygons.properties if polygons else source, wanted=wanted, sheet=sheet)
    table = replace(table, name=polygons.name) if polygons else table
    roles = _roles(table.columns, chosen)
    loaded = table.load()
    if len(loaded) > MAX_REGIONS:
        raise InputError(f"There are {len(loaded):,} regions, past the limit of {MAX_REGIONS:,}.")
    parsed = table.numbers(loaded[list(dict.fromkeys(roles.values()))], decimal)
    frame = pd.DataFrame({role: parsed[column] for role, column in roles.items()})
    notes = [
        *(source.attrs.get("notes", ()) if isinstance(source, pd.DataFrame) else ()),
        *table.notes,
    ]

    others = [column for column in table.columns if column not in roles.values()]
    usual = [column for name in (*_IDS, *_NAMES) for column in matching(others, [name])]
    if region := chosen["region"]:
        usual = others = [named_column(table.columns, region, "region")]
    candidates = {column: texts(loaded[column]) for column in dict.fromkeys([*usual, *others])}
    numbers = table.index if table.index is not None and table.index.is_unique else loaded.index
    rows = texts(pd.Series(numbers))
    key = next((column for column in usual if candidates[column].is_unique), None)
    key = key or next(iter(usual), None) or (UNNAMED if UNNAMED in others else None)

    found = None if edges is None else read_neighbours(edges, len(frame))
    pairs = found if isinstance(found, np.ndarray) else None
    shapes = polygons.shapes[numbers] if polygons else None
    if isinstance(found, Links):
        key, pairs = _link(found, candidates, usual, None if region else rows, notes)
    elif isinstance(found, Polygons):
        key, shapes = _join(found, candidates)
    ids = rows if key is None else candidates[key]
    _require_ids(ids, key)

    if degrees is None:
        guessed = not chosen["x"] and "x" in roles
        degrees = guessed and bool(matching([roles["x"]], _LONGITUDE))
    if shapes is not None:
        import shapely

        pairs = touching(shapes) if pairs is None else pairs
        frame["outline"] = shapely.to_wkt(shapes, rounding_precision=-1)
        if "x" not in frame and chosen["x"] != "":
            frame[["x", "y"]] = shapely.get_coordinates(shapely.centroid(shapes))
            degrees = _fit_degrees(frame)
    if degrees and not ("x" in frame and _fit_degrees(frame)):
        raise InputError(
            "The positions are not longitudes (x) and latitudes (y) in degrees. Swap the columns. "
            "If they are positions in a plane, call them x and y, and leave the degrees option off."
        )
    names = [column for name in (*_NAMES, *_IDS) for column in matching(table.columns, [name])]
    if names and names[0] != key:
        given = texts(loaded[names[0]])
        frame["name"] = np.where(given == "", ids, given)
    read = ", ".join(f"{role} from {column!r}" for role, column in roles.items())
    notes.append(f"Read {read}, and ids from {repr(key) if key else 'the row numbers'}.")
    earlier = source.attrs.get("files", ()) if isinstance(source, pd.DataFrame) else ()
    named = input_names({"files": [*earlier, *file_names(source, edges)], "columns": roles})
    frame = frame.set_axis(pd.Index(ids.to_numpy(object)))
    return Regions(frame, pairs, degrees, roles["cases"], notes, named)


def _fit_degrees(frame: pd.DataFrame) -> bool:
    return bool(frame["x"].between(-180, 360).all() and frame["y"].between(-90, 90).all())


def _roles(columns: Sequence[str], chosen: Mapping[str, str | None]) -> dict[str, str]:
    roles = {}
    for role, ranks in _USUAL.items():
        if name := chosen[role]:
            roles[role] = named_column(columns, name, role)
        elif name is None and (guess := guessed_column(columns, ranks, role)):
            roles[role] = guess
    if "cases" not in roles:
        raise InputError(
            "Name the column of counts with cases=. If the rows are cells, scan one class of them "
            f"with cell_class=. {columns_found(columns)}"
        )
    if "population" not in roles and chosen["population"] is None:
        # Without it, every large region would be a hot spot.
        raise InputError(
            "Name the column of populations or expected counts with population=. If all regions "
            f"are equally large, add a population column of ones. {columns_found(columns)}"
        )
    if bool(chosen["x"]) != bool(chosen["y"]):
        raise InputError("Give both x= and y=, or neither.")
    if not {"x", "y"} <= set(roles):
        return {role: column for role, column in roles.items() if role not in ("x", "y")}
    if bool(matching([roles["x"]], _LONGITUDE)) != bool(matching([roles["y"]], _LATITUDE)):
        raise InputError(
            f"{roles['x']!r} and {roles['y']!r} are not one pair of coordinates. Give a "
            "longitude as x with a latitude as y, or an easting with a northing."
        )
    return roles


def _require_ids(ids: pd.Series, key: str | None) -> None:
    if (ids == "").any():
        raise InputError(f"Data row {int(np.argmax(ids == '')) + 1:,} has no id in {key!r}.")
    if not ids.is_unique:
        raise InputError(
            f"Ids in {key!r} are repeated ({listing(ids[ids.duplicated()].unique())}). Give each "
            "region one row, or name the column of ids with region=."
        )


def _places(ids: pd.Series, wanted: np.ndarray) -> Integers:
    """Find each wanted id, or −1. Spreadsheets drop leading zeros, so 01001 is 1001 too."""
    # A Mac may store an accent apart from its letter.
    exact = {normalize("NFC", name): place for place, name in enumerate(ids)}
    loose = {name.lstrip("0"): place for name, place in exact.items() if name.isdecimal()}
    codes, distinct = pd.factorize(wanted.ravel())
    names = (normalize("NFC", name) for name in distinct)
    found = [exact.get(name, loose.get(name.lstrip("0"), -1) if name else -1) for name in names]
    return np.array(found, np.int64)[codes].reshape(wanted.shape)


def _link(
    links: Links,
    candidates: Mapping[str, pd.Series],
    usual: Sequence[str],
    rows: pd.Series | None,
    notes: list[str],
) -> tuple[str | None, Integers]:
    """Find the column that the pairs refer to: the likeliest that holds most of their ids."""
    wanted = pd.unique(links.pairs.ravel())
    options: dict[str | None, pd.Series] = {
        name: ids for name, ids in candidates.items() if name in usual or ids.is_unique
    }
    options |= {} if rows is None else {None: rows}
    matches = {name: int((_places(ids, wanted) >= 0).sum()) for name, ids in options.items()}
    # An id column that nearly fits is the one meant, even if some other column happens to fit.
    meant = [name for name in usual if 2 * matches[name] > wanted.size]
    key = max(meant or matches, key=matches.__getitem__)
    pairs = _places(options[key], links.pairs)
    if (pairs < 0).any():
        unknown = pd.unique(links.pairs[pairs < 0])
        where = repr(key) if key else "its row numbers, from 0"
        raise InputError(
            f"The neighbours name unknown region ids ({unknown.size:,} in all): {listing(unknown)}."
            f" The table's ids, in {where}, are {listing(options[key], 4)}. Mend the ids, or name "
            "their column with region=."
        )
    if (
        links.header
        and (first := _places(options[key], np.array([links.header], object))).min() >= 0
    ):
        notes.append("The edge list has no header: its first line is read as a pair of regions.")
        pairs = np.concatenate([first, pairs])
    return key, pairs


def _join(polygons: Polygons, candidates: Mapping[str, pd.Series]) -> tuple[str, np.ndarray]:
    """Find a polygon for each row, by the column and the property that agree best."""
    properties = {str(name): texts(column) for name, column in polygons.properties.items()}
    joins = {
        (key, name): _places(own, ids.to_numpy())
        for key, ids in candidates.items()
        for name, own in properties.items()
        if ids.is_unique and own.is_unique
    }
    if not joins:
        raise InputError("The table and the polygons each need a column of distinct region ids.")
    key, name = max(
        joins, key=lambda pair: ((joins[pair] >= 0).sum(), bool(matching(pair[:1], pair[1:])))
    )
    places = joins[key, name]
    if (places < 0).any():
        raise InputError(
            f"No polygon has the region ids {listing(candidates[key][places < 0])} "
            f"({(places < 0).sum():,} in all). The best match was the table's {key!r} with the "
            f"polygons' {name!r}."
        )
    if any(
        (other >= 0).all() and (other != places).any() for other in joins.values()
    ) and not matching([key], [name]):
        raise InputError(
            "The table's rows match the polygons in more than one way. Name the column of ids "
            "with region=, and give the polygons' property the same name."
        )
    return key, polygons.shapes[places]
