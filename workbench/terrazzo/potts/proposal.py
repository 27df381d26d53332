"""The tuning of the energy's proposal. It works in the prior's standard normal coordinates."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from terrazzo.potts.prior import Prior
from terrazzo_kernels.arrays import Doubles, Mask
from terrazzo_kernels.potts.exchange import make_exchange

# The length of a group's step, in posterior standard deviations given the spins. Many groups' steps
# together disturb the auxiliary lattice enough to bias θ, so theirs are shorter.
_JUMP, _RARE_JUMP = 1.4, 1.2
# A group gathers axes until they have this much curvature, about that of as many edges. With less,
# the likelihood is too far from normal to factorise. A small lattice is thus one group. Among many
# axes, a weak one is some rare pair, whose edges lie elsewhere than the others' and so factorise.
_GROUP_CURVATURE, _RARE_GROUP_CURVATURE, _MANY_AXES = 25.0, 5.0, 40
_BLOCK_SIDE, _LEAST_SIDE = 320, 64  # turning axes costs the square of their number in every step


class Proposal:
    """Keeps `exchange` fitted to a chain."""

    def __init__(self, prior: Prior, counts: Doubles, basis: Doubles, size: int) -> None:
        """`counts` are the sites expected of each (region, class), and `size` is the layout's."""
        roots = _chance_curvature(counts, basis) @ prior.factor
        informed, blocks = roots.power(2).sum(axis=0), int(prior.parts.max()) + 1
        side = min(informed.size // blocks, max(int(_BLOCK_SIDE / blocks**0.5), _LEAST_SIDE))
        ranked = np.lexsort((-informed, prior.parts)).reshape(blocks, -1)
        order = np.r_[ranked[:, :side].ravel(), ranked[:, side:].ravel()]
        self._mean, self._factor, self._in_blocks = (
            prior.mean,
            prior.factor[:, order],
            blocks * side,
        )
        self.exchange = make_exchange(*_by_row(self._factor), blocks, side, size)
        parts = (roots[:, members] for members in ranked[:, :side])
        self._curvature = np.array([(part.T @ part).toarray() for part in parts])
        self._lone_curvature, self._proposals = informed[order[self._in_blocks :]], 0.0
        self._refit()

    def start(self, rng: np.random.Generator) -> Doubles:
        """Go to a draw near the prior's mean, and return its parameters."""
        return self._go_to(rng.normal(0, 0.2, self.exchange.along.size))

    def adopt(self, parameters: Doubles) -> Doubles:
        """Go to the least coordinates that give these parameters, and return what they give."""
        return self._go_to(lsqr(self._factor, parameters - self._mean, atol=1e-12, btol=1e-12)[0])

    def tune(self, proposals: float) -> None:
        """Refit, given the count of proposals since the last call, once enough have been made."""
        exchange, side = self.exchange, self._curvature.shape[1]
        self._proposals += proposals
        if self._proposals < side:
            return
        # The difference of two lattices' statistics has twice the curvature as its covariance.
        # The old estimate keeps enough weight to fill in the directions that few draws miss.
        weight = self._proposals + side
        self._curvature = (exchange.scatter / 2 + side * self._curvature) / weight
        squares = exchange.squares[self._in_blocks :] / 2
        self._lone_curvature = (squares + 20 * self._lone_curvature) / (self._proposals + 20)
        exchange.scatter[:] = exchange.squares[:] = self._proposals = 0
        self._refit()

    def _refit(self) -> None:
        exchange, coordinates = self.exchange, self._coordinates()
        values, axes = np.linalg.eigh(self._curvature)
        exchange.axes[:] = axes.swapaxes(1, 2)
        self._go_to(coordinates)
        many = values.shape[1] > _MANY_AXES
        least, jump = (_RARE_GROUP_CURVATURE, _RARE_JUMP) if many else (_GROUP_CURVATURE, _JUMP)
        ends = [_group_ends(block, least) for block in (*values, self._lone_curvature)]
        exchange.ends_group[:] = np.concatenate(ends)
        curvatures = np.maximum(np.r_[values.ravel(), self._lone_curvature], 1e-9)
        groups = np.split(curvatures, np.flatnonzero(exchange.ends_group)[:-1] + 1)
        exchange.steps[:] = np.concatenate([_share_jump(group, jump) for group in groups])

    def _coordinates(self) -> Doubles:
        axes, along = self.exchange.axes, self.exchange.along
        turned = along[: self._in_blocks].reshape(len(axes), 1, -1) @ axes
        return np.concatenate([turned.ravel(), along[self._in_blocks :]])

    def _go_to(self, coordinates: Doubles) -> Doubles:
        axes, along = self.exchange.axes, self.exchange.along
        along[:] = coordinates
        along[: self._in_blocks] = (
            axes @ along[: self._in_blocks].reshape(len(axes), -1, 1)
        ).ravel()
        return np.asarray(self._mean + self._factor @ coordinates)


def _chance_curvature(counts: Doubles, basis: Doubles) -> sparse.csr_array:
    """A square root of the likelihood's curvature, if every site's class were drawn alone."""
    n_classes, regions = counts.shape[1], []
    first, second = np.triu_indices(n_classes, 1)
    pairs = np.arange(first.size)
    for sites in counts + 1e-6:
        shares = sites / sites.sum()
        # One more site of a class brings four edges, with the classes as they come.
        brings = np.zeros((n_classes, first.size + len(basis) * n_classes))
        brings[first, pairs], brings[second, pairs] = 4 * shares[second], 4 * shares[first]
        brings[:, first.size : first.size + n_classes] = np.eye(n_classes)
        brings = np.sqrt(sites)[:, None] * (brings - shares @ brings)
        trends = np.outer(np.r_[0, np.mean(basis[1:] ** 2, axis=1)], sites)
        alone = np.r_[4 * sites[first] * shares[second], trends.ravel()]
        regions.append(sparse.vstack([sparse.csr_array(brings), sparse.diags_array(alone**0.5)]))
    return sparse.csr_array(sparse.block_diag(regions))


def _by_row(factor: sparse.csr_array) -> tuple[np.ndarray, Doubles]:
    """The columns and the values in each row, padded with zeros."""
    lengths = np.diff(factor.indptr)
    filled = np.arange(lengths.max()) < lengths[:, None]
    columns, values = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
    columns[filled], values[filled] = factor.indices, factor.data
    return columns, values


def _group_ends(curvatures: Doubles, least: float) -> Mask:
    """Mark the last axis of each group."""
    ends, gathered = np.zeros(curvatures.size, bool), 0.0
    for axis, left in enumerate((curvatures.sum() - curvatures.cumsum()).tolist()):
        gathered += curvatures[axis]
        if min(gathered, left) >= least:
            ends[axis], gathered = True, 0.0
    ends[-1:] = True
    return ends


def _share_jump(curvatures: Doubles, jump: float) -> Doubles:
    """Give each axis an equal part of the jump. Those that cannot use it pass the rest on."""
    ordered = np.sort(curvatures)
    spent = np.cumsum(ordered) - ordered
    part = np.max((jump**2 - spent) / np.arange(ordered.size, 0, -1))
    return np.asarray(np.sqrt(np.minimum(1, part / curvatures)))
