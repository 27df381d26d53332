"""One lattice of hidden classes with its parameters: where it starts, and its tuning."""

import copy
from functools import partial

import numpy as np
from scipy import ndimage

from terrazzo.potts.binning import Tissue
from terrazzo.potts.prior import energy_prior
from terrazzo.potts.proposal import Proposal
from terrazzo.potts.regions import Division
from terrazzo.potts.settings import Settings
from terrazzo.potts.teamwork import SITES_PER_THREAD, advance_together
from terrazzo.potts.trend import abundance_basis
from terrazzo_kernels.arrays import Bytes, Doubles, Mask, Singles
from terrazzo_kernels.potts.cells import make_cells
from terrazzo_kernels.potts.chain import SCALARS, STEPS, Plan, State, advance
from terrazzo_kernels.potts.distance import Located, make_located
from terrazzo_kernels.potts.energy import Energy, make_energy, make_workspace
from terrazzo_kernels.potts.flags import make_flip_tables
from terrazzo_kernels.potts.layout import ABSENT, AOI, FREE, Layout, Sites, list_sites, make_sites


class Hidden:
    """The kernels' state of one lattice. With `flagged`, its regions start as a guess at an AOI."""

    def __init__(
        self,
        tissue: Tissue,
        layout: Layout,
        settings: Settings,
        rng: np.random.Generator,
        *,
        flagged: bool,
    ) -> None:
        self._layout, self._present = layout, layout.position[tissue.present]
        self._n_sites = self._present.size
        n_classes, default = len(tissue.classes), settings.model == "default"
        n_regions = len(tissue.given) or settings.regions
        spins = _first_spins(tissue.counts, rng)
        regions = _first_flags(spins, tissue.present, rng) if flagged else tissue.regions
        tiles, basis = np.zeros_like(spins), np.ones((1, 1))
        if default:
            tiles, basis = abundance_basis(tissue.places, tissue.present)

        counts = np.zeros((layout.size, n_classes), np.float32)
        counts[layout.position] = np.moveaxis(tissue.counts, 0, -1)
        strength = rng.uniform(0.6, 0.95) if default else rng.uniform(0.5, 1.5)
        # Noise may not favour the commonest class. If it could, a well-mixed area might pass for
        # a solid patch of a rarer class, half hidden under noise.
        commonest = float(counts[:, 0].sum(dtype=float) / counts.sum(dtype=float))
        energy = make_energy(n_classes, n_regions, basis)
        sites = make_sites(
            layout, tissue.present, n_classes, spins, regions.astype(np.uint8), tiles
        )
        self._priors = partial(
            energy_prior, n_classes, n_regions, default=default, flags=settings.finds_aoi
        )
        # A trend that could stand in for a compartment would hide it from the flags.
        self._trends, compartments = tissue.trends
        self._prior = self._priors(trends=self._trends * (not (flagged and compartments)))
        self._proposal = Proposal(self._prior, _census(sites, energy), basis, layout.size)
        self.state = State(
            sites=sites,
            parameters=self._proposal.start(rng),
            flag_prior=np.array(settings.flag_prior, float),
            cells=make_cells(
                counts, float(strength if settings.d is None else settings.d), commonest
            ),
            exchange=self._proposal.exchange,
            energy=energy,
            work=make_workspace(energy),
            flips=make_flip_tables(energy, layout.size),
            accepted=np.zeros(len(STEPS)),
            class_tally=np.zeros((layout.size, n_classes), np.uint32),
            aoi_tally=np.zeros(layout.size, np.uint32),
        )
        self.offered = np.zeros(len(STEPS))
        self._located = _locate_cells(tissue, layout, settings) if settings.tau else None

    def advance(self, rng: np.random.Generator, plan: Plan, count: int, threads: int) -> Doubles:
        """Run some iterations. Return a row for each."""
        draws = np.zeros((count, self.state.parameters.size + len(SCALARS)))
        spans, team = self._layout.spans, min(threads, self._n_sites // SITES_PER_THREAD)
        if team > 1 and self._located is None:
            advance_together(team, rng, spans, self.state, plan, self._n_sites, draws)
        else:
            advance(rng, spans, self.state, self._located, plan, self._n_sites, draws)
        flips = plan.flag_sweeps * self._n_sites
        self.offered += np.multiply(
            count, [plan.strength_steps, plan.energy_steps, flips, plan.flag_prior_steps]
        )
        return draws

    def checkpoint(self) -> None:
        """Tune the proposal, and start counting afresh."""
        state = self.state
        self._proposal.tune(self.offered[STEPS.index("field")])
        for counts in (state.class_tally, state.aoi_tally, state.accepted, self.offered):
            counts.fill(0)

    def twin(self) -> "Hidden":
        """A copy that goes its own way, with trends."""
        state, twin = self.state, copy.copy(self)
        energy = make_energy(state.energy.n_classes, state.energy.n_regions, state.energy.basis)
        cells = state.cells
        kept = cells.counts, cells.totals, cells.ones, state.exchange, state.energy, state.work
        twin.state = copy.deepcopy(state, {id(part): part for part in kept})
        twin.state = twin.state._replace(energy=energy, work=make_workspace(energy))
        twin.offered, twin._prior = self.offered.copy(), self._priors(trends=self._trends)
        twin._restart(state.parameters)
        return twin

    def divide(self, division: Division) -> None:
        """Fix the regions, and the sites that inform θ."""
        sites, free = self.state.sites, np.zeros(self._layout.size, bool)
        sites.regions[self._present], free[self._present] = division.regions, ~division.rim
        list_sites(self._layout, sites, FREE, free)

    def swap_regions(self) -> None:
        """Exchange the background and the AOI."""
        regions = self.state.sites.regions
        regions[regions != ABSENT] ^= AOI
        self._restart(self.state.parameters.reshape(2, -1)[::-1].ravel())

    def _restart(self, parameters: Doubles) -> None:
        state, census = self.state, _census(self.state.sites, self.state.energy)
        self._proposal = Proposal(self._prior, census, state.energy.basis, self._layout.size)
        adopted = self._proposal.adopt(parameters)
        self.state = state._replace(parameters=adopted, exchange=self._proposal.exchange)


def _census(sites: Sites, energy: Energy) -> Doubles:
    """Count the sites of each (region, class)."""
    counts, present = np.zeros((energy.n_regions, energy.n_classes)), sites.regions != ABSENT
    np.add.at(counts, (sites.regions[present], sites.spins[present]), 1)
    return counts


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
