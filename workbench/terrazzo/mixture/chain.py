"""One chain, and the schedule of its warm-up."""

import math

import numpy as np
from scipy.special import expit, logit

from terrazzo.mixture.settings import MAX_CLUSTERS, Settings
from terrazzo_kernels.arrays import Doubles, Integers
from terrazzo_kernels.mixture import state as kernel
from terrazzo_kernels.mixture.sweep import Moves, run_sweeps

STAGE = 10  # sweeps between the choices of moves
_NOISE = {
    "averaged": kernel.AVERAGED,
    "spherical": kernel.SPHERICAL,
    "elliptical": kernel.ELLIPTICAL,
    "moderated": kernel.MODERATED,
}
_ANNEALED_SHARE = 0.6  # of the warm-up
_FIRST_POWER, _LAST_POWER, _SPLITTING_POWER = 0.01, 0.999, 0.99


def annealing_powers(iterations: Integers, settings: Settings) -> Doubles:
    """The power of the label weights at iterations counted from 0. It is 1 for every kept draw."""
    length = int(_ANNEALED_SHARE * settings.warm_up) if settings.annealing else 0
    logits = np.interp(iterations, [0, max(length, 1)], logit([_FIRST_POWER, _LAST_POWER]))
    return np.where(iterations < length, expit(logits), 1.0)


class Chain:
    def __init__(self, data: kernel.Data, settings: Settings, rng: np.random.Generator) -> None:
        self._data, self._settings, self._rng = data, settings, rng
        self._model = kernel.Model(
            noise=_NOISE[settings.model],
            alpha=float(settings.alpha),
            bonus=float(settings.alpha / settings.components) if settings.components else 0.0,
            floor=float(settings.min_width),
        )
        capacity = min(len(data.means), settings.components or MAX_CLUSTERS)
        self.state = kernel.make_state(data, self._model, capacity)
        self._work = kernel.make_workspace(self.state)
        self.moves = Moves(capacity)
        self._iteration = 0

    def advance(self, count: int) -> Integers:
        """Sweep some more, and return the (sweep, gene) labels."""
        history = np.empty((count, self.state.labels.size), np.int64)
        powers = annealing_powers(self._iteration + np.arange(count), self._settings)
        warm_up, done = self._settings.warm_up, 0
        while done < count:
            left = warm_up - self._iteration
            # Moves are chosen at fixed iterations, and never from the state after the warm-up.
            if (left >= 0 and left % STAGE == 0) or self._iteration == 0:
                self.moves = self._choose_moves(powers[done])
            stop = min(count, done + (left % STAGE or STAGE)) if left > 0 else count
            parts = self._data, self._model, self.state, self._work, self.moves
            run_sweeps(self._rng, *parts, powers[done:stop], history[done:stop])
            self._iteration += stop - done
            done = stop
        return history

    def _choose_moves(self, power: float) -> Moves:
        sizes = self.state.sizes
        if power < _SPLITTING_POWER:
            # Flattened weights would open a cluster for every few genes, at a quadratic cost.
            return Moves(min(sizes.size, 10 + math.isqrt(self.state.labels.size)), attempts=0)
        # An attempt visits two clusters, so it is cheaper when there are many.
        attempts = round(2 * math.sqrt(np.count_nonzero(sizes)))
        return Moves(sizes.size, attempts if self._settings.split_merge else 0)
