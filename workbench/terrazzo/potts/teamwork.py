"""Advance one chain on several threads, for a large lattice with cores to spare."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.potts.chain import Plan, State, advance
from terrazzo_kernels.potts.layout import share_spans
from terrazzo_kernels.team import gathered

SITES_PER_THREAD = 10_000  # with fewer, threads spend their time waiting for each other


def advance_together(
    size: int,
    rng: np.random.Generator,
    spans: Integers,
    state: State,
    plan: Plan,
    n_sites: int,
    draws: Doubles,
) -> None:
    """Do just what `advance` does, with a team of threads."""
    exchange, cells = state.exchange, state.cells
    shared = [
        *(*state.sites, exchange.auxiliary, state.flips.labels),
        *(state.class_tally, state.aoi_tally, cells.counts, cells.totals, exchange.axes),
    ]
    # Every member keeps a copy of all the rest. The leader's is the chain's own.
    members = [(rng, state, draws)]
    for _ in range(size - 1):
        members.append(copy.deepcopy(members[0], {id(array): array for array in shared}))
    with (
        gathered(size, max(state.parameters.size, state.work.totals.size)) as teams,
        ThreadPoolExecutor(size) as pool,
    ):

        def work(rank: int) -> None:
            rng, state, draws = members[rank]
            state = state._replace(work=state.work._replace(team=teams[rank]))
            advance(rng, share_spans(spans, rank, size), state, None, plan, n_sites, draws)

        list(pool.map(work, range(size)))
