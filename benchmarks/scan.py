"""How the scan's time grows with the image. `--full` also times whole scans at 512 x 512."""

import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from terrazzo import scan
from terrazzo.scan.layout import Layout, grid_layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.nulls import block_length, replicate, textbook_null
from terrazzo.scan.search import Searcher
from terrazzo.scan.settings import Settings
from timing import peak_megabytes, seconds, timed

SLAB = Path(__file__).resolve().parents[2] / "shared/data/ct/lidc_0002_slab.npz"
SIDES = 64, 128, 256, 512
MOST_GROWTH, LEAST_GAIN = 2.0, 4.0


def kernels() -> bool:
    print("| Image | Grid search (ms) | General search (ms) | Gain | Replicate (ns a pixel) |")
    print("|---|--:|--:|--:|--:|")
    costs, gains = [], []
    for side in SIDES:
        grid, count = grid_layout(np.ones((side, side), bool)), block_length(side * side)
        maps = np.random.default_rng(0).poisson(10, (count, grid.count)).astype(float)
        data = Likelihood("poisson", maps[0], np.ones(grid.count))
        fast, general = (
            Searcher(layout, data, Settings()) for layout in (grid, Layout(grid.count, grid.edges))
        )
        quick, slow = (seconds(partial(each.scores, maps), repeats=3) for each in (fast, general))
        whole = partial(replicate, fast, textbook_null("poisson", data), [0], count)
        costs.append(1e9 * seconds(whole, repeats=3) / maps.size)
        gains.append(slow / quick)
        times = f"{1e3 * quick / count:.2f} | {1e3 * slow / count:.2f}"
        print(f"| {side} x {side} | {times} | {gains[-1]:.1f} | {costs[-1]:.0f} |")
    growth = costs[-1] / costs[0]
    print(f"\nA pixel costs {growth:.2f} times as much in the largest image as in the smallest.")
    return growth <= MOST_GROWTH and min(gains) >= LEAST_GAIN


def whole_scans() -> None:
    for inside, noise in product((40, 10), ("poisson", "correlated")):
        counts = scan.simulate(side=512, noise=noise, inside=inside).counts
        scan.image(counts[:64, :64], replicates=1, progress=False)  # loads the kernels
        wall, cpu = time.perf_counter(), time.process_time()
        result = scan.image(counts, threads=2, progress=False)
        print(
            f"512 x 512, {'a' if inside > 10 else 'no'} cluster, {result.sizes['replicate']} "
            f"of 999 replicates, {result.attrs['null']} null, two threads: "
            f"{time.perf_counter() - wall:.1f} s, or {time.process_time() - cpu:.1f} s of CPU."
        )


def whole_series() -> None:
    """A real slab, folded back and forth to 300 slices."""
    slab = np.load(SLAB)
    hu = np.pad(slab["hu"], ((0, 292), (0, 0), (0, 0)), "reflect")
    sizes = {"pixel_size": float(slab["pixel_mm"]), "slice_spacing": np.diff(slab["z_mm"])[0]}
    _, wall, _ = timed(partial(scan.nodules, hu, progress=False, **sizes))
    print(f"Nodules in 300 slices of 512 x 512: {wall:.0f} s and {peak_megabytes() / 1e3:.1f} GB.")


if __name__ == "__main__":
    met = kernels()
    if "--full" in sys.argv:
        whole_scans()
        if SLAB.is_file():
            whole_series()
    sys.exit(0 if met else "The scan is slower than it should be.")
