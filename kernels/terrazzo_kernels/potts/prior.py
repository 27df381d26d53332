"""Draw spins from the Potts prior alone, for simulation."""

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask
from terrazzo_kernels.compiler import kernel
from terrazzo_kernels.potts.energy import Workspace, make_workspace
from terrazzo_kernels.potts.exchange import sweep_prior
from terrazzo_kernels.potts.layout import ABSENT, make_layout
from terrazzo_kernels.potts.tables import Tables, make_tables


@kernel
def run_sweeps(
    rng: np.random.Generator,
    spans: Integers,
    spins: Bytes,
    regions: Bytes,
    parameters: Doubles,
    sweeps: int,
    work: Workspace,
    tables: Tables,
) -> None:
    """`sweep_prior`, callable from Python."""
    sweep_prior(rng, spans, spins, regions, parameters, sweeps, work, tables)


def simulate_spins(
    rng: np.random.Generator, aoi: Mask, parameters: Doubles, n_classes: int, sweeps: int
) -> Bytes:
    """Return (row, column) spins after some Gibbs sweeps from a random start."""
    start = rng.integers(0, n_classes, aoi.shape).astype(np.uint8)
    return resimulate_spins(
        rng, start, np.ones(aoi.shape, bool), aoi, parameters, n_classes, sweeps
    )


def resimulate_spins(
    rng: np.random.Generator,
    start: Bytes,
    present: Mask,
    aoi: Mask,
    parameters: Doubles,
    n_classes: int,
    sweeps: int,
) -> Bytes:
    """Return (row, column) spins after some Gibbs sweeps. An absent site's spin is Q."""
    layout = make_layout(present)
    spins = np.full(layout.size, n_classes, np.uint8)
    regions = np.full(layout.size, ABSENT, np.uint8)
    sites = layout.position[present]
    spins[sites], regions[sites] = start[present], aoi[present]
    work, tables = make_workspace(n_classes), make_tables(n_classes, layout.size)
    run_sweeps(rng, layout.spans, spins, regions, parameters, sweeps, work, tables)
    return spins[layout.position]
