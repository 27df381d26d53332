"""GCT and GEO files, which wrap a table in what they know about its samples."""

import csv
import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from terrazzo.errors import InputError
from terrazzo.io.content import Upload
from terrazzo.io.tables.columns import matching
from terrazzo.io.tables.table import Table, TableSource, open_table
from terrazzo.io.tables.values import texts

_GCT = re.compile(r'(?s:.{0,20}?)#1\.([23])\b[^\r\n]*[\r\n]+([\d\t,; "]+)[\r\n]+')
_GEO = re.compile(r"^.{0,4}(?:\^(?:DATABASE|DATASET|SERIES|SAMPLE|PLATFORM) =|!(?i:series)_)", re.M)
_GEO_MARKER = re.compile(r'^"?!(?:series_matrix|dataset)_table_(?:begin|end)\b.*\n?', re.M)
_GEO_SAMPLES = re.compile(r'^"?!Sample_\w+"?([\t,;]).*', re.M)
_SUBSET_LINE = re.compile(r"^!subset_(\w+) = (.*?)\s*$", re.M)


class Wrapped(NamedTuple):
    table: Table  # its first column holds the ids
    genes: pd.DataFrame  # the rows that hold measurements
    samples: list[str]  # the columns that hold measurements
    about: pd.DataFrame  # a row for each of those
    processed: bool = False  # whether the format rules out estimated counts


def unwrap(name: str, text: str) -> Wrapped | None:
    """Return the parts of a GCT or GEO file, and None for any other text."""
    if opening := _GCT.match(text):
        sizes = [int(size) for size in re.findall(r"\d+", opening[2])]
        return _gct(name, text[opening.end() :], sizes if opening[1] == "3" else [*sizes[:2], 1, 0])
    return _geo(name, text) if _GEO.search(text, 0, 10_000) else None


def unwrap_workbook(source: TableSource, table: Table, sheet: str | None) -> Wrapped | None:
    """GCT files are often edited in Excel, where their first two lines look like a title."""
    if not (table.notes and matching(table.columns[:1], ["id", "name"])):
        return None
    text = ""
    with suppress(InputError):  # of several sheets, none begins so
        whole = open_table(source, wanted=["#1.2", "#1.3"], sheet=sheet)
        if whole.columns[0] in ("#1.2", "#1.3"):
            text = whole.load().apply(texts).to_csv(sep="\t", index=False)
    return unwrap(table.name, text)


def _part(name: str, text: str) -> Table:
    return open_table(Upload(name, text.encode()), wanted=["id", "name", "description", "id_ref"])


def _gct(name: str, text: str, sizes: list[int]) -> Wrapped:
    n_genes, n_samples, n_gene_facts, n_sample_facts = [*sizes, 0, 0, 0, 0][:4]
    table = _part(name, text)
    rows, samples = table.load(), table.columns[1 + n_gene_facts :]
    genes = rows[n_sample_facts:].reset_index(drop=True)
    if (len(genes), len(samples)) != (n_genes, n_samples):
        raise InputError(
            f"The second line of {name} declares {n_genes:,} genes and {n_samples:,} samples, but "
            f"it holds {len(genes):,} and {len(samples):,}. If it was cut short, copy it again. "
            "If it was edited, mend that line."
        )
    about = rows[:n_sample_facts].set_index(table.columns[0])[samples].T
    return Wrapped(table, genes, samples, about)


def _geo(name: str, text: str) -> Wrapped:
    opening, *rest = _GEO_MARKER.split(text, 2)
    if not rest:
        raise InputError(
            f"{name} is a GEO file with no table of all its samples. A family SOFT file, with a "
            "table for each, is not read: download the series matrix or the GDS file."
        )
    if len(rest) == 1:
        raise InputError(f"{name} ends within its table, so it was cut short. Download it again.")
    if "\n" not in rest[0].strip():
        raise InputError(
            f"{name} is a GEO file with no values, as is usual for sequencing. The counts are "
            "among the series' supplementary files."
        )
    table = _part(name, rest[0])
    samples = [column for column in table.columns if re.fullmatch(r"GSM\d+", column)]
    samples = samples or table.columns[1:]
    about = pd.DataFrame(_characteristics(opening) | _subsets(opening), samples).fillna("")
    return Wrapped(table, table.load(), samples, about, processed=True)


def _characteristics(opening: str) -> dict[str, dict[str, str]]:
    """A series matrix has lines of values such as `time: 2 h`, not always in one order."""
    lines = [next(csv.reader([m[0]], delimiter=m[1])) for m in _GEO_SAMPLES.finditer(opening)]
    samples = next((row[1:] for row in lines if row[0] == "!Sample_geo_accession"), [])
    factors: dict[str, dict[str, str]] = defaultdict(dict)
    for key, *values in lines:
        for sample, value in zip(samples, values, strict=False):
            if key in ("!Sample_title", "!Sample_source_name_ch1"):
                factors[key.split("_")[1]][sample] = value
            elif key == "!Sample_characteristics_ch1" and ":" in value:
                factor, level = value.split(":", 1)
                factors[factor.strip()][sample] = level
    return factors


def _subsets(opening: str) -> dict[str, dict[str, str]]:
    """A GDS file lists the samples at each level of each factor."""
    factors: dict[str, dict[str, str]] = defaultdict(dict)
    for block in opening.split("^SUBSET")[1:]:
        subset = defaultdict(str, _SUBSET_LINE.findall(block))
        for sample in subset["sample_id"].split(","):
            factors[subset["type"]][sample.strip()] = subset["description"]
    return factors
