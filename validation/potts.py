"""Accuracy of the Potts fit, beside the figures of Li et al. (2019)."""

from itertools import product

import numpy as np
import pandas as pd

import terrazzo as tz
from tables import options, show
from terrazzo.potts.estimability import BORROWED

DESIGNS = {
    f"{name.title()} {number}": (name, number) for name in ("poisson", "cox") for number in (1, 2)
}
PAPER = pd.DataFrame(
    {
        "auc": [0.924, 0.950, 0.903, 0.948],
        "recall": [0.841, 0.883, 0.804, 0.889],
        "false_positive_rate": [0.111, 0.119, 0.128, 0.126],
    },
    index=list(DESIGNS),
)
# On Poisson 2, by f as a share of its largest value; for these expected shares of the AOI.
SHARES = 0.01, 0.02, 0.05, 0.10, 0.15
PAPER_GRID = {
    0: (0.619, 0.667, 0.718, 0.723, 0.671),
    0.25: (0.637, 0.688, 0.742, 0.737, 0.693),
    0.5: (0.709, 0.791, 0.841, 0.838, 0.729),
    1: (0.937, 0.945, 0.950, 0.948, 0.941),
}
Y, X = np.indices((50, 50))
SHAPES = {
    "disc": 1,
    "squares": 2,
    "band": abs(X - Y) <= 10,
    "ring": abs(np.hypot(Y - 24.5, X - 24.5) - 15) <= 5,
}
OPTIONS = options(__doc__)
QUICK = OPTIONS.quick


def fit(cells, iterations=2000, **given):
    given = {"lattice": (50, 50), "iterations": iterations} | given
    if QUICK:  # Simulations run long enough to be judged. Real images only exercise the script.
        given |= {"iterations": iterations // 2 if given["lattice"] else 50, "chains": 1}
    return tz.potts.fit(cells, progress=False, **given)


def images(design, count):
    positions, scenario = DESIGNS[design]
    first = 1000 * (1 + list(DESIGNS).index(design))
    seeds = range(first, first + (1 if QUICK else count))
    return [tz.potts.simulate(scenario=scenario, positions=positions, seed=seed) for seed in seeds]


def scores(simulations, **given):
    rows = [tz.potts.recovery(fit(cells, **given), truth) for cells, truth in simulations]
    return pd.DataFrame(rows).mean()


def region_recovery():
    rows, classes = [], []

    def add(data, model, found):
        measures = found[["auc", "f1", "recall", "false_positive_rate"]]
        names = "AUC", "F1", "Recall", "False positive rate"
        rows.append({"Data": data, "Model": model, **dict(zip(names, measures, strict=True))})

    for design in DESIGNS:
        simulations = images(design, 10)
        found = {model: scores(simulations, model=model) for model in ("default", "published")}
        paper, share = PAPER.loc[design].copy(), float(simulations[0].truth["aoi"].mean())
        hits, alarms = share * paper["recall"], (1 - share) * paper["false_positive_rate"]
        paper["f1"] = 2 * hits / (share + hits + alarms)
        for model, row in (*found.items(), ("in the paper", paper)):
            add(design, model, row)
        accuracy = {f"{model.title()} model": row["spin_accuracy"] for model, row in found.items()}
        classes.append(
            {"Data": design, **accuracy, "Five nearest cells": found["default"].iloc[-1]}
        )
    for name, scenario in ("authors_cox_disc", 1), ("authors_poisson_four_squares", 2):
        if (file := OPTIONS.data / f"cells/{name}.txt").exists():
            image = tz.read_cells(file), tz.potts.simulate(scenario=scenario).truth
            for model in "default", "published":
                add(f"Authors' scenario {scenario}", model, scores([image], model=model))
    show(
        "Finding the area of interest",
        "Means over 10 simulated images, and the authors' own two files. Four chains of 2,000 "
        "iterations on 50 × 50 sites; the cut is 0.5. The AOI is the positive class. The paper's "
        "own F1 takes the background as positive, so it is recomputed from its recall and false "
        "positive rate.",
        rows,
    )
    show("Hidden classes", "The share of sites whose class is right, in the same fits.", classes)


def calibration():
    designs = list(product((0, 0.15), SHAPES, (2, 3, 4))) * 6
    tables = []
    for seed, (tilt, shape, classes) in enumerate(designs[:3] if QUICK else designs, 5000):
        cells, truth = tz.potts.simulate(
            scenario=SHAPES[shape],
            classes=classes,
            abundance=np.linspace(-tilt, tilt, classes),
            positions=("poisson", "cox")[(seed + (seed - 5000) // 24) % 2],
            seed=seed,
        )
        table = tz.potts.compare_theta(fit(cells, 6000 if QUICK else 4000, chains=2), truth)
        tables.append(table.assign(classes=str(classes)))
    table, rows = pd.concat(tables), []
    for (region, classes), pairs in pd.concat([table, table.assign(classes="all")]).groupby(
        ["region", "classes"]
    ):
        known = pairs[pairs["estimable"]]
        rows.append(
            {
                "Region": region,
                "Classes": classes,
                "Estimable": f"{len(known)} of {len(pairs)}",
                "Coverage": pairs["truth"].between(pairs["low"], pairs["high"]).mean(),
                "Mean bias": (known["mean"] - known["truth"]).mean(),
                "Mean sd": known["sd"].mean(),
            }
        )
    show(
        "Calibration of 95% intervals",
        "The default model with the AOI unknown, on 48 simulated images for each number of "
        "classes: a disc, four squares, a band and a ring; equal and unequal abundances; even and "
        "patchy positions. Two chains of 4,000 iterations. A θ without an interval is a miss.",
        rows,
    )


def independent_cells(shape, rng):
    """Two to five classes, each with its own smooth trend in log odds."""
    count = int(rng.choice([2000, 5000, 15_000]))
    x, y = rng.uniform(-1, 1, (2, count))
    logs = []
    for _ in range(rng.integers(2, 6)):
        turn, (across, down) = rng.uniform(0, 2 * np.pi), rng.uniform(-0.5, 0.5, 2)
        along, distance = x * np.cos(turn) + y * np.sin(turn), np.hypot(x - across, y - down)
        forms = {
            "straight": along,
            "curved": np.sin(2 * along + 2 * across) + across * x * y,
            "radial": 2 * np.exp(-2 * distance**2) if rng.random() < 0.5 else 1.5 * distance,
        }
        logs.append(rng.uniform(-2, 2) * forms[shape] + rng.gumbel(size=count))
    return pd.DataFrame({"x": x, "y": y, "cell_class": np.argmax(logs, axis=0).astype(str)})


def trends():
    rng, count, rows = np.random.default_rng(6000), 2 if QUICK else 100, []
    for shape in "straight", "curved", "radial":
        fits = (
            fit(independent_cells(shape, rng), 1000, lattice=None, chains=2) for _ in range(count)
        )
        tables = [tz.potts.summary(result) for result in fits]
        rows.append(
            {
                "Trend": shape,
                "Images": count,
                "With any θ": sum(table["estimable"].any() for table in tables),
                "With an interval above 0": sum((table["low"] > 0).any() for table in tables),
            }
        )
    method = (
        "Two to five classes and 2,000 to 15,000 cells. Each class's log odds has its own trend."
    )
    show("Independent cells under a trend", method, rows)
    if QUICK:
        return
    rows = []
    for classes, gain in product((2, 3), (0, 1, 2, 4)):
        given = {"theta": -0.5, "theta0": -0.5, "trend": gain * np.linspace(-0.5, 0.5, classes)}
        images = (tz.potts.simulate(classes=classes, **given, seed=7000 + n) for n in range(8))
        fits = [fit(cells, chains=2) for cells, _ in images]
        found = pd.concat(map(tz.potts.summary, fits)).query("estimable")
        rows.append(
            {
                "Classes": classes,
                "Gain": gain,
                "Mean θ": found["mean"].mean(),
                "Within 0.15": f"{(abs(found['mean'] + 0.5) <= 0.15).sum()} of {len(found)}",
                "Mean sd": found["sd"].mean(),
                "Largest AOI": f"{max(float(tz.potts.aoi(one).mean()) for one in fits):.1%}",
            }
        )
    method = (
        "θ is −0.5 everywhere. From left to right, the last class's log weight gains this much on "
        "the first's. Eight images of 50 × 50 sites, with two chains of 2,000 iterations."
    )
    if (file := OPTIONS.data / "cases/cells/gradient_one_theta.csv").exists():
        found = tz.potts.summary(fit(tz.read_cells(file), None, lattice=None)).query("estimable")
        means = ", ".join(f"{mean:.2f}" for mean in found["mean"]).replace("-", "−")
        method += f" On `{file.name}`, with default settings, the θ are {means}."
    show("One θ under a straight trend", method, rows)


def many_classes():
    rows = []
    for classes in 16, 40, 64:
        rng, (first, second) = np.random.default_rng(classes), np.triu_indices(classes, 1)
        tendency = rng.normal(0, 0.2, classes)
        truth = -0.7 + tendency[first] + tendency[second] + rng.normal(0, 0.3, first.size)
        abundance = np.linspace(0, -2, classes) - 4 * tendency
        options = {"theta": truth, "theta0": truth, "abundance": abundance, "lattice": (80, 80)}
        cells, drawn = tz.potts.simulate(classes=classes, **options)
        # The paper's noise grows with the classes, to 62% at 64. The breast cohort has about 20%.
        corners = cells[["y", "x"]].to_numpy().astype(int) - rng.integers(2, size=(len(cells), 2))
        spins = drawn["spins"].values[*corners.T]
        spins = np.where(rng.random(spins.size) < 0.8, spins, rng.permutation(spins))
        cells["cell_class"] = drawn["cell_class"].values[spins]
        result = fit(cells, 3000, lattice=(80, 80), regions=1, chains=2)
        known = tz.potts.summary(result).assign(truth=truth).query("estimable")
        for borrowed, pairs in known.groupby(known["note"].str.contains(BORROWED)):
            rows.append(
                {
                    "Classes": classes,
                    "Rests on": "other pairs" if borrowed else "its own edges",
                    "θ": f"{len(pairs)} of {first.size}",
                    "Coverage": pairs["truth"].between(pairs["low"], pairs["high"]).mean(),
                    "Mean error": abs(pairs["mean"] - pairs["truth"]).mean(),
                    "Mean sd": pairs["sd"].mean(),
                }
            )
    method = (
        "One image of 80 × 80 sites for each, fitted as a whole with two chains of 3,000 "
        "iterations. The true θ is −0.7, plus parts for each class (sd 0.2) and the pair (0.3). A "
        "fifth of the cells copy no corner. A θ without an interval is a miss."
    )
    show("Many classes", method, rows)


def nothing_from_nothing():
    rows = []
    for name, theta in ("θ0", [-1.0, -0.5, -1.5]), ("θ", [0.5, 0.7, 1.0]):
        seeds = range(1 if QUICK else 5)
        even = (tz.potts.simulate(theta=theta, theta0=theta, seed=seed).cells for seed in seeds)
        largest = max(float(tz.potts.aoi(fit(cells)).mean()) for cells in even)
        rows.append(
            [f"5 images with the scenarios' {name} everywhere", "largest AOI", f"{largest:.2%}"]
        )
    biopsy, rng = tz.examples.cervix_biopsy(), np.random.default_rng(0)
    shuffles = [rng.permutation(biopsy["cell_class"]) for _ in range(1 if QUICK else 10)]
    fits = (fit(biopsy.assign(cell_class=names), 100, lattice=None) for names in shuffles)
    count = sum(int(result["estimable"].sum()) for result in fits)
    rows.append(["10 shuffles of the biopsy's classes", "estimable θ", count])
    show(
        "Nothing from nothing",
        "The default model.",
        pd.DataFrame(rows, columns=["Data", "Measure", "Found"]),
    )


def real_images():
    real, rows = {"Cervix biopsy": tz.examples.cervix_biopsy()}, []
    if (file := OPTIONS.data / "cells/nlst_lung.txt").exists():
        real["Lung tumour"] = tz.read_cells(file)
    for name, cells in real.items():
        runs = [fit(cells, None, lattice=None, seed=seed) for seed in (1, 2)]
        first, second = map(tz.potts.summary, runs)
        error = np.hypot(*(table["sd"] / np.sqrt(table["ess"]) for table in (first, second)))
        maps = [run["aoi_probability"].values[run["tissue"].values] for run in runs]
        rows.append(
            {
                "Image": name,
                "Iterations": ", ".join(f"{run.attrs['iterations']:,}" for run in runs),
                "Ending": ", ".join(run.attrs["status"] for run in runs),
                "Largest gap in θ": abs(first["mean"] - second["mean"]).max(),
                "Largest gap ÷ sd": (abs(first["mean"] - second["mean"]) / first["sd"]).max(),
                "Largest gap ÷ its Monte Carlo error": (
                    abs(first["mean"] - second["mean"]) / error
                ).max(),
                "Correlation of AOI maps": np.corrcoef(maps)[0, 1],
            }
        )
    show("Two seeds on real images", "Default settings.", rows)


def flag_prior_on_real_tissue():
    rows = []
    for name, given in ("Learned", {}), ("e = −3.7, f = 1.85", {"e": -3.7, "f": 1.85}):
        result = fit(tz.examples.cervix_biopsy(), 5000, lattice=None, **given)
        row = {"Flag prior": name, "f": float(result["f"].mean())}
        row["AOI sites"] = f"{float(result['aoi_size'].mean()):,.0f}"
        chosen = "class_a == 'connective' and class_b in ('inflammatory', 'neoplastic')"
        for pair in tz.potts.summary(result).query(chosen).head(3).itertuples():
            row[f"{pair.region}, {pair.class_b}"] = f"{pair.mean:+.2f} ± {pair.sd:.2f}"
        rows.append(row)
    show(
        "The flag prior on real tissue",
        "The cervix biopsy, with four chains of 5,000 iterations. θ, ± its sd, is between "
        "connective cells and the class named.",
        rows,
    )


def sensitivity():
    simulations, rows = images("Poisson 2", 3), []
    published = {"model": "published", "chains": 2}
    for part, paper in PAPER_GRID.items():
        row = {"f ÷ largest f": str(part)}
        for share, theirs in zip(SHARES[:1] if QUICK else SHARES, paper, strict=False):
            e, f = tz.potts.flag_prior(share)
            ours = scores(simulations, e=e, f=part * f, **published)["auc"]
            row[f"e = {e:.2f}"] = f"{ours:.3f} ({theirs:.3f})"
        rows.append(row)
    method = "Means over 3 images of Poisson 2, with two chains of 2,000 iterations."
    show(
        "The flag prior", f"The published model's AUC, with the paper's in brackets. {method}", rows
    )

    def row(name, model, **given):
        found = scores(simulations, model=model, chains=2, **given)
        return {"Setting": name, "Model": model, "AUC": found["auc"], "F1": found["f1"]}

    sides = product((20,) if QUICK else (20, 30, 40, 50), ("default", "published"))
    rows = [row(f"{side} × {side} sites", model, lattice=(side, side)) for side, model in sides]
    rows += [row(f"d = {d}", "published", d=d) for d in (0.1, 1, 10)]
    show("Lattice size and fixed d", method, rows)


if __name__ == "__main__":
    region_recovery()
    calibration()
    trends()
    if not QUICK:
        many_classes()
    nothing_from_nothing()
    real_images()
    flag_prior_on_real_tissue()
    sensitivity()
