"""What a run remembers of its chains, and the part of that which counts as its result."""

from dataclasses import dataclass

import numpy as np

from terrazzo.draws import Thinned
from terrazzo.potts.chain import Chain, scalar, swap_flags
from terrazzo.tissue.settings import MAX_SITES
from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Mask, Singles, Words

# A region below this share of the sites is the AOI, however mixed the rest is.
_SMALL_SHARE, _EMPTY_SHARE = 0.05, 0.01
_DRAW_VALUES, _SNAPSHOT_SITES = 3_000_000, 8_000_000  # budgets: of one chain; of all of them


@dataclass(frozen=True)
class _Epoch:
    """The counts between two checkpoints."""

    first: int  # the iteration that it follows
    classes: Words  # (site, spin), over all chains
    aoi: Words  # (chain, site)
    moves: Doubles  # (chain, accepted or offered, step)


@dataclass
class Window:
    """The run after its warm-up. Sites are those present, row by row."""

    warmup: int
    last: int
    iterations: Integers
    draws: Singles  # (chain, iteration, value)
    snapshots: Integers
    spins: Bytes  # (chain, snapshot, site)
    flags: Mask
    class_probability: Doubles  # (site, spin)
    aoi_probability: Doubles  # (chain, site)
    moves: Doubles

    def misnamed(self) -> Mask:
        """Mark the chains in which the region called the AOI is really the background."""
        share = (self.aoi_probability > 0.5).mean(axis=1)
        smaller = np.minimum(share, 1 - share)
        one_region = (smaller.mean() < _SMALL_SHARE) | (smaller < _EMPTY_SHARE)
        contrast = scalar(self.draws, "aoi_mixing") - scalar(self.draws, "background_mixing")
        return np.asarray(np.where(one_region, share > 0.5, contrast.mean(axis=1) < 0))

    def swap_names(self, chains: Mask) -> None:
        """Exchange the regions' names in some chains' flags."""
        for chain in np.flatnonzero(chains):
            swap_flags(self.draws[chain], len(self.class_probability))
        self.flags[chains] ^= True
        self.aoi_probability[chains] = 1 - self.aoi_probability[chains]


class History:
    """The chains' records, under each chain's first names for the regions."""

    def __init__(self, chains: list[Chain], present: Mask) -> None:
        self._chains, sites = chains, int(present.sum())
        self._draws = Thinned(int(np.clip(_DRAW_VALUES // chains[0].n_parameters, 1500, 8000)))
        # A result's arrays hold the masked sites too.
        size = max(sites, present.size // 8) if present.size > MAX_SITES else sites
        self._states = Thinned(int(np.clip(_SNAPSHOT_SITES // (len(chains) * size), 2, 72)))
        self._epochs: list[_Epoch] = []
        self._checkpoint = 0

    @property
    def iteration(self) -> int:
        return self._chains[0].iteration

    @property
    def next_snapshot(self) -> int:
        """The chains must be recorded at this iteration."""
        return self._states.next_due(self.iteration)

    def record(self, draws: Doubles) -> None:
        """Take the (chain, iteration, value) draws that the chains have just made."""
        self._draws.add(self.iteration, draws.astype(np.float32))
        if self.iteration % self._states.stride(self.iteration) == 0:
            self._states.add(self.iteration, self._state())

    def checkpoint(self) -> None:
        """Close an epoch. The chains tune themselves, and count afresh."""
        self._epochs.append(self._open_epoch())
        self._checkpoint = self.iteration
        for chain in self._chains:
            chain.checkpoint()

    def window(self) -> Window:
        """Return a copy of everything since the warm-up, and forget the rest.

        The warm-up ends at the last checkpoint within the first third of a short run. In a long
        one that share falls towards a sixth.
        """
        last = self.iteration
        epochs = [*self._epochs, self._open_epoch()]
        warmup = max(
            epoch.first for epoch in epochs if epoch.first <= min(last / 3, 600 + last / 6)
        )
        epochs = [epoch for epoch in epochs if epoch.first >= warmup]
        self._epochs = epochs[:-1]

        snapshots, states = self._states.between(warmup, last)
        if last not in snapshots:
            snapshots = np.append(snapshots, last)
            states = np.concatenate([states, self._state()], axis=1)
        iterations, draws = self._draws.between(warmup, last)
        classes = sum((epoch.classes for epoch in epochs), np.zeros(epochs[0].classes.shape))
        return Window(
            warmup=warmup,
            last=last,
            iterations=iterations,
            draws=draws,
            snapshots=snapshots,
            spins=states[:, :, 0],
            flags=states[:, :, 1].astype(bool),
            class_probability=classes / classes.sum(axis=1, keepdims=True),
            aoi_probability=np.sum([epoch.aoi for epoch in epochs], axis=0) / (last - warmup),
            moves=np.sum([epoch.moves for epoch in epochs], axis=0),
        )

    def _state(self) -> Bytes:
        """(chain, 1, spins or flags, site)"""
        return np.array([[(chain.spins(), chain.aoi())] for chain in self._chains], np.uint8)

    def _open_epoch(self) -> _Epoch:
        tallies = (chain.tally() for chain in self._chains)  # one at a time: a slide's are large
        classes, *first = next(tallies)
        others = [first]
        for more, *rest in tallies:
            classes += more
            others.append(rest)
        aoi, moves = map(np.array, zip(*others, strict=True))
        return _Epoch(self._checkpoint, classes, aoi, moves)
