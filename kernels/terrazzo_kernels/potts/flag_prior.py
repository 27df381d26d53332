"""The flags' Ising prior, and the exchange step that learns it.

The log-odds of a flag are e + f · (neighbours in the AOI). The learned prior is on f and on
h = e + 2f, the log-odds of a site with half its neighbours in the AOI.
"""

import math

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Words
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.potts.energy import Workspace
from terrazzo_kernels.potts.layout import (
    ABSENT,
    AOI,
    EAST,
    NORTH,
    SOUTH,
    WEST,
    around,
    ends_plane,
    within,
)
from terrazzo_kernels.random import fill_words
from terrazzo_kernels.team import add_up, copy_part, meet

# Below about 1.76, the square lattice's critical point, flags form speckle and not regions.
F_LOW, F_HIGH = 1.75, 2.3
H_MEAN, H_SD = -0.14, 0.1


@routine
def _threshold(log_odds: float) -> np.uint32:
    return np.uint32((2.0**32 - 1) / (1 + math.exp(-log_odds)))


@routine
def redraw_flags(
    rng: np.random.Generator, span: Integers, regions: Bytes, e: float, f: float, words: Words
) -> None:
    """Redraw a span's flags in place from their prior."""
    own = within(regions, span)
    north, south = around(regions, span, NORTH), around(regions, span, SOUTH)
    west, east = around(regions, span, WEST), around(regions, span, EAST)
    none, one, two = _threshold(e), _threshold(e + f), _threshold(e + 2 * f)
    three, four = _threshold(e + 3 * f), _threshold(e + 4 * f)
    fill_words(rng, words[: own.size])
    for site in range(own.size):
        inside = np.uint8(
            (north[site] & AOI) + (south[site] & AOI) + (west[site] & AOI) + (east[site] & AOI)
        )
        few, many = one if inside == 1 else none, three if inside == 3 else two
        limit = four if inside == 4 else many if inside > 1 else few
        flag = np.uint8(words[site] < limit)
        own[site] = np.uint8(ABSENT) if own[site] == ABSENT else flag


@routine
def count_flags(spans: Integers, regions: Bytes) -> tuple[int, int]:
    """Count the AOI's sites, and the edges within it."""
    sites = edges = 0
    for span in spans:
        own = within(regions, span)
        south, east = around(regions, span, SOUTH), around(regions, span, EAST)
        span_sites = span_edges = np.uint16(0)
        for site in range(own.size):
            inside = own[site] & AOI
            span_sites = np.uint16(span_sites + inside)
            span_edges = np.uint16(span_edges + (inside & south[site]) + (inside & east[site]))
        sites += int(np.int64(span_sites))
        edges += int(np.int64(span_edges))
    return sites, edges


@routine
def update_flag_prior(
    rng: np.random.Generator,
    spans: Integers,
    regions: Bytes,
    prior: Doubles,
    step: float,
    sweeps: int,
    scratch: Bytes,
    work: Workspace,
) -> bool:
    """One exchange step for `prior`, which holds (e, f)."""
    e, f = prior[0], prior[1]
    h = e + 2 * f
    new_f = f + step * rng.standard_normal()
    new_h = h + min(step, H_SD) * rng.standard_normal()
    if not F_LOW < new_f < F_HIGH:
        return False
    new_e = new_h - 2 * new_f
    copy_part(regions, scratch, work.team)
    meet(work.team)
    backwards = rng.random() < 0.5
    for _ in range(sweeps):
        for number in range(len(spans)):
            index = len(spans) - 1 - number if backwards else number
            redraw_flags(rng, spans[index], scratch, new_e, new_f, work.batch.words)
            if ends_plane(spans, index, backwards):
                meet(work.team)
    sites, edges = count_flags(spans, regions)
    drawn_sites, drawn_edges = count_flags(spans, scratch)
    surplus = work.totals[:2]
    surplus[0], surplus[1] = sites - drawn_sites, edges - drawn_edges
    add_up(surplus, work.team)
    log_ratio = (new_e - e) * surplus[0] + (new_f - f) * surplus[1]
    log_ratio += ((h - H_MEAN) ** 2 - (new_h - H_MEAN) ** 2) / (2 * H_SD**2)
    accepted: bool = math.log(rng.random()) < log_ratio
    if accepted:
        prior[0], prior[1] = new_e, new_f
    return accepted
