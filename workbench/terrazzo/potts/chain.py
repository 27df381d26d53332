"""One Markov chain: its starting point, its plan of updates, and its names for the regions."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from terrazzo.potts.binning import Tissue
from terrazzo.potts.proposal import Proposal, swapped_order
from terrazzo.potts.settings import Settings
from terrazzo.potts.teamwork import SITES_PER_THREAD, advance_together
from terrazzo_kernels.arrays import Bytes, Doubles, Mask, Singles, Words
from terrazzo_kernels.potts.cells import make_cells
from terrazzo_kernels.potts.chain import SCALARS, STEPS, Plan, State, advance
from terrazzo_kernels.potts.distance import Located, make_located
from terrazzo_kernels.potts.energy import make_workspace
from terrazzo_kernels.potts.flags import make_flip_tables
from terrazzo_kernels.potts.layout import ABSENT, AOI, Layout
from terrazzo_kernels.potts.tables import make_tables

# Flags wait for θ to suit the starting regions, and the flag prior waits for the flags.
FLAGS_START, FLAG_PRIOR_START = 20, 39
_ENERGY_STEPS, _SETTLING_ENERGY_STEPS = {"default": 2, "published": 1}, 30
# This is part of the model. So few sweeps match the prior to the roughness of the flags' borders.
# Many would ask it to explain a large solid area too, which it can do only by turning to speckle.
_FLAG_PRIOR_SWEEPS = 4


class Tally(NamedTuple):
    """What a chain has counted since its last checkpoint."""

    classes: Words  # (spin, site)
    aoi: Words
    moves: Doubles  # (accepted or offered, STEPS)


class Chain:
    """A chain's state and its own stream of random numbers.

    `set_swapped` may exchange the regions' names in the state. All that the chain hands out keeps
    the first names, so that its history reads as one.
    """

    def __init__(
        self, tissue: Tissue, layout: Layout, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.iteration = 0
        self._checkpoint = 0
        self._swapped = False
        self._offered = np.zeros(len(STEPS))
        self._rng, self._layout, self._settings = rng, layout, settings
        self._n_sites, self._n_classes = int(tissue.present.sum()), len(tissue.classes)
        n_classes, copies = self._n_classes, settings.model == "default"
        # Without structure the flags would only repeat their prior, so the default draws none.
        self._has_flags = settings.regions == 2 and (tissue.clumped or not copies)

        spins = _first_spins(tissue.counts, rng)
        flags = _first_flags(spins, tissue.present, rng) & self._has_flags
        counts = np.zeros((n_classes, layout.size), np.float32)
        counts[:, layout.position] = tissue.counts
        strength = rng.uniform(0.6, 0.95) if copies else rng.uniform(0.5, 1.5)
        # Noise may not favour the commonest class. If it could, a well-mixed area might pass for
        # a solid patch of a rarer class, half hidden under noise.
        commonest = float(counts[0].sum(dtype=float) / counts.sum(dtype=float))
        cells = make_cells(counts, float(strength if settings.d is None else settings.d), commonest)
        self._proposal = Proposal(settings, cells.mix, self._n_sites, layout.size)
        self.state = State(
            spins=_flatten(spins, tissue.present, layout, n_classes),
            regions=_flatten(flags, tissue.present, layout, ABSENT),
            parameters=self._proposal.start(rng),
            flag_prior=np.array(settings.flag_prior, float),
            cells=cells,
            exchange=self._proposal.exchange,
            work=make_workspace(n_classes),
            tables=make_tables(n_classes, layout.size),
            flips=make_flip_tables(n_classes, layout.size),
            accepted=np.zeros(len(STEPS)),
            class_tally=np.zeros((n_classes, layout.size), np.uint32),
            aoi_tally=np.zeros(layout.size, np.uint32),
        )
        self._located = _locate_cells(tissue, layout, settings) if settings.tau else None

    def advance(self, count: int, threads: int = 1) -> Doubles:
        """Run some iterations that do not cross a change of plan. Return a row for each."""
        plan = self.plan()
        draws = np.empty((count, self.state.parameters.size + len(SCALARS)))
        spans, team = self._layout.spans, min(threads, self._n_sites // SITES_PER_THREAD)
        if team > 1 and self._located is None:
            advance_together(team, self._rng, spans, self.state, plan, self._n_sites, draws)
        else:
            advance(self._rng, spans, self.state, self._located, plan, self._n_sites, draws)
        self.iteration += count
        flips = plan.flag_sweeps * self._n_sites
        self._offered += np.multiply(
            count, [plan.strength_steps, plan.energy_steps, flips, plan.flag_prior_steps]
        )
        return swap_draws(draws, self._n_classes, self._n_sites) if self._swapped else draws

    def plan(self) -> Plan:
        """The updates of the next iteration."""
        settings, settled = self._settings, self.iteration >= FLAGS_START
        learning = settings.learns_flag_prior and self.iteration >= FLAG_PRIOR_START
        return Plan(
            copies=settings.model == "default",
            spin_sweeps=1,
            strength_steps=int(settings.d is None),
            energy_steps=_ENERGY_STEPS[settings.model] if settled else _SETTLING_ENERGY_STEPS,
            flag_sweeps=int(self._has_flags and settled),
            flag_prior_steps=int(self._has_flags and learning),
            auxiliary_sweeps=int(settings.auxiliary_sweeps),
            flag_prior_sweeps=_FLAG_PRIOR_SWEEPS,
        )

    def aoi(self) -> Mask:
        """The present flags, by site."""
        return np.asarray(self.state.regions == AOI ^ self._swapped)

    def tally(self) -> Tally:
        """The counts since the last checkpoint. They last until the chain next changes."""
        aoi = self.state.aoi_tally
        if self._swapped:
            aoi = np.uint32(self.iteration - self._checkpoint) - aoi
        return Tally(self.state.class_tally, aoi, np.array([self.state.accepted, self._offered]))

    def checkpoint(self) -> None:
        """Tune the proposal, and start counting afresh."""
        self._proposal.tune(self._offered[STEPS.index("field")])
        self._checkpoint = self.iteration
        state = self.state
        for counts in (state.class_tally, state.aoi_tally, state.accepted, self._offered):
            counts.fill(0)

    def set_swapped(self, swapped: bool) -> None:
        """Straight after a checkpoint, give the regions their first names or each other's."""
        if swapped != self._swapped:
            self._swapped, state = swapped, self.state
            state.regions[state.regions != ABSENT] ^= AOI
            state.parameters[:] = state.parameters[swapped_order(self._n_classes)]
            self._proposal.swap_regions()


def scalar(draws: Doubles, name: str) -> Doubles:
    """View one of SCALARS in rows of draws."""
    return draws[..., SCALARS.index(name) - len(SCALARS)]


def swap_draws(draws: Doubles, n_classes: int, n_sites: int) -> Doubles:
    """Return rows of draws as they read with the regions' names exchanged."""
    order, swapped = swapped_order(n_classes), draws.copy()
    swapped[..., : order.size] = draws[..., order]
    scalar(swapped, "aoi_size")[:] = n_sites - scalar(draws, "aoi_size")
    scalar(swapped, "aoi_mixing")[:] = scalar(draws, "background_mixing")
    scalar(swapped, "background_mixing")[:] = scalar(draws, "aoi_mixing")
    return swapped


def _flatten(values: Bytes | Mask, present: Mask, layout: Layout, absent: int) -> Bytes:
    flat = np.full(layout.size, absent, np.uint8)
    flat[layout.position[present]] = values[present]
    return flat


def _first_spins(counts: Singles, rng: np.random.Generator) -> Bytes:
    """Give each site the class of a random cell in its four squares."""
    nearby = ndimage.correlate(counts, np.ones((1, 2, 2), np.float32), mode="constant")
    cumulative = nearby.cumsum(axis=0)
    targets = rng.random(counts.shape[1:]) * cumulative[-1]
    return np.asarray((cumulative[:-1] < targets).sum(axis=0), np.uint8)


def _first_flags(spins: Bytes, present: Mask, rng: np.random.Generator) -> Mask:
    """Flag the most mixed part of the tissue. Its size and smoothness differ between chains."""
    unlike, edges = np.zeros((2, *spins.shape))
    for first, second in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        joined = present[first] & present[second]
        edges[first] += joined
        unlike[first] += joined & (spins[first] != spins[second])
    blur = rng.uniform(1.5, 3)
    mixing = ndimage.gaussian_filter(unlike, blur) / (ndimage.gaussian_filter(edges, blur) + 1e-9)
    return np.asarray(mixing > np.quantile(mixing[present], rng.uniform(0.5, 0.75)))


def _locate_cells(tissue: Tissue, layout: Layout, settings: Settings) -> Located:
    points, labels = tissue.in_use()
    rows, columns = tissue.lattice.locate(points).T
    spins = np.argsort(tissue.spin_classes)[labels]
    tau, radius = float(settings.tau), float(settings.tau_radius)
    return make_located(layout.position, rows, columns, spins, len(tissue.classes), tau, radius)
