"""Load a scene into the kernels' arrays, and run chosen updates on it."""

from typing import NamedTuple

import numpy as np

from potts_kernels import probes
from potts_kernels.scenes import energy_prior, kernel_order
from terrazzo.potts import prior
from terrazzo.potts.proposal import Proposal
from terrazzo.potts.settings import Settings
from terrazzo_kernels.potts.cells import make_cells
from terrazzo_kernels.potts.chain import SCALARS, STEPS, Plan, State
from terrazzo_kernels.potts.distance import make_located
from terrazzo_kernels.potts.energy import make_energy, make_workspace
from terrazzo_kernels.potts.exchange import make_exchange
from terrazzo_kernels.potts.flags import make_flip_tables
from terrazzo_kernels.potts.layout import make_layout, make_sites
from terrazzo_kernels.potts.prior import run_sweeps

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
    """One chain, without trends. What it hands out has the parameters in the scene's order."""

    def __init__(self, scene, *, seed=1, step=0.6):
        n_classes = scene.n_classes
        self.scene, self.rng = scene, np.random.default_rng(seed)
        self.layout = layout = make_layout(scene.present)
        self.order = kernel_order(n_classes)
        counts = np.zeros((layout.size, n_classes), np.float32)
        counts[layout.position] = np.moveaxis(scene.counts, 0, -1)
        cells = make_cells(counts, float(scene.strength))
        cells.mix[:] = scene.mix
        energy = make_energy(n_classes, 2, np.ones((1, 1)))
        lattice = scene.spins, scene.regions, np.zeros_like(scene.spins)
        self.state = State(
            sites=make_sites(layout, scene.present, n_classes, *lattice),
            parameters=scene.parameters[np.argsort(self.order)],
            flag_prior=np.array(scene.flag_prior),
            cells=cells,
            exchange=_skewed_exchange(scene, layout.size, step),
            energy=energy,
            work=make_workspace(energy),
            flips=make_flip_tables(energy, layout.size),
            accepted=np.zeros(len(STEPS)),
            class_tally=np.zeros((layout.size, n_classes), np.uint32),
            aoi_tally=np.zeros(layout.size, np.uint32),
        )
        self.located = None
        if np.isfinite(scene.radius):
            self.located = make_located(
                layout.position, *scene.points.T, scene.classes, n_classes, scene.tau, scene.radius
            )

    @property
    def spins(self):
        return self.state.sites.spins[self.layout.position]

    @property
    def regions(self):
        return self.state.sites.regions[self.layout.position]

    def sites_of(self, span):
        """List a span's present sites, each as (its place in the span, (row, column))."""
        position = self.layout.position
        inside = self.scene.present & (span[0] <= position) & (position < span[1])
        return sorted((int(position[*at] - span[0]), tuple(at)) for at in np.argwhere(inside))

    def tune(self, sweeps):
        """Adopt a fit's own proposal for the field's parameters, and warm it up."""
        scene = self.scene
        model = {"default": scene.copies, "flags": True, "trends": np.zeros(5)}
        mean, factor, parts = prior.energy_prior(scene.n_classes, 2, **model)
        level = np.sort(kernel_order(scene.n_classes, 6 if scene.copies else 1))
        counts = np.outer([0.5, 0.5], scene.mix) * scene.present.sum()
        own = prior.Prior(mean[level], factor[level], parts)
        proposal = Proposal(own, counts, self.state.energy.basis, self.layout.size)
        parameters = proposal.adopt(self.state.parameters)
        self.state = self.state._replace(exchange=proposal.exchange, parameters=parameters)
        for count in (100, 200, 400):
            self.run(count, energy_steps=1, auxiliary_sweeps=sweeps)
            proposal.tune(count)

    def sweep_prior(self, sweeps):
        """Redraw the spins as an auxiliary lattice would be."""
        state = self.state
        lattice = self.layout.spans, state.sites, state.parameters
        run_sweeps(self.rng, *lattice, sweeps, state.energy, state.work)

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
        return Trace(spins, regions, mix, draws[:, self.order], scalars)


def _skewed_exchange(scene, size, step):
    """Propose along turned axes with unequal steps, as a tuned chain does."""
    mean, factor = energy_prior(scene)
    n_free, back = factor.shape[1], np.argsort(kernel_order(scene.n_classes))
    sources = np.argsort(factor[back] == 0, axis=1, kind="stable")[:, :2]
    exchange = make_exchange(sources, np.take_along_axis(factor[back], sources, 1), 1, n_free, size)
    if n_free > 100:  # no test moves this many parameters, and the algebra takes seconds
        return exchange
    exchange.axes[0] = np.linalg.qr(np.random.default_rng(0).normal(size=(n_free, n_free)))[0]
    exchange.along[:] = exchange.axes[0] @ np.linalg.pinv(factor) @ (scene.parameters - mean)
    exchange.steps[:] = step * np.linspace(0.5, 1, n_free)
    return exchange
