"""Where to put each cluster's rank, so that it covers no other rank and few outlines."""

from collections.abc import Sequence

import numpy as np

from terrazzo_kernels.arrays import Doubles

LABEL_SIDE = 18  # screen pixels
# On the screen, where y runs down. The upper right comes first.
_WAYS = np.array([(1, -1), (-1, -1), (1, 1), (-1, 1), (1, 0), (-1, 0), (0, -1), (0, 1)])
_OFFSETS = LABEL_SIDE * np.concatenate([0.7 * _WAYS, 1.7 * _WAYS])  # beside; in a crowd, beyond


def place_labels(shapes: Sequence[Doubles], view: Doubles) -> list[tuple[int, Doubles]]:
    """For each shape's points, choose one, and the offset from it to the label's centre.

    All is in screen pixels. `view` is two opposite corners. Earlier shapes choose first.
    """
    outlines, labels = np.concatenate([np.zeros((0, 2)), *shapes]), np.zeros((0, 2))
    low, high = view.min(axis=0) + LABEL_SIDE / 2, view.max(axis=0) - LABEL_SIDE / 2
    placed = []
    for points in shapes:
        outermost = np.argmax(points @ _OFFSETS.T, axis=0)
        centres = points[outermost] + _OFFSETS
        faults = [
            (
                _near(labels, centre, LABEL_SIDE),
                bool(((centre < low) | (centre > high)).any()),
                way >= len(_WAYS),
                _near(outlines, centre, LABEL_SIDE / 2),
            )
            for way, centre in enumerate(centres)
        ]
        way = faults.index(min(faults))
        labels = np.vstack([labels, centres[way]])
        placed.append((int(outermost[way]), _OFFSETS[way]))
    return placed


def _near(points: Doubles, centre: Doubles, reach: float) -> int:
    return int((np.abs(points - centre) < reach).all(axis=1).sum())
