"""Entry points for the parts of kernels that Python cannot call."""

from pathlib import Path

import numpy as np

from terrazzo_kernels import potts
from terrazzo_kernels.caching import compile_with_cache
from terrazzo_kernels.compiler import _OPTIONS
from terrazzo_kernels.potts import cells, chain, energy, flag_prior, tables
from terrazzo_kernels.random import fill_words


def probe(function):
    """Compile like a kernel, with a cache that lapses when any Potts kernel changes."""
    return compile_with_cache(function, Path(potts.__file__).parent, **_OPTIONS)


@probe
def random_words(rng, words):
    fill_words(rng, words)


@probe
def exponentiate(values):
    for index in range(values.size):
        values[index] = energy.exp_of_negative(values[index])


@probe
def set_weights(span, state, copies):
    """Leave the conditional log weights of a span's spins in `state.work`."""
    energy.unpack(state.parameters, state.work)
    energy.set_energy_weights(span, state.spins, state.regions, state.work)
    cells.tabulate(state.cells, copies)
    cells.add_cell_weights(span, state.spins, state.cells, copies, state.work.log_weights)


@probe
def count_cells(spans, spins, table):
    cells.count_by_corners(spans, spins, table)
    cells.count_by_pattern(spans, spins, table)


@probe
def count_flags(spans, regions):
    return flag_prior.count_flags(spans, regions)


@probe
def sweep_flag_prior(rng, spans, regions, e, f, words):
    for span in spans:
        flag_prior.redraw_flags(rng, span, regions, e, f, words)


@probe
def fill_thresholds(parameters, lookup):
    tables.fill_thresholds(parameters, lookup)


@probe
def trace(rng, spans, state, located, plan, sites, draws, spins, regions, mixes):
    """Run the chain, recording at each iteration what its draws leave out."""
    for step in range(len(draws)):
        chain.advance(
            rng, spans, state, located, plan, np.int64(sites.size), draws[step : step + 1]
        )
        for index in range(sites.size):
            spins[step, index] = state.spins[sites[index]]
            regions[step, index] = state.regions[sites[index]]
        for spin in range(mixes.shape[1]):
            mixes[step, spin] = state.cells.mix[spin]
