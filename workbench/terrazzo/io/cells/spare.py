"""The columns that no role has claimed, and what their names and values suggest."""

import re
from collections.abc import Collection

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
_ID_NAME = re.compile(
    r"(cell|object|obj|instance|entity|nucleus|mask|seg|segment)?"
    r"(id|label|number|num|no|nr|index|idx|barcode)?|unnamed0?"
)
_TRAIT_NAME = re.compile(
    r"subtype|subset|celltype|^type$|phenotype|clust|class|lineage|leiden|louvain|positiv|pos$"
    r"|marker|state$|cycle|gate|^cd\d|ki67|^pdl?1|foxp3|panck|sma$|her2"
)
_MEASURE_NAME = re.compile(r"area|size|volume|count|intensity|score|mean|min$|max$|length|feature")
_CALL = re.compile(r".*[-+−]|pos(itive)?|neg(ative)?|hi(gh)?|lo(w)?|mid|medium|dim|bright")


def names_images(column: str) -> bool:
    return bool(_IMAGE_NAME.fullmatch(name_key(column)))


def names_planes(column: str) -> bool:
    return bool(_PLANE_NAME.fullmatch(name_key(column)))


def names_ids(column: str) -> bool:
    return bool(_ID_NAME.fullmatch(name_key(column)))


def describes_cells(column: pd.Series) -> bool:
    """Tell whether a column looks like a marker, a subtype or a measurement."""
    name, values = name_key(str(column.name)), texts(column.drop_duplicates()).str.lower()
    words = values[~values.isin(MISSING)]
    calls = words.isin((YES | NO) - {"0", "1"}) | words.str.fullmatch(_CALL)
    measured = _MEASURE_NAME.search(name) and len(words) > 12 and numbers(words).notna().all()
    return bool(_TRAIT_NAME.search(name) or calls.all() or measured)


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
