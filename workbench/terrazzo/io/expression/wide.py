"""What the rows and columns of a wide table are: its header, its samples, and all the rest."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.tables.columns import UNNAMED, matching, name_key
from terrazzo.io.tables.table import Table
from terrazzo.io.tables.values import is_missing, numbers, texts

# What HTSeq, old and new, and STAR add to the genes. R puts an X before an underscore.
TALLIES = re.compile(
    r"X?__[A-Za-z_]+|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)"
)
RATES = re.compile(r"(?<![a-z])(?:tpm|[fr]pkm|cpm|intensity)(?![a-z])", re.IGNORECASE)

_SNIFFED_ROWS = 500
_REPEAT = re.compile(r" \(repeat \d+\)$")
_HEADING = re.compile(
    r"gene|probe|symbol|name|orf$|ids?$|^id(?!\w?\d)|ensembl|entrez|feature|transcript|protein"
    r"|sample|time|hour|^day|minute|dose|^x$"
)
# Names of columns that describe a gene and may hold numbers, as `name_key` writes them.
_OF = "gene|transcripts?|tx|exons?|exonic|cds|feature|protein|effective|eff|mean|median|avg|total"
_ANNOTATION = re.compile(
    rf"(?:{_OF}|union|merged|coding)*(?:length|width)s?(?:in)?(?:bp|kb|nt|aa)?"
    rf"|(?:{_OF})+(?:len|size|start|end)(?:bp|kb)?|(?:start|end|stop)(?:pos|position|bp)|tss"
    r"|(?:n|num|numberof)(?:exons|transcripts|probes)|(?:exon|transcript)count"
    r"|.*entrez(?:gene)?(?:ids?)?|(?:ncbi|hgnc|mgi|omim|tax|\w*gene|transcript|probe(?:set)?)ids?"
    r"|(?:gene|transcript)version|(?:gene)?gc(?:content|percent|pct|fraction)|\w+gc(?:content)"
    r"|(?:percent|pct)gc|gweight|gorder|(?:row|base)?means?|average|total|sum|sd|variance|aveexpr"
    r"|log2?(?:fc|foldchange)|foldchange|lfcse|stat|logcpm|(?:adj)?[pq]val(?:ue)?|padj|fdr"
)
_GENOME = "chr", "chrom", "chromosome", "chromosome_name", "seqnames", "seqname", "strand"
_MEASURE = re.compile(
    r"[\W_]*(?<![a-z])(?:(?:raw|read|est|expected)[\W_]?)?"
    r"(counts?|numreads|tpm|[fr]pkm|cpm|abundance|length)(?![a-z])[\W_]*",
    re.IGNORECASE,
)
_OF_ONE_SAMPLE = "NumReads", "est_counts", "expected_count", "stranded_first"


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of a column's values are numbers. An empty one counts."""
    present = column[~is_missing(column)].head(_SNIFFED_ROWS)
    return 2 * int(_is_number(present).sum()) >= len(present)


def _is_number(values: pd.Series) -> pd.Series:
    return numbers(values).notna() | numbers(values, ",").notna()


def _first_row(table: Table) -> pd.Series:
    written = [_REPEAT.sub("", name).replace(UNNAMED, "") for name in table.columns]
    return pd.Series(written, table.columns, object)


def lacks_header(table: Table, frame: pd.DataFrame) -> bool:
    """Tell a first row of measurements from a header of times or of samples' numbers."""
    row = _first_row(table)
    first, rest = row.iloc[0], row.iloc[1:]
    if not first or not _is_number(rest).any():
        return False
    measured = rest[[holds_numbers(frame[name].head(_SNIFFED_ROWS)) for name in rest.index]]
    if measured.empty or not holds_numbers(measured):
        return False
    ids = texts(frame.iloc[:, 0])
    shapes = ids.head(_SNIFFED_ROWS).str.replace(r"\d+", "0", regex=True)
    numbered = bool(re.search(r"\d", first))
    if TALLIES.fullmatch(first) or (numbered and shapes.eq(re.sub(r"\d+", "0", first)).any()):
        return True
    worded = not (_is_number(measured) | is_missing(measured)).all()
    if worded or (not numbered and _HEADING.search(name_key(first))):
        return False
    rising = len(measured) > 2 and bool((np.diff(numbers(measured)) > 0).all())
    if not rising and any(map(TALLIES.fullmatch, ids)):
        return True
    if rising and not (numbered or first.isupper()):
        return False
    raise InputError(
        f"The first row of {table.name} ({listing(row, 4)}) could name the samples, or be a gene. "
        f"Give {Option('header', True)} if it names them, or else {Option('header', False)}."
    )


def with_first_row(table: Table, frame: pd.DataFrame) -> tuple[Table, pd.DataFrame]:
    """Put back the row that was taken for a header, and name the columns by their places."""
    names = [f"column {place + 1}" for place in range(len(table.columns))]
    whole = pd.concat([_first_row(table).to_frame().T, frame.astype(object)], ignore_index=True)
    notes = [*table.notes, "The table has no header, so its columns are named by their places."]
    return replace(table, columns=names, notes=notes), whole.set_axis(names, axis=1)


def annotations(columns: Sequence[str]) -> list[str]:
    """Return the columns whose names say that they describe a gene."""
    placed = matching(columns, _GENOME) and matching(columns, [*_GENOME, "start", "end", "stop"])
    return [name for name in columns if _ANNOTATION.fullmatch(name_key(name))] + placed


def of_one_measure(name: str, samples: list[str], value: str | None) -> dict[str, str]:
    """Where each sample has several columns, such as counts and FPKM, keep those of `value`.

    Returns the sample's name for each column that is kept.
    """
    found = {column: match for column in samples if (match := _MEASURE.search(column))}
    measures = sorted({match[1].lower() for match in found.values()})
    if matching(samples, _OF_ONE_SAMPLE) and matching(samples, ["tpm", "tpm_unstranded"]):
        raise InputError(
            f"{name} holds one sample, measured in several ways ({listing(samples, 4)}). Join the "
            "samples' counts in one table, with a column for each, as tximport does."
        )
    if len(measures) < 2 and not value:
        return {column: column for column in samples}
    if not value or value.lower() not in measures:
        raise InputError(
            f"{name} has columns of {listing(measures) or 'one measure only'}, which "
            f"{Option('value')} chooses between. They are {listing(samples)}."
        )
    return {
        column: _MEASURE.sub("_", column, 1).strip("_") or column
        for column, match in found.items()
        if match[1].lower() == value.lower()
    }


def require_one_strand(name: str, values: pd.DataFrame, *, header: bool) -> None:
    """STAR counts each sample three ways, and gives all three the same unmapped reads."""
    unmapped = values[values.index == "N_unmapped"].to_numpy().ravel()
    if not unmapped.size or unmapped.size % 3 or np.ptp(unmapped.reshape(-1, 3), axis=1).any():
        return
    if np.ptp(unmapped) or (unmapped.size == 3 and not header):
        raise InputError(
            f"In {name}, {listing(values.columns[:3])} are one sample, which STAR has counted on "
            "both strands, the first and the second. Make a table with one of those columns for "
            f"each sample, or leave the others out with {Option('ignore')}."
        )


def require_samples_alike(values: pd.DataFrame) -> None:
    """Refuse a column that neither is named like a sample nor ranks the genes as all others do."""
    shapes = values.columns.str.replace(r"\d+", "0", regex=True)
    lone = ~shapes.duplicated(keep=False)
    if not lone.any() or len(values) < 20 or values.shape[1] < 4 or values.lt(0).any(axis=None):
        return
    ranks = values[:: len(values) // 5000 + 1].rank()
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = ranks.corrwith(ranks.median(axis=1))
    odd = values.columns[lone & (likeness < 0.4)]
    if len(odd) and likeness.drop(odd).min() > 0.8:
        raise InputError(
            f"Unlike the samples, {listing(odd)} does not follow the genes' levels. If it "
            f"describes the genes, leave it out with {Option('ignore')}. If it is a sample, list "
            f"it in a sheet, with {Option('samples')}."
        )
