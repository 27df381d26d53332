"""How well two clusterings agree."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from terrazzo.errors import InputError
from terrazzo_kernels.arrays import Doubles, Integers

_COMPARED_DRAWS = 5  # of each chain


def adjusted_rand_index(first: ArrayLike, second: ArrayLike) -> float:
    """Hubert and Arabie's index: 1 for the same clustering, and about 0 for unrelated ones.

    Args:
        first, second: A label for each gene. Two Series are matched by their index, and anything
            else by position.
    """
    if isinstance(first, pd.Series) and isinstance(second, pd.Series):
        if set(first.index) != set(second.index):
            raise InputError("The two clusterings must label the same genes.")
        second = second.reindex(first.index)
    one, other = (pd.factorize(np.asarray(labels))[0] for labels in (first, second))
    if len(one) != len(other) or not len(one) or min(one.min(), other.min()) < 0:
        raise InputError("The two clusterings must each have one label for every gene.")
    return _index(one, other)


def _pairs(labels: Integers) -> int:
    sizes = np.unique(labels, return_counts=True)[1]
    return int((sizes * (sizes - 1)).sum()) // 2


def _index(one: Integers, other: Integers) -> float:
    both, first, second = _pairs(one * len(one) + other), _pairs(one), _pairs(other)
    if first == second == both:
        return 1.0
    chance = first * second / (len(one) * (len(one) - 1) / 2)
    return (both - chance) / ((first + second) / 2 - chance)


def chain_agreement(draws: NDArray[np.int16]) -> Doubles:
    """The mean index between far-apart (chain, draw, gene) labels, for each pair of chains."""
    chains, length = draws.shape[:2]
    picked = np.unique(np.linspace(0, length - 1, _COMPARED_DRAWS).astype(int))
    sample = [(chain, row) for chain in range(chains) for row in draws[chain, picked].astype(int)]
    totals, counts = np.zeros((2, chains, chains))
    for (chain, one), (other_chain, other) in combinations(sample, 2):
        totals[chain, other_chain] += _index(one, other)
        counts[chain, other_chain] += 1
    compared = counts + counts.T
    agreement: Doubles = (totals + totals.T) / np.where(compared, compared, np.nan)
    return agreement
