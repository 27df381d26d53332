"""The chains' history in bounded memory, and diagnostics of their draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from terrazzo_kernels.arrays import Doubles, Integers

MIN_DRAWS = 8  # rank diagnostics split each chain in two


class Thinned:
    """Evenly spaced (chain, iteration, ...) records. Iterations count from 1.

    The spacing doubles as a run grows. It depends on the length of the run alone, so the records
    are the same however the run was cut into batches.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._batches: list[tuple[Integers, NDArray[Any]]] = []

    def stride(self, iteration: int) -> int:
        """The spacing of the records when a run has reached an iteration."""
        return 1 << ((max(iteration, 1) - 1) // self._capacity).bit_length()

    def next_due(self, iteration: int) -> int:
        """No iteration between this one and the one returned will be kept."""
        stride = self.stride(iteration + 1)
        return (iteration // stride + 1) * stride

    def add(self, last: int, records: NDArray[Any]) -> None:
        """Take the records of consecutive iterations that end at `last`."""
        iterations = np.arange(last - records.shape[1], last) + 1
        due = iterations % self.stride(last) == 0
        self._batches.append((iterations[due], records[:, due]))

    def between(self, after: int, last: int) -> tuple[Integers, NDArray[Any]]:
        """Return the iterations and records since `after`, and forget the earlier ones."""
        iterations = np.concatenate([batch[0] for batch in self._batches])
        records = np.concatenate([batch[1] for batch in self._batches], axis=1)
        kept = (iterations > after) & (iterations % self.stride(last) == 0)
        self._batches = [(iterations[kept], records[:, kept])]
        return iterations[kept], records[:, kept]


def diagnose(draws: Doubles) -> tuple[float, float]:
    """Return the rank-normalised R-hat and bulk ESS of (chain, draw) values."""
    from arviz_stats.base import array_stats

    if draws.shape[1] < MIN_DRAWS or np.ptp(draws) == 0:
        return np.nan, np.nan
    # R-hat needs two chains. A lone chain's halves stand in for them.
    compared = draws if len(draws) > 1 else draws[0, : draws.size // 2 * 2].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ess = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk")
        r_hat = array_stats.rhat(compared, chain_axis=0, draw_axis=1, method="rank")
    return float(r_hat), float(ess)
