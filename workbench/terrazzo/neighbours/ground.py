"""Cells laid out for the kernels, in an order that follows from their positions alone."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.neighbours import pairs
from terrazzo_kernels.neighbours.pairs import Labels, Strips

TIE = 1 + 1e-6  # Cells exactly a radius apart are neighbours, however their positions round.
_STRIP = 1.5  # spacings

Part = TypeVar("Part")
Made = TypeVar("Made")


class Crew(NamedTuple):
    """The threads that one image may use, and the signal to give it up."""

    threads: int = 1
    halt: threading.Event = threading.Event()

    def check(self) -> None:
        if self.halt.is_set():
            raise CancelledError

    def map(self, work: Callable[[Part], Made], parts: Iterable[Part]) -> list[Made]:
        if len(parts := list(parts)) < 2 or self.threads == 1:
            return list(map(work, parts))
        with ThreadPoolExecutor(self.threads, "terrazzo neighbours") as pool:
            return list(pool.map(work, parts))


@dataclass(frozen=True)
class Ground:
    """The cells among which labels are shuffled: an image, or one of its regions."""

    strips: Strips
    labels: Labels  # `n_classes` for a cell that has no class
    n_classes: int
    spacing: float

    @classmethod
    def of(cls, y: Doubles, x: Doubles, labels: Labels, n_classes: int, spacing: float) -> "Ground":
        bands = np.floor(steps_from_middle(y, _STRIP * spacing))
        order = np.argsort(x)
        # Short whole numbers are sorted by their digits, which is fastest.
        keys = bands.astype(np.int16) if np.abs(bands).max(initial=0) < 2**15 else bands
        order = order[np.argsort(keys[order], kind="stable")]
        if (tied := np.flatnonzero(np.diff(x[order]) == 0)).size:
            rows = order[places := np.union1d(tied, tied + 1)]
            order[places] = rows[np.lexsort((labels[rows], y[rows], x[rows], bands[rows]))]
        starts, y = np.flatnonzero(np.diff(bands[order], prepend=-np.inf)), y[order]
        limits = np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)
        strips = Strips(y, x[order], np.append(starts, y.size), *limits)
        return cls(strips, labels[order], n_classes, spacing)

    @property
    def size(self) -> int:
        return self.labels.size

    @cached_property
    def counts(self) -> Integers:
        """The cells of each class."""
        return np.bincount(self.labels, minlength=self.n_classes + 1)[:-1]

    def sample(self, most: int) -> Integers:
        """Cells at even steps through the strips, and so from all over the ground."""
        count = min(most, self.size)
        return (2 * np.arange(count) + 1) * self.size // (2 * count)

    def degrees(self, cells: Integers, radii: Doubles) -> Integers:
        """(cell, radius): how many others lie within each radius of some cells."""
        rings, degrees = pairs.rings_at(radii * TIE), np.empty((cells.size, radii.size), np.int64)
        scratch, alike = pairs.scratch_for(self.strips, rings, 1), np.zeros(self.size, np.uint16)
        unused = np.zeros((1, radii.size, 1), np.int64)
        pairs.count_neighbours(
            self.strips, alike, rings, cells, cells * 0, scratch, unused, degrees
        )
        return degrees


def steps_from_middle(values: Doubles, step: float) -> Doubles:
    """Stray cells hardly move the middle. Rounding keeps a cell on a line there after a shift."""
    middle = np.partition(values, values.size // 2)[values.size // 2]
    return np.asarray((values - middle) / step).round(6)
