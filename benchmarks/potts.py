"""Speed and memory of the Potts fit. Run it with nothing else on the machine."""

import inspect
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import terrazzo as tz
from terrazzo.potts.chain import Chain
from terrazzo.potts.settings import Settings
from terrazzo.potts.tissue import prepare
from terrazzo_kernels.potts.layout import make_layout
from timing import seconds
from yardsticks import bare_sweep_seconds, paper_iteration_seconds

LUNG = Path(__file__).resolve().parents[2] / "shared/data/cells/nlst_lung.txt"
MODELS = "published", "default"


def warm_chain(cells, side, model):
    """A chain that is past the special plans of its first iterations, and tuned."""
    defaults = inspect.signature(tz.potts.start).parameters
    options = {name: defaults[name].default for name in Settings.__dataclass_fields__}
    settings = Settings(**options | {"model": model, "lattice": (side, side)})
    tissue = prepare(cells, settings)
    chain = Chain(tissue, make_layout(tissue.present), settings, np.random.default_rng(0))
    for count in (5, 5, 10, 19, 40, 70):
        chain.advance(count)
        chain.checkpoint()
    return chain


def iteration_seconds(chain, side):
    batch = max(2, 250_000 // side**2)
    return seconds(lambda: chain.advance(batch), repeats=9) / batch


def iterations(bare):
    print("| Sites | Q | Model | µs | Bare sweeps | ns a site | The authors' program, µs |")
    print("|---|---|---|---|---|---|---|")
    sizes = [(side, 3) for side in (20, 50, 100, 200, 500)] + [(50, q) for q in (2, 4, 7, 12, 32)]
    for side, classes in sizes:
        cells = tz.potts.simulate(classes=classes, lattice=(side, side)).cells
        for model in MODELS:
            cost = iteration_seconds(warm_chain(cells, side, model), side)
            # The paper's regression of the seconds for 10,000 iterations, within its range.
            theirs = (-640.6 + 0.0004459 * side**4 + 231.7 * classes) * 100
            paper = f"{theirs:,.0f}" if side <= 50 and classes <= 4 and model == "published" else ""
            figures = f"{cost * 1e6:,.0f} | {cost / bare:,.1f} | {cost / side**2 * 1e9:.0f}"
            print(f"| {side} × {side} | {classes} | {model} | {figures} | {paper} |", flush=True)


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
    print(f"An iteration as published: {paper * 1e3:.0f} ms, or {paper / bare:,.0f} bare sweeps.\n")
    iterations(bare)
    if LUNG.exists():
        convergence(bare)
    teamwork()
    memory()
    compilation()
