"""Fit users' names on plots. They wrap, since two classes may differ in any one letter."""

import math
import re
import textwrap
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import Any

from bokeh.models import CustomJSTickFormatter, FixedTicker
from bokeh.plotting import figure

LETTER, LINE = 6.4, 14  # pixels, of an axis's labels
TITLE_LETTERS, PAIR_LETTERS = 48, 56  # that fit over a third of a page, and over a half
_ROW_LETTERS = 38
_GAP = 3  # pixels, between names of several lines
_MOST_LETTERS = 240  # past which a name is a paragraph
_NARROWEST_LETTER = 4.4  # pixels
_ROOM_FOR_SLANT = 20  # classes
_PLAIN_MARGIN = 20  # pixels


def wrapped(text: str, letters: int) -> str:
    """Break text into even lines of at most so many letters."""
    if len(text) <= letters:
        return text
    text = text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - 1] + "…"
    fewest = textwrap.wrap(text, letters, break_on_hyphens=False)
    longest_word = max(map(len, text.split()), default=1)
    for width in range(max(len(text) // max(len(fewest), 1), longest_word), letters):
        if len(lines := textwrap.wrap(text, width, break_on_hyphens=False)) == len(fewest):
            return "\n".join(lines)
    return "\n".join(fewest)


def pair_label(first: str, second: str, letters: int = PAIR_LETTERS) -> str:
    """Two classes on one line, or else each on lines of its own."""
    if len(whole := f"{first} | {second}") <= letters:
        return whole
    return f"{wrapped(first, letters)}\n{wrapped(f'| {second}', letters)}"


def telling_parts(names: Sequence[str], letters: int) -> list[str]:
    """For captions with no room to wrap: drop what all the names share, and only then cut."""
    if max(map(len, names), default=0) <= letters:
        return list(names)
    parts = list(names)
    if len(set(names)) > 1:
        # By whole words and numbers, so that 101 and 102 do not become 1 and 2.
        words = [re.findall(r"[^\W_]+|.", name, re.DOTALL) for name in names]
        start = _shared(words)
        end = _shared([own[start:][::-1] for own in words])
        parts = [
            "".join(["…" * bool(start), *own[start : len(own) - end], "…" * bool(end)])
            for own in words
        ]
    half = max(letters // 2, 3)
    return [
        part if len(part) <= 2 * half else f"{part[: half - 1]}…{part[-half:]}" for part in parts
    ]


def _shared(words: Sequence[Sequence[str]]) -> int:
    """How many words they all begin with."""
    return len([*takewhile(lambda same: len(set(same)) == 1, zip(*words, strict=False))])


def widest(labels: Sequence[str]) -> int:
    """The letters in the longest line."""
    return max((len(line) for label in labels for line in label.split("\n")), default=0)


def pitch(labels: Sequence[str]) -> float:
    """The pixels between rows that keep these labels apart."""
    lines = [label.count("\n") + 1 for label in labels]
    most = max(map(sum, pairwise([1, *lines, 1]))) / 2
    return LINE * most + _GAP * (most > 1)


def name_ticks(axis: Any, labels: Sequence[str]) -> None:
    """Label the places 0, 1, 2, ... of one axis or several. Labels may repeat, and stay text."""
    axis.ticker = FixedTicker(ticks=list(range(len(labels))))
    axis.formatter = CustomJSTickFormatter(
        args={"labels": list(labels)}, code="return labels[tick]"
    )


def _row_label(name: str) -> str:
    first, bar, second = name.partition(" | ")
    return pair_label(first, second, _ROW_LETTERS) if bar else wrapped(name, _ROW_LETTERS)


def name_rows(plot: figure, names: Sequence[str], *, tags: Sequence[str] = ()) -> list[str]:
    """Name a plot's rows, and make it tall enough for them. Return the labels, with any `tags`."""
    labels = [_row_label(name) for name in names]
    labels = [label + tag for label, tag in zip(labels, tags, strict=True)] if tags else labels
    name_ticks(plot.yaxis, labels)
    plot.yaxis.major_label_text_line_height = 1.0
    rows = abs(plot.y_range.end - plot.y_range.start)
    plot.frame_height = max(plot.frame_height, math.ceil(rows * pitch(labels)))
    # The title starts over the names, or the frame that they leave might cut it off.
    in_sight = labels[math.ceil(min(plot.y_range.start, plot.y_range.end)) :]
    plot.title.offset = -max(0, _NARROWEST_LETTER * widest(in_sight) - _PLAIN_MARGIN)
    return labels


def name_classes(plot: figure, names: Sequence[str], *, frame_width: float) -> float:
    """Name a matrix's rows and columns, and return the pixels that its rows' names take.

    Names that wrap have no room under a column, so the classes are then numbered.
    """
    count, longest = len(names), max(map(len, names), default=0)
    numbers = [str(place + 1) for place in range(count)] if longest > _ROW_LETTERS else []
    if numbers:
        # A triangle's first class has no squares, but must be named.
        plot.frame_height = round(plot.frame_height * count / (count - 0.5 - plot.y_range.end))
        plot.y_range.end = -0.5
    labels = name_rows(plot, names, tags=[f"  ·  {number}" for number in numbers])
    name_ticks(plot.xaxis, numbers or labels)
    if numbers and count > _ROOM_FOR_SLANT:
        plot.xaxis.major_label_text_font_size = "9px"
    elif not numbers and LETTER * longest > 0.8 * frame_width / max(count, 1):
        upright = count > _ROOM_FOR_SLANT
        plot.xaxis.major_label_orientation = math.pi / 2 if upright else 0.6 + 0.5 * (count > 10)
    return LETTER * widest(labels)
