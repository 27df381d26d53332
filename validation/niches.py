"""Print docs/validation/niches.md. `--quick` takes a few seconds, and its figures are rough.

The sections on real tissue need `--data`.
"""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import tables
import terrazzo as tz
from k_means import k_means

TISSUES = {"prefrontal_cortex": "Prefrontal cortex", "spleen": "Spleen"}
COHORTS = {
    "Breast, 16 classes": ("breast", "cell_type_fine"),
    "Breast, 4 classes": ("breast", "cell_type"),
    "Colon": ("colon", "cell_class"),
    "Pancreas": ("pancreas", "cell_class"),
    "Lung": ("lung", "cell_type_fine"),
}
SCENARIOS = {
    "Default": {},
    "Faint": {"contrast": 0.35},
    "Strong": {"contrast": 0.8},
    "Narrow": {"width": 12},
}
show = partial(tables.show, level=2)
fit = partial(tz.niches.fit, progress=False)


def against_drawn(cells, niches):
    drawn = cells["truth_region"].notna().to_numpy()
    return adjusted_rand_score(cells["truth_region"][drawn], np.asarray(niches)[drawn])


def spread(values):
    return f"{np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def drawn_regions(data, seeds):
    recorded = pd.read_csv(Path(__file__).with_name("niches_squidpy.csv"))
    columns = {}
    for tissue, count in seeds.items():
        cells = pd.read_csv(data / f"regions/{tissue}.csv.gz")
        k = cells["truth_region"].nunique()
        given, chosen = ([fit(cells, k=own, seed=s) for s in range(count)] for own in (k, None))
        means = {near: against_drawn(cells, k_means(cells, k, near)) for near in (10, 20, 50)}
        peer = recorded[recorded["tissue"] == tissue]
        columns[TISSUES[tissue]] = {
            "Terrazzo, K given": spread([against_drawn(cells, f["cell_niche"]) for f in given]),
            "Terrazzo, K chosen": spread([against_drawn(cells, f["cell_niche"]) for f in chosen]),
            "The K chosen": ", ".join(str(found.sizes["niche"]) for found in chosen),
            "k-means": f"{max(means.values()):.3f} ({max(means, key=means.get)} nearest)",
            "squidpy": f"{peer['ari'].max():.3f} (settings tried: {len(peer)})",
        }
    show(
        "Drawn regions",
        "The adjusted Rand index (ARI) against four regions that each study's authors drew, with "
        "all images together: the mean and range over seeds. k-means is told K, and has the best "
        f"of 10, 20 and 50 nearest cells. squidpy {recorded['version'][0]} has the best setting "
        "of `calculate_niche`'s neighbourhood flavour, as `validation/niches_squidpy.py` recorded "
        "it. Both tissues were in view when the rules for K and for unlike tissue were set.",
        pd.DataFrame(columns).rename_axis("Method").reset_index(),
    )


def new_images(data):
    cells = pd.read_csv(data / "regions/prefrontal_cortex.csv.gz")
    together, rows = fit(cells, k=4)["cell_niche"].values, []
    for name, image in cells.groupby("image"):
        assigned = tz.niches.assign(fit(cells.drop(image.index), k=4), image, progress=False)
        full = against_drawn(image, together[image.index])
        apart = against_drawn(image, assigned["cell_niche"])
        rows.append([name, full, apart, full - apart])
    text = "The ARI of a cortex image when all three are fitted, and when the other two label it."
    show("New images", text, rows, heads=["Image", "Fitted", "Assigned", "Loss"])


@cache
def cohort(data, name):
    folder, classes = COHORTS[name]
    cells = tz.read_cells(data / f"cohorts/{folder}/cells.csv.gz", cell_class=classes)
    return cells, fit(cells, k=8)


def repeatability(data):
    rows, (cos, sin) = [], (np.cos(np.pi / 6), np.sin(np.pi / 6))
    for name in COHORTS:
        cells, found = cohort(data, name)
        order = np.random.default_rng(0).permutation(len(cells))
        again = fit(cells.iloc[order], k=8, seed=1)
        x, y = cells["x"], cells["y"]
        turned = fit(cells.assign(x=cos * x - sin * y, y=sin * x + cos * y), k=8, seed=2)
        niches = found["cell_niche"].values
        rows.append(
            {
                "Cohort": name,
                "Seed and order": adjusted_rand_score(niches[order], again["cell_niche"]),
                "Rotated": adjusted_rand_score(niches, turned["cell_niche"]),
                "Cells of the least niche": min(
                    int(run["niche_cells"].min()) for run in (found, again, turned)
                ),
                "Niches that hold": int(tz.niches.overview(found)["holds"].sum()),
            }
        )
    text = (
        "At K = 8, the ARI between a run and one with another seed and order of rows, and one "
        "with a third seed after a rotation by 30°."
    )
    show("Repeatability", text, rows)


def unknown_tissue(data):
    rows = []
    for tissue, title in TISSUES.items():
        cells = pd.read_csv(data / f"regions/{tissue}.csv.gz")
        first = cells["image"] == cells["image"].iloc[0]
        for region in sorted(cells["truth_region"].dropna().unique()):
            known = cells[~first & (cells["truth_region"] != region)]
            new = cells[first & cells["cell_class"].isin(known["cell_class"])]
            unlike = tz.niches.assign(fit(known, k=3), new, progress=False)["cell_unlike"].values
            inside = (new["truth_region"] == region).to_numpy()
            rows.append([title, region, unlike[inside].mean(), unlike[~inside].mean()])
    text = (
        "Three niches are learned without one drawn region, and label another image. The figures "
        "are the share of its cells that are marked unlike any niche."
    )
    show("Unknown tissue", text, rows, heads=["Tissue", "Left out", "In that region", "Elsewhere"])


def follicles(data):
    cells, found = cohort(data, "Colon")
    groups = pd.read_csv(data / "cohorts/colon/patients.csv").set_index("patient")["group"]
    richest = found["composition"].sel(cell_class="B cells").mean(["chain", "iteration"]).idxmax()
    shares = tz.niches.shares(found, by="patient").set_index(["niche", "patient"])["share"]
    features = {
        "The niche richest in B cells": shares[richest.item()],
        "B cells": (cells["cell_class"] == "B cells").groupby(cells["patient"]).mean(),
    }
    rows = [
        [name, roc_auc_score(groups[own.index] == "CLR", own)] for name, own in features.items()
    ]
    text = "How well a patient's share separates the colon's CLR group from DII, at K = 8."
    show("Follicles", text, rows, heads=["Share of", "AUC"])


def recovery(truth, found):
    """Marks of what is right, once the niches are matched with the true ones."""
    niches, chances = found["cell_niche"].values, found["cell_probability"].values
    kept, k = niches >= 0, len(truth.composition)
    overlaps = np.zeros((k, k))
    np.add.at(overlaps, (truth.niches[kept], niches[kept]), 1)
    match = linear_sum_assignment(overlaps, maximize=True)[1]
    right = match[truth.niches] == niches
    shares = pd.crosstab(truth.cells["image"][kept], truth.niches[kept], normalize="index").values
    low, high = (found[name].values[:, match] for name in ("share_low", "share_high"))
    least, most = np.quantile(found["composition"][:, :, match], [0.025, 0.975], axis=(0, 1))
    mixes = truth.composition.to_numpy()
    return {
        "Cells right": right,
        "Right at 0.9": right[np.abs(chances - 0.9) < 0.05],
        "Shares covered": ((low <= shares) & (shares <= high)).ravel(),
        "Mixes covered": ((least <= mixes) & (mixes <= most)).ravel(),
    }


def simulated(scenarios, counts):
    rows = []
    for name in scenarios:
        marks, hits = [], 0
        for seed, k in enumerate(counts, 100):
            truth = tz.niches.simulate(k=k, seed=seed, **SCENARIOS[name])
            found = fit(truth.cells)
            hits += (right := found.sizes["niche"] == k)
            marks.append(recovery(truth, found if right else fit(truth.cells, k=k)))
        means = {key: np.concatenate([one[key] for one in marks]).mean() for key in marks[0]}
        rows.append({"Tissue": name, "K right": f"{hits} of {len(counts)}", **means})
    text = (
        "`terrazzo.niches.simulate` has no lattice and no β. A cohort is six images of 2,000 "
        f"cells, with K from {min(counts)} to {max(counts)}, unequal areas and densities, a niche "
        "of 4%, holes, and niches that some images lack. By default half of a niche's cells come "
        "from a mix that all share: 65% in faint tissue, and 20% in strong. Narrow patches are 12 "
        "cells wide, not 20. There are 8 classes, so a ninth or tenth niche is a blend of two "
        'others. "Right at 0.9" is of the cells given 0.85 to 0.95. Intervals are 95%, '
        "and shares are by image. Where K was wrong, the other columns have it given."
    )
    show("Simulated tissue", text, rows)


def shuffled(tissues):
    rows = []
    for name, (cells, count) in tissues.items():
        orders = (np.random.default_rng(seed).permutation(len(cells)) for seed in range(count))
        runs = (fit(cells.assign(cell_class=cells["cell_class"].values[own])) for own in orders)
        rows.append([name, f"{sum(found.sizes['niche'] == 1 for found in runs)} of {count}"])
    show(
        "Nothing from nothing", "Classes shuffled among all cells.", rows, heads=["Cells", "K = 1"]
    )


def main(quick, data):
    print(
        "# Validation of niches\n\n`python validation/niches.py` prints this page. Every run has "
        "the default settings."
    )
    tissues = {"Simulated": (tz.niches.simulate().cells, 2 if quick else 20)}
    if data.is_dir():
        seeds = {"prefrontal_cortex": 1} if quick else {"prefrontal_cortex": 10, "spleen": 2}
        drawn_regions(data, seeds)
        new_images(data)
    if data.is_dir() and not quick:
        unknown_tissue(data)
        repeatability(data)
        follicles(data)
        tissues["Prefrontal cortex"] = pd.read_csv(data / "regions/prefrontal_cortex.csv.gz"), 20
        tissues["Colon"] = cohort(data, "Colon")[0], 1
    simulated(*((["Default"], [3, 6, 9]) if quick else (SCENARIOS, [*range(3, 11)] * 2)))
    shuffled(tissues)


if __name__ == "__main__":
    main(**vars(tables.options(__doc__)))
