"""Redraw the replicate variances, and the priors that they and the clusters share."""

import math

import numpy as np

from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.compiler import inlined, routine
from terrazzo_kernels.mixture.clusters import SLICE_WINDOW
from terrazzo_kernels.mixture.state import (
    GENE_FREEDOM,
    GENE_SCALE,
    MODERATED,
    NOISE_FREEDOM,
    NOISE_SCALE,
    PROFILE_PRECISION,
    SPHERICAL,
    UNMEASURED,
    WIDTH_SCALE,
    Data,
    Model,
    State,
    bounded,
    count_clusters,
)
from terrazzo_kernels.mixture.vector import fill_gammas, fill_normals, log


@inlined
def _flat(points: Doubles) -> Doubles:
    return points.reshape(points.size)


@routine
def _freedom_density(log_freedom: float, count: float, fit: float, model: Model) -> float:
    half = math.exp(log_freedom) / 2
    prior = model.prior_shape * (log_freedom - 2 * half / model.prior_freedom)
    return prior + count * (half * math.log(half) - math.lgamma(half)) + half * fit


@routine
def _draw_freedom(
    rng: np.random.Generator, freedom: float, count: float, fit: float, model: Model
) -> float:
    """Slice-sample b, given `count` values t from Gamma(b/2, b/2) and their Σ(log t − t)."""
    current = math.log(freedom)
    level = _freedom_density(current, count, fit, model) + math.log(rng.random())
    low = current - SLICE_WINDOW * rng.random()
    high = low + SLICE_WINDOW
    while high - low > 1e-12:
        tried = low + (high - low) * rng.random()
        if _freedom_density(tried, count, fit, model) > level:
            return math.exp(tried)
        low, high = (tried, high) if tried < current else (low, tried)
    return freedom


@routine
def _draw_gamma_prior(
    rng: np.random.Generator, prior: Doubles, count: float, total: float, logs: float, model: Model
) -> None:
    """Update `prior`, the (u, b) of values from Gamma(b/2, bu/2), given their sum and log sum."""
    shape, rate = model.prior_shape + count * prior[1] / 2, model.prior_shape + total * prior[1] / 2
    scale = prior[0] = bounded(rng.standard_gamma(shape) / rate)
    fit = logs + count * math.log(scale) - scale * total
    prior[1] = _draw_freedom(rng, prior[1], count, fit, model)


@routine
def draw_cluster_prior(rng: np.random.Generator, model: Model, state: State) -> None:
    """Update the prior of the widths, and the centre and precision of the profiles."""
    count, hyper = count_clusters(state.sizes), state.hyper
    total = logs = squares = 0.0
    for cluster in range(count):
        total += 1.0 / state.widths[cluster]
        logs -= math.log(state.widths[cluster])
    _draw_gamma_prior(rng, hyper[WIDTH_SCALE:], float(count), total, logs, model)
    precision = 1.0 + count * hyper[PROFILE_PRECISION]
    for condition in range(state.centre.size):
        total = 0.0
        for cluster in range(count):
            total += state.profiles[cluster, condition]
        centre = hyper[PROFILE_PRECISION] * total / precision
        centre += rng.standard_normal() / math.sqrt(precision)
        state.centre[condition] = centre
        for cluster in range(count):
            squares += (state.profiles[cluster, condition] - centre) ** 2
    gamma = rng.standard_gamma(model.prior_shape + count * state.centre.size / 2)
    hyper[PROFILE_PRECISION] = bounded(gamma / (model.prior_shape + squares / 2))


@routine
def _draw_residuals(
    rng: np.random.Generator, data: Data, floor: float, state: State, squares: Doubles
) -> None:
    """Draw each point's true level, and keep only the replicates' sum of squares about it."""
    fill_normals(rng, squares)
    n_conditions = state.centre.size
    for gene in range(state.labels.size):
        width, profile = state.widths[state.labels[gene]], state.profiles[state.labels[gene]]
        counts, means, noise = data.counts[gene], data.means[gene], state.noise[gene]
        within, row = data.squares[gene], squares[gene * n_conditions :]
        for condition in range(n_conditions):
            count = counts[condition]
            shrinkage = noise[condition] / (noise[condition] + count * (width + floor))
            miss = shrinkage * (means[condition] - profile[condition])
            miss += math.sqrt(shrinkage * (width + floor)) * row[condition]
            row[condition] = within[condition] + count * miss * miss


@routine
def _draw_gene_noise(
    rng: np.random.Generator, counts: Doubles, model: Model, state: State, squares: Doubles
) -> None:
    (n_genes, n_conditions), hyper = counts.shape, state.hyper
    total = logs = 0.0
    for gene in range(n_genes):
        shape, rate = hyper[NOISE_FREEDOM], hyper[NOISE_FREEDOM] * hyper[NOISE_SCALE]
        for condition in range(n_conditions):
            shape += counts[gene, condition]
            rate += squares[gene * n_conditions + condition]
        precision = bounded(2 * rng.standard_gamma(shape / 2) / rate)
        total, logs = total + precision, logs + math.log(precision)
        for condition in range(n_conditions):
            state.noise[gene, condition] = 1.0 / precision
    _draw_gamma_prior(rng, hyper[NOISE_SCALE:], float(n_genes), total, logs, model)


@routine
def _draw_point_noise(
    rng: np.random.Generator, counts: Doubles, model: Model, state: State, points: Doubles
) -> None:
    """Points without a measurement are left out of every sum, which integrates their ψ² out."""
    (n_genes, n_conditions), hyper = counts.shape, state.hyper
    squares, shapes, gammas = points[0], points[1], points[2]
    flat_counts, freedom = _flat(counts), hyper[NOISE_FREEDOM]
    for point in range(shapes.size):
        shapes[point] = (freedom + flat_counts[point]) / 2
    fill_gammas(rng, shapes, gammas)
    measured = total = scales = log_scales = logs = 0.0
    for gene in range(n_genes):
        scale = state.gene_scales[gene] if model.noise == MODERATED else hyper[NOISE_SCALE]
        row, drawn = squares[gene * n_conditions :], gammas[gene * n_conditions :]
        noise, replicates, count, precisions = state.noise[gene], counts[gene], 0.0, 0.0
        for condition in range(n_conditions):
            precision = bounded(2 * drawn[condition] / (freedom * scale + row[condition]))
            present = replicates[condition] > 0
            noise[condition], drawn[condition] = 1.0 / precision, precision if present else 1.0
            count += 1.0 if present else 0.0
            precisions += precision if present else 0.0
        if model.noise == MODERATED:
            gamma = rng.standard_gamma((hyper[GENE_FREEDOM] + count * freedom) / 2)
            rate = (hyper[GENE_FREEDOM] * hyper[GENE_SCALE] + freedom * precisions) / 2
            scale = state.gene_scales[gene] = bounded(gamma / rate)
            scales, log_scales = scales + scale, log_scales + log(scale)
            precisions, logs = precisions * scale, logs + count * log(scale)
        measured, total = measured + count, total + precisions
    for point in range(gammas.size):
        logs += log(gammas[point])
    if model.noise == MODERATED:
        hyper[NOISE_FREEDOM] = _draw_freedom(rng, freedom, measured, logs - total, model)
        _draw_gamma_prior(rng, hyper[GENE_SCALE:], float(n_genes), scales, log_scales, model)
    else:
        _draw_gamma_prior(rng, hyper[NOISE_SCALE:], measured, total, logs, model)


@routine
def draw_noise(
    rng: np.random.Generator, data: Data, model: Model, state: State, points: Doubles
) -> None:
    """Update the replicate variances, their prior, and the error variances that follow."""
    _draw_residuals(rng, data, model.floor, state, points[0])
    if model.noise == SPHERICAL:
        _draw_gene_noise(rng, data.counts, model, state, points[0])
    else:
        _draw_point_noise(rng, data.counts, model, state, points)
    counts, noise, errors = _flat(data.counts), _flat(state.noise), _flat(state.errors)
    for point in range(errors.size):
        error = model.floor + noise[point] / counts[point]
        errors[point] = error if counts[point] > 0 else UNMEASURED
