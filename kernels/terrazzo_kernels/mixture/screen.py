"""Bound a gene's chance of leaving its cluster, at a tenth of the cost of its exact weights.

Most genes stay, and a draw that falls within the bound needs nothing more. Take a cluster whose
variance is ρ times that of the gene's own, and let a = σ² / (σ² + error) in the gene's own. Each
condition's variance is then 1 + a (ρ − 1) times as large. That is at most max(ρ, 1), and its
logarithm is at least a log ρ.
"""

import math

from terrazzo_kernels.arrays import Doubles, Singles
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.lanes import WIDTH, exp, load, spread, total, where_above

# A screen's first rows. The profiles follow, and each column is a candidate or a cluster.
PRIOR, PRECISION, LOG_VARIANCE, PROFILES = range(4)
_NARROWEST = 1e-4  # a variance for which single precision is enough
_MARGIN = 1.01  # for its rounding
_CERTAIN = 60.0  # a log odds


@routine
def copy_column(table: Doubles, variance: float, screen: Singles, column: int) -> None:
    screen[PRECISION, column], screen[LOG_VARIANCE, column] = 1 / variance, math.log(variance)
    for condition in range(table.shape[0]):
        screen[PROFILES + condition, column] = table[condition, column]


@routine
def least_chance_of_staying(
    means: Doubles,
    errors: Doubles,
    screen: Singles,
    count: int,
    own: int,
    log_prior: float,
    power: float,
    points: Singles,
) -> float:
    """`log_prior` is that of the `own` column without the gene. `points` is scratch space."""
    width, shares, misfit = 1.0 / screen[PRECISION, own], 0.0, 0.0
    if width < _NARROWEST:
        return 0.0
    for condition in range(means.size):
        weight = 1.0 / (width + errors[condition])
        points[0, condition], points[1, condition] = means[condition], weight
        shares += width * weight
        misfit += weight * (means[condition] - screen[PROFILES + condition, own]) ** 2
    level = spread((misfit + shares * screen[LOG_VARIANCE, own]) / 2 - log_prior)
    kept, screen[PRIOR, own] = screen[PRIOR, own], -math.inf
    odds, one, most = spread(0), spread(1), spread(_CERTAIN)
    for first in range(0, count, 2 * WIDTH):
        # Two sums at once, so that neither waits for its own last step.
        left, right = spread(0), spread(0)
        for condition in range(means.size):
            mean, weights = spread(points[0, condition]), spread(points[1, condition])
            gaps = load(screen, PROFILES + condition, first) - mean
            left = left + weights * (gaps * gaps)
            gaps = load(screen, PROFILES + condition, first + WIDTH) - mean
            right = right + weights * (gaps * gaps)
        for start, squares in ((first, left), (first + WIDTH, right)):
            ratios = load(screen, PRECISION, start) * spread(width)
            deviance = squares * where_above(ratios, one, one, ratios)
            deviance = deviance + spread(shares) * load(screen, LOG_VARIANCE, start)
            logs = spread(power) * (level + load(screen, PRIOR, start) - spread(0.5) * deviance)
            odds = odds + exp(where_above(logs, most, most, logs))
    screen[PRIOR, own] = kept
    return 1.0 / (1.0 + _MARGIN * total(odds))
