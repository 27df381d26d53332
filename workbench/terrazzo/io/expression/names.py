"""What samples' names tell: which are replicates, and which row of a sheet each one is."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from terrazzo.errors import listing
from terrazzo.io.tables.keys import loose_id, match_ids

_REPEATED = re.compile(r"(.+) \(repeat \d+\)")  # a column name that the table has twice
_MARKED = re.compile(
    r"(.+?)(?:[\W_]+r|[\W_]*rep(?:licate)?)[\W_]*(?:\d+|(?<=[\W_])[a-z])", re.IGNORECASE
)
_NUMBERED = re.compile(r"(.+?)(?: - |[\s_.-])?(?<!\d)(\d{1,3})")
_DOSE = re.compile(r"[\W_]0\.\d+$")
_A_SERIES = re.compile(
    r"(?:^|[\W_])(?:t|tp|time|d|day|h|hr|hour|w|wk|week|month|dose|stage)$", re.IGNORECASE
)
_FILE = re.compile(
    r"[._-]?(?:Aligned|ReadsPerGene).*"
    r"|(?:[._-](?:sorted|sort|markdup|dedup|htseq|counts?|genes|quant))*"
    r"\.(?:bam|sam|cram|cel|sf|h5|results|tab|tsv|txt|counts?|fastq|fq)(?:\.gz)?$",
    re.IGNORECASE,
)


def find_samples(samples: Sequence[str], ids: Sequence[str]) -> np.ndarray:
    """Return each sample's place among distinct ids, or −1. No id goes to two samples.

    Each way of matching gets the names that the stricter ways left over.
    """
    own, theirs = np.array(samples, object), np.array(ids, object)
    places = np.full(len(own), -1)
    for match in (_as_ids, _as_r_writes, _as_retyped, _as_files, _as_listed_files):
        lost, free = np.flatnonzero(places < 0), np.setdiff1d(np.arange(len(theirs)), places)
        if len(lost) and len(free):
            found = pd.Series(match(list(own[lost]), list(theirs[free])))
            places[lost] = np.append(free, -1)[found.mask(found.duplicated(keep=False), -1)]
    return places


def _as_ids(own: list[str], theirs: list[str]) -> list[int]:
    return list(match_ids(pd.Series(own), pd.Series(theirs)))


def _lone_places(keys: list[str]) -> dict[str, int]:
    times = Counter(keys)
    return {key: place for place, key in enumerate(keys) if key and times[key] == 1}


def _as_r_writes(own: list[str], theirs: list[str]) -> list[int]:
    """R's make.names writes `wt+1` as `wt.1`, and `1h` as `X1h`. `wt+1` is still not `wt-1`."""

    def written(name: str) -> str:
        return re.sub(r"[^\w.]", ".", re.sub(r"^(?![^\W\d_]|\.(?!\d))", "X", name))

    places = _lone_places(list(map(written, theirs)))
    found = [places.get(written(name), -1) for name in own]
    return [
        place if written(name) in (name, theirs[place]) else -1
        for name, place in zip(own, found, strict=True)
    ]


def _as_retyped(own: list[str], theirs: list[str]) -> list[int]:
    def key(name: str) -> str:
        bare = re.sub(r"^[Xx](?=\d)", "", name)
        return loose_id(bare) if bare.isdigit() else re.sub(r"[\s_.-]+", ".", bare.casefold())

    # `a.1` is not known to be `a-1` where there is an `a+1` too.
    keys = list(map(key, theirs))
    lone = _lone_places([re.sub(r"\W+", ".", text) for text in keys])
    places = {keys[place]: place for place in lone.values()}
    return [places.get(key(name), -1) for name in own]


def _words(name: str) -> list[str]:
    """A sign that ends a word, as in `CD4-_1`, is part of it."""
    words = re.findall(r"[^\W_]+(?:\+|-(?![^\W_]))*", _FILE.sub("", name).casefold())
    return [re.sub(r"^x?0*(?=\d)", "", word) for word in words]


def _as_files(own: list[str], theirs: list[str]) -> list[int]:
    """A file's path holds its sample's id as whole words. Of nested ids, it is the longest."""
    ids = [PureWindowsPath(name).name if _FILE.search(name) else name for name in theirs]
    places = _lone_places([" ".join(_words(name)) for name in ids])
    paths = [_words(name) if _FILE.search(name) or _is_path(name) else [] for name in own]
    everywhere = set.intersection(*map(set, paths))

    def place(words: list[str]) -> int:
        words = words[-30:]
        ends = range(len(words) + 1)
        held = {" ".join(words[start:end]) for end in ends for start in range(end)} & places.keys()
        # The 1 of wt_1.bam is not sample 1.
        held = {key for key in held if not key.isdigit() or set(words) - everywhere <= {key}}
        longest = max(held, key=len, default="")
        return places[longest] if held and all(f" {k} " in f" {longest} " for k in held) else -1

    return list(map(place, paths))


def _as_listed_files(own: list[str], theirs: list[str]) -> list[int]:
    owners = _as_files(theirs, own)
    places = _lone_places(list(map(str, owners)))
    return [places.get(str(place), -1) for place in range(len(own))]


def _is_path(name: str) -> bool:
    return len(PureWindowsPath(name).parts) > 2


def _without_paths(samples: Sequence[str]) -> list[str]:
    """Name samples that are all files by the files' stems, or else by their folders."""
    if all(map(_FILE.search, samples)):
        paths = list(map(PureWindowsPath, samples))
        for names in ([_FILE.sub("", p.name) for p in paths], [p.parent.name for p in paths]):
            if all(names) and len(set(names)) == len(names):
                while len({name.rpartition(".")[2] for name in names}) == 1 < len(names):
                    names = [name.rpartition(".")[0] for name in names]  # such as .hg38
                return names
    return list(samples)


def conditions_from_names(samples: Sequence[str], replicates: bool, notes: list[str]) -> pd.Series:
    """Strip each name of its replicate's number, where the names as a whole show that it is one."""
    stems = names = _without_paths(samples)
    if replicates:
        marked = [_REPEATED.fullmatch(name) or _MARKED.fullmatch(name) for name in names]
        stems = [found[1] if found else name for found, name in zip(marked, names, strict=True)]
        if len(set(stems)) == len(stems):
            stems = _without_numbers(names)
    conditions = pd.Series(stems, list(samples), object)
    if conditions.is_unique:
        if replicates:
            notes.append("The samples' names show no replicates. A sample sheet can declare some.")
        return pd.Series(names, list(samples), object)
    first = conditions[conditions.duplicated()].iloc[0]
    notes.append(
        f"Replicates come from the names: {listing(conditions.index[conditions == first], 4)} are "
        f"{first!r}. If that is wrong, give a sample sheet, or turn off finding replicates in "
        "names."
    )
    return conditions


def _without_numbers(samples: Sequence[str]) -> list[str]:
    """Numbers in `wt_1, wt_2, ko_1` count replicates; not so in `t1, t2` or `wt_day1, ko_day1`."""
    parts = [_NUMBERED.fullmatch(name) for name in samples]
    stems = [found[1] if found else name for found, name in zip(parts, samples, strict=True)]
    numbers = {int(found[2]) for found in parts if found}
    timed = all(_A_SERIES.search(found[1]) for found in parts if found)
    counted = numbers == set(range(1, len(numbers) + 1))
    dosed = any(map(_DOSE.search, samples)) and all(parts)
    return stems if counted and len(set(stems)) > 1 and not (timed or dosed) else list(samples)
