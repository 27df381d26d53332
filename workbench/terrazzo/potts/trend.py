"""Slow trends over an image, as polynomials that are constant on each of a few tiles."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask, Singles

TERMS = ("level", "x", "y", "xx", "xy", "yy")
_TILES = 10  # a side
_GRAIN = 2.0**-8
_BROAD_DEGREE, _MOSTLY_STRAIGHT = 5, 0.7
_BEYOND_CHANCE = 3.0  # a term's variance, over that of the next finer terms


class Trends(NamedTuple):
    freedom: Doubles  # by term after the first: 0 if the cells show no such trend, up to 1
    compartments: bool  # whether shares also change broadly in ways that no slow trend does


def tiled(places: Doubles, side: int, degree: int) -> tuple[Integers, Doubles]:
    """Cut the box around some (y, x) into tiles. Return each one's tile, and a basis.

    The basis is by (term, tile): products of Legendre polynomials, by rising total degree.
    """
    scaled = np.round((places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-300), 9)
    rows, columns = np.minimum(scaled * side, side - 1).astype(np.int64).T
    _, tiles, sizes = np.unique(rows * side + columns, return_inverse=True, return_counts=True)
    y, x = (legendre.legvander(2 * np.bincount(tiles, at) / sizes - 1, degree).T for at in scaled.T)
    terms = [y[part] * x[whole - part] for whole in range(degree + 1) for part in range(whole + 1)]
    return tiles, np.array(terms)


def abundance_basis(places: Doubles, present: Mask) -> tuple[Bytes, Doubles]:
    """Each site's tile, by (row, column), and the `TERMS`. `places` are the present sites' (y, x).

    Trends average 0 over the tissue, so that the first term is a class's mean abundance.
    """
    tiles = np.zeros(present.shape, np.uint8)
    tiles[present], basis = tiled(places, _TILES, 2)
    basis[1:] -= np.average(basis[1:], axis=1, weights=np.bincount(tiles[present]))[:, None]
    return tiles, np.round(basis / _GRAIN) * _GRAIN


def find_trends(counts: Singles, places: Doubles) -> Trends:
    """Judge how classes' shares change over an image, by least squares on tiles.

    `counts` is by (class, occupied square), and `places` are those squares' (y, x).
    """
    tiles, basis = tiled(places, _TILES, _BROAD_DEGREE)
    by_tile = np.array([np.bincount(tiles, count) for count in counts])
    roots = np.sqrt(by_tile.sum(axis=0))
    shares, design = (by_tile / roots).T, (basis * roots).T
    terms = np.array([1, 3, len(TERMS), len(basis), max(roots.size, len(basis) + 1)])
    fits = (
        design[:, :n] @ np.linalg.lstsq(design[:, :n], shares, rcond=None)[0] for n in terms[:-1]
    )
    gains = -np.diff([*(np.square(shares - fit).sum() for fit in fits), 0]) + 1e-9
    straight, curved, broad, fine = gains / np.diff(terms)
    # Patches of like cells slope by chance. A trend fitted to those would take away from θ.
    freedom = np.sqrt(np.maximum(1 - _BEYOND_CHANCE * broad / np.array([straight, curved]), 0))
    # A steep trend levels off towards a share of 0 or 1, which the broad terms also fit.
    steep = gains[0] > _MOSTLY_STRAIGHT * gains[:-1].sum()
    compartments = broad > _BEYOND_CHANCE * fine and not steep
    return Trends(np.repeat(freedom, [2, 3]).round(3), bool(compartments))
