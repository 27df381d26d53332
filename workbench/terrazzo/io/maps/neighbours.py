"""Which districts touch: an edge list, a GAL file, or GeoJSON polygons."""

import json
import re
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from terrazzo.errors import InputError, Option
from terrazzo.io.content import Upload, as_file, read_text, reading
from terrazzo.io.tables.columns import UNNAMED, columns_found, matching
from terrazzo.io.tables.table import TableSource, open_table
from terrazzo.io.tables.values import texts
from terrazzo_kernels.arrays import Integers

EdgeSource = TableSource | ArrayLike | sparse.sparray

_END_NAMES = (
    ("i", "j"),
    ("from", "to"),
    ("source", "target"),
    ("focal", "neighbor"),
    ("region", "neighbour"),
    ("region", "neighbor"),
)
_GAL_HEADER = re.compile(r"\s*(\d+|0 +\d+ +[^\d\s].*?|0 +\d+ +\S+ +[^\d\s].*?) *[\r\n]")
_NO_KEY = "unknown", "na", "null", "none"
_PACKED = b"PK\x03\x04", b"PAR1", b"\x89HDF"


@dataclass(frozen=True)
class Links:
    """Pairs of ids. A district with no neighbour may be paired with itself."""

    pairs: np.ndarray  # (edge, end), as text
    header: list[str] = field(default_factory=list)  # the first pair, if the file has no header
    from_file: bool = False
    lists_all: bool = False  # whether each district has an entry, even one with no neighbour
    key: str | None = None  # the column that the file says its ids are from


@dataclass(frozen=True)
class Polygons:
    name: str  # of the file
    properties: pd.DataFrame
    shapes: np.ndarray
    crs: Any = None  # the file's own statement of its projection


def read_neighbours(source: EdgeSource, districts: int) -> Links | Polygons | Integers:
    """Return ids in pairs, or polygons, or for a matrix pairs of row numbers."""
    if isinstance(source, str | PathLike | Upload):
        name, text = as_file(source).name, _text(source)
        if _is_json(name, text):
            return _polygons(name, text)
        if (text and name.lower().endswith(".gal")) or _GAL_HEADER.match(text):
            return _gal(name, text)
        return _edge_list(source, headed=False)
    square = districts, districts
    if isinstance(source, pd.DataFrame) and (source.shape != square or districts < 4):
        return _edge_list(source, headed=True) if len(source) else Links(np.zeros((0, 2), object))
    matrix: Any = source if sparse.issparse(source) else np.asarray(source, object)
    if matrix.shape == square and districts > 2:
        return np.column_stack(matrix.nonzero()).astype(np.int64)
    if matrix.size and (matrix.ndim != 2 or matrix.shape[1] != 2):
        raise InputError(
            f"{Option('edges'):name} has shape {matrix.shape}. Give pairs of ids, or a square "
            f"matrix with a row for each of the {districts:,} regions."
        )
    return Links(texts(pd.Series(matrix.ravel())).to_numpy().reshape(-1, 2))


def polygons_in(source: TableSource) -> Polygons | None:
    """Read a file if it is GeoJSON."""
    if not isinstance(source, str | PathLike | Upload):
        return None
    name, text = as_file(source).name, _text(source)
    return _polygons(name, text) if _is_json(name, text) else None


def _text(source: str | PathLike[str] | Upload) -> str:
    file = as_file(source)
    with reading(file.name):
        if file.first_bytes().startswith(_PACKED):
            return ""
        if not (text := read_text(file)).strip():
            raise InputError(f"{file.name} is empty.")
    return text


def _is_json(name: str, text: str) -> bool:
    return text.lstrip().startswith("{") or name.lower().endswith("json")


def _polygons(name: str, text: str) -> Polygons:
    import shapely
    from shapely.geometry import shape

    with reading(name):
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {error.lineno:,} of {name} is not JSON: {error.msg}."
            ) from error
        if not (features := isinstance(document, dict) and document.get("features")):
            raise InputError(f"{name} is JSON, but not a GeoJSON FeatureCollection with features.")
        for place, feature in enumerate(features, 1):
            kind = (feature.get("geometry") or {}).get("type")
            if kind not in ("Polygon", "MultiPolygon"):
                raise InputError(f"Feature {place:,} of {name} is not a polygon, but {kind}.")
        shapes = shapely.force_2d([shape(feature["geometry"]) for feature in features])
        if shapely.is_empty(shapes).any():
            raise InputError(f"{name} has an empty polygon. Remove that feature.")
        rows = [
            ({"id": feature["id"]} if "id" in feature else {}) | (feature.get("properties") or {})
            for feature in features
        ]
    plain = [{k: v for k, v in row.items() if not isinstance(v, list | dict)} for row in rows]
    properties = pd.DataFrame(plain, index=range(len(rows)), dtype=object)
    return Polygons(name, properties, shapes, document.get("crs"))


def _gal(name: str, text: str) -> Links:
    """After the header, each district gives its id, its count of neighbours, and their ids."""
    header, *lines = text.strip().splitlines()
    words, pairs, place, seen = " ".join(lines).split(), [], 0, 0
    while place < len(words):
        district, count = words[place], "".join(words[place + 1 : place + 2])
        if not count.isdecimal() or place + 2 + int(count) > len(words):
            raise InputError(
                f"{name} is not a whole GAL file: the entry for region {district[:40]!r} should "
                "give a count of neighbours, and then that many ids."
            )
        others = words[place + 2 : (place := place + 2 + int(count))]
        pairs += [(district, other) for other in (district, *others)]
        seen += 1
    if str(seen) not in header.split()[:2]:
        raise InputError(f"{name} lists {seen:,} regions, but its header is {header[:60]!r}.")
    # GeoDa's header is 0, the count, the layer and its key. R and PySAL have words for no key.
    key = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', header)[3:][-1:]]
    named = key[0] if key and key[0].lower() not in _NO_KEY else None
    return Links(np.array(pairs, object).reshape(-1, 2), from_file=True, lists_all=True, key=named)


def _edge_list(source: TableSource, *, headed: bool) -> Links:
    table = open_table(source, wanted=[name for names in _END_NAMES for name in names])
    named = ([*matching(table.columns, [a]), *matching(table.columns, [b])] for a, b in _END_NAMES)
    plain = [column for column in table.columns if column != UNNAMED]
    ends = next((found for found in named if len(found) == 2), plain)
    if len(ends) == 3 and matching(ends[2:], ["weight", "w", "distance", "length"]):
        ends = ends[:2]
    if len(ends) != 2:
        raise InputError(
            f"{table.name} must have two columns of region ids, or two named from and to. "
            + columns_found(table.columns)
        )
    frame = table.load(ends)
    pairs = np.column_stack([texts(frame[end]) for end in ends])
    # Beside a column of row numbers, 0 and 1 are what pandas calls an array's columns.
    return Links(pairs, [] if headed or UNNAMED in table.columns else ends, from_file=not headed)
