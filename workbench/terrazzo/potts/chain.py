"""One Markov chain: its plan of updates, its one or two lattices, and its names for the regions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from terrazzo.potts.binning import Tissue
from terrazzo.potts.hidden import Hidden
from terrazzo.potts.prior import BORROWING_CLASSES
from terrazzo.potts.regions import Division
from terrazzo.potts.settings import Settings
from terrazzo_kernels.arrays import Bytes, Doubles, Mask, Value, Words
from terrazzo_kernels.potts.chain import SCALARS, STEPS, Plan
from terrazzo_kernels.potts.layout import AOI, Layout

# Flags wait for θ to suit the starting regions, and the flag prior waits for the flags.
FLAGS_START, FLAG_PRIOR_START = 20, 39
_ENERGY_STEPS, _SETTLING_ENERGY_STEPS = {"default": 2, "published": 1}, 15
# This is part of the model. So few sweeps match the prior to the roughness of the flags' borders.
# Many would ask it to explain a large solid area too, which it can do only by turning to speckle.
_FLAG_PRIOR_SWEEPS = 4
_STAY = 16  # iterations in one division
_OF_FLAGS = slice(1 - len(SCALARS), None)  # in a row of draws


class Tally(NamedTuple):
    """What a chain has counted since its last checkpoint."""

    classes: Words  # (site, spin)
    aoi: Words
    moves: Doubles  # (accepted or offered, STEPS)


class Chain:
    """A chain's state and its own stream of random numbers.

    Where the default model looks for an AOI, a chain has two lattices. The finder moves the flags.
    From the first call of `measure_in`, a second one gives θ and the hidden classes, in regions
    that the caller draws. Otherwise one lattice does both.

    `set_swapped` may exchange the regions' names in the finder. What the chain hands out of its
    flags keeps the first names, so that its history reads as one.
    """

    def __init__(
        self, tissue: Tissue, layout: Layout, settings: Settings, rng: np.random.Generator
    ) -> None:
        self.iteration = 0
        self._checkpoint = 0
        self._swapped, self._n_classes = False, len(tissue.classes)
        self._rng, self._settings, self._sites = rng, settings, layout.position[tissue.present]
        # Without structure the flags would only repeat their prior, so the default draws none.
        self.has_flags = settings.finds_aoi and (tissue.clumped or settings.model != "default")
        self._finder = self._measurer = Hidden(
            tissue, layout, settings, rng, flagged=self.has_flags
        )

    @property
    def n_parameters(self) -> int:
        return self._finder.state.parameters.size

    def advance(self, count: int, threads: int = 1) -> Doubles:
        """Run some iterations that do not cross a change of plan. Return a row for each."""
        plan = self.plan()
        if self._measurer is self._finder:
            draws = self._finder.advance(self._rng, plan, count, threads)
        else:
            flags = self._finder.advance(self._rng, plan._replace(energy_steps=1), count, threads)
            draws = self._measure(plan, count, threads)
            draws[:, _OF_FLAGS] = flags[:, _OF_FLAGS]
        self.iteration += count
        if self._swapped:
            swap_flags(draws, self._sites.size)
        return draws

    def plan(self) -> Plan:
        """The updates of the next iteration."""
        settings, settled = self._settings, self.iteration >= FLAGS_START
        learning = settings.learns_flag_prior and self.iteration >= FLAG_PRIOR_START
        return Plan(
            copies=settings.model == "default",
            spin_sweeps=1,
            strength_steps=int(settings.d is None),
            energy_steps=_ENERGY_STEPS[settings.model] if settled else _SETTLING_ENERGY_STEPS,
            flag_sweeps=int(self.has_flags and settled),
            flag_prior_steps=int(self.has_flags and learning),
            auxiliary_sweeps=int(settings.auxiliary_sweeps),
            flag_prior_sweeps=_FLAG_PRIOR_SWEEPS,
        )

    def spins(self) -> Bytes:
        """The hidden classes of the present sites."""
        return self._measurer.state.sites.spins[self._sites]

    def aoi(self) -> Mask:
        """The flags of the present sites."""
        return np.asarray(self._finder.state.sites.regions[self._sites] == AOI ^ self._swapped)

    def tally(self) -> Tally:
        """The present sites' counts since the last checkpoint."""
        finder, measurer = self._finder, self._measurer
        aoi = finder.state.aoi_tally[self._sites]
        if self._swapped:
            aoi = np.uint32(self.iteration - self._checkpoint) - aoi
        of_flags = np.char.startswith(STEPS, "flag")
        moves = np.where(
            of_flags, *([one.state.accepted, one.offered] for one in (finder, measurer))
        )
        return Tally(measurer.state.class_tally[self._sites], aoi, moves)

    def checkpoint(self) -> None:
        """Tune the proposals, and start counting afresh."""
        self._checkpoint = self.iteration
        for hidden in {self._finder, self._measurer}:
            hidden.checkpoint()

    def set_swapped(self, swapped: bool) -> None:
        """Straight after a checkpoint, give the regions their first names or each other's."""
        if swapped != self._swapped:
            self._swapped = swapped
            self._finder.swap_regions()

    def measure_in(self, divisions: list[Division]) -> None:
        """Straight after a checkpoint, give the divisions that θ is measured in by turns."""
        if self._measurer is self._finder:
            # With a stream each, it does not matter how a run is cut into batches.
            self._measurer, (self._measuring_rng,) = self._finder.twin(), self._rng.spawn(1)
        self._divisions = divisions

    def _measure(self, plan: Plan, count: int, threads: int) -> Doubles:
        # With few classes it is the spins that hold θ back, so they move between its steps.
        rounds = plan.energy_steps if self._n_classes < BORROWING_CLASSES else 1
        steps, rng = plan.energy_steps // rounds, self._measuring_rng
        plan = plan._replace(energy_steps=steps, flag_sweeps=0, flag_prior_steps=0)
        parts: list[Doubles] = []
        done, end = self.iteration, self.iteration + count
        while done < end:
            if done % _STAY == 0 or done == self._checkpoint:
                self._measurer.divide(self._divisions[rng.integers(len(self._divisions))])
            length = min(end - done, _STAY - done % _STAY)
            draws = self._measurer.advance(rng, plan, length * rounds, threads)
            parts, done = [*parts, draws[rounds - 1 :: rounds]], done + length
        return np.concatenate(parts)


def scalar(draws: NDArray[Value], name: str) -> NDArray[Value]:
    """View one of SCALARS in rows of draws."""
    return draws[..., SCALARS.index(name) - len(SCALARS)]


def swap_flags(draws: NDArray[Any], n_sites: int) -> None:
    """Exchange the regions' names in what rows of draws say of the flags."""
    size, inside, outside = (scalar(draws, name) for name in SCALARS[-3:])
    size[:], inside[:], outside[:] = n_sites - size, outside.copy(), inside.copy()
