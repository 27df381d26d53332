"""Draw spins from the Potts prior alone, for simulation."""

import numpy as np

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask
from terrazzo_kernels.compiler import kernel
from terrazzo_kernels.potts.energy import (
    Energy,
    Workspace,
    make_energy,
    make_workspace,
    sweep_prior,
    unpack,
)
from terrazzo_kernels.potts.layout import Sites, make_layout, make_sites


@kernel
def run_sweeps(
    rng: np.random.Generator,
    spans: Integers,
    sites: Sites,
    parameters: Doubles,
    sweeps: int,
    energy: Energy,
    work: Workspace,
) -> None:
    """`sweep_prior`, callable from Python."""
    unpack(parameters, energy)
    sweep_prior(rng, spans, sites.spins, sites, sweeps, energy, work)


def simulate_spins(
    rng: np.random.Generator,
    regions: Integers | Mask,
    theta: Doubles,
    abundance: Doubles,
    sweeps: int,
    *,
    trend: tuple[Bytes, Doubles] | None = None,
    start: Bytes | None = None,
    present: Mask | None = None,
) -> Bytes:
    """Return (row, column) spins after some Gibbs sweeps. An absent site's spin is Q.

    `theta` is by (region, pair) and `abundance` by (region, term, class). A `trend` is each site's
    tile and the basis by (term, tile). By default there is one term, and the `start` is random.
    """
    n_classes, shape = abundance.shape[-1], regions.shape
    start = rng.integers(0, n_classes, shape).astype(np.uint8) if start is None else start
    present = np.ones(shape, bool) if present is None else present
    tiles, basis = trend or (np.zeros(shape, np.uint8), np.ones((1, 1)))
    layout, energy = make_layout(present), make_energy(n_classes, len(theta), basis)
    sites = make_sites(layout, present, n_classes, start, regions.astype(np.uint8), tiles)
    parameters = np.hstack([theta, abundance.reshape(len(theta), -1)], dtype=float).ravel()
    run_sweeps(rng, layout.spans, sites, parameters, sweeps, energy, make_workspace(energy))
    return sites.spins[layout.position]
