"""The model, written plainly on (row, column) arrays.

Functions of a whole lattice also take stacks of lattices, so that enumeration can use them.
"""

from itertools import combinations

import numpy as np
from scipy.special import log_softmax

from terrazzo_kernels.potts.layout import ABSENT, AOI

_MASK = 2**64 - 1


def start_stream(rng):
    return int(rng.random() * 2**53)


def splitmix(stream, index):
    bits = (stream + index * 0x9E3779B97F4A7C15) & _MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
    return bits ^ bits >> 31


def uniform(stream, place):
    """The number in (0, 1) that the site at this place in a span is given."""
    return ((splitmix(stream, place // 2) >> 32 * (place % 2) & 0xFFFFFFFF) + 0.5) / 2**32


def neighbours(present, site):
    """Yield (direction, site) for the present sites to the north, south, west and east."""
    row, column = site
    steps = (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)
    for direction, (y, x) in enumerate(steps):
        if 0 <= y < present.shape[0] and 0 <= x < present.shape[1] and present[y, x]:
            yield direction, (y, x)


def edge_ends(values):
    """The values at the two ends of every edge."""
    stack = values.shape[:-2]
    first = values[..., :-1, :].reshape(*stack, -1), values[..., :-1].reshape(*stack, -1)
    second = values[..., 1:, :].reshape(*stack, -1), values[..., 1:].reshape(*stack, -1)
    return np.concatenate(first, axis=-1), np.concatenate(second, axis=-1)


def unpack(parameters, n_classes):
    """Return θ by (region, class, class) and abundance by (region, class)."""
    theta, values = np.zeros((2, n_classes, n_classes)), iter(parameters)
    for region in range(2):
        for first, second in combinations(range(n_classes), 2):
            theta[region, first, second] = theta[region, second, first] = next(values)
    return theta, np.reshape(list(values), (2, n_classes))


def statistics(spins, regions, n_classes):
    """Count each region's edges by pair of classes, and then its spins by class."""
    (first, second), (one_side, other_side) = edge_ends(spins), edge_ends(regions)
    low, high = np.minimum(first, second), np.maximum(first, second)
    edges = [
        ((one_side == region) & (other_side == region) & (low == p) & (high == q)).sum(axis=-1)
        for region in range(2)
        for p, q in combinations(range(n_classes), 2)
    ]
    sites = [
        ((regions == region) & (spins == q)).sum(axis=(-2, -1))
        for region in range(2)
        for q in range(n_classes)
    ]
    return np.stack(edges + sites, axis=-1)


def flag_statistics(regions):
    """Count the AOI's sites, and the edges within it."""
    first, second = edge_ends(regions == AOI)
    return np.stack([(regions == AOI).sum(axis=(-2, -1)), (first & second).sum(axis=-1)], axis=-1)


def prior_log_weights(field, spins, regions, site, region):
    """Each class's log weight at a site in `region`, given the unpacked field."""
    theta, abundance = field
    weights = abundance[region].copy()
    for _, near in neighbours(regions != ABSENT, site):
        if regions[near] == region:
            weights += theta[region, spins[near]]
    return weights


def corner_counts(scene, spins):
    """By (cell, class), how many corners of the cell's square have the class."""
    rows, columns = scene.points.astype(int).T
    corners = [spins[..., rows + down, columns + across] for down, across in np.ndindex(2, 2)]
    return sum(corner[..., None] == np.arange(scene.n_classes) for corner in corners)


def nearest_spins(scene, spins):
    """By (cell, class), the distance to the nearest spin, or the radius if that is less."""
    sites = np.argwhere(scene.present)
    distances = np.linalg.norm(scene.points[:, None] - sites, axis=-1)
    values = spins[..., None, sites[:, 0], sites[:, 1]]
    nearest = [
        np.where(values == q, distances, np.inf).min(axis=-1) for q in range(scene.n_classes)
    ]
    return np.minimum(np.stack(nearest, axis=-1), scene.radius)


def class_log_probabilities(scene, spins):
    """By (cell, class), the log probability that a cell at that spot has the class."""
    corners = corner_counts(scene, spins)
    if scene.copies:
        return np.log(scene.strength * corners / 4 + (1 - scene.strength) * scene.mix)
    penalty = scene.tau * nearest_spins(scene, spins) if scene.tau else 0
    return log_softmax(scene.strength * corners - penalty, axis=-1)


def cell_log_likelihood(scene, spins):
    logs = class_log_probabilities(scene, spins)
    return logs[..., np.arange(scene.classes.size), scene.classes].sum(axis=-1)


def spin_log_weights(scene, field, spins, site):
    """A spin's full conditional, from the likelihood of every cell under each of its classes."""
    trials = np.repeat(spins[None], scene.n_classes, axis=0)
    trials[:, *site] = range(scene.n_classes)
    prior = prior_log_weights(field, spins, scene.regions, site, scene.regions[site])
    return prior + cell_log_likelihood(scene, trials)
