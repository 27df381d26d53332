"""Entry points for the parts of kernels that Python cannot call."""

from pathlib import Path

import numpy as np

from terrazzo_kernels import potts
from terrazzo_kernels.caching import compile_with_cache
from terrazzo_kernels.compiler import _OPTIONS
from terrazzo_kernels.potts import cells, chain, energy, flag_prior
from terrazzo_kernels.random import fill_words


def probe(function):
    """Compile like a kernel, with a cache that lapses when any Potts kernel changes."""
    return compile_with_cache(function, Path(potts.__file__).parent, **_OPTIONS)


@probe
def random_words(rng, words):
    fill_words(rng, words)


@probe
def weigh_cells(span, sites, table, copies, weights):
    cells.tabulate(table, copies)
    cells.weigh_cells(span, sites, table, copies, weights)


@probe
def count_cells(spans, sites, table):
    cells.count_by_corners(spans, sites, table)
    cells.count_by_pattern(spans, sites.spins, table)


@probe
def count_statistics(spans, sites, field, work, statistics):
    energy.count_statistics(spans, sites.spins, sites, field, work, statistics)


@probe
def count_flags(spans, regions):
    return flag_prior.count_flags(spans, regions)


@probe
def sweep_flag_prior(rng, spans, regions, e, f, words):
    for span in spans:
        flag_prior.redraw_flags(rng, span, regions, e, f, words)


@probe
def trace(rng, spans, state, located, plan, sites, draws, spins, regions, mixes):
    """Run the chain, recording at each iteration what its draws leave out."""
    for step in range(len(draws)):
        chain.advance(
            rng, spans, state, located, plan, np.int64(sites.size), draws[step : step + 1]
        )
        for index in range(sites.size):
            spins[step, index] = state.sites.spins[sites[index]]
            regions[step, index] = state.sites.regions[sites[index]]
        for spin in range(mixes.shape[1]):
            mixes[step, spin] = state.cells.mix[spin]
