"""Read a table of districts, and join their neighbours or outlines to it by id."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.content import file_names
from terrazzo.io.maps import globe
from terrazzo.io.maps.joins import Key, Keys, join_links, join_polygons
from terrazzo.io.maps.neighbours import EdgeSource, Links, Polygons, polygons_in, read_neighbours
from terrazzo.io.maps.settings import MapSettings
from terrazzo.io.results import input_names
from terrazzo.io.tables.columns import (
    UNNAMED,
    columns_found,
    guessed_column,
    matching,
    named_column,
)
from terrazzo.io.tables.table import TableSource, open_table
from terrazzo.io.tables.values import identifiers, texts
from terrazzo_kernels.arrays import Integers

MAX_DISTRICTS = 100_000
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
class Districts:
    table: pd.DataFrame  # by id: cases, and perhaps population, x, y, name and outline (WKT)
    pairs: Integers | None  # of row numbers
    degrees: bool
    cases_name: str
    notes: list[str]
    input_names: dict[str, str]  # see `io.results.input_names`


def read_districts(
    source: TableSource, edges: EdgeSource | None, reading: MapSettings
) -> Districts:
    chosen, degrees = {role: getattr(reading, role) for role in _USUAL}, reading.degrees
    polygons = polygons_in(source)
    wanted = [*USUAL_NAMES, *filter(None, [*chosen.values(), reading.region])]
    table = open_table(
        polygons.properties if polygons else source, wanted=wanted, sheet=reading.sheet
    )
    table = replace(table, name=polygons.name) if polygons else table
    roles = _roles(table.columns, chosen)
    loaded = table.load()
    if len(loaded) > MAX_DISTRICTS:
        raise InputError(f"There are {len(loaded):,} regions, past the limit of {MAX_DISTRICTS:,}.")
    parsed = table.numbers(loaded[list(dict.fromkeys(roles.values()))], reading.decimal)
    frame = pd.DataFrame({role: parsed[column] for role, column in roles.items()})
    earlier = source.attrs if isinstance(source, pd.DataFrame) else {}  # as from `read_satscan`
    notes = [*earlier.get("notes", ()), *table.notes]

    others = [column for column in table.columns if column not in roles.values()]
    usual = [column for name in (*_IDS, *_NAMES) for column in matching(others, [name])]
    if id_column := reading.region:
        usual = [id_column := named_column(table.columns, id_column, "region")]
    columns = {name: identifiers(loaded[name]) for name in dict.fromkeys([*others, *usual])}
    numbers = table.index if table.index is not None and table.index.is_unique else loaded.index
    keys = Keys(columns, usual, id_column, texts(pd.Series(numbers)))
    key = _own_key(keys)

    shapes = polygons.shapes[numbers] if polygons else None
    found = None if edges is None else read_neighbours(edges, len(frame))
    pairs = found if isinstance(found, np.ndarray) else None
    points = frame[["x", "y"]].to_numpy() if "x" in frame else None
    if isinstance(found, Links):
        near = globe.centres(shapes, degrees=False) if shapes is not None else points
        key, pairs = join_links(found, keys, near, notes, allow_unmatched=reading.allow_unmatched)
    elif isinstance(found, Polygons):
        key, shapes = join_polygons(found, keys)
    if id_column and key.column != id_column:
        _require_ids(key)
        notes.append(f"The neighbours are joined on {key}.")
        key = _own_key(keys)
    _require_ids(key)

    if degrees is None and points is not None:
        degrees = not chosen["x"] and bool(matching([roles["x"]], _LONGITUDE))
    if shapes is not None:
        import shapely

        if degrees is None:
            degrees = chosen["x"] != "" and globe.fit_degrees(globe.centres(shapes, degrees=False))
        # Beside columns of longitude and latitude, outlines may still be projected.
        curved = degrees and globe.fit_degrees(shapely.get_coordinates(shapes).round(3))
        shapes = globe.cut_at_antimeridian(shapes) if curved else shapes
        pairs = globe.touching(shapes, degrees=curved) if pairs is None else pairs
        frame["outline"] = shapely.to_wkt(shapes, rounding_precision=-1)
        if points is None and chosen["x"] != "":
            frame[["x", "y"]] = points = globe.centres(shapes, degrees=curved)
    if degrees and (points is None or not globe.fit_degrees(points)):
        raise InputError(
            "The positions are not longitudes (x) and latitudes (y) in degrees. Swap the columns. "
            f"If they are positions in a plane, give {Option('degrees', False)}."
        )
    names = [column for name in (*_NAMES, *_IDS) for column in matching(table.columns, [name])]
    if names and names[0] != key.column:
        given = texts(loaded[names[0]])
        frame["name"] = np.where(given == "", key.ids, given)
    read = ", ".join(f"{role} from {column!r}" for role, column in roles.items())
    notes.append(f"Read {read}, and ids from {key}.")
    files = [*earlier.get("files", ()), *file_names(source, edges)]
    named = input_names({"files": files, "columns": roles})
    if (drawn := found if isinstance(found, Polygons) else polygons) and drawn.crs:
        named["crs"] = json.dumps(drawn.crs)
    frame = frame.set_axis(pd.Index(key.ids.to_numpy(object)))
    return Districts(frame, pairs, bool(degrees), roles["cases"], notes, named)


def _roles(columns: Sequence[str], chosen: Mapping[str, str | None]) -> dict[str, str]:
    roles = {}
    for role, ranks in _USUAL.items():
        if name := chosen[role]:
            roles[role] = named_column(columns, name, role)
        elif name is None and (guess := guessed_column(columns, ranks, role)):
            roles[role] = guess
    if "cases" not in roles:
        raise InputError(
            f"Name the column of counts with {Option('cases')}. If the rows are cells, scan one "
            f"class of them with {Option('cell_class')}. {columns_found(columns)}"
        )
    if "population" not in roles and chosen["population"] is None:
        # Without it, every large district would be a hot spot.
        raise InputError(
            f"Name the column of populations or expected counts with {Option('population')}. If "
            "all regions are equally large, add a population column of ones. "
            + columns_found(columns)
        )
    if bool(chosen["x"]) != bool(chosen["y"]):
        raise InputError(f"Give both {Option('x')} and {Option('y')}, or neither.")
    if not {"x", "y"} <= set(roles):
        return {role: column for role, column in roles.items() if role not in ("x", "y")}
    if bool(matching([roles["x"]], _LONGITUDE)) != bool(matching([roles["y"]], _LATITUDE)):
        raise InputError(
            f"{roles['x']!r} and {roles['y']!r} are not one pair of coordinates. Give a "
            "longitude as x with a latitude as y, or an easting with a northing."
        )
    return roles


def _own_key(keys: Keys) -> Key:
    """The table's ids, where there is nothing to join them to."""
    unique = [name for name in keys.usual if keys.columns[name].is_unique]
    names = [*unique, *keys.usual, *{UNNAMED} & set(keys.columns)] * (keys.chosen != "")
    return Key(names[0], keys.columns[names[0]]) if names else Key(None, keys.rows)


def _require_ids(key: Key) -> None:
    if (blank := key.ids == "").any():
        raise InputError(f"Data row {int(np.argmax(blank)) + 1:,} has no id in {key}.")
    if not key.ids.is_unique:
        raise InputError(
            f"Ids in {key} are repeated ({listing(key.ids[key.ids.duplicated()].unique())}). Give "
            f"each region one row, or name the column of ids with {Option('region')}."
        )
