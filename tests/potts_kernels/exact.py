"""Exact posteriors on small lattices: sums over every state, and quadrature over parameters."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax

from potts_kernels import twins
from potts_kernels.scenes import energy_prior

F_RANGE, H_PRIOR = (1.75, 2.3), stats.norm(-0.14, 0.1)
D_PRIOR = stats.gamma(0.001, scale=1000)


class Weighted(NamedTuple):
    """A distribution, as rows of values with weights that sum to 1."""

    values: np.ndarray
    weights: np.ndarray

    @property
    def mean(self):
        return self.weights @ self.values

    @property
    def sd(self):
        return np.sqrt(self.weights @ (self.values - self.mean) ** 2)

    def columns(self, which):
        return Weighted(self.values[:, which], self.weights)


def _every(lattice, present, n_values):
    lattices = np.repeat(lattice[None], n_values ** present.sum(), axis=0)
    lattices[:, present] = list(product(range(n_values), repeat=present.sum()))
    return lattices


def all_spins(scene):
    return _every(scene.spins, scene.present, scene.n_classes)


def all_flags(scene):
    return _every(scene.regions, scene.present, 2)


def frequencies(states, n_values):
    """The share of rows in each state, in the order of `all_spins` or `all_flags`."""
    shape = (n_values,) * states.shape[1]
    return np.bincount(np.ravel_multi_index(states.T, shape), minlength=np.prod(shape)) / len(
        states
    )


def spin_posterior(scene):
    spins = all_spins(scene)
    field = twins.statistics(spins, scene.regions, scene.n_classes) @ scene.parameters
    return softmax(field + twins.cell_log_likelihood(scene, spins))


def flag_posterior(scene):
    spins, flags, n_classes = all_spins(scene), all_flags(scene), scene.n_classes
    constants = [logsumexp(twins.statistics(spins, f, n_classes) @ scene.parameters) for f in flags]
    field = (
        np.array([twins.statistics(scene.spins, f, n_classes) for f in flags]) @ scene.parameters
    )
    return softmax(twins.flag_statistics(flags) @ scene.flag_prior + field - constants)


def _sobol(dimensions, power):
    return stats.qmc.Sobol(dimensions, seed=0).random_base2(power)


def field_points(scene, power):
    """2**power evenly spread points of the prior of the field's parameters."""
    mean, factor = energy_prior(scene)
    return mean + stats.norm.ppf(_sobol(factor.shape[1], power)) @ factor.T


def field_posterior(scene):
    every = twins.statistics(all_spins(scene), scene.regions, scene.n_classes)
    distinct, counts = np.unique(every, axis=0, return_counts=True)
    points = field_points(scene, 16)
    constants = [np.log(np.exp(part @ distinct.T) @ counts) for part in np.split(points, 64)]
    observed = twins.statistics(scene.spins, scene.regions, scene.n_classes)
    return Weighted(points, softmax(points @ observed - np.concatenate(constants)))


def flag_prior_points(power):
    """Evenly spread (e, f) from their prior."""
    across, along = _sobol(2, power).T
    f = F_RANGE[0] + across * np.ptp(F_RANGE)
    return np.column_stack([H_PRIOR.ppf(along) - 2 * f, f])


def strength_likelihoods(scene, spins, power=13):
    """Return points of (ρ, π) or of d, and by (point, lattice) log prior × likelihood."""
    if not scene.copies:
        # d's prior has a spike at 0, which the grid leaves out. Scenes must rule it out too.
        points = np.linspace(0.02, 3, 150)
        logs = [twins.cell_log_likelihood(scene.but(strength=d), spins) for d in points]
        return points[:, None], np.array(logs) + D_PRIOR.logpdf(points)[:, None]
    uniforms = _sobol(scene.n_classes, power)
    rho, mix = uniforms[:, :1], np.diff(np.sort(uniforms[:, 1:]), prepend=0, append=1)
    own = twins.corner_counts(scene, spins)[:, np.arange(scene.classes.size), scene.classes]
    logs = sum(
        np.log(rho * corners / 4 + (1 - rho) * mix[:, [spin]])
        * ((own == corners) & (scene.classes == spin)).sum(axis=1)
        for spin, corners in np.ndindex(scene.n_classes, 5)
    )
    return np.hstack([rho, mix]), logs


def strength_posterior(scene):
    points, logs = strength_likelihoods(scene, scene.spins[None], power=18)
    return Weighted(points, softmax(logs[:, 0]))


def joint_posterior(scene, settings):
    """The marginals of all that a chain samples, by name.

    Given spins and flags, the three groups of parameters are independent. So each is integrated
    out alone, and then weighted by the posterior of spins and flags.
    """
    spins = all_spins(scene)
    flags = all_flags(scene) if settings.regions == 2 else scene.regions[None]
    fields = field_points(scene, 13)
    if settings.d is None:
        strengths, logs = strength_likelihoods(scene, spins)
        if scene.copies:  # π gives the commonest class at most its share of the cells
            logs[strengths[:, 1] > (scene.classes == 0).mean()] = -np.inf
    else:
        strengths, logs = np.array([[settings.d]]), twins.cell_log_likelihood(scene, spins)[None]
    cells = np.exp(logs - logs.max())
    priors = flag_prior_points(10) if settings.learns_flag_prior else np.array([scene.flag_prior])
    ising = softmax(priors @ twins.flag_statistics(flags).T, axis=1)
    by_spins, by_flags = cells.sum(axis=0), ising.sum(axis=0)

    joint, field_weights = np.zeros((len(flags), len(spins))), np.zeros(len(fields))
    for index, regions in enumerate(flags):
        potts = softmax(fields @ twins.statistics(spins, regions, scene.n_classes).T, axis=1)
        joint[index] = by_flags[index] * potts.sum(axis=0) * by_spins
        field_weights += by_flags[index] * potts @ by_spins
    joint /= joint.sum()
    indicators = spins[:, scene.present, None] == np.arange(scene.n_classes)
    return {
        "spins": Weighted(indicators.reshape(len(spins), -1), joint.sum(axis=0)),
        "flags": Weighted(flags[:, scene.present], joint.sum(axis=1)),
        "field": Weighted(fields, field_weights / field_weights.sum()),
        "strength": Weighted(strengths, cells @ (joint.sum(axis=0) / by_spins)),
        "flag_prior": Weighted(priors, ising @ (joint.sum(axis=1) / by_flags)),
    }


def ising_log_constants(shape, priors):
    """By row of (e, f), log Σ exp(e · sites + f · edges) on a full lattice, by transfer matrix."""
    rows, columns = shape
    e, f = priors.T[:, :, None, None]
    # The state is the latest flag of each column. The row above the first is all zeros.
    weights, logs = np.zeros((len(priors), 2**columns)), np.zeros(len(priors))
    weights[:, 0] = 1
    for _, column in np.ndindex(rows, columns):
        above = weights.reshape(len(priors), 2**column, 2, -1)
        left = np.arange(2**column)[:, None] % 2
        off = above[:, :, 0] + above[:, :, 1]
        on = (above[:, :, 0] + above[:, :, 1] * np.exp(f)) * np.exp(e + f * left)
        weights = np.stack([off, on], axis=2).reshape(weights.shape)
        total = weights.sum(axis=1)
        weights /= total[:, None]
        logs += np.log(total)
    return logs


def flag_prior_posterior(regions):
    # A grid, since these posteriors lie in the prior's tail, where its own points are few.
    f_values = np.linspace(*F_RANGE, 41)[1::2]
    h, f = np.array(list(product(np.linspace(-0.5, 0.5, 31), f_values))).T
    points = np.column_stack([h - 2 * f, f])
    logs = points @ twins.flag_statistics(regions) - ising_log_constants(regions.shape, points)
    return Weighted(points, softmax(logs + H_PRIOR.logpdf(h)))
