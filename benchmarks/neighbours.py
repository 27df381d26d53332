"""Time neighbours beside squidpy and on large images, and print Markdown tables.

    python benchmarks/neighbours.py [--quick] [--data FOLDER]

Times are CPU time. The parts beside squidpy need it installed, and the colon cohort; they also
check that both count the same pairs. With --quick, squidpy gets every tenth image.
"""

import importlib.util
import io
import sys
import time
import warnings
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import terrazzo as tz
from timing import in_own_process, peak_megabytes, seconds

sys.path.append(str(Path(__file__).resolve().parents[1] / "validation"))
from tables import options, show

measure = partial(tz.neighbours.measure, threads=1, progress=False)


def once(work):
    began = time.process_time()
    return work(), time.process_time() - began


def annotated(cells):
    from anndata import AnnData

    obs = cells[["cell_class"]].astype("category").set_axis(cells.index.astype(str))
    return AnnData(obs=obs, obsm={"spatial": cells[["x", "y"]].to_numpy(float)})


def squidpy_counts(image, radius):
    import squidpy as sq

    with redirect_stdout(io.StringIO()):  # its log
        sq.gr.spatial_neighbors(image, coord_type="generic", radius=radius)
    found = sq.gr.nhood_enrichment(image, "cell_class", copy=True, show_progress_bar=False, seed=0)
    names = image.obs["cell_class"].cat.categories
    return pd.DataFrame(found.counts, names, names).stack()


def beside_nhood_enrichment(colon, step):
    radius = measure(colon).attrs["radius"]
    # Terrazzo counts a cell that is listed twice once, and squidpy twice.
    named = colon.drop_duplicates(["image", "x", "y", "cell_class"]).groupby("image")
    images = {name: annotated(cells) for name, cells in list(named)[::step]}
    squidpy_counts(next(iter(images.values())), radius)
    theirs, spent = once(lambda: {name: squidpy_counts(images[name], radius) for name in images})
    ours = tz.neighbours.summary(measure(colon, radius=[radius]))
    ours, theirs = ours.set_index(["image", "class_a", "class_b"])["observed"], pd.concat(theirs)
    spent *= len(named) / len(images)
    rows = [["squidpy: `spatial_neighbors` and `nhood_enrichment`", spent, 1]]
    for title, given in ("the same radius", [radius]), ("the default eight radii", None):
        own = seconds(partial(measure, colon, radius=given), repeats=1 if step > 1 else 3)
        rows.append([f"Terrazzo, at {title}", own, round(spent / own)])
    text = (
        f"{len(named)} images at {radius:.1f} px; squidpy's time is scaled from {len(images)}. "
        f"Of {len(theirs):,} counts of pairs, {(ours[theirs.index] != theirs).sum():,} differ."
    )
    show("The colon cohort", text, rows, heads=["Program", "CPU s", "Times as fast"])


def side_by_side(colon, count):
    """One large image, of the colon's in rows of twelve."""
    place = pd.factorize(colon["image"])[0]
    moved = {"x": place % 12 * colon["x"].max(), "y": place // 12 * colon["y"].max()}
    cells = colon[["x", "y"]] + pd.DataFrame(moved, colon.index)
    return cells.assign(cell_class=colon["cell_class"]).iloc[:count]


def beside_co_occurrence(cells):
    import squidpy as sq

    radii = measure(cells)["radius"].values
    theirs = partial(sq.gr.co_occurrence, cluster_key="cell_class", interval=[0, *radii], copy=True)
    theirs(annotated(cells.iloc[:500]))
    spent, own = once(partial(theirs, annotated(cells)))[1], seconds(partial(measure, cells))
    rows = [["squidpy: `co_occurrence`", spent, 1], ["Terrazzo", own, round(spent / own)]]
    text = f"{len(cells):,} cells of the colon, side by side, at the same {radii.size} distances."
    show("One large image", text, rows, heads=["Program", "CPU s", "Times as fast"])


def scattered(count):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 10 * np.sqrt(count), (2, count))
    names = np.array([f"class {number}" for number in range(16)], object)
    weights = 1 / np.arange(1, 17)
    classes = rng.choice(names, count, p=weights / weights.sum())
    return pd.DataFrame({"x": x, "y": y, "cell_class": classes})


def cost_of(count):
    measure(scattered(1000))
    before, cells = peak_megabytes(), scattered(count)
    spent = once(partial(measure, cells))[1]
    beyond = peak_megabytes() - before - cells.memory_usage().sum() / 1e6
    return [f"{count:,}", spent, spent / count * 1e6, round(beyond)]


def growth(counts):
    rows = [in_own_process(cost_of, count) for count in counts]
    text = "One image of 16 classes, with every default. Memory is the peak beyond the table."
    show("Time and memory by cells", text, rows, heads=["Cells", "CPU s", "µs a cell", "MB"])


def main():
    given = options(__doc__)
    # First, since a child process inherits the peak of memory so far.
    growth([10**5, 10**6] if given.quick else [10**5, 10**6, 10**7])
    if importlib.util.find_spec("squidpy") and given.data.is_dir():
        warnings.simplefilter("ignore")  # squidpy divides by zero for rare classes
        colon = pd.read_csv(given.data / "cohorts/colon/cells.csv.gz")
        beside_nhood_enrichment(colon, 10 if given.quick else 1)
        beside_co_occurrence(side_by_side(colon, 50_000 if given.quick else 100_000))


if __name__ == "__main__":
    main()
