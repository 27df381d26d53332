"""Load a scene into the kernels' arrays, and run chosen updates on it."""

from typing import NamedTuple

import numpy as np

from potts_kernels import probes
from potts_kernels.scenes import energy_prior
from terrazzo.potts.proposal import Proposal
from terrazzo.potts.settings import Settings
from terrazzo_kernels.potts.cells import make_cells
from terrazzo_kernels.potts.chain import SCALARS, STEPS, Plan, State
from terrazzo_kernels.potts.distance import make_located
from terrazzo_kernels.potts.energy import make_workspace
from terrazzo_kernels.potts.exchange import make_exchange
from terrazzo_kernels.potts.flags import make_flip_tables
from terrazzo_kernels.potts.layout import ABSENT, make_layout
from terrazzo_kernels.potts.prior import run_sweeps
from terrazzo_kernels.potts.tables import MAX_TABLE_CLASSES, make_tables

DEFAULT_SWEEPS = 4


def make_settings(shape, options):
    unset = dict.fromkeys(["spacing", "iterations", "aoi_share", "e", "f", "d"])
    unused = {"chains": 1, "max_iterations": 1, "target_r_hat": 1.05, "target_ess": 100, "seed": 0}
    model = {"model": "default", "regions": 2, "tau": 0.0, "tau_radius": 3.0}
    sampler = {"lattice": shape, "auxiliary_sweeps": DEFAULT_SWEEPS}
    return Settings(**unset | unused | model | sampler | options)


class Trace(NamedTuple):
    """A row for each iteration. Sites are the present ones, in reading order."""

    spins: np.ndarray
    regions: np.ndarray
    mix: np.ndarray
    parameters: np.ndarray
    scalars: dict[str, np.ndarray]


class Rig:
    """One chain. `general` denies it the lookup tables, however few its classes."""

    def __init__(self, scene, *, general=False, seed=1, step=0.6):
        n_classes = scene.n_classes
        self.scene, self.rng = scene, np.random.default_rng(seed)
        self.layout = layout = make_layout(scene.present)
        counts = np.zeros((n_classes, layout.size), np.float32)
        counts[:, layout.position] = scene.counts
        cells = make_cells(counts, float(scene.strength))
        cells.mix[:] = scene.mix
        self.state = State(
            spins=self._flatten(scene.spins, n_classes),
            regions=self._flatten(scene.regions, ABSENT),
            parameters=scene.parameters.copy(),
            flag_prior=np.array(scene.flag_prior),
            cells=cells,
            exchange=_skewed_exchange(scene, layout.size, step),
            work=make_workspace(n_classes),
            tables=make_tables(MAX_TABLE_CLASSES + 1 if general else n_classes, layout.size),
            flips=make_flip_tables(n_classes, layout.size),
            accepted=np.zeros(len(STEPS)),
            class_tally=np.zeros((n_classes, layout.size), np.uint32),
            aoi_tally=np.zeros(layout.size, np.uint32),
        )
        self.located = None
        if np.isfinite(scene.radius):
            self.located = make_located(
                layout.position, *scene.points.T, scene.classes, n_classes, scene.tau, scene.radius
            )

    def _flatten(self, values, absent):
        flat = np.full(self.layout.size, absent, np.uint8)
        flat[self.layout.position] = values
        return flat

    @property
    def spins(self):
        return self.state.spins[self.layout.position]

    @property
    def regions(self):
        return self.state.regions[self.layout.position]

    def sites_of(self, span):
        """List a span's present sites, each as (its place in the span, (row, column))."""
        position = self.layout.position
        inside = self.scene.present & (span[0] <= position) & (position < span[1])
        return sorted((int(position[*at] - span[0]), tuple(at)) for at in np.argwhere(inside))

    def tune(self, sweeps):
        """Adopt a fit's own proposal for the field's parameters, and warm it up."""
        scene = self.scene
        model = {"model": "default" if scene.copies else "published"}
        settings = make_settings(scene.spins.shape, model)
        proposal = Proposal(settings, scene.mix, scene.present.sum(), self.layout.size)
        self.state = self.state._replace(exchange=proposal.exchange)
        for count in (100, 200, 400):
            self.run(count, energy_steps=1, auxiliary_sweeps=sweeps)
            proposal.tune(count)

    def sweep_prior(self, sweeps):
        """Redraw the spins as an auxiliary lattice would be."""
        state = self.state
        lattice = self.layout.spans, state.spins, state.regions
        run_sweeps(self.rng, *lattice, state.parameters, sweeps, state.work, state.tables)

    def run(self, iterations, *, auxiliary_sweeps=DEFAULT_SWEEPS, **updates):
        """Iterate, making only the updates named, which are fields of `Plan`."""
        plan = Plan(self.scene.copies, 0, 0, 0, 0, 0, auxiliary_sweeps, auxiliary_sweeps)
        plan = plan._replace(**updates)
        sites, size = self.layout.position[self.scene.present], self.state.parameters.size
        draws = np.empty((iterations, size + len(SCALARS)))
        spins, regions = np.empty((2, iterations, sites.size), np.uint8)
        mix = np.empty((iterations, self.scene.n_classes))
        chain = self.rng, self.layout.spans, self.state, self.located, plan
        probes.trace(*chain, sites, draws, spins, regions, mix)
        scalars = dict(zip(SCALARS, draws[:, size:].T, strict=True))
        return Trace(spins, regions, mix, draws[:, :size], scalars)


def _skewed_exchange(scene, size, step):
    """Propose along turned axes with unequal steps, as a tuned chain does."""
    mean, factor = energy_prior(scene)
    n_free = factor.shape[1]
    exchange = make_exchange(mean, n_free, size)
    if n_free > 100:  # no test moves this many parameters, and the algebra takes seconds
        return exchange
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(n_free, n_free)))[0]
    exchange.axes[:] = (factor @ turn).T
    exchange.duals[:] = np.linalg.pinv(exchange.axes).T
    exchange.steps[:] = step * np.linspace(0.5, 1, n_free)
    return exchange
