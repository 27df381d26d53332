"""Speed and memory of the Potts fit. Run it with nothing else on the machine."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import terrazzo as tz
from iteration import warm_chain
from yardsticks import bare_sweep_seconds, paper_iteration_seconds

LUNG = Path(__file__).resolve().parents[2] / "shared/data/cells/nlst_lung.txt"


def convergence(bare):
    cells = tz.read_cells(LUNG)
    for seed in range(5):
        wall, cpu = time.perf_counter(), time.process_time()
        result = tz.potts.fit(cells, lattice=(50, 50), seed=seed, progress=False)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        ess = tz.potts.summary(result)["ess"].min()
        cost = f"{cpu / ess / bare:,.0f} bare sweeps an effective sample"
        print(f"Lung, seed {seed}: {wall:.1f} s; {cost}. {result.attrs['verdict']}")


def teamwork():
    chain, best = warm_chain(tz.potts.simulate(lattice=(500, 500)).cells, 500, "default"), {}
    for threads in (1, 2) * 5:
        began = time.perf_counter()
        chain.advance(10, threads)
        best[threads] = min(best.get(threads, np.inf), time.perf_counter() - began)
    print(f"One chain at 500 × 500: two threads are {best[1] / best[2]:.2f} times as fast as one.")


def memory():
    cells = tz.potts.simulate(lattice=(100, 100)).cells
    for count in (1000, 10_000, 30_000):
        tracemalloc.start()
        tz.potts.fit(cells, iterations=count, chains=1, progress=False)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        print(f"Peak memory of {count:,} iterations at 100 × 100: {peak:.1f} MB")
        tracemalloc.stop()


def compilation():
    script = "import terrazzo as tz; tz.potts.fit(tz.examples.cervix_biopsy(), iterations=1)"
    with tempfile.TemporaryDirectory() as cache:
        for state in "an empty", "a full":
            began = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", script], env=environment, check=True)
            print(f"To a first draw with {state} cache: {time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    simulation = tz.potts.simulate()
    tz.potts.summary(tz.potts.fit(simulation.cells, iterations=50, progress=False))
    bare, paper = bare_sweep_seconds(), paper_iteration_seconds(simulation)
    print(f"A bare sweep: {bare * 1e6:.1f} µs.")
    print(f"An iteration as published: {paper * 1e3:.0f} ms, or {paper / bare:,.0f} bare sweeps.")
    if LUNG.exists():
        convergence(bare)
    teamwork()
    memory()
    compilation()
