"""How the scan's time grows with the image. `--full` also times a whole scan at 512 x 512."""

import sys
import time
from functools import partial

import numpy as np

from terrazzo import scan
from terrazzo.scan.layout import Layout, grid_layout
from terrazzo.scan.likelihood import Likelihood
from terrazzo.scan.nulls import block_length, replicate, textbook_null
from terrazzo.scan.search import Searcher
from terrazzo.scan.settings import Settings
from timing import seconds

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
    for noise in ("poisson", "correlated"):
        counts = scan.simulate(side=512, noise=noise, inside=40).counts
        wall, cpu = time.perf_counter(), time.process_time()
        result = scan.image(counts, threads=2, progress=False)
        print(
            f"512 x 512, 999 replicates, {result.attrs['null']} null, two threads: "
            f"{time.perf_counter() - wall:.1f} s, or {time.process_time() - cpu:.1f} s of CPU."
        )


if __name__ == "__main__":
    met = kernels()
    if "--full" in sys.argv:
        whole_scans()
    sys.exit(0 if met else "The scan is slower than it should be.")
