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
from iteration import iteration_seconds, warm_chain
from terrazzo.potts.binning import prepare
from terrazzo.potts.job import Sampler
from terrazzo.potts.settings import Settings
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


def many_classes():
    for classes in 32, 64:
        cells, options = (
            tz.potts.simulate(classes=classes).cells,
            {"lattice": (50, 50), "chains": 1},
        )
        bare = 1500 * iteration_seconds(warm_chain(cells, 50, "default"), 50)
        tracemalloc.start()
        tz.potts.fit(cells, iterations=1500, progress=False, **options)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        settings = Settings(iterations=1500, **options)
        began, sampler = time.process_time(), Sampler(prepare(cells, settings), settings, 1)
        while not sampler.finished:
            sampler.step()
        added = (time.process_time() - began) / bare - 1
        print(f"{classes} classes: tuning and the start add {added:.0%} to 1,500; {peak:.0f} MB")


def demo():
    for seed in range(3):
        with tempfile.TemporaryDirectory() as out:
            command = "-m", "terrazzo", "demo", "--out", out, "--seed", str(seed)
            before = os.times()
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            spent = sum(np.subtract(os.times(), before)[2:4])
            print(f"The demo: {spent:.0f} CPU s. {tz.load(f'{out}/result.nc').attrs['verdict']}")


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
    many_classes()
    demo()
    teamwork()
    memory()
    compilation()
