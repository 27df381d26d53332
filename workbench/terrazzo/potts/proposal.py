"""The prior of the energy (each θ and abundance), and the tuning of its block proposal."""

import numpy as np
from scipy import linalg

from terrazzo.potts.settings import Settings
from terrazzo_kernels.arrays import Doubles, Integers, Mask
from terrazzo_kernels.potts.exchange import make_exchange

PRIOR_MEANS = -0.5, 0.5  # of θ in the background and in the AOI; both have sd 1
ABUNDANCE_CONTRAST_SD = 0.25  # of a class's abundance in the AOI minus that in the background
_JUMP = 1.4  # the length of a group's step, in posterior standard deviations given the spins
# A group gathers axes until they have this much curvature, about that of as many edges. With
# less, the likelihood is too far from normal to factorise. A small lattice is thus one group.
_GROUP_CURVATURE = 25.0


def swapped_order(n_classes: int) -> Integers:
    """Index the energy so that the two regions change places."""
    pairs = n_classes * (n_classes - 1) // 2
    thetas, abundances = np.arange(2 * pairs), 2 * pairs + np.arange(2 * n_classes)
    return np.concatenate([np.roll(thetas, pairs), np.roll(abundances, n_classes)])


class Proposal:
    """Keeps `exchange` fitted to a chain. Tuning works in units where the prior is N(0, I)."""

    def __init__(self, settings: Settings, shares: Doubles, n_sites: int, size: int) -> None:
        n_classes = shares.size
        by_pair = 2 * np.outer(shares, shares)[np.triu_indices(n_classes, 1)]
        pairs, contrast = by_pair.size, ABUNDANCE_CONTRAST_SD / 2
        factor = linalg.block_diag(
            np.eye(2 * pairs), np.kron([[1, -contrast], [1, contrast]], np.eye(n_classes))
        )
        two, abundant = settings.regions == 2, settings.model == "default"
        sizes = [pairs, pairs, n_classes, n_classes]
        self._factor = factor[:, np.repeat([True, two, abundant, abundant and two], sizes)]
        # The columns are orthogonal, so this is the inverse.
        self._whiten = self._factor.T / (self._factor**2).sum(axis=0)[:, None]
        self._swapped = swapped_order(n_classes)
        prior_mean = np.repeat([*PRIOR_MEANS, 0, 0], sizes)
        self.exchange = make_exchange(prior_mean, len(self._whiten), size)
        # A first guess at the likelihood's curvature, from the counts that chance would give.
        self._curvature = np.diag(n_sites / 2 * np.r_[by_pair, by_pair, shares, shares])
        self.tune(0)

    def start(self, rng: np.random.Generator) -> Doubles:
        """Draw parameters near the prior's mean."""
        return self.exchange.prior_mean + self._factor @ rng.normal(0, 0.2, len(self._whiten))

    def tune(self, proposals: float) -> None:
        """Refit, given the count of proposals since the last call."""
        exchange, n_free = self.exchange, len(self._whiten)
        # The difference of two lattices' statistics has twice the curvature as its covariance.
        # The old estimate keeps enough weight to fill in the directions that few draws miss.
        self._curvature = (exchange.scatter / 2 + n_free * self._curvature) / (proposals + n_free)
        exchange.scatter[:] = 0
        values, axes = np.linalg.eigh(self._factor.T @ self._curvature @ self._factor)
        exchange.ends_group[:] = _group_ends(values)
        groups = np.split(np.maximum(values, 1e-9), np.flatnonzero(exchange.ends_group)[:-1] + 1)
        exchange.steps[:] = np.concatenate([_share_jump(group) for group in groups])
        exchange.axes[:] = (self._factor @ axes).T
        exchange.duals[:] = axes.T @ self._whiten

    def swap_regions(self) -> None:
        """Follow a change of the regions' names."""
        exchange, order = self.exchange, self._swapped
        exchange.axes[:], exchange.duals[:] = exchange.axes[:, order], exchange.duals[:, order]
        exchange.surplus[:] = exchange.surplus[order]
        self._curvature = self._curvature[np.ix_(order, order)]


def _group_ends(curvatures: Doubles) -> Mask:
    """Mark the last axis of each group, given curvatures in rising order."""
    ends, gathered = np.zeros(curvatures.size, bool), 0.0
    for axis, left in enumerate(curvatures.sum() - curvatures.cumsum()):
        gathered += curvatures[axis]
        if min(gathered, left) >= _GROUP_CURVATURE:
            ends[axis], gathered = True, 0.0
    ends[-1] = True
    return ends


def _share_jump(curvatures: Doubles) -> Doubles:
    """Give each axis an equal part of the jump. Those that cannot use it pass the rest on."""
    ordered = np.sort(curvatures)
    spent = np.cumsum(ordered) - ordered
    part = np.max((_JUMP**2 - spent) / np.arange(ordered.size, 0, -1))
    return np.asarray(np.sqrt(np.minimum(1, part / curvatures)))
