"""Each image's niches as a small picture, at a bounded cost however large or scattered it is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terrazzo.tissue.pieces import pack
from terrazzo.tissue.tiling import CORNERS, full_squares
from terrazzo_kernels.arrays import Doubles, Integers

EMPTY = -1
_FINEST = 12  # pixels along a square
_SPARSE = 0.05  # the share of its ground below which an image's pieces are moved together
_GAP = 6  # squares between such pieces


class Picture(NamedTuple):
    pixels: NDArray[np.int8]  # each one's niche, or EMPTY
    step: float  # a pixel's side, in squares
    packed: bool


def picture(sites: Integers, probability: Doubles, most_pixels: float) -> Picture:
    """Give each pixel its most probable niche, from its square's corners as a cell gets it."""
    corners = full_squares(sites)
    if not len(corners):
        return Picture(np.full((1, 1), EMPTY, np.int8), 1.0, False)
    squares = sites[corners[:, 0]]
    squares = squares - squares.min(axis=0)
    ground, packing = _ground(squares), None
    if len(squares) < _SPARSE * ground and (packing := pack(squares, gap=_GAP, limit=ground / 2)):
        squares = packing.place(squares)
    fineness = np.sqrt(most_pixels / _ground(squares))
    side, stride = int(np.clip(fineness, 1, _FINEST)), int(np.ceil(1 / fineness))

    labels = probability.argmax(axis=1).astype(np.int8)[corners]
    blocks = np.repeat(labels[:, :1], side**2, axis=1)
    mixed = (labels != labels[:, :1]).any(axis=1)
    within = (np.indices((side, side)).reshape(2, -1).T + 0.5) / side
    weights = (1 - np.abs(within[:, None] - CORNERS)).prod(axis=2).astype(np.float32)
    blocks[mixed] = (weights @ probability[corners[mixed]]).argmax(axis=2)

    rows, columns = (squares // stride).T
    pixels = np.full((rows.max() + 1, side, columns.max() + 1, side), EMPTY, np.int8)
    pixels[rows, :, columns] = blocks.reshape(-1, side, side)
    return Picture(pixels.reshape(len(pixels) * side, -1), stride / side, packing is not None)


def _ground(squares: Integers) -> float:
    return float((squares.max(axis=0) + 1).prod(dtype=float))
