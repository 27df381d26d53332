"""Mean-field sweeps, in which each cell counts at its four corners by their weights."""

import math

from terrazzo_kernels.arrays import Doubles, Singles
from terrazzo_kernels.compiler import kernel
from terrazzo_kernels.lanes import WIDTH, exp, larger, largest, load, spread, store, total
from terrazzo_kernels.niches.graph import Counts, Indexes, around

_BATCH = 2048  # of sites. Single-precision sums over more would lose the small terms.
SCRATCH_ROWS = 2


@kernel
def softmax(
    evidence: Singles, scale: float, barred: Singles, parents: Indexes, chances: Singles
) -> None:
    """Fill each site's chances from its scaled evidence and its parent's row of `barred`."""
    width = evidence.shape[1]
    for site in range(len(evidence)):
        peaks, sums = spread(-1e30), spread(0)
        for first in range(0, width, WIDTH):
            logit = spread(scale) * load(evidence, site, first) + load(barred, parents[site], first)
            store(chances, site, first, logit)
            peaks = larger(peaks, logit)
        peak = spread(largest(peaks))
        for first in range(0, width, WIDTH):
            odds = exp(load(chances, site, first) - peak)
            store(chances, site, first, odds)
            sums = sums + odds
        for first in range(0, width, WIDTH):
            store(chances, site, first, load(chances, site, first) * spread(1 / total(sums)))


@kernel
def sweep(
    neighbours: Indexes,
    counts: Counts,
    log_mixes: Singles,
    beta: float,
    barred: Singles,
    parents: Indexes,
    chances: Singles,
    scratch: Singles,
    totals: Doubles,
) -> float:
    """Update each site's `chances` in place, and add the cells to their (class, niche) `totals`.

    Site s adds the row `barred[parents[s]]` to its log chances. `scratch` has a row of zeros for
    each class, and `SCRATCH_ROWS` more. Returns the expected log likelihood plus the entropy.
    """
    n_sites, (n_classes, width) = len(neighbours), log_mixes.shape
    logits, pulls, energy = n_classes, n_classes + 1, 0.0
    for start in range(0, n_sites, _BATCH):
        product = 1.0
        # Every second site first, so that an update need not wait for the one before it.
        for parity in range(2):
            for site in range(start + parity, min(start + _BATCH, n_sites), 2):
                begin, end, peaks = counts.starts[site], counts.starts[site + 1], spread(-1e30)
                for first in range(0, width, WIDTH):
                    pull = spread(beta) * around(neighbours, chances, site, first)
                    logit = load(barred, parents[site], first)
                    for entry in range(begin, end):
                        log_mix = load(log_mixes, counts.labels[entry], first)
                        logit = logit + spread(counts.weights[entry]) * log_mix
                    store(scratch, pulls, first, pull)
                    store(scratch, logits, first, logit + pull)
                    peaks = larger(peaks, logit + pull)
                peak, sums, pulled = largest(peaks), spread(0), spread(0)
                for first in range(0, width, WIDTH):
                    odds = exp(load(scratch, logits, first) - spread(peak))
                    store(scratch, logits, first, odds)
                    sums, pulled = sums + odds, pulled + odds * load(scratch, pulls, first)
                scale = 1 / total(sums)
                for first in range(0, width, WIDTH):
                    chance = load(scratch, logits, first) * spread(scale)
                    store(chances, site, first, chance)
                    for entry in range(begin, end):
                        label, weight = counts.labels[entry], spread(counts.weights[entry])
                        store(scratch, label, first, load(scratch, label, first) + weight * chance)
                energy += peak - total(pulled) * scale
                product *= scale
                if product < 1e-200:  # one logarithm serves many sites
                    energy, product = energy - math.log(product), 1.0
        energy -= math.log(product)
        for label in range(n_classes):
            for niche in range(width):
                totals[label, niche] += scratch[label, niche]
                scratch[label, niche] = 0
    return energy
