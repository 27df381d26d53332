"""Timing for the benchmarks. Compare figures only within one run."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor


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


def in_own_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def timed(work):
    """Return the answer, the wall seconds and the CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
