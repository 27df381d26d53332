"""Gibbs sweeps of the niches and of the cells' corners, given the niches' mixes."""

from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Integers, Singles
from terrazzo_kernels.compiler import kernel, routine
from terrazzo_kernels.lanes import WIDTH, exp, larger, largest, load, spread, store, total
from terrazzo_kernels.niches.graph import Graph, Indexes, around
from terrazzo_kernels.random import stream_bits


class Layer(NamedTuple):
    """One chain's field of niches, or of the finer leaves within them."""

    states: Indexes  # (site,)
    marks: Singles  # (site and one more, state): 1 at the site's state
    evidence: Singles  # (site, state): zeros between sweeps
    tally: Singles  # (site, state): the sum of the conditional probabilities
    barred: Singles  # (parent, state): added to the log probabilities
    parents: Indexes  # (site,)
    log_mixes: Singles  # (class, state)


@routine
def _uniform(stream: np.uint64, index: int) -> np.float32:
    return np.float32(np.int32(stream_bits(stream, index) >> np.uint64(40))) * np.float32(2.0**-24)


@routine
def _draw_corners(
    graph: Graph, states: Indexes, mixes: Singles, stream: np.uint64, picked: Indexes
) -> None:
    """Fill `picked` with the site that each cell takes its class from."""
    corners, weights = graph.corners, graph.weights
    for cell in range(len(picked)):
        label = graph.labels[cell]
        one = weights[cell, 0] * mixes[label, states[corners[cell, 0]]]
        two = one + weights[cell, 1] * mixes[label, states[corners[cell, 1]]]
        three = two + weights[cell, 2] * mixes[label, states[corners[cell, 2]]]
        four = three + weights[cell, 3] * mixes[label, states[corners[cell, 3]]]
        draw = _uniform(stream, cell) * four
        picked[cell] = corners[cell, np.uint32((draw >= one) + (draw >= two) + (draw >= three))]


@routine
def _draw_sites(
    graph: Graph, layer: Layer, picked: Indexes, beta: float, counted: bool, stream: np.uint64
) -> None:
    """Draw each site's state in place, from its neighbours and the cells that picked it."""
    states, marks, evidence, tally, barred, parents, log_mixes = layer
    width = marks.shape[1]
    for first in range(0, width, WIDTH):
        for cell in range(len(picked)):
            log_mix = load(log_mixes, graph.labels[cell], first)
            store(evidence, picked[cell], first, load(evidence, picked[cell], first) + log_mix)
    for parity in range(2):
        for site in range(parity, len(states), 2):
            peaks, sums = spread(-1e30), spread(0)
            for first in range(0, width, WIDTH):
                logit = load(evidence, site, first) + load(barred, parents[site], first)
                logit = logit + spread(beta) * around(graph.neighbours, marks, site, first)
                store(evidence, site, first, logit)
                peaks = larger(peaks, logit)
            peak = spread(largest(peaks))
            for first in range(0, width, WIDTH):
                odds = exp(load(evidence, site, first) - peak)
                store(evidence, site, first, odds)
                sums = sums + odds
            whole, old = total(sums), states[site]
            # Most sites stay as they are, so that is tried first.
            rest = _uniform(stream, site) * whole - evidence[site, old]
            if rest >= 0:
                for state in range(width):
                    if state != old and rest >= 0 and evidence[site, state] > 0:
                        rest, states[site] = rest - evidence[site, state], state
                marks[site, old] = 0
                marks[site, states[site]] = 1
            for first in range(0, width, WIDTH):
                chance = load(evidence, site, first) * spread(np.float32(counted) / whole)
                store(tally, site, first, load(tally, site, first) + chance)
                store(evidence, site, first, spread(0))


@kernel
def advance(
    graph: Graph,
    niches: Layer,
    leaves: Layer,
    mixes: Singles,
    beta: float,
    sweeps: int,
    counted: bool,
    stream: np.uint64,
    picked: Indexes,
    totals: Integers,
) -> None:
    """Sweep the niches some times and their leaves once, in place. Mixes are (class, niche).

    The leaves follow the niches, and have no say in them. Each cell is then added to the
    (leaf, class) `totals`. Only `counted` sweeps add to the tallies.
    """
    for turn in range(sweeps):
        _draw_corners(graph, niches.states, mixes, stream_bits(stream, 2 * turn), picked)
        _draw_sites(graph, niches, picked, beta, counted, stream_bits(stream, 2 * turn + 1))
    _draw_sites(graph, leaves, picked, beta, counted, stream_bits(stream, 2 * sweeps))
    for cell in range(len(picked)):
        totals[leaves.states[picked[cell]], graph.labels[cell]] += 1
