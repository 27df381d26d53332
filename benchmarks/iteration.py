"""What an iteration of the Potts fit costs, by lattice and classes. Run it on an idle machine."""

import sys
from pathlib import Path

import terrazzo as tz
from terrazzo.potts.binning import prepare
from terrazzo.potts.job import Sampler
from terrazzo.potts.settings import Settings
from timing import seconds
from yardsticks import bare_sweep_seconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "validation"))
from tables import options, show

SIZES = [(side, 3) for side in (20, 50, 100, 200, 500)] + [(50, q) for q in (2, 4, 8, 16, 32, 64)]


def warm_chain(cells, side, model):
    """A chain that is past the special plans of its first iterations, and tuned."""
    settings = Settings(model=model, lattice=(side, side), chains=1, iterations=150)
    sampler = Sampler(prepare(cells, settings), settings, 1)
    while not sampler.finished:
        sampler.step()
    return sampler._chains[0]


def iteration_seconds(chain, side):
    batch = max(2, 250_000 // side**2)
    return seconds(lambda: chain.advance(batch), repeats=9) / batch


def rows(sizes, bare):
    for side, classes in sizes:
        cells = tz.potts.simulate(classes=classes, lattice=(side, side)).cells
        for model in "published", "default":
            cost = iteration_seconds(warm_chain(cells, side, model), side)
            # The paper's regression of the seconds for 10,000 iterations, within its range.
            theirs = (-640.6 + 0.0004459 * side**4 + 231.7 * classes) * 100
            comparable = side <= 50 and classes <= 4 and model == "published"
            yield {
                "Sites": f"{side} × {side}",
                "Q": classes,
                "Model": model,
                "µs": f"{cost * 1e6:,.0f}",
                "Bare sweeps": f"{cost / bare:,.1f}",
                "ns a site": f"{cost / side**2 * 1e9:.0f}",
                "The authors' program, µs": f"{theirs:,.0f}" if comparable else "",
            }


if __name__ == "__main__":
    sizes, bare = SIZES[:1] if options(__doc__).quick else SIZES, bare_sweep_seconds()
    show(
        "Run time by lattice and classes",
        "One iteration of one chain visits every site. It updates θ once in the published model. "
        "In the default it moves two lattices: that of the flags once, and that of θ twice. "
        f"A [bare sweep](performance.md) took {bare * 1e6:.1f} µs in "
        "this run. The last column is the paper's regression of its program's time, on its "
        "hardware.",
        list(rows(sizes, bare)),
    )
