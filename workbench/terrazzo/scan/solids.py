"""Nodule candidates in a stack: its connected bright parts, at several blurs and levels.

A nodule is a solid ellipsoid, more or less. A vessel is long, and a fork of vessels fills little
of the ellipsoid around it. The constants were set on planted nodules, and on no real one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from terrazzo_kernels.arrays import Doubles, Integers, Mask, Singles

# An excess is 0 for lung and 1 for soft tissue. Each pass blurs it by so many mm, under a ceiling.
# A low ceiling keeps vessels from outshining the ground glass around them.
PASSES = (0.5, 1.1), (1.2, 1.1), (1.2, 0.3), (2.5, 0.3)
_LEVELS = 0.1 * np.sqrt(2) ** np.arange(7)
_LEAST_DIAMETER = 2.5  # mm
_SOLIDITY_POWER, _ELONGATION_POWER = 3, 2


class Part(NamedTuple):
    score: float
    points: Integers  # (voxel, axis)


@dataclass(frozen=True)
class Shapes:
    """Of some sets of voxels, in mm."""

    volume: Doubles
    axes: Doubles  # (set, axis): of the ellipsoid with the same spread, from the shortest

    @classmethod
    def of(cls, points: Integers, sets: Integers, voxel: Doubles) -> "Shapes":
        counts, places = np.bincount(sets), points * voxel
        centres = np.column_stack([np.bincount(sets, axis) / counts for axis in places.T])
        offsets, spread = (places - centres[sets]).T, np.zeros((counts.size, 3, 3))
        for one, other in zip(*np.tril_indices(3), strict=True):
            spread[:, one, other] = np.bincount(sets, offsets[one] * offsets[other]) / counts
        variances = np.linalg.eigvalsh(spread + np.diag(voxel**2 / 12), "L")
        return cls(counts * voxel.prod(), np.sqrt(20 * variances))

    @property
    def diameter(self) -> Doubles:
        return np.cbrt(6 * self.volume / np.pi)

    @property
    def roundness(self) -> Doubles:
        """1 for a ball, and less for any other shape."""
        return np.asarray(self.diameter**2 / np.mean(self.axes**2, axis=1))

    @property
    def solidity(self) -> Doubles:
        """1 for an ellipsoid, and less for any other shape."""
        return np.asarray(self.diameter**3 / self.axes.prod(axis=1))

    @property
    def score(self) -> Doubles:
        penalty = (self.axes[:, 2] / self.axes[:, 1]) ** _ELONGATION_POWER
        return np.asarray(self.volume * self.solidity**_SOLIDITY_POWER / penalty)


@dataclass(frozen=True)
class Stack:
    excess: Singles  # 0 outside the mask
    mask: Mask
    voxel: Doubles  # mm between slices, rows and columns

    def parts(self, blur: float, ceiling: float, largest: float, count: int) -> Iterator[Part]:
        """The `count` best at each level, of a diameter up to `largest`."""
        smooth = ndimage.gaussian_filter(self.excess.clip(None, ceiling), blur / self.voxel)
        smooth *= self.mask
        for level in _LEVELS[ceiling > _LEVELS]:
            labels = ndimage.label(smooth > level)[0]
            places = np.flatnonzero(labels)
            sets = labels.ravel()[places].astype(np.int64)
            diameters = np.cbrt(6 / np.pi * self.voxel.prod() * np.bincount(sets))
            sized = (diameters >= _LEAST_DIAMETER) & (diameters <= largest)
            if not sized.any():
                continue
            points = np.column_stack(np.unravel_index(places[sized[sets]], labels.shape))
            sets = (np.cumsum(sized, dtype=np.int64) - 1)[sets[sized[sets]]]
            shapes = Shapes.of(points, sets, self.voxel)
            for best in np.argsort(-shapes.score, kind="stable")[:count]:
                # A blur rounds anything off, so a part must be solid both before and after it.
                outline, solidity = self._outlined(points[sets == best]), shapes.solidity[best]
                yield Part(self.shape(outline).score[0] * solidity**_SOLIDITY_POWER, outline)

    def shape(self, points: Integers) -> Shapes:
        return Shapes.of(points, np.zeros(len(points), np.int64), self.voxel)

    def _outlined(self, points: Integers) -> Integers:
        """Redraw a part's edge, which its blur and level have moved, at half of its own height."""
        low = np.maximum(points.min(axis=0) - 2, 0)
        box = tuple(map(slice, low, points.max(axis=0) + 3))
        excess = ndimage.gaussian_filter(self.excess[box], PASSES[0][0] / self.voxel)
        inside = np.zeros(excess.shape, bool)
        inside[*(points - low).T] = True
        near = ndimage.binary_dilation(inside) & self.mask[box]
        pieces = ndimage.label(near & (excess > np.quantile(excess[inside], 0.8) / 2))[0]
        if not pieces.any():
            return points
        return np.asarray(np.argwhere(pieces == np.bincount(pieces[pieces > 0]).argmax()) + low)
