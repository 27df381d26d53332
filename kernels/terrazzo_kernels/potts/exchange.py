"""The energy given spins and regions, by double Metropolis-Hastings.

The parameters are sums of a few independent standard normal coordinates each. Many coordinates are
proposed at once, so one auxiliary lattice serves every region and pair. The proposal is a
Crank-Nicolson step, with a length for each axis. It preserves the prior, so what the data say
nothing about moves freely and costs the rest nothing.

The best informed coordinates lie in blocks, whose axes are turned so that the likelihood nearly
factorises along them. Groups of axes are then accepted apart, and each can take a long step however
many there are. The remaining coordinates are rare pairs, which hardly bear on each other. They keep
their own axes and take their own turn, so the cost grows only as the number of pairs does.
"""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask, Singles, Words
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.potts.energy import Energy, Workspace, count_statistics, sweep_prior, unpack
from terrazzo_kernels.potts.layout import Sites
from terrazzo_kernels.team import copy_part, meet


class Exchange(NamedTuple):
    """The proposal, what is being learned for the next one, and working arrays."""

    sources: Words  # (parameter, term): the coordinates that it is a sum of
    loadings: Doubles  # their weights
    axes: Singles  # (block, axis, coordinate): orthonormal; blocks take the first coordinates
    along: Doubles  # the state, by axis
    steps: Doubles  # by axis, in [0, 1]; 1 is a fresh draw from the prior
    ends_group: Mask  # by axis: whether it is the last of a run that is accepted together
    slopes: Singles  # by coordinate: observed − auxiliary statistics, at its last step
    # Sums of products of the slopes' changes. Changes leave out the mean slope, which is large far
    # from the posterior, just where the steps must not shrink.
    scatter: Singles  # (block, coordinate, coordinate)
    squares: Doubles  # by coordinate
    moves: Doubles  # the proposal, by axis
    scratch: Singles  # by coordinate
    proposed: Doubles
    observed: Doubles  # the statistics of the real spins; the caller keeps them current
    drawn: Doubles
    auxiliary: Bytes


def make_exchange(
    sources: Integers, loadings: Doubles, blocks: int, side: int, size: int
) -> Exchange:
    """Start with unturned axes, in one group for each turn. `size` is the layout's."""
    count, n_free = len(sources), int(sources.max()) + 1
    return Exchange(
        sources=np.ascontiguousarray(sources, np.uint32),
        loadings=np.ascontiguousarray(loadings, float),
        axes=np.tile(np.eye(side, dtype=np.float32), (blocks, 1, 1)),
        along=np.zeros(n_free),
        steps=np.zeros(n_free),
        ends_group=np.isin(np.arange(n_free) + 1, [blocks * side, n_free]),
        slopes=np.zeros(n_free, np.float32),
        scatter=np.zeros((blocks, side, side), np.float32),
        squares=np.zeros(n_free),
        moves=np.zeros(n_free),
        scratch=np.zeros(n_free, np.float32),
        proposed=np.zeros(count),
        observed=np.zeros(count),
        drawn=np.zeros(count),
        auxiliary=np.zeros(size, np.uint8),
    )


@routine
def _add_scaled(values: Singles, factor: np.float32, target: Singles) -> None:
    if factor:
        for index in range(values.size):
            target[index] += factor * values[index]


@routine
def _move(parameters: Doubles, exchange: Exchange, target: Doubles) -> None:
    """Write where `exchange.moves` take the parameters."""
    shift, (blocks, side, _) = exchange.scratch, exchange.axes.shape
    for axis in range(shift.size):
        shift[axis] = exchange.moves[axis] if axis >= blocks * side else 0
    for axis in range(blocks * side):
        block, move = axis // side, np.float32(exchange.moves[axis])
        _add_scaled(exchange.axes[block, axis % side], move, shift[block * side :])
    for index in range(parameters.size):
        value = parameters[index]
        for term in range(exchange.sources.shape[1]):
            value += exchange.loadings[index, term] * shift[exchange.sources[index, term]]
        target[index] = value


@routine
def _measure_slopes(exchange: Exchange, start: int, stop: int) -> None:
    """Carry the surplus of the statistics over to some coordinates, and learn from it."""
    change, slopes, side = exchange.scratch, exchange.slopes, exchange.axes.shape[1]
    for axis in range(change.size):
        change[axis] = 0
    for index in range(exchange.drawn.size):
        surplus = exchange.observed[index] - exchange.drawn[index]
        for term in range(exchange.sources.shape[1]):
            change[exchange.sources[index, term]] += exchange.loadings[index, term] * surplus
    for axis in range(start, stop):
        slopes[axis], change[axis] = change[axis], change[axis] - slopes[axis]
        exchange.squares[axis] += change[axis] * change[axis]
    if start == 0:
        for axis in range(stop):
            block = axis // side
            own = change[block * side : (block + 1) * side]
            _add_scaled(own, change[axis], exchange.scatter[block, axis % side])


@routine
def _accept(rng: np.random.Generator, exchange: Exchange, start: int, stop: int) -> float:
    """Take or refuse each group's part of the moves. Return the share of groups taken."""
    moves, side = exchange.moves, exchange.axes.shape[1]
    log_ratio, first, groups, taken = 0.0, start, 0, 0
    for axis in range(start, stop):
        slope = exchange.slopes[axis]
        if start == 0:
            slope, direction = np.float32(0), exchange.axes[axis // side, axis % side]
            slopes = exchange.slopes[axis // side * side :]
            for index in range(side):
                slope += direction[index] * slopes[index]
        log_ratio += moves[axis] * slope
        if exchange.ends_group[axis]:
            accepted = math.log(rng.random()) < log_ratio
            for member in range(first, axis + 1):
                moves[member] *= accepted
                exchange.along[member] += moves[member]
            log_ratio, first, groups, taken = 0.0, axis + 1, groups + 1, taken + accepted
    return taken / groups


@routine
def update_energy(
    rng: np.random.Generator,
    spans: Integers,
    sites: Sites,
    parameters: Doubles,
    sweeps: int,
    exchange: Exchange,
    energy: Energy,
    work: Workspace,
) -> float:
    """An exchange step for the blocks, and one for any other coordinates, in place.

    Return the share of the blocks' groups that moved. The `energy` is left out of date.
    """
    in_blocks, n_free = exchange.axes.shape[0] * exchange.axes.shape[1], exchange.along.size
    moves, auxiliary, share = exchange.moves, exchange.auxiliary, 0.0
    for turn in range(1 + (in_blocks < n_free)):
        start, stop = (in_blocks, n_free) if turn else (0, in_blocks)
        # Some steps are short, so that a chain still moves where the curvature has since grown.
        scale = 1.0 if rng.random() < 0.9 else 0.25
        for axis in range(n_free):
            moves[axis], length = 0, scale * exchange.steps[axis]
            if start <= axis < stop:
                pull = (math.sqrt(1 - length * length) - 1) * exchange.along[axis]
                moves[axis] = pull + length * rng.standard_normal()
        _move(parameters, exchange, exchange.proposed)
        unpack(exchange.proposed, energy)
        copy_part(sites.spins, auxiliary, work.team)
        meet(work.team)
        sweep_prior(rng, spans, auxiliary, sites, sweeps, energy, work)
        count_statistics(spans, auxiliary, sites, energy, work, exchange.drawn)
        _measure_slopes(exchange, start, stop)
        taken = _accept(rng, exchange, start, stop)
        share = share if turn else taken
        _move(parameters, exchange, parameters)
    return share
