"""Find the column of a table of districts that its neighbours or its polygons refer to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.maps.neighbours import Links, Polygons
from terrazzo.io.tables.columns import UNNAMED, matching
from terrazzo.io.tables.keys import loose_id, match_ids, require_most_matched
from terrazzo.io.tables.values import identifiers, texts
from terrazzo_kernels.arrays import Doubles, Integers

_LIKE_A_KEY = re.compile(r"(id|code|key|no|nr|num|number|index|fips)$|^id", re.IGNORECASE)
_ID_COLUMN, _ROW_NUMBERS = Option("region"), Option("region", "")
_UNMATCHED = Option("allow_unmatched", True)
_ADVICE = f"Mend the ids, or name their column with {_ID_COLUMN}."
_ENOUGH_EDGES = 20  # for their lengths to tell a right key from a wrong one
_CLEARLY_LONGER = 1.5
_NEAR, _SCATTERED = 1.001, 2  # see `_stretch`, which is 1 or less for true neighbours
_SAMPLE = 200


@dataclass(frozen=True)
class Keys:
    """What the districts of a table could be known by."""

    columns: Mapping[str, pd.Series]
    usual: Sequence[str]  # the columns with the usual name of an id
    chosen: str | None  # by the user; "" is the row numbers
    rows: pd.Series  # their numbers

    def looks_like_a_key(self, name: str) -> bool:
        return name in (*self.usual, self.chosen, UNNAMED) or bool(_LIKE_A_KEY.search(name))


@dataclass(frozen=True)
class Key:
    column: str | None  # None for the row numbers
    ids: pd.Series

    def __str__(self) -> str:
        return repr(self.column) if self.column else f"its row numbers from {self.ids.iloc[0]}"


def places_of(wanted: pd.Series, ids: pd.Series) -> Integers:
    """Like `match_ids`, where one district may be wanted in several spellings."""
    codes, distinct = pd.factorize(wanted)
    places = _first_places(distinct, pd.Index(ids))
    if (lost := places < 0).any():
        loose = pd.Index(ids.map(loose_id))
        lone = loose.where(~loose.duplicated(keep=False), "")
        places[lost] = _first_places(distinct[lost].map(loose_id), lone)
    return np.asarray(places[codes], np.int64)


def _first_places(wanted: pd.Index, ids: pd.Index) -> np.ndarray:
    first = np.flatnonzero(~ids.duplicated() & (ids != ""))
    return np.asarray(np.append(first, -1)[ids[first].get_indexer(wanted)])


def _only_counts_rows(ids: pd.Series) -> bool:
    """Such ids fit any other numbering of any other map."""
    values = pd.to_numeric(ids, errors="coerce")
    return bool(((values % 1 == 0) & values.between(0, 2 * len(ids))).all())


def _may_hold(ids: pd.Series, loose: set[str]) -> bool:
    """A quick look, which spares matching every column of measurements in full."""
    step = 1 + min(len(ids), len(loose)) // _SAMPLE
    return bool(loose) and not loose.isdisjoint(map(loose_id, ids.iloc[::step]))


def join_links(
    links: Links, keys: Keys, points: Doubles | None, notes: list[str], *, allow_unmatched: bool
) -> tuple[Key, Integers]:
    """Return the key that the pairs of ids refer to, and the pairs as row numbers."""
    pairs = links.pairs
    if links.header:
        known = pd.concat([keys.rows, pd.Series(pairs.ravel()), *map(keys.columns.get, keys.usual)])
        words = {*map(loose_id, links.header)}
        if any(loose_id(text) in words for text in known.unique()):
            notes.append("The edge list has no header: its first line is read as a pair.")
            pairs = np.concatenate([np.array([links.header], object), pairs])
    codes, distinct = pd.factorize(pairs.ravel())
    wanted, ends = pd.Series(distinct, dtype=object), codes.reshape(-1, 2)
    key = _choose_key(links, keys, wanted, ends, points)
    places = places_of(wanted, key.ids)
    found, absent = places[ends], ~np.isin(np.arange(len(key.ids)), places)

    if (unknown := wanted[places < 0]).size:
        # A larger map holds all of this one, and its other districts touch each other.
        larger = not absent.any() and (found < 0).all(axis=1).any()
        if absent.all() or not (allow_unmatched or (larger and not _only_counts_rows(key.ids))):
            raise InputError(
                f"The neighbours name unknown region ids ({unknown.size:,} in all): "
                f"{listing(unknown)}. The table's ids, in {key}, are {listing(key.ids, 4)}. "
                f"{_ADVICE} If the neighbours are row numbers, give {_ROW_NUMBERS}."
                + f" If they are of a larger map, give {_UNMATCHED}."
                * (not absent.all())
            )
        notes.append(f"Neighbours that are not in the table are left out: {listing(unknown)}.")
    if links.lists_all and absent.any() and not allow_unmatched:
        raise InputError(
            f"The GAL file has no entry for the regions {listing(key.ids[absent])}, in {key}. "
            f"{_ADVICE} If they have no neighbours, give {_UNMATCHED}."
        )
    if links.from_file and wanted.size:
        require_most_matched(
            np.where(absent, -1, 0),
            key.ids,
            wanted,
            what="regions",
            table="the neighbours",
            advice=_ADVICE,
            allow_unmatched=allow_unmatched,
        )
    return key, found[(found >= 0).all(axis=1)]


def _choose_key(
    links: Links, keys: Keys, wanted: pd.Series, ends: Integers, points: Doubles | None
) -> Key:
    loose, count = set(map(loose_id, wanted)), len(keys.rows)
    from_one = Key(None, texts(pd.Series(np.arange(1, count + 1))))
    # Without the first or the last number, pairs made in Python count as Python does.
    counts_from_one = str(count) in loose or (links.from_file and keys.chosen is None)
    rows = [Key(None, keys.rows), *[from_one] * counts_from_one]
    declared = [
        name
        for name in matching(list(keys.columns), [links.key] if links.key else [])
        if _may_hold(keys.columns[name], loose)
    ]
    if keys.chosen == "":
        options = rows
    elif keys.chosen and (not declared or _may_hold(keys.columns[keys.chosen], loose)):
        return Key(keys.chosen, keys.columns[keys.chosen])
    elif declared:
        name = links.key if links.key in declared else declared[0]
        return Key(name, keys.columns[name])
    else:
        options = [
            Key(name, ids)
            for name, ids in keys.columns.items()
            if name in keys.usual or (ids.is_unique and _may_hold(ids, loose))
        ]
        options += [key for key in rows if not options or _may_hold(key.ids, loose)]
    joins = [(key, places_of(wanted, key.ids)) for key in options]
    hits = [int((places >= 0).sum()) for _, places in joins]
    # An id column that nearly fits is the one meant, even if some other column happens to fit.
    meant = [
        at
        for at, key in enumerate(options)
        if key.column in keys.usual
        and 2 * hits[at] > wanted.size
        and not any(key.ids.tolist() == numbers.ids.tolist() for numbers in (rows[0], from_one))
    ]
    best = max(meant or range(len(options)), key=hits.__getitem__)
    if keys.chosen == "" or 2 * hits[best] <= min(wanted.size, count):
        return options[best]
    fitting = [join for join, own in zip(joins, hits, strict=True) if own == hits[best]]
    return _settle(fitting, links, keys, ends, points)


def _settle(
    fitting: list[tuple[Key, Integers]],
    links: Links,
    keys: Keys,
    ends: Integers,
    points: Doubles | None,
) -> Key:
    """Choose among keys that hold the same ids, by the map that each makes, or by their names."""

    def agree(joins: list[tuple[Key, Integers]]) -> bool:
        return bool(joins) and all((own == joins[0][1]).all() for _, own in joins)

    plausible = fitting
    if points is not None and len(ends) >= _ENOUGH_EDGES and _only_counts_rows(fitting[0][0].ids):
        stretch = [_stretch(points, places[ends]) for _, places in fitting]
        if min(stretch) > (_NEAR if links.key else _SCATTERED):
            raise InputError(
                f"Joined on {fitting[0][0]} or any key like it, the table's neighbours lie far "
                "apart. They may be of another map, or of another order of the rows. If they are "
                f"right, name the column of ids with {_ID_COLUMN}, or give {_ROW_NUMBERS} for row "
                "numbers."
            )
        if min(stretch) <= _NEAR and not links.key:
            limit = _CLEARLY_LONGER * min(stretch)
            plausible = [own for own, by in zip(fitting, stretch, strict=True) if by <= limit]
    usual = [join for join in plausible if join[0].column in keys.usual]
    columns = [join for join in plausible if join[0].column]
    likely = [join for join in columns if keys.looks_like_a_key(str(join[0].column))]
    in_order = [join for join in plausible if not join[0].column]
    # Row numbers are no stand-in for a key that the file names, or for the table's own ids.
    overruled = not usual and any(key.column in keys.usual for key, _ in fitting)
    if agree(fitting) and (columns or not links.key):
        return (usual or likely or fitting)[0][0]
    if agree(plausible) and len(plausible) < len(fitting) and not overruled:
        return (usual or likely or plausible)[0][0]
    if not links.key and not overruled:
        if agree(usual):
            return usual[0][0]
        # A GAL file that names no key is, by its definition, in the table's order.
        by_order = links.lists_all and in_order and agree(likely + in_order)
        first = next(iter(keys.columns), None)
        alone = agree(columns) and (likely or columns[0][0].column == first)
        if not usual and ((likely and by_order) or alone):
            return (likely or columns)[0][0]
    lacks = f"The table lacks {links.key!r}, the key that the GAL file names. " * bool(links.key)
    raise InputError(
        f"{lacks}The neighbours' ids could be the table's "
        f"{', or '.join(str(key) for key, _ in fitting[:8])}. Name their column with "
        f"{_ID_COLUMN}, or give {_ROW_NUMBERS} if they are its row numbers."
    )


def _stretch(points: Doubles, pairs: Integers) -> float:
    """An edge's usual length, over the reach that holds as many districts as each one touches."""
    from scipy.spatial import KDTree

    pairs = np.unique(
        np.sort(pairs[(pairs >= 0).all(axis=1) & (np.ptp(pairs, axis=1) > 0)]), axis=0
    )
    if not pairs.size:
        return 1.0
    lengths = np.hypot(*(points[pairs[:, 0]] - points[pairs[:, 1]]).T)
    nearest = min(pairs.size // len(points) + 2, len(points))
    reach = np.median(KDTree(points).query(points, [nearest])[0])
    return float(np.median(lengths) / reach) if reach else 1.0


def join_polygons(polygons: Polygons, keys: Keys) -> tuple[Key, np.ndarray]:
    """Find a polygon for each row, by a column and a property that hold the same ids."""
    if keys.chosen == "":
        if len(polygons.shapes) != len(keys.rows):
            raise InputError(
                f"{len(polygons.shapes):,} polygons cannot be taken in the order of "
                f"{len(keys.rows):,} rows. Name the column of ids with {_ID_COLUMN}."
            )
        return Key(None, keys.rows), polygons.shapes
    columns = {
        name: ids
        for name, ids in keys.columns.items()
        if name == keys.chosen or (not keys.chosen and ids.is_unique)
    }
    joins = {}
    for label, column in polygons.properties.items():
        own = identifiers(column)
        own = own.mask(own.duplicated(keep=False), "")
        loose = set(map(loose_id, own)) - {""}
        if len(loose) < len(keys.rows) / 10:  # a category, and no id
            continue
        for name, ids in columns.items():
            if _may_hold(ids, loose):
                joins[name, str(label)] = match_ids(ids, own)
    if not joins:
        raise InputError(
            "The table and the polygons have no column of distinct region ids in common. "
            f"{_ADVICE} If the polygons are in the table's order, give {_ROW_NUMBERS}."
        )

    # Names and codes vouch for a join. Any two numberings of the rows would match.
    telling = [
        pair
        for pair, places in joins.items()
        if (places >= 0).mean() > 0.5 and not _only_counts_rows(columns[pair[0]])
    ]
    whole = [pair for pair, places in joins.items() if (places >= 0).all()]
    sound = [pair for pair in whole if pair in telling] or [
        pair
        for pair in whole
        if all(((joins[other] == joins[pair]) | (joins[other] < 0)).all() for other in telling)
    ]
    if not sound:
        name, label = max(telling or joins, key=lambda pair: (joins[pair] >= 0).sum())
        lost = columns[name][joins[name, label] < 0]
        raise InputError(
            f"No polygon has the region ids {listing(lost)} ({lost.size:,} in all), or several "
            f"do. The best match was the table's {name!r} with the polygons' {label!r}. {_ADVICE}"
        )
    alike = [pair for pair in sound if matching(pair[:1], pair[1:])]
    sound = alike or sound
    best, name = joins[sound[0]], sound[0][0]
    vouched = alike or telling or any(keys.looks_like_a_key(own) for own, _ in sound)
    if not vouched or any((joins[pair] != best).any() for pair in sound):
        ways = ", or ".join(f"{own!r} with {label!r}" for own, label in sound[:8])
        raise InputError(
            f"The table's rows could match the polygons in more than one way, or by chance: {ways}"
            f". Name the column of ids with {_ID_COLUMN}, and give the polygons' property the "
            "same name."
        )
    return Key(name, columns[name]), polygons.shapes[best]
