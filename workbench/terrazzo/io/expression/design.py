"""Which columns of a sample sheet make a condition, where the user has named none."""

import re

import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.tables.columns import UNNAMED, columns_found, matching
from terrazzo.io.tables.values import identifiers, is_missing

REPLICATE_NAMES = ("replicate", "rep", "replicate_id", "biological_replicate")

# Words in the names of columns: what an experiment varies, and what its replicates may differ in.
_FACTOR = re.compile(
    r"time(point)?s?|tp|t|days?|h|hrs?|hours?|min|minutes?|weeks?|months?|[hd]p[if]|zt|stage|visit"
    r"|dose|conc|concentration|treatment|treated|drug|agent|stimulus|stimulation|infection|diet"
    r"|genotype|strain|tissue|medium|temperature|group"
)
_NUISANCE = re.compile(
    r"(bio|tech)?rep(licate)?s?|batch|lanes?|run|flowcell|plate|well|chip|slide|array|pool|block"
    r"|date|operator|technician|center|centre|instrument|platform|sequencer|kit|prep|extraction"
    r"|lib|library|layout|strandedness|barcode|index|fastq|bam|file|filename|path|reads|rin|qc"
    r"|patient|subject|donor|individual|mouse|animal|litter|cage|pair|sex|gender|notes?|comments?"
)
_LAYOUT = re.compile(r"(single|paired)([\W_]?(end|read))?|[sp]e", re.IGNORECASE)


def _is_named(column: str, kind: re.Pattern[str]) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)
    return any(kind.fullmatch(word.lower()) for word in words)


def _is_nuisance(column: pd.Series) -> bool:
    name = str(column.name)
    return name == UNNAMED or _is_named(name, _NUISANCE) or all(map(_LAYOUT.fullmatch, column))


def only_factor(sheet: str, frame: pd.DataFrame, key: str) -> str:
    """Return the one column that can be the condition."""
    columns = [name for name in frame.columns if frame[name].ne("").any()]
    others = [name for name in columns if name != key and not matching([name], REPLICATE_NAMES)]
    if len(others) > 1:
        others = [name for name in others if not _is_nuisance(frame[name])]
    if len(others) != 1:
        raise InputError(
            f"{sheet} has no column called 'condition'. Name the column, or the columns, "
            f"that replicates have in common with {Option('condition')}. {columns_found(columns)}"
        )
    return others[0]


def require_whole_condition(sheet: str, rows: pd.DataFrame, key: str, condition: str) -> None:
    """Refuse to take samples for replicates where the sheet suggests that they are not."""
    numbering = matching(list(rows.columns), REPLICATE_NAMES)[:1]
    if numbering:
        numbered = rows[rows[numbering[0]] != ""]
        if (twice := numbered.duplicated([condition, *numbering])).any():
            raise InputError(
                f"In {sheet}, {numbered[key][twice].iloc[0]!r} has the same {condition!r} and "
                f"{numbering[0]!r} as another sample. Name all the columns that make a condition "
                f"with {Option('condition')}. {columns_found(list(rows.columns))}"
            )
    dividing = [
        name
        for name in rows.columns
        if name not in (key, condition) and _divides(rows[name], rows[condition], bool(numbering))
    ]
    if dividing:
        raise InputError(
            f"In {sheet}, samples with the same {condition!r} differ in {listing(dividing)}, so "
            f"they may not be replicates. With {Option('condition')}, name all the columns that "
            f"make a condition ({listing([condition, *dividing])}), or {condition!r} alone to "
            "pool them."
        )


def _divides(column: pd.Series, conditions: pd.Series, numbered: bool) -> bool:
    levels = pd.DataFrame({"condition": conditions, "level": identifiers(column)})
    levels = levels[~is_missing(column)]
    if _is_nuisance(column) or levels.drop_duplicates()["condition"].is_unique:
        return False
    if _is_named(str(column.name), _FACTOR):
        return not levels["level"].is_unique
    # Under any other name, a factor shows by leaving replicates at its levels.
    replicated = levels[levels.duplicated(keep=False)]
    crossed = not replicated.drop_duplicates()["condition"].is_unique
    return not numbered and crossed and 2 * len(replicated) > len(column)
