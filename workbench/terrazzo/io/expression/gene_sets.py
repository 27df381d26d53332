"""Gene sets, from a GMT file: on each line a name, a description and the genes, between tabs."""

import re
from collections.abc import Set
from os import PathLike

from terrazzo.errors import InputError
from terrazzo.io.content import Upload, as_file, read_text, reading

GmtSource = str | PathLike[str] | Upload
# g:Profiler names a set by its id, such as GO:0006412, and puts the words in its description.
_ACCESSION, _NO_DESCRIPTION = re.compile(r"\w+:[\w-]*\d+"), re.compile(r"$|na$|http", re.IGNORECASE)
_WEIGHT = re.compile(r",-?[\d.]+(e-?\d+)?$")  # Enrichr writes GENE,1.0


def read_gmt(source: GmtSource, genes: Set[str]) -> dict[str, set[str]]:
    """Each set's members. `genes` are known names, in lower case: no description is one."""
    file = as_file(source)
    if file.first_bytes().startswith(b"PK"):
        raise InputError(f"{file.name} is a workbook or a zip file. Save it as tab-delimited text.")
    with reading(file.name):
        lines = re.split("[\r\n]+", read_text(file))
    rows = [[part.strip(' "') for part in line.split("\t")] for line in lines]
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    if not any(any(row[2:]) for row in rows):
        raise InputError(
            f"{file.name} is not a GMT file, in which each line has a set's name, a description "
            "and its genes, with tabs between them."
        )
    # A set of a factor's targets may well be described by that factor, which its name then holds.
    seconds = [row[1] for row in rows if row[1:] and row[1].casefold() not in row[0].casefold()]
    if sum(text.casefold() in genes for text in seconds) > 1:
        raise InputError(
            f"{file.name} has genes in its second column, where a GMT file has each set's "
            "description. Each line must be one set: its name, a description or a blank, and genes."
        )
    sets: dict[str, set[str]] = {}
    for name, *rest in rows:
        if not rest:
            raise InputError(f"In {file.name}, the line that starts {name[:40]!r} has no tabs.")
        members = {_WEIGHT.sub("", gene) for gene in rest[1:] if gene}
        if _ACCESSION.fullmatch(name) and not _NO_DESCRIPTION.match(rest[0]) and rest[0] != name:
            name += f" {rest[0]}"
        if not name or sets.setdefault(name, members) != members:
            fault = f"two different sets called {name!r}" if name else "a set with no name"
            raise InputError(f"{file.name} has {fault}. Give each a name of its own.")
    return sets
