"""The energy given spins and flags, by double Metropolis-Hastings.

All parameters are proposed as one block, so one auxiliary lattice serves both regions and every
pair. Their prior is normal. The proposal is a Crank-Nicolson step along axes on which the prior is
independent, with a length for each. It preserves the prior, so parameters that the data say
nothing about move freely and cost the others nothing.

The axes are chosen so that the likelihood nearly factorises along them too. Groups of axes are
then accepted apart, and each can take a long step however many parameters there are.
"""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.potts.energy import (
    Workspace,
    count_statistics,
    draw_spins,
    set_energy_weights,
    unpack,
)
from terrazzo_kernels.potts.layout import ends_plane
from terrazzo_kernels.potts.tables import Tables, decode, encode, fill_thresholds, redraw_coded
from terrazzo_kernels.team import copy_part, meet


class Exchange(NamedTuple):
    """The proposal, what is being learned for the next one, and working arrays."""

    prior_mean: Doubles
    axes: Doubles  # rows, each one prior sd long; a fixed parameter is 0 in all
    duals: Doubles  # rows that measure how far along each axis a point is
    steps: Doubles  # by axis, in [0, 1]; 1 is a fresh draw from the prior
    ends_group: Mask  # by axis: whether it is the last of a run that is accepted together
    surplus: Doubles  # observed − auxiliary statistics, at the last step
    # The sum of outer products of the surplus's changes. Changes leave out its mean, which is
    # large far from the posterior, just where the steps must not shrink.
    scatter: Doubles
    moves: Doubles  # the proposal, by axis
    proposed: Doubles
    observed: Doubles  # the statistics of the real spins; the caller keeps them current
    drawn: Doubles
    auxiliary: Bytes


def make_exchange(prior_mean: Doubles, n_free: int, size: int) -> Exchange:
    count = prior_mean.size
    return Exchange(
        prior_mean=prior_mean,
        axes=np.zeros((n_free, count)),
        duals=np.zeros((n_free, count)),
        steps=np.zeros(n_free),
        ends_group=np.arange(n_free) == n_free - 1,
        surplus=np.zeros(count),
        scatter=np.zeros((count, count)),
        moves=np.zeros(n_free),
        proposed=np.zeros(count),
        observed=np.zeros(count),
        drawn=np.zeros(count),
        auxiliary=np.zeros(size, np.uint8),
    )


@routine
def sweep_prior(
    rng: np.random.Generator,
    spans: Integers,
    spins: Bytes,
    regions: Bytes,
    parameters: Doubles,
    sweeps: int,
    work: Workspace,
    tables: Tables,
) -> None:
    """Redraw the spins in place from the energy alone, `sweeps` times over."""
    tabulated = tables.coded.size > 0
    if tabulated:
        fill_thresholds(parameters, tables)
        encode(spins, regions, tables, work.team)
    else:
        unpack(parameters, work)
    meet(work.team)
    # A random direction makes the run reversible, which the exchange ratio assumes.
    backwards = rng.random() < 0.5
    for _ in range(sweeps):
        for step in range(len(spans)):
            index = len(spans) - 1 - step if backwards else step
            span = spans[index]
            if tabulated:
                redraw_coded(rng, span, regions, tables)
            else:
                set_energy_weights(span, spins, regions, work)
                draw_spins(rng, span, spins, regions, work)
            if ends_plane(spans, index, backwards):
                meet(work.team)
    if tabulated:
        decode(tables, spins, work.team)
        meet(work.team)


@routine
def _propose(rng: np.random.Generator, parameters: Doubles, exchange: Exchange) -> None:
    proposed = exchange.proposed
    for index in range(parameters.size):
        proposed[index] = parameters[index]
    # Some steps are short, so that a chain still moves where the curvature has since grown.
    scale = 1.0 if rng.random() < 0.9 else 0.25
    for number in range(exchange.steps.size):
        axis, step, along = exchange.axes[number], scale * exchange.steps[number], 0.0
        for index in range(axis.size):
            along += exchange.duals[number, index] * (
                parameters[index] - exchange.prior_mean[index]
            )
        move = (math.sqrt(1 - step * step) - 1) * along + step * rng.standard_normal()
        exchange.moves[number] = move
        for index in range(axis.size):
            proposed[index] += move * axis[index]


@routine
def _accept(rng: np.random.Generator, parameters: Doubles, exchange: Exchange) -> float:
    """Take or refuse each group's part of the proposal. Return the share of groups taken."""
    axes, moves, surplus = exchange.axes, exchange.moves, exchange.surplus
    log_ratio, first, groups, taken = 0.0, 0, 0, 0
    for last in range(moves.size):
        axis, slope = axes[last], 0.0
        for index in range(surplus.size):
            slope += axis[index] * surplus[index]
        log_ratio += moves[last] * slope
        if exchange.ends_group[last]:
            if math.log(rng.random()) < log_ratio:
                taken += 1
                for number in range(first, last + 1):
                    axis, move = axes[number], moves[number]
                    for index in range(parameters.size):
                        parameters[index] += move * axis[index]
            log_ratio, first, groups = 0.0, last + 1, groups + 1
    return taken / groups


@routine
def update_energy(
    rng: np.random.Generator,
    spans: Integers,
    spins: Bytes,
    regions: Bytes,
    parameters: Doubles,
    sweeps: int,
    exchange: Exchange,
    work: Workspace,
    tables: Tables,
) -> float:
    """One exchange step for `parameters`, in place. Return the share of groups that moved."""
    proposed, auxiliary, change = exchange.proposed, exchange.auxiliary, exchange.drawn
    _propose(rng, parameters, exchange)
    copy_part(spins, auxiliary, work.team)
    sweep_prior(rng, spans, auxiliary, regions, proposed, sweeps, work, tables)
    count_statistics(spans, auxiliary, regions, work, exchange.drawn)
    for index in range(parameters.size):
        surplus = exchange.observed[index] - exchange.drawn[index]
        change[index] = surplus - exchange.surplus[index]
        exchange.surplus[index] = surplus
    for index in range(parameters.size):
        row, value = exchange.scatter[index], change[index]
        if value:
            for other in range(row.size):
                row[other] += value * change[other]
    return _accept(rng, parameters, exchange)
