"""Join two tables on their ids, which a spreadsheet may have changed in one of them."""

import re
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, Option, listing
from terrazzo.io.tables.values import texts

_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?(e[-+]?\d{1,3})?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,' ]\d{3})+")


def match_ids(ids: pd.Series | pd.DataFrame, known: pd.Series | pd.DataFrame) -> np.ndarray:
    """Return the place in `known` of each id, or −1. Of repeats in `known`, the first is taken.

    A table's columns make up one id together. `007`, `7`, `7.0` and `7.00E+00` are one id, and so
    are `p7` and `P7`, unless either side holds more than one of those. A blank matches nothing.
    """
    own, theirs = pd.DataFrame(ids), pd.DataFrame(known)
    wanted, offered = np.zeros(len(own), np.int64), np.zeros(len(theirs), np.int64)
    possible = np.ones(len(own), bool)
    for (_, own_column), (_, their_column) in zip(own.items(), theirs.items(), strict=True):
        own_codes, own_ids = pd.factorize(texts(own_column))
        their_codes, their_ids = pd.factorize(texts(their_column))
        codes = _places(own_ids, their_ids)[own_codes]
        possible &= codes >= 0
        both = np.concatenate([offered, wanted]) * len(their_ids) + np.r_[their_codes, codes]
        offered, wanted = np.split(pd.factorize(both)[0], [len(theirs)])
    first = np.full(len(own) + len(theirs), -1)
    keys, places = np.unique(offered, return_index=True)
    first[keys] = places
    return np.where(possible, first[wanted], -1)


def _places(own: pd.Index, theirs: pd.Index) -> np.ndarray:
    places = theirs.get_indexer(own)
    if (places < 0).any() and len(theirs):
        own_keys, their_keys = own.map(loose_id), theirs.map(loose_id)
        lone = np.flatnonzero(~their_keys.duplicated(keep=False))
        guesses = np.append(lone, -1)[their_keys[lone].get_indexer(own_keys)]
        places = np.where((places < 0) & ~own_keys.duplicated(keep=False), guesses, places)
    return np.where(own == "", -1, places)


def loose_id(text: str) -> str:
    """Reduce an id to what survives a spreadsheet, or retyping."""
    # macOS stores accents apart, and pasted text has no-break spaces. A leading ' marks text.
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removeprefix("'")
    if _THOUSANDS.fullmatch(plain):
        plain = re.sub(r"\D", "", plain)
    if not _NUMBER.fullmatch(plain):
        return plain
    # Not by way of a float, in which long ids would lose their last digits.
    digits = format(Decimal(plain.replace(",", ".")), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def require_most_matched(
    places: np.ndarray,
    ids: pd.Series,
    known: pd.Series,
    *,
    what: str,
    table: str,
    advice: str,
    allow_unmatched: bool,
) -> None:
    """Stop a join in which over half of the `ids` found no match: its key is probably wrong.

    `what` is the plural of the ids' owners, `table` names the holder of the `known` ids, and
    `advice` says how to choose another key.
    """
    lost = places < 0
    if not lost.any() or (not lost.all() and (allow_unmatched or 2 * lost.sum() <= lost.size)):
        return
    way_out = (
        ""
        if lost.all()
        else f" If the rest are meant to go without, give {Option('allow_unmatched', True)}."
    )
    raise InputError(
        f"{lost.sum():,} of {lost.size:,} {what} ({listing(ids[lost].iloc[:4], 3)}) have no "
        f"match in {table} ({listing(known.iloc[:4], 3)}). {advice}{way_out}"
    )
