"""Time niches on the colon cohort and on large simulated ones, and print Markdown tables.

    python benchmarks/niches.py [--quick] [--data FOLDER]

Times are wall time on every core, so they need an idle machine.
"""

import sys
from functools import partial
from pathlib import Path

import pandas as pd

import terrazzo as tz
from timing import in_own_process, peak_megabytes, timed

sys.path.append(str(Path(__file__).resolve().parents[1] / "validation"))
from k_means import k_means
from tables import options, show

fit = partial(tz.niches.fit, progress=False)
IMAGE_CELLS = 20_000


def warm_up():
    fit(tz.niches.simulate(images=1).cells)


def beside_k_means(colon):
    warm_up()
    peer = timed(partial(k_means, colon, 8, 20))[1:]
    rows = [["k-means with ten starts, on 20 nearest cells", 8, *peer, 1.0]]
    for title, k in ("Terrazzo, K given", 8), ("Terrazzo, K chosen", None):
        found, wall, cpu = timed(partial(fit, colon, k=k))
        rows.append([title, found.sizes["niche"], wall, cpu, wall / peer[0]])
    table = pd.DataFrame(rows, columns=["Program", "K", "Seconds", "CPU s", "Over k-means"])
    show("The colon cohort", f"{len(colon):,} cells.", table.round(1).astype(str))


def cost_of(count, one_image):
    warm_up()
    images = 1 if one_image else count // IMAGE_CELLS
    part = tz.niches.simulate(k=8, images=5, cells=IMAGE_CELLS, classes=16).cells
    place = pd.factorize(part["image"])[0]
    side, copies = part["x"].max() + 10, []
    for copy in range(count // len(part)):
        tile = 5 * copy + place
        moved = {"x": part["x"] + tile % 25 * side, "y": part["y"] + tile // 25 * side}
        named = {} if one_image else {"image": pd.Series(tile).map("image {}".format)}
        copies.append(part[["cell_class"]].assign(**moved, **named))
    cells = pd.concat(copies, ignore_index=True)
    del copies
    wall = timed(partial(fit, cells, k=8))[1]
    return [
        f"{count:,}",
        images,
        f"{wall:.0f}",
        f"{wall / count * 1e6:.0f}",
        round(peak_megabytes()),
    ]


def growth(cases):
    rows = [in_own_process(cost_of, *case) for case in cases]
    text = (
        "Simulated tissue of 16 classes, at K = 8. Memory is the whole process's, with the table."
    )
    heads = ["Cells", "Images", "Seconds", "µs a cell", "Peak MB"]
    show("Time and memory by cells", text, rows, heads=heads)


def main():
    given = options(__doc__)
    cases = [(10**5, False), (10**6, False), (10**7, False), (10**7, True)]
    growth(cases[:1] if given.quick else cases)  # first, since a child inherits the peak so far
    if given.data.is_dir():
        colon = tz.read_cells(given.data / "cohorts/colon/cells.csv.gz")
        beside_k_means(colon[: 20_000 if given.quick else None])


if __name__ == "__main__":
    main()
