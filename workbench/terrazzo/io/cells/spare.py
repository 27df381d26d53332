"""The columns that no role has claimed, and what their names and values suggest."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from terrazzo.io.tables.columns import name_key
from terrazzo.io.tables.table import Table
from terrazzo.io.tables.values import MISSING, NO, YES, numbers, texts

_PREVIEW_VALUES, _PREVIEW_ROWS = 1_000_000, 2000
_MOST_COLUMNS, _MOST_IDS = 24, 3
_PLANE = (
    r"z(z|slice|plane|stack|level|pos|position|um)?|(spatial|global|centroid|center)z|zcentroid"
)
_IMAGE_WORDS = (
    "image|img|slide|sample|section|scan|well|site|region|reg|roi|fov|field|fieldofview|tile|core"
    "|acquisition|acq|file|library|specimen|biopsy|batch|mouse|animal|replicate|scene|series|point"
    "|plane|slice|frame|timepoint|origident|dataset|experiment|run|tma|wsi|block|patch"
)
_PLANE_NAME = re.compile(f"{_PLANE}|depth")
_IMAGE_NAME = re.compile(
    rf"(metadata|tissue)?({_IMAGE_WORDS})+(id|name|number|num|no|nr|index|key|label|path)?"
)
# Merging tables, Seurat and anndata put the sample before or after each cell's id.
_ID_PARTS = {" (prefix)": (r"^(.*)[-_:#]", r"^(.*?)[-_:#]"), " (suffix)": (r"[-_:#]([^-_:#]*)$",)}
_ID_NAME = re.compile(
    r"(cell|object|obj|instance|entity|nucleus|mask|seg|segment)?"
    r"(id|label|number|num|no|nr|index|idx|barcode)?|unnamed0?|obsnames"
)
_TRAIT_NAME = re.compile(
    r"subtype|subset|celltype|^type$|phenotype|clust|class|lineage|leiden|louvain|positiv|pos$"
    r"|marker|state$|phase|cycle|gate|^cd\d|ki67|^pdl?1|foxp3|panck|sma$|her2"
)
_MEASURE_NAME = re.compile(r"area|size|volume|count|intensity|score|mean|min$|max$|length|feature")
_COMPARTMENT = re.compile(r"stroma|epithel|necro|margin|invasive|follic|vessel")
_CALL = re.compile(r".*[-+−]|pos(itive)?|neg(ative)?|hi(gh)?|lo(w)?|mid|medium|dim|bright")


def names_images(column: str) -> bool:
    return bool(_IMAGE_NAME.fullmatch(name_key(column))) or column.endswith(tuple(_ID_PARTS))


def may_name_regions(column: str) -> bool:
    """Tell whether a column that the user keeps could hold parts of one image."""
    return not re.match("(metadata)?(image|img|slide|sample|file)", name_key(column))


def names_planes(column: str) -> bool:
    return bool(_PLANE_NAME.fullmatch(name_key(column)))


def names_ids(column: str) -> bool:
    return bool(_ID_NAME.fullmatch(name_key(column)))


def describes_cells(column: pd.Series) -> bool:
    """Tell whether a column looks like a marker, a subtype, a compartment or a measurement."""
    name, values = name_key(str(column.name)), texts(column.drop_duplicates()).str.lower()
    words = values[~values.isin(MISSING)]
    calls = words.isin((YES | NO) - {"0", "1"}) | words.str.fullmatch(_CALL)
    measured = _MEASURE_NAME.search(name) and len(words) > 12 and numbers(words).notna().all()
    compartments = len(words) < 10 and words.str.contains(_COMPARTMENT).any()
    return bool(_TRAIT_NAME.search(name) or calls.all() or measured or compartments)


def with_parts_of_ids(table: Table) -> Table:
    """Add a column, such as `cell_id (prefix)`, for each part of an id that many cells share."""
    parts = {}
    for name in list(filter(names_ids, table.columns))[:_MOST_IDS]:
        ids = texts(table.load([name], rows=_PREVIEW_ROWS)[name])
        for ending, patterns in _ID_PARTS.items():
            for pattern in reversed(patterns):
                if 0 < ids.str.extract(pattern)[0].nunique() <= len(ids) / 20:
                    parts[name + ending] = name, pattern

    def load(names: Sequence[str], rows: int | None) -> pd.DataFrame:
        sources = dict.fromkeys(parts[name][0] if name in parts else name for name in names)
        frame = table.loader(list(sources), rows)
        made = {
            name: texts(frame[source]).str.extract(pattern)[0]
            for name, (source, pattern) in parts.items()
            if name in names
        }
        return frame.assign(**made)[list(names)]

    return replace(table, columns=[*table.columns, *parts], loader=load)


def spare_columns(table: Table, used: Collection[str]) -> list[str]:
    """Choose the unused columns that could tell images apart or hold ids, likeliest first.

    The first rows rule out measurements, so that a wide table is never loaded whole.
    """
    if not (unused := [column for column in table.columns if column not in used]):
        return []
    rows = min(_PREVIEW_ROWS, max(_PREVIEW_VALUES // len(unused), 50))
    doubts = {}
    for name, column in table.load(unused, rows=rows).items():
        if not pd.api.types.is_hashable(column.iloc[column.notna().argmax()]):
            continue
        values = column.drop_duplicates()
        if names_images(str(name)) or 2 * len(values) <= len(column):
            measures = numbers(values).dropna()
            fractional = not all(map(float.is_integer, measures))
            named = names_images(str(name)) or names_planes(str(name))
            if named or not fractional or 10 * len(values) <= len(column):
                doubts[str(name)] = (
                    not named,
                    describes_cells(values),
                    fractional,
                    len(measures) > 0,
                )
    likeliest = sorted(doubts, key=doubts.__getitem__)[:_MOST_COLUMNS]
    return list(dict.fromkeys([*likeliest, *list(filter(names_ids, unused))[:_MOST_IDS]]))
