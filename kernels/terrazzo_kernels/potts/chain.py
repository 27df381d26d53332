"""One chain: its state, and the iteration that updates all of it in place."""

import math
from typing import NamedTuple

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Words
from terrazzo_kernels.compiler import kernel, routine
from terrazzo_kernels.potts.cells import (
    Cells,
    count_by_corners,
    count_by_pattern,
    tabulate,
    update_copying,
    update_d,
    weigh_cells,
)
from terrazzo_kernels.potts.distance import (
    Located,
    refresh_located,
    sweep_located,
    update_located_d,
)
from terrazzo_kernels.potts.energy import (
    Energy,
    Workspace,
    count_statistics,
    redraw,
    unpack,
)
from terrazzo_kernels.potts.exchange import Exchange, update_energy
from terrazzo_kernels.potts.flag_prior import count_flags, update_flag_prior
from terrazzo_kernels.potts.flags import FlipTables, sweep_flags
from terrazzo_kernels.potts.layout import ABSENT, AOI, Sites, ends_plane
from terrazzo_kernels.team import Team, add_up, meet, part

# A row of draws holds the energy, and then these. A region's mixing is the share
# of its edges that join unlike spins. The last three are written only where there are two regions.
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

    sites: Sites
    parameters: Doubles
    flag_prior: Doubles  # (e, f)
    cells: Cells
    exchange: Exchange
    energy: Energy
    work: Workspace
    flips: FlipTables
    accepted: Doubles  # moves taken, by STEPS
    class_tally: Words  # (site, class): iterations in which the site had the class
    aoi_tally: Words


@routine
def _describe(
    spans: Integers, regions: Bytes, n_classes: int, work: Workspace, out: Doubles
) -> None:
    """Write the last three SCALARS, straight after `count_statistics` of the real spins."""
    edges, totals = work.counts[0], work.totals
    length = edges.size // n_classes
    totals[4] = count_flags(spans, regions)[0]
    for region in range(2):
        every = like = 0
        for spin in range(n_classes):
            start = spin * length + region * length // 2
            for index in range(start, start + n_classes):
                count = int(np.int64(edges[np.uint64(index)]))
                every += count
                like += count * (index == start + spin)
        totals[region], totals[2 + region] = every - like, every
    add_up(totals, work.team)
    out[0], out[1], out[2] = (
        totals[4],
        totals[0] / (totals[2] + 1e-9),
        totals[1] / (totals[3] + 1e-9),
    )


@routine
def _tally(sites: Sites, classes: Words, aoi: Words, team: Team) -> None:
    spins, regions, own = part(sites.spins, team), part(sites.regions, team), part(aoi, team)
    first = sites.spins.size * team.rank // len(team.locks)
    for site in range(spins.size):
        if regions[site] != ABSENT:
            classes[np.uint64(first + site), spins[site]] += 1
            own[site] += regions[site] == AOI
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

    With `located` cells the thread must work alone. Flags need two regions.
    """
    sites, cells, energy, work = state.sites, state.cells, state.energy, state.work
    parameters, prior, accepted = state.parameters, state.flag_prior, state.accepted
    for number in range(len(draws)):
        unpack(parameters, energy)
        if located is None:
            tabulate(cells, plan.copies)
            for count in range(plan.spin_sweeps * len(spans)):
                index = count % len(spans)
                span, weights = spans[index], work.batch.weights
                weigh_cells(span, sites, cells, plan.copies, weights)
                redraw(rng, span, sites.spins, sites, np.bool_(True), energy, work.batch)
                if ends_plane(spans, index, False):
                    meet(work.team)
            if plan.strength_steps:
                count_by_corners(spans, sites, cells)
                for spin in range(energy.n_classes):
                    add_up(cells.by_corners[spin], work.team)
                if not plan.copies:
                    count_by_pattern(spans, sites.spins, cells)
                    add_up(cells.by_pattern, work.team)
            for _ in range(plan.strength_steps):
                if plan.copies:
                    update_copying(rng, cells)
                accepted[0] += plan.copies or update_d(rng, cells)
        else:
            refresh_located(sites.spins, cells.strength[0], located)
            for _ in range(plan.spin_sweeps):
                sweep_located(rng, sites, cells.strength[0], energy, located)
            for _ in range(plan.strength_steps):
                accepted[0] += update_located_d(rng, cells.strength, located)
        for _ in range(plan.flag_sweeps):
            accepted[2] += sweep_flags(rng, spans, sites, prior, energy, work, state.flips)
        for _ in range(plan.flag_prior_steps):
            length, scratch = 3 / math.sqrt(n_sites), state.exchange.auxiliary
            accepted[3] += update_flag_prior(
                rng, spans, sites.regions, prior, length, plan.flag_prior_sweeps, scratch, work
            )
        count_statistics(spans, sites.spins, sites, energy, work, state.exchange.observed)
        row, scalars = draws[number], draws[number, parameters.size :]
        scalars[0], scalars[1], scalars[2] = cells.strength[0], prior[0], prior[1]
        if energy.n_regions == 2:
            _describe(spans, sites.regions, energy.n_classes, work, scalars[3:])
        for _ in range(plan.energy_steps):
            accepted[1] += update_energy(
                rng, spans, sites, parameters, plan.auxiliary_sweeps, state.exchange, energy, work
            )
        for index in range(parameters.size):
            row[index] = parameters[index]
        _tally(sites, state.class_tally, state.aoi_tally, work.team)
