"""The chance that two uniform points of the tissue lie within each radius.

The tissue is the squares, a spacing wide, that no empty window of 5 x 5 squares covers. Sparser
cells leave more of its rim uncovered. The squares that hang on a single cell say how much, as
species seen once do of those unseen, so the area hardly moves with the density of cells.
"""

import numpy as np

from terrazzo.neighbours.ground import TIE, Ground, steps_from_middle
from terrazzo.tissue.pieces import MAX_INDEX, keys_of
from terrazzo_kernels.arrays import Doubles, Integers

_WINDOW = 5
_UNSEEN = 1.4  # squares that are missed along a straight rim, for each that hangs on one cell
_PROBES = 4096
_WIDEST_SUM = 64  # squares. A wider disc holds as many as its area.
_DOWN = int(keys_of(np.array([[1, 0]]))[0])


def uniform_chance(ground: Ground, radii: Doubles) -> Doubles:
    keys, fewest = tissue_squares(ground)
    rows, columns = (part.astype(float) for part in np.divmod(keys, _DOWN))
    squares = Ground.of(rows, columns, np.zeros(keys.size, np.uint16), 0, 2.0)
    lengths = radii / ground.spacing
    reaches = np.maximum(lengths, 1)
    degrees = squares.degrees(squares.sample(_PROBES), np.append(1, reaches)).mean(axis=0)
    # On average, a square on the rim reaches past the tissue by half for each of its open sides.
    area = keys.size * (1 - (4 - degrees[0]) / 2) + _UNSEEN * (fewest == 1).sum()
    area = max(area, keys.size / 4)
    # The share of a disc that falls off the tissue grows with its points' mean distance.
    held, distance = _discs(reaches)
    on_tissue = ((degrees[1:] + 1) / held) ** (2 / 3 * lengths / distance)
    return np.minimum(np.pi * lengths**2 * on_tissue / area, 1)


def tissue_squares(ground: Ground) -> tuple[Integers, Integers]:
    """The tissue's squares as keys, each with the fewest cells in any window that covers it."""
    places = np.empty((ground.size, 2), np.int64)
    for axis, values in enumerate((ground.strips.y, ground.strips.x)):
        steps = np.floor(steps_from_middle(values, ground.spacing) + 0.5)
        places[:, axis] = steps.clip(-MAX_INDEX, MAX_INDEX) + 2 * MAX_INDEX
    places[:, 0] -= 2 * MAX_INDEX
    keys, counts = np.unique(keys_of(places), return_counts=True)
    for combine, step in (np.add, 1), (np.add, _DOWN), (np.minimum, -1), (np.minimum, -_DOWN):
        moved = (keys + step * np.arange(_WINDOW)[:, None]).ravel()
        order = np.argsort(moved, kind="stable")
        moved = moved[order]
        starts = np.flatnonzero(np.append(True, moved[1:] != moved[:-1]))
        keys, counts = moved[starts], combine.reduceat(counts[order % keys.size], starts)
        if combine is np.minimum:
            whole = np.append(starts[1:], moved.size) - starts == _WINDOW
            keys, counts = keys[whole], counts[whole]
    return keys, counts


def _discs(radii: Doubles) -> tuple[Doubles, Doubles]:
    """How many squares' middles lie within each radius of one, and their mean distance from it."""
    steps = np.arange(-(widest := int(min(radii[-1] * TIE, _WIDEST_SUM))), widest + 1)
    distances = np.sort(np.hypot(steps[:, None], steps), axis=None)
    held = distances.searchsorted(radii * TIE, "right")
    means, wide = np.cumsum(distances)[held - 1] / held, radii > _WIDEST_SUM
    return np.where(wide, np.pi * radii**2, held), np.where(wide, 2 / 3 * radii, means)
