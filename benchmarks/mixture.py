"""The mixture's speed and memory: `python benchmarks/mixture.py [--quick]`.

A sweep is compared with a twin that takes the same steps, written plainly in numba.
"""

import math
import sys
import time
from functools import partial

import numpy as np
import xarray as xr
from numba import njit

from terrazzo import mixture
from terrazzo.io.results import packed
from terrazzo.mixture.chain import Chain
from terrazzo.mixture.profiles import standardise
from terrazzo.mixture.settings import Settings
from terrazzo.plots.mixture.heatmaps import CoClustering
from terrazzo.plots.reports import report_html
from timing import in_own_process, peak_megabytes, seconds

W, BETA, _, B, H, D, R = range(7)  # places in the state's hyperparameters


@njit
def log_normal(x, mean, variance):
    return -0.5 * (math.log(2 * math.pi * variance) + (x - mean) ** 2 / variance)


@njit
def gamma(rng, shape, rate):
    return max(rng.standard_gamma(shape) / rate, 1e-10)


@njit
def draw_profile(rng, genes, k, x, s):
    for m in range(x.shape[1]):
        precision, pull = s.hyper[R], 0.0
        for i in genes:
            precision += 1 / (s.widths[k] + s.errors[i, m])
            pull += (x[i, m] - s.centre[m]) / (s.widths[k] + s.errors[i, m])
        s.profiles[k, m] = rng.normal(s.centre[m] + pull / precision, precision**-0.5)


@njit
def plain_labels(rng, x, s):
    for i in range(len(x)):
        old = s.labels[i]
        s.sizes[old] -= 1
        live = np.flatnonzero(s.sizes)
        fresh = [
            1 / gamma(rng, s.hyper[BETA] / 2, s.hyper[BETA] * s.hyper[W] / 2) for _ in range(3)
        ]
        if s.sizes[old] == 0:
            fresh[0] = s.widths[old]
        scores = np.full(len(live) + 3, -math.log(3))
        for j, k in enumerate(live):
            scores[j] = math.log(s.sizes[k])
            for m in range(x.shape[1]):
                scores[j] += log_normal(x[i, m], s.profiles[k, m], s.widths[k] + s.errors[i, m])
        for j in range(3):
            for m in range(x.shape[1]):
                variance = 1 / s.hyper[R] + fresh[j] + s.errors[i, m]
                scores[len(live) + j] += log_normal(x[i, m], s.centre[m], variance)
        totals = np.cumsum(np.exp(scores - scores.max()))
        j = np.searchsorted(totals, rng.random() * totals[-1])
        k = live[j] if j < len(live) else np.argmin(s.sizes)
        if j >= len(live):
            s.widths[k] = fresh[j - len(live)]
            draw_profile(rng, np.array([i]), k, x, s)
        s.labels[i] = k
        s.sizes[k] += 1


@njit
def evidence(z, genes, x, s):
    shape, width = s.hyper[BETA] / 2, math.exp(z)
    total = shape * (math.log(shape * s.hyper[W]) - z - s.hyper[W] / width) - math.lgamma(shape)
    for m in range(x.shape[1]):
        precision, pull = s.hyper[R], 0.0
        for i in genes:
            total += log_normal(x[i, m], s.centre[m], width + s.errors[i, m])
            precision += 1 / (width + s.errors[i, m])
            pull += (x[i, m] - s.centre[m]) / (width + s.errors[i, m])
        total += (pull**2 / precision + math.log(s.hyper[R] / precision)) / 2
    return total


@njit
def weigh(rng, genes, known, x, s):
    width, freedom = s.hyper[W], 0.0
    for _ in range(4):
        excess = information = 0.0
        for m in range(x.shape[1]):
            total = mean = 0.0
            for i in genes:
                total += 1 / (width + s.errors[i, m])
                mean += x[i, m] / (width + s.errors[i, m])
            for i in genes:
                p = 1 / (width + s.errors[i, m])
                excess += p * p * ((x[i, m] - mean / total) ** 2 - (1 - p / total) * s.errors[i, m])
                information += p * p * (1 - p / total)
        freedom = information * width**2 + s.hyper[BETA]
        width = (max(excess, 0) * width**2 + s.hyper[BETA] * s.hyper[W]) / freedom
    scale = math.sqrt(2 / freedom)
    t = math.log(known / width) / scale if known else rng.standard_t(4.0)
    z, proposal = math.log(width) + scale * t, math.log(3 / 8 / scale * (1 + t * t / 4) ** -2.5)
    return math.lgamma(len(genes)) + evidence(z, genes, x, s) - proposal, math.exp(z), width


@njit
def plain_split_merge(rng, x, s):
    one = int(rng.random() * len(x))
    others = (
        one + 1 + (rng.random(int(200 ** rng.random())) * (len(x) - 1)).astype(np.int64)
    ) % len(x)
    other = others[np.argmin(((x[others] - x[one]) ** 2).sum(axis=1))]
    a, b = s.labels[one], s.labels[other]
    genes = np.flatnonzero((s.labels == a) | (s.labels == b))
    rest = genes[(genes != one) & (genes != other)]
    for place in range(len(rest)):
        swap = int(rng.random() * (place + 1))
        rest[place], rest[swap] = rest[swap], rest[place]
    whole, width, guess = weigh(rng, genes, s.widths[a] * (a == b), x, s)
    side, sizes, odds = np.full(len(x), -1), np.zeros(2), -whole
    precision, pull = np.full((2, x.shape[1]), s.hyper[R]), np.zeros((2, x.shape[1]))
    for i in np.concatenate((np.array([one, other]), rest)):
        side[i] = i == other
        if sizes[1]:
            lean = math.log(sizes[1] / sizes[0])
            for j in range(2):
                for m in range(x.shape[1]):
                    variance = 1 / precision[j, m] + guess + s.errors[i, m]
                    mean = s.centre[m] + pull[j, m] / precision[j, m]
                    lean += (2 * j - 1) * log_normal(x[i, m], mean, variance)
            side[i] = rng.logistic() < lean if a == b else s.labels[i] == b
            odds += np.logaddexp(0, -lean if side[i] else lean)
        sizes[side[i]] += 1
        for m in range(x.shape[1]):
            precision[side[i], m] += 1 / (guess + s.errors[i, m])
            pull[side[i], m] += (x[i, m] - s.centre[m]) / (guess + s.errors[i, m])
    first, second = np.flatnonzero(side == 0), np.flatnonzero(side == 1)
    front, front_width, _ = weigh(rng, first, s.widths[a] * (a != b), x, s)
    back, back_width, _ = weigh(rng, second, s.widths[b] * (a != b), x, s)
    if math.log(rng.random()) < (odds + front + back) * (1 if a == b else -1):
        new = np.argmin(s.sizes) if a == b else a
        for i in second:
            s.sizes[s.labels[i]] -= 1
            s.labels[i] = new
            s.sizes[new] += 1
        s.widths[new], s.widths[a] = back_width, front_width if a == b else width


@njit
def freedom_density(z, count, fit):
    half = math.exp(z) / 2
    return z / 2 - half + count * (half * math.log(half) - math.lgamma(half)) + half * fit


@njit
def slice_sample(rng, density, value, given):
    z = math.log(value)
    level, low = density(z, *given) + math.log(rng.random()), z - 2 * rng.random()
    high = low + 2
    while True:
        tried = low + (high - low) * rng.random()
        if density(tried, *given) > level:
            return math.exp(tried)
        low, high = (tried, high) if tried < z else (low, tried)


@njit
def draw_freedom(rng, freedom, values):
    return slice_sample(
        rng, freedom_density, freedom, (values.size, (np.log(values) - values).sum())
    )


@njit
def draw_prior(rng, prior, values):
    prior[0] = gamma(rng, (1 + values.size * prior[1]) / 2, (1 + prior[1] * values.sum()) / 2)
    prior[1] = draw_freedom(rng, prior[1], values * prior[0])


@njit
def plain_sweep(rng, data, s, attempts):
    """The default model, on data with no empty cell."""
    x, n, hyper = data.means, data.counts, s.hyper
    plain_labels(rng, x, s)
    for _ in range(attempts):
        plain_split_merge(rng, x, s)
    live = np.flatnonzero(s.sizes)
    for k in live:
        genes = np.flatnonzero(s.labels == k)
        s.widths[k] = slice_sample(rng, evidence, s.widths[k], (genes, x, s))
        draw_profile(rng, genes, k, x, s)
    scaled = np.empty(x.shape)
    for i, k in enumerate(s.labels):
        for m in range(x.shape[1]):
            share, mean = s.widths[k] / (s.widths[k] + s.errors[i, m]), s.profiles[k, m]
            y = rng.normal(mean + share * (x[i, m] - mean), math.sqrt(share * s.errors[i, m]))
            rate = hyper[B] * s.gene_scales[i] + data.squares[i, m] + n[i, m] * (x[i, m] - y) ** 2
            scaled[i, m] = gamma(rng, (hyper[B] + n[i, m]) / 2, rate / 2)
            s.errors[i, m] = 1 / scaled[i, m] / n[i, m]
        rate = hyper[D] * hyper[H] + hyper[B] * scaled[i].sum()
        s.gene_scales[i] = gamma(rng, (hyper[D] + x.shape[1] * hyper[B]) / 2, rate / 2)
        scaled[i] *= s.gene_scales[i]
    hyper[B] = draw_freedom(rng, hyper[B], scaled.ravel())
    draw_prior(rng, hyper[H:], s.gene_scales)
    draw_prior(rng, hyper[W:], 1 / s.widths[live])
    precision = 1 + len(live) * hyper[R]
    for m in range(x.shape[1]):
        s.centre[m] = rng.normal(hyper[R] * s.profiles[live, m].sum() / precision, precision**-0.5)
    squares = ((s.profiles[live] - s.centre) ** 2).sum()
    hyper[R] = gamma(rng, (1 + len(live) * x.shape[1]) / 2, (1 + squares) / 2)


def profiles(genes: int, conditions: int, replicates: int, clusters: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(clusters, conditions))[np.arange(genes) % clusters]
    levels, noise = rng.normal(centres, 0.3), rng.lognormal(-1, 0.5, (genes, conditions, 1))
    return rng.normal(levels[..., None], noise, (genes, conditions, replicates))


def compare_sweeps(shapes: list[tuple[int, int, int, int]]) -> None:
    print(
        "| Genes × conditions | Clusters, ours and twin's | Sweep, ms | µs a gene | Twin, ms | "
        "Ratio |"
    )
    print("|---|---|---|---|---|---|")
    for shape in shapes:
        data, rng = standardise(profiles(*shape)), np.random.default_rng(0)
        chain = Chain(data, Settings(iterations=400), rng)
        chain.advance(200)
        twin = chain.state._make(part.copy() for part in chain.state)
        sweeps = (
            partial(chain.advance, 10),
            partial(plain_sweep, rng, data, twin, chain.moves.attempts),
        )
        # In turns, so that a slow spell of the machine cannot fall on one alone.
        rounds = [[seconds(sweep, repeats=1) for sweep in sweeps] for _ in range(12)]
        ours, plain = np.min(rounds, axis=0) / [10, 1]
        counts = " and ".join(str(np.count_nonzero(state.sizes)) for state in (chain.state, twin))
        print(
            f"| {shape[0]:,} × {shape[1]} | {counts} | {ours * 1e3:.2f} | "
            f"{ours * 1e6 / shape[0]:.2f} | {plain * 1e3:.2f} | {plain / ours:.1f} |"
        )


def whole_fit(genes: int, iterations: int) -> xr.Dataset:
    data = profiles(genes, 12, 3, 55)
    began, spent = time.perf_counter(), time.process_time()
    result = mixture.fit(data, iterations=iterations, threads=2, progress=False)
    print(
        f"\n{genes:,} genes, 4 chains of {iterations:,} on two threads: "
        f"{time.perf_counter() - began:.0f} s ({time.process_time() - spent:.0f} s of CPU), "
        f"{int(result['cluster'].max())} clusters of the true 55."
    )
    return result


def main(quick: bool) -> None:
    sizes = (500, 1000) if quick else (1250, 5000, 20_000)
    compare_sweeps([(205, 20, 4, 12), *((genes, 12, 3, 55) for genes in sizes)])
    whole_fit(sizes[1], 1000)
    sys.stdout.flush()
    in_own_process(largest, sizes[-1])


def largest(genes: int) -> None:
    # Memory depends on the kept draws, and 500 iterations keep as many as any longer run.
    result = whole_fit(genes, 500)
    heatmap = CoClustering().show(result, mixture.clusters(result))
    zoom = seconds(partial(heatmap.draw, (0.2, 0.7), (0.2, 0.7)))
    print(
        f"A zoom of its heatmap takes {zoom * 1e3:.0f} ms, and its report "
        f"{len(report_html(result)) / 1e6:.1f} MB."
    )
    print(f"Its file takes {len(packed(result)) / 1e6:.0f} MB.")
    print(f"Peak memory: {peak_megabytes() / 1e3:.2f} GB.")


if __name__ == "__main__":
    main("--quick" in sys.argv)
