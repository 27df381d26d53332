"""One chain: its state, and the iteration that updates all of it in place."""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Words
from terrazzo_kernels.compiler import kernel, routine
from terrazzo_kernels.potts.cells import (
    Cells,
    add_cell_weights,
    count_by_corners,
    count_by_pattern,
    tabulate,
    update_copying,
    update_d,
)
from terrazzo_kernels.potts.distance import (
    Located,
    refresh_located,
    sweep_located,
    update_located_d,
)
from terrazzo_kernels.potts.energy import (
    Workspace,
    count_statistics,
    draw_spins,
    set_energy_weights,
    unpack,
)
from terrazzo_kernels.potts.exchange import Exchange, update_energy
from terrazzo_kernels.potts.flag_prior import count_flags, update_flag_prior
from terrazzo_kernels.potts.flags import FlipTables, sweep_flags
from terrazzo_kernels.potts.layout import AOI, ends_plane
from terrazzo_kernels.potts.tables import Tables
from terrazzo_kernels.team import add_up, meet, part

# A row of draws holds the energy, and then these. A region's mixing is the share
# of its edges that join unlike spins.
SCALARS = ("strength", "e", "f", "aoi_size", "background_mixing", "aoi_mixing")
STEPS = ("strength", "field", "flags", "flag_prior")


class Plan(NamedTuple):
    """Which updates an iteration makes, and how many of each."""

    copies: bool  # the default cell model, rather than the published one
    spin_sweeps: int
    strength_steps: int
    energy_steps: int
    flag_sweeps: int
    flag_prior_steps: int
    auxiliary_sweeps: int
    flag_prior_sweeps: int


class State(NamedTuple):
    """Everything that a chain changes."""

    spins: Bytes
    regions: Bytes
    parameters: Doubles
    flag_prior: Doubles  # (e, f)
    cells: Cells
    exchange: Exchange
    work: Workspace
    tables: Tables
    flips: FlipTables
    accepted: Doubles  # moves taken, by STEPS
    class_tally: Words  # (class, site): iterations in which the site had the class
    aoi_tally: Words


@routine
def _update_spins(rng: np.random.Generator, spans: Integers, state: State, plan: Plan) -> None:
    spins, cells, work = state.spins, state.cells, state.work
    for _ in range(plan.spin_sweeps):
        tabulate(cells, plan.copies)
        for index, span in enumerate(spans):
            set_energy_weights(span, spins, state.regions, work)
            add_cell_weights(span, spins, cells, plan.copies, work.log_weights)
            draw_spins(rng, span, spins, state.regions, work)
            if ends_plane(spans, index, False):
                meet(work.team)
    if plan.strength_steps:
        count_by_corners(spans, spins, cells)
        for counts in cells.by_corners:
            add_up(counts, work.team)
        if not plan.copies:
            count_by_pattern(spans, spins, cells)
            add_up(cells.by_pattern, work.team)
    for _ in range(plan.strength_steps):
        if plan.copies:
            update_copying(rng, cells)
        state.accepted[0] += plan.copies or update_d(rng, cells)


@routine
def _describe(spans: Integers, state: State, scalars: Doubles) -> None:
    """Fill in SCALARS, straight after `count_statistics` of the real spins."""
    scalars[0] = state.cells.strength[0]
    scalars[1], scalars[2] = state.flag_prior[0], state.flag_prior[1]
    n_classes, edges, sums = state.cells.mix.size, state.work.edges, state.work.sums
    sums[4] = count_flags(spans, state.regions)[0]
    for region in range(2):
        total = unlike = 0
        for first in range(region * n_classes, (region + 1) * n_classes):
            for second in range(region * n_classes, (region + 1) * n_classes):
                count = edges[0, first, second] + edges[1, first, second]
                total += count
                unlike += count * (first != second)
        sums[region], sums[2 + region] = unlike, total
    add_up(sums, state.work.team)
    scalars[3] = sums[4]
    scalars[4], scalars[5] = sums[0] / max(sums[2], 1), sums[1] / max(sums[3], 1)


@routine
def _tally(state: State) -> None:
    team = state.work.team
    spins, regions = part(state.spins, team), part(state.regions, team)
    for candidate in range(len(state.class_tally)):
        tally, spin = part(state.class_tally[candidate], team), np.uint8(candidate)
        for site in range(spins.size):
            tally[site] += np.uint32(spins[site] == spin)
    tally = part(state.aoi_tally, team)
    for site in range(spins.size):
        tally[site] += np.uint32(regions[site] == AOI)
    meet(team)


@kernel
def advance(
    rng: np.random.Generator,
    spans: Integers,
    state: State,
    located: Located | None,
    plan: Plan,
    n_sites: int,
    draws: Doubles,
) -> None:
    """Run one iteration for each row of `draws`, and record it there.

    With `located` cells the thread must work alone.
    """
    spins, regions, work, prior = state.spins, state.regions, state.work, state.flag_prior
    for row in draws:
        unpack(state.parameters, work)
        if located is None:
            _update_spins(rng, spans, state, plan)
        else:
            refresh_located(spins, state.cells.strength[0], located)
            for _ in range(plan.spin_sweeps):
                sweep_located(rng, spins, regions, state.cells.strength[0], work, located)
            for _ in range(plan.strength_steps):
                state.accepted[0] += update_located_d(rng, state.cells.strength, located)
        for _ in range(plan.flag_sweeps):
            state.accepted[2] += sweep_flags(
                rng, spans, spins, regions, state.parameters, prior, work, state.flips, state.tables
            )
        for _ in range(plan.flag_prior_steps):
            step, scratch = 3 / math.sqrt(n_sites), state.exchange.auxiliary
            state.accepted[3] += update_flag_prior(
                rng, spans, regions, prior, step, plan.flag_prior_sweeps, scratch, work
            )
        count_statistics(spans, spins, regions, work, state.exchange.observed)
        _describe(spans, state, row[state.parameters.size :])
        for _ in range(plan.energy_steps):
            state.accepted[1] += update_energy(
                rng,
                spans,
                spins,
                regions,
                state.parameters,
                plan.auxiliary_sweeps,
                state.exchange,
                work,
                state.tables,
            )
        for index in range(state.parameters.size):
            row[index] = state.parameters[index]
        _tally(state)
