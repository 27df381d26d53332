"""A chain's history in bounded memory, and diagnostics of its draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from terrazzo_kernels.arrays import Doubles, Integers

MIN_DRAWS = 8  # rank diagnostics split each chain in two


class Thinned:
    """Evenly spaced records. When there are too many, every other one is dropped."""

    def __init__(self, capacity: int) -> None:
        self.stride = 1
        self._capacity = capacity
        self._records: dict[int, NDArray[Any]] = {}

    def add(self, iteration: int, record: NDArray[Any]) -> None:
        """Keep a copy of the record, if its iteration is due."""
        if iteration % self.stride == 0:
            self._records[iteration] = record.copy()
        if len(self._records) > self._capacity:
            self.stride *= 2
            self._records = {
                at: kept for at, kept in self._records.items() if at % self.stride == 0
            }

    def drop_through(self, iteration: int) -> None:
        """Forget the records up to and including an iteration."""
        self._records = {at: kept for at, kept in self._records.items() if at > iteration}

    @property
    def iterations(self) -> Integers:
        return np.fromiter(self._records, np.int64)

    def stack(self) -> NDArray[Any]:
        return np.array(list(self._records.values()))


def diagnose(draws: Doubles) -> tuple[float, float]:
    """Return the rank-normalised R-hat and bulk ESS of (chain, draw) values."""
    from arviz_stats.base import array_stats

    if draws.shape[1] < MIN_DRAWS or np.ptp(draws) == 0:
        return np.nan, np.nan
    ess = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk")
    # R-hat needs two chains. A lone chain's halves stand in for them.
    compared = draws if len(draws) > 1 else draws[0, : draws.size // 2 * 2].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = array_stats.rhat(compared, chain_axis=0, draw_axis=1, method="rank")
    return float(r_hat), float(ess)
