"""The log-likelihood ratio of a zone, from its totals."""

import math
from typing import NamedTuple

from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.compiler import kernel, routine

POISSON, BINOMIAL, BELL, GAUSSIAN = range(4)
_ROUNDING = 1e-11


class Rule(NamedTuple):
    """How zones are scored. The Bell score needs every site to have size 1."""

    score: int
    sign: float  # 1 for high zones, −1 for low ones
    size: float  # of the whole map
    cap: float  # the largest size of a zone
    penalty: float  # for each edge on a zone's boundary


@routine
def lambert(x: float) -> float:
    """Solve w exp(w) = x for x ≥ 0, by Halley's method."""
    w = math.log1p(x)
    w *= 1 - math.log1p(w) / (2 + w)
    for _ in range(2):
        miss = w - x * math.exp(-w)
        w -= miss / (w + 1 - (w + 2) * miss / (2 * w + 2))
    return w


@routine
def _entropy(count: float, expected: float) -> float:
    return count * math.log(count / expected) if count > 0 and expected > 0 else 0.0


@routine
def _bell(count: float, sites: float) -> float:
    if count <= 0:
        return -sites
    w = lambert(count / sites)
    return count * math.log(w) - sites * math.exp(w)


@routine
def llr(rule: Rule, total: float, count: float, size: float) -> float:
    """Score a zone. It is 0 unless the zone departs from the rest in the rule's direction."""
    expected, rest = total * size / rule.size, rule.size - size
    excess = rule.sign * (count - expected)
    if excess <= _ROUNDING * abs(expected) or rest <= _ROUNDING * rule.size:
        return 0.0
    if rule.score == GAUSSIAN:
        return excess * excess * rule.size / (2 * size * rest)
    if rule.score == BELL:
        return _bell(count, size) + _bell(total - count, rest) - _bell(total, rule.size)
    ratio = _entropy(count, expected) + _entropy(total - count, total - expected)
    if rule.score == BINOMIAL:
        ratio += _entropy(size - count, size - expected)
        ratio += _entropy(rest - total + count, rest - total + expected)
    return ratio


@routine
def unit_variance(rule: Rule, total: float) -> float:
    """The variance of a site of size 1. For the Bell score it is Poisson's, a lower bound."""
    if rule.score == GAUSSIAN:
        return 1.0
    rate = total / rule.size
    return rate * (1 - rate) if rule.score == BINOMIAL else rate


@routine
def may_pass(
    rule: Rule, rate: float, variance: float, count: float, size: float, bar: float
) -> bool:
    """Rule out most zones without a logarithm: no ratio exceeds its zone's chi-square."""
    excess = rule.sign * (count - rate * size)
    return excess * abs(excess) * rule.size > bar * variance * size * (rule.size - size)


@routine
def total_of(values: Doubles) -> float:
    total = 0.0
    for site in range(values.size):
        total += values[site]
    return total


@kernel
def zone_llr(rule: Rule, total: float, count: float, size: float) -> float:
    return llr(rule, total, count, size)
