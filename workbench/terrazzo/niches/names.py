"""A name and a colour for each niche."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

import numpy as np

from terrazzo_kernels.arrays import Doubles

WHOLE = "All tissue"
_PLAIN = 0.02  # nats a cell. A mix nearer than this to the whole's is marked by no class.
_SECOND = 0.4  # of the first class's mark, for a second to be named too
# Okabe and Ito's colours, then Tol's muted ones. Both sets suit colour-blind readers.
_COLOURS = (
    *("#56b4e9", "#d55e00", "#009e73", "#f0e442", "#332288", "#cc79a7", "#e69f00", "#0072b2"),
    *("#882255", "#999933", "#44aa99", "#4d4d4d", "#aa4499", "#117733", "#ddcc77", "#cc6677"),
)


def colour(index: int) -> str:
    """After the first 16 come the same ones paler, then darker, then paler still."""
    turn, place = divmod(index, len(_COLOURS))
    towards, share = ((0, 0.0), (255, 0.5), (0, 0.45), (255, 0.75))[turn % 4]
    channels = bytes.fromhex(_COLOURS[place][1:])
    return "#" + bytes(round(part + share * (towards - part)) for part in channels).hex()


def name_of(
    mix: Doubles, whole: Doubles, classes: Sequence[str], taken: Mapping[str, Doubles]
) -> str:
    """Name a mix after the classes that mark it. `taken` has its rivals' mixes, by name."""
    marks = mix * np.log(mix / whole)
    first, second = map(int, np.argsort(-marks, kind="stable")[:2])
    named = [first, second] if marks[second] >= _SECOND * marks[first] else [first]
    if mix.max() > 0.5 and mix.argmax() not in named:
        named = [first, int(mix.argmax())]
    if marks.sum() < _PLAIN:
        named = [int(mix.argmax())] if mix.max() > 0.5 else []
    name = " + ".join(classes[label] for label in named) or "Mixed"
    if name not in taken:
        return name
    return _free(_variants(name, named, mix, taken[name], classes), taken)


def _variants(
    name: str, named: list[int], mix: Doubles, rival: Doubles, classes: Sequence[str]
) -> Iterator[str]:
    """Names that say how a mix differs from the rival that has its plain name."""
    marks = mix * np.log(mix / rival)
    for label in np.argsort(-marks, kind="stable")[:2]:
        if marks[label] > 0 and label not in named and len(named) < 2:
            yield f"{name} + {classes[label]}"
        elif marks[label] > 0:
            yield f"{name} ({mix[label]:.0%}{f' {classes[label]}' * (named != [label])})"
    yield from (f"{name} ({number})" for number in count(2))


def _free(names: Iterator[str], taken: Collection[str]) -> str:
    return next(name for name in names if name not in taken)
