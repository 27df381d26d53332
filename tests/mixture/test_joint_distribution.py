"""Geweke's test: sweeps given data drawn from the model must leave the joint distribution alone.

Each replicate starts from a fresh draw of the prior, so replicates are independent. The top priors
are firmer than a fit's, whose draws would often reach the bounds on variances.
"""

import numpy as np
import pytest

from terrazzo_kernels.mixture import state as kernel
from terrazzo_kernels.mixture.sweep import Moves, run_sweeps

COUNTS = np.array([[2, 3, 1], [3, 0, 2], [1, 1, 1], [2, 2, 4], [0, 3, 2]], float)
GENES, CONDITIONS = COUNTS.shape
SHAPE, FREEDOM = 4.0, 8.0
REPLICATES, SWEEPS = 2000, 12
LIMIT = 4.0  # standard errors

pytestmark = pytest.mark.slow


def gamma(rng, freedom, scale, size=None):
    return rng.gamma(freedom / 2, 2 / (freedom * scale), size)


def draw_joint(rng, model):
    hyper = rng.gamma(SHAPE, 1 / SHAPE, 7) * [1, FREEDOM, 1, FREEDOM, 1, FREEDOM, 1]
    w, beta, u, b, h, d, r = hyper
    labels, sizes = np.zeros(GENES, np.int64), np.zeros(GENES, np.int64)
    for gene in range(GENES):
        count = np.count_nonzero(sizes)
        weights = np.cumsum([*(sizes[:count] + model.bonus), model.alpha - count * model.bonus])
        labels[gene] = np.searchsorted(weights, rng.random() * weights[-1])
        sizes[labels[gene]] += 1
    centre, widths = rng.normal(size=CONDITIONS), 1 / gamma(rng, beta, w, GENES)
    profiles = rng.normal(centre, r**-0.5, COUNTS.shape)
    scales = gamma(rng, d, h, GENES)
    noise = np.zeros(COUNTS.shape)
    if model.noise != kernel.AVERAGED:
        shape = (GENES, 1) if model.noise == kernel.SPHERICAL else COUNTS.shape
        noise += 1 / gamma(rng, b, scales[:, None] if model.noise == kernel.MODERATED else u, shape)
    levels = rng.normal(profiles[labels], np.sqrt(widths[labels, None] + model.floor))
    counts = np.maximum(COUNTS, 1)
    means = rng.normal(levels, np.sqrt(noise / counts)) * (COUNTS > 0)
    data = kernel.Data(COUNTS, means, noise * rng.gamma((counts - 1) / 2, 2))
    errors = np.where(COUNTS > 0, model.floor + noise / counts, kernel.UNMEASURED)
    return data, kernel.State(labels, sizes, widths, profiles, centre, noise, errors, scales, hyper)


def features(data, state):
    """Parameters, and how well they fit the data and each other."""
    width, profile = state.widths[state.labels[0]], state.profiles[state.labels[0]]
    positive = [
        *state.hyper,
        width,
        width / state.hyper[kernel.WIDTH_SCALE],
        *(state.noise[[0, 2, 3], [1, 0, 2]] + 1e-9),
        (state.noise[1, 0] + 1e-9) / state.gene_scales[1],
        (state.noise[3, 2] + 1e-9) / (data.squares[3, 2] + 1e-9),
        state.gene_scales[4],
        state.gene_scales[4] * state.hyper[kernel.GENE_SCALE],
        np.sum((data.means[0] - profile) ** 2 / (width + state.errors[0])),
        np.sum((profile - state.centre) ** 2) * state.hyper[kernel.PROFILE_PRECISION],
        np.count_nonzero(state.sizes),
    ]
    values = np.array([*np.log(positive), *state.centre, profile[0]])
    return np.concatenate([values, values**2])


def largest_shift(model, sampled):
    rng, shifts = np.random.default_rng(1), []
    moves = Moves(round(model.alpha / model.bonus) if model.bonus else GENES)
    work = kernel.make_workspace(draw_joint(rng, model)[1])
    powers, history = np.ones(SWEEPS), np.empty((SWEEPS, GENES), np.int64)
    for _ in range(REPLICATES):
        data, state = draw_joint(rng, model)
        before = features(data, state)
        run_sweeps(rng, data, sampled, state, work, moves, powers, history)
        shifts.append(features(data, state) - before)
    errors = np.std(shifts, axis=0) / np.sqrt(REPLICATES)
    assert np.count_nonzero(errors) >= 22  # the sampler moved
    return np.max(np.abs(np.mean(shifts, axis=0))[errors > 0] / errors[errors > 0])


def firm(noise, **options):
    return kernel.Model(noise, prior_shape=SHAPE, prior_freedom=FREEDOM, **options)


@pytest.mark.parametrize(
    "model",
    [
        firm(kernel.AVERAGED),
        firm(kernel.SPHERICAL),
        firm(kernel.ELLIPTICAL),
        firm(kernel.MODERATED),
        firm(kernel.MODERATED, alpha=1.5, bonus=0.5, floor=0.4),
    ],
    ids=["averaged", "spherical", "elliptical", "moderated", "finite with a minimum width"],
)
def test_sweeps_keep_the_joint_distribution(model):
    assert largest_shift(model, model) < LIMIT


def test_a_slightly_wrong_prior_is_caught():
    model = firm(kernel.MODERATED)
    assert largest_shift(model, model._replace(prior_freedom=0.9 * FREEDOM)) > LIMIT
