"""Timing for the benchmarks. Compare figures only within one run."""

import time
from collections.abc import Callable


def seconds(work: Callable[[], object], *, repeats: int = 5, least: float = 0.05) -> float:
    """The CPU time of one call: the best of some batches that each last `least` seconds."""
    work()  # compiles, and warms the caches
    best = float("inf")
    for _ in range(repeats):
        began, calls = time.process_time(), 0
        while (spent := time.process_time() - began) < least or not calls:
            work()
            calls += 1
        best = min(best, spent / calls)
    return best
