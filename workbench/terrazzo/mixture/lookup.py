"""Find a gene by its name, whether it was clustered or left out in reading."""

import json
from typing import NamedTuple

import xarray as xr


class Match(NamedTuple):
    name: str
    is_whole: bool  # whether the text is all of the name, in any letter case
    left_out: str  # which rows it was left out among; empty if it was clustered


def find_genes(result: xr.Dataset, text: str) -> list[Match]:
    """The names that hold some text: whole names, then clustered genes from the shortest."""
    wanted = text.strip()
    reasons: dict[str, list[str]] = json.loads(result.attrs.get("left_out", "{}"))
    found = [
        Match(name, name.casefold() == wanted.casefold(), reason)
        for reason, names in ({"": result["gene"].values.tolist()} | reasons).items()
        for name in names
        if wanted.casefold() in name.casefold()
    ]
    return sorted(
        found,
        key=lambda it: (
            it.name != wanted,
            not it.is_whole,
            bool(it.left_out),
            len(it.name),
            it.name,
        ),
    )
