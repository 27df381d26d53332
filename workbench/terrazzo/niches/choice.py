"""Choose K by how well the niches foretell the classes of cells that they were not shown."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from terrazzo.niches.mean_field import Fit, by_class, mixes_of, settle
from terrazzo.niches.sites import Sites
from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.niches.graph import predict

FOLDS, _SWEEPS = 4, 5
_BLOCK = 32  # cells that follow each other, and so lie together
_ERRORS = 2.0  # a rise of fewer standard errors may be chance
_SLIGHT, _SLIGHT_SHARE = 1e-3, 0.005  # a rise too small to matter: in nats, and of the whole gain
_CLIFF = 1 / 3  # of the least rise. If all that follows adds less, the niches have a clear end.
_PRICE = 0.04  # of the best gain. Where they have no clear end, a niche must add this.
_PATIENCE = 2


class Folds:
    """Each cell is hidden once, with a random quarter of the others."""

    def __init__(self, sites: Sites, beta: float, rng: np.random.Generator) -> None:
        fold_of = rng.permutation(sites.n_cells) % FOLDS
        self._sites, self._beta = sites, beta
        self._hidden = [np.flatnonzero(fold_of == fold) for fold in range(FOLDS)]
        self._shown = [sites.without(fold_of == fold) for fold in range(FOLDS)]

    def __len__(self) -> int:
        return FOLDS

    def predict(self, fit: Fit, fold: int) -> Doubles:
        """Refit without a fold, and give the log probability of each of its cells' classes."""
        refit = settle(self._shown[fold], mixes_of(fit.totals), self._beta, _SWEEPS)
        hidden, mixes = self._hidden[fold], by_class(mixes_of(refit.totals))
        predict(self._sites.graph, refit.chances, mixes, hidden, chances := np.empty(len(hidden)))
        return np.log(chances)

    def by_block(self, predictions: Sequence[Doubles]) -> Doubles:
        """Each block's part of the mean. Blocks are nearer independent than cells are."""
        blocks = np.concatenate(self._hidden) // _BLOCK
        return np.asarray(np.bincount(blocks, np.concatenate(predictions)) / len(blocks))


class Scores:
    def __init__(self) -> None:
        self._parts: dict[int, Doubles] = {}

    def add(self, k: int, parts: Doubles) -> None:
        self._parts[k] = parts

    def has_levelled(self) -> bool:
        return max(self._parts) - self._last_rise() >= _PATIENCE

    def choose(self) -> tuple[int, str]:
        """K, and why."""
        last = self._last_rise()
        if last == 1:
            return 1, "No count of niches foretold held-out cells' classes better than none did."
        price = _PRICE * self._rise(1, last)
        worth = max(self._parts, key=lambda k: self._rise(1, k) - price * k)
        # Real tissue's long tail of small rises has chance gaps, so an end must be near, and seen.
        for k in range(min(last, 2 * worth, max(self._parts) - _PATIENCE), worth - 1, -1):
            if self._ends_at(k):
                return k, f"K is {k}, since more foretold held-out cells' classes little better."
        return worth, (
            f"K is {worth}: further niches each added under {_PRICE:.0%} of the best held-out "
            "gain. The tissue has finer structure too."
        )

    def variables(self) -> xr.Dataset:
        tried = list(self._parts)
        errors = [np.nan, *map(self._error, tried, tried[1:])]
        scores = [parts.sum() for parts in self._parts.values()]
        return xr.Dataset(
            {"held_out": ("k", scores), "held_out_error": ("k", errors)}, coords={"k": tried}
        )

    def _rise(self, fewer: int, more: int) -> float:
        return float((self._parts[more] - self._parts[fewer]).sum())

    def _error(self, fewer: int, more: int) -> float:
        changes = self._parts[more] - self._parts[fewer]
        return float(changes.std() * np.sqrt(len(changes)))

    def _ends_at(self, k: int) -> bool:
        """Whether every niche up to the k-th adds far more than all later ones do together.

        What they add counts as at least its error, or any tail of small rises would seem to end.
        """
        later = [more for more in self._parts if more > k]
        beyond = max((max(self._rise(k, n), self._error(k, n)) for n in later), default=np.inf)
        least = min(self._rise(fewer, fewer + 1) for fewer in range(1, k))
        return least > 0 and beyond < _CLIFF * least

    def _last_rise(self) -> int:
        best = 1
        for k in self._parts:
            slight = max(_SLIGHT, _SLIGHT_SHARE * self._rise(1, best))
            if self._rise(best, k) > max(_ERRORS * self._error(best, k), slight):
                best = k
        return best
