"""How a masked lattice lies in memory.

Sites are split into four planes by the parity of their row and column. No two sites of a plane
share an edge or a square, so a plane can be redrawn at once, and each of a site's eight
neighbours is at one fixed offset. That turns a sweep into loops over contiguous memory.
A square is stored at its north-west corner.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from terrazzo_kernels.arrays import Bytes, Integers, Mask, Value, Words
from terrazzo_kernels.compiler import inlined

# Regions are numbered from 0. Flags know two. ABSENT is even, so that its AOI bit is clear.
BACKGROUND, AOI, ABSENT = 0, 1, 254
# A site that is not free keeps its spin in auxiliary lattices, and so does not inform θ.
PRESENT, FREE = 0, 1
NORTH, SOUTH, WEST, EAST, NORTH_WEST, NORTH_EAST, SOUTH_WEST, SOUTH_EAST = range(8)
_STEPS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)])
# Planes 0 and 1 are the black squares of a checkerboard, 2 and 3 the white.
_PLANE_OF_PARITY = np.array([[0, 2], [3, 1]])

BLOCK = 32  # spans are whole blocks, so that vector loops leave no remainder
MAX_SPAN = 352  # the working arrays of one span stay in the first-level cache


class Layout(NamedTuple):
    """Where sites are stored, and the order in which sweeps visit them."""

    position: Integers  # (row, column) -> index into a flat array
    size: int  # the length of a flat array
    # Rows that cover the tissue: start, stop, the offsets of a site's eight neighbours, and
    # then, for each of its four edge neighbours, the offsets of their four. Last comes its plane.
    spans: Integers


class Sites(NamedTuple):
    """A flat array for each thing that a site has, and lists that let sweeps skip empty ground."""

    spins: Bytes  # Q where absent
    regions: Bytes
    tiles: Bytes  # abundance is constant on a tile
    # By PRESENT or FREE. From each span's start, the places in it of such sites; and by block, how
    # many the span that starts there has.
    places: Words
    lengths: Words


def make_layout(present: Mask) -> Layout:
    """Lay out a lattice whose sites exist where `present` is true."""
    rows, columns = present.shape
    width = columns // 2 + 2
    margin = _round_up(width + 1)
    plane_size = _round_up((rows // 2 + 2) * width) + 2 * margin

    def locate(row: Integers, column: Integers) -> Integers:
        plane = _PLANE_OF_PARITY[row % 2, column % 2]
        return np.asarray(plane * plane_size + margin + row // 2 * width + column // 2)

    position = locate(*np.indices(present.shape))
    offsets = np.empty((4, 8 + 16), np.int64)
    for parity, plane in np.ndenumerate(_PLANE_OF_PARITY):
        here = np.array(parity)
        ring = [locate(*(near + _STEPS[:4]).T) - locate(*near) for near in here + _STEPS[:4]]
        offsets[plane] = np.concatenate([locate(*(here + _STEPS).T) - locate(*here), *ring])

    runs: list[list[int]] = []
    for start in np.unique(position[present] // BLOCK) * BLOCK:
        if runs and runs[-1][1] == start and start - runs[-1][0] < MAX_SPAN:
            runs[-1][1] += BLOCK
        else:
            runs.append([start, start + BLOCK])
    bounds = np.array(runs, np.int64)
    planes = bounds[:, 0] // plane_size
    return Layout(position, 4 * plane_size, np.column_stack([bounds, offsets[planes], planes]))


def make_sites(
    layout: Layout, present: Mask, n_classes: int, spins: Bytes, regions: Bytes, tiles: Bytes
) -> Sites:
    """Flatten (row, column) arrays."""
    flat = [np.full(layout.size, absent, np.uint8) for absent in (n_classes, ABSENT, 0)]
    for values, target in zip((spins, regions, tiles), flat, strict=True):
        target[layout.position[present]] = values[present]
    lists = (np.zeros((2, layout.size // each), np.uint32) for each in (1, BLOCK))
    sites = Sites(flat[0], flat[1], flat[2], *lists)
    for kind in PRESENT, FREE:
        list_sites(layout, sites, kind, sites.regions != ABSENT)
    return sites


def list_sites(layout: Layout, sites: Sites, kind: int, chosen: Mask) -> None:
    """Say which of a flat array's sites are PRESENT, or which are FREE."""
    for start, stop in layout.spans[:, :2].tolist():
        places = np.flatnonzero(chosen[start:stop])
        sites.places[kind, start : start + places.size] = places
        sites.lengths[kind, start // BLOCK] = places.size


def share_spans(spans: Integers, rank: int, size: int) -> Integers:
    """Empty the spans that fall to a team's other members. They still use up random numbers."""
    shared = spans.copy()
    for plane in range(4):
        rows = np.flatnonzero(spans[:, -1] == plane)
        lengths = spans[rows, 1] - spans[rows, 0]
        others = rows[(lengths.cumsum() - lengths // 2) * size // (lengths.sum() + 1) != rank]
        shared[others, 1] = spans[others, 0]
    return shared


@inlined
def ends_plane(spans: Integers, index: int, backwards: bool) -> bool:
    """Whether a sweep in this direction finishes a plane with this span."""
    following = index - 1 if backwards else index + 1
    return not 0 <= following < len(spans) or bool(spans[following, -1] != spans[index, -1])


@inlined
def offset(span: Integers, direction: int) -> int:
    """The step from any site of a span to its neighbour in one direction."""
    step: int = span[2 + direction]
    return step


@inlined
def next_offsets(span: Integers, direction: int) -> Integers:
    """The steps from that neighbour to its own four edge neighbours."""
    return span[10 + 4 * direction : 14 + 4 * direction]


@inlined
def within(values: NDArray[Value], span: Integers) -> NDArray[Value]:
    """View a span's sites."""
    return values[span[0] : span[1]]


@inlined
def listed(sites: Sites, span: Integers, kind: int) -> Words:
    """View the places, within a span, of its PRESENT or its FREE sites."""
    length = sites.lengths[kind, span[0] // BLOCK] * (span[1] > span[0])
    return sites.places[kind, span[0] : span[0] + length]


@inlined
def around(values: NDArray[Value], span: Integers, direction: int) -> NDArray[Value]:
    """View the neighbours, in one direction, of a span's sites."""
    return values[span[0] + span[2 + direction] : span[1] + span[2 + direction]]


def _round_up(length: int) -> int:
    return -(-length // BLOCK) * BLOCK
