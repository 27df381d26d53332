"""Print the mixture's accuracy beside the published figures, as Markdown.

    python validation/mixture.py > docs/validation/mixture.md
    python validation/mixture.py --quick

Without the folder of real data, the published figures and the galactose tables are left out.
"""

import warnings
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture

import tables
from terrazzo import mixture
from terrazzo.io.expression.read import read_expression
from terrazzo.mixture import adjusted_rand_index, clusters

OPTIONS = tables.options(__doc__)
QUICK, DATA = OPTIONS.quick, OPTIONS.data / "expression"
SETS, GENES = (1, 60) if QUICK else (5, 400)
REPLICATES = (2,) if QUICK else (1, 2, 3, 4)
SHORT = {"chains": 1, "iterations": 100} if QUICK else {"chains": 2, "iterations": 500}
DEFAULT = SHORT if QUICK else {}
MISS = 0.05
GOALS = {
    ("elliptical", "high", 2): 0.94,
    ("elliptical", "high", 4): 0.99,
    ("spherical", "high", 2): 0.78,
    ("spherical", "high", 4): 0.88,
    ("elliptical", "low", 2): 0.99,
    ("spherical", "low", 2): 0.99,
}
BASELINES = {"average": "Average link", "complete": "Complete link", "kmeans": "k-means"}
MODELS = "moderated", "elliptical", "spherical", "averaged"

Scores = Iterator[tuple[str, str, float]]  # method, measure, value


def fit(data, **options):
    return mixture.fit(data, threads=1, progress=False, **options)


def simulations(**options) -> Iterator[mixture.Simulation]:
    return (mixture.simulate(genes=GENES, seed=seed, **options) for seed in range(SETS))


def default_and_rivals(data, classes) -> dict[str, float]:
    result, means = fit(data, **DEFAULT), data.mean("replicate").values
    rival = BayesianGaussianMixture(
        n_components=20, covariance_type="diag", max_iter=300, random_state=0
    )
    found = {
        "Default": clusters(result),
        "Default, Auto cut": clusters(result, cut="auto"),
        "k-means, told 6": KMeans(6, n_init=10, random_state=0).fit_predict(means),
        "BayesianGaussianMixture": rival.fit_predict(means),
    }
    scores = {name: adjusted_rand_index(labels, classes) for name, labels in found.items()}
    return scores | {"Default's clusters": found["Default"].max()}


def headline() -> None:
    rows = []
    for (variance, noise, replicates), goal in GOALS.items():
        sets = simulations(variance=variance, noise=noise, replicates=replicates)
        means = pd.DataFrame([default_and_rivals(*drawn) for drawn in sets]).mean()
        met = "met" if means["Default"] >= goal else "**missed**"
        row = {"Data": variance, "Noise": noise, "Replicates": replicates, "Goal": f"{goal}, {met}"}
        rows.append(
            row
            | {name: f"{value:.{1 if 'clusters' in name else 3}f}" for name, value in means.items()}
        )
    text = (
        "Fits have the default settings. The rivals are scikit-learn's, on the replicates' means: "
        "k-means has 10 starts and the true count, and the variational mixture up to 20 diagonal "
        "components."
    )
    tables.show("The default model", text, rows, level=2)


def baseline_scores(data, classes) -> Scores:
    for adjusted, (method, name), metric in product(
        (False, True)[: data.sizes["replicate"]], BASELINES.items(), ("correlation", "distance")
    ):
        labels = mixture.baseline(
            data, classes.nunique(), method=method, metric=metric, sd_adjusted=adjusted
        )
        yield (
            f"{'SD-adjusted ' * adjusted}{name}, {metric}",
            "ari",
            adjusted_rand_index(labels, classes),
        )


def mixture_scores(data, classes, models=MODELS, *, finite=True) -> Scores:
    k, fits = classes.nunique(), {}

    def fitted(model, components=None):
        key = model if data.sizes["replicate"] > 1 else "averaged", components
        if key not in fits:
            fits[key] = fit(data, model=key[0], components=components, **SHORT)
        return fits[key]

    for model in models:
        auto = clusters(fitted(model), cut="auto")
        yield f"IMM {model}", "ari", adjusted_rand_index(clusters(fitted(model), k), classes)
        yield f"IMM {model} Auto", "ari", adjusted_rand_index(auto, classes)
        yield f"IMM {model} Auto", "clusters", auto.max()
    for model in models[1:] if finite else ():
        yield f"FMM {model}", "ari", adjusted_rand_index(clusters(fitted(model, k), k), classes)


def beside_published(rows: list[tuple], data: str) -> pd.DataFrame:
    """The means of (noise, replicates, method, measure, value) rows, with the published values."""
    keys = ["noise", "replicates", "method", "measure"]
    means = pd.DataFrame(rows, columns=[*keys, "value"]).groupby(keys, sort=False)["value"].mean()
    published = {}
    if DATA.is_dir():
        table = pd.read_csv(DATA / "published_tables.csv").fillna({"noise": "", "replicates": 4})
        table["method"] = table["method"].str.replace("k -means", "k-means")
        published = table[table["data"] == data].set_index(keys)["value"].to_dict()
    columns: dict[str, dict[str, str]] = {}
    for (noise, replicates, method, measure), value in means.items():
        digits = 2 if measure == "ari" else 1
        cell = f"{round(value, digits) + 0.0:.{digits}f}"
        if (theirs := published.get((noise, replicates, method, measure))) is not None:
            bold = "**" * (measure == "ari" and round(theirs - float(cell), 2) > MISS)
            cell = f"{bold}{cell}{bold} ({theirs:.{digits}f})"
        heading = f"{noise.capitalize()}, " * bool(noise) + f"{replicates} rep."
        columns.setdefault(heading, {})[method + ", clusters" * (measure != "ari")] = cell
    # Only a column with replicates has every row.
    order = list(max(columns.values(), key=len))
    return pd.DataFrame(columns).loc[order].fillna("").reset_index(names="Method")


def simulated_tables() -> None:
    print(f"""
## The published tables

Each cell is ours, with the published figure in brackets. **Bold** marks an index more than {MISS}
below the published one. The published figures are those of Medvedovic, Yeung and Bumgarner (2004),
as given in a 2007 lecture by A. Banerjee. Their simulated files were not to be had, so our
simulator is a reconstruction, and its outliers a guess. Expect the same pattern, with other digits.

IMM is the infinite mixture and FMM the finite one, with the true number of components. Auto is
`cut="auto"`; every other row is asked for the true number of clusters, the mixtures through
`clusters(result, k)`. With one replicate, all the mixtures are the averaged one. Chains here are
short: {SHORT["chains"]} of {SHORT["iterations"]} iterations. High and low are the noise.
The paper's two rows for the R package mclust are left out, since we did not run it.""")
    noises = ("high", "low")
    for variance in ("elliptical", "spherical"):
        rows = [
            (noise, count, *score)
            for noise, count in product(noises[: 2 - QUICK], REPLICATES)
            for drawn in simulations(variance=variance, noise=noise, replicates=count)
            for score in (*baseline_scores(*drawn), *mixture_scores(*drawn))
        ]
        tables.show(f"{variance.capitalize()} data", "", beside_published(rows, variance))
    rows = [
        (noise, 4, *score)
        for noise in noises
        for drawn in simulations(noise=noise, outliers=0.01)
        for score in mixture_scores(*drawn, finite=False)
    ]
    text = "Elliptical data, with 1% of the values replaced."
    tables.show("Outliers", text, beside_published(rows, "outliers"))


def galactose() -> None:
    data = read_expression(
        DATA / "galactose_expression.csv", samples=DATA / "galactose_samples.csv"
    )
    classes = pd.read_csv(DATA / "galactose_classes.csv", index_col="gene")["class"]
    text = """\
These are 205 genes of four functional classes, in 20 conditions with four replicates (Ideker et al.
2001; Yeung et al. 2003). Scores for fewer replicates are means over all subsets of the four.

**The published Auto result is not reproduced.** The model's posterior has about a dozen clusters,
nested in the four classes, where the paper reports three to five. Broad groups or a minimum width
recover the classes. Both were devised on these data, and plain complete linkage does as well here,
so this set checks correctness and shows no advantage."""
    rows = [
        ("", count, *score)
        for count in ((4,) if QUICK else REPLICATES)
        for subset in (data[..., list(kept)] for kept in combinations(range(4), count))
        for score in (
            *baseline_scores(subset, classes),
            *mixture_scores(subset, classes, ("moderated", "elliptical", "averaged")),
        )
    ]
    tables.show("Yeast galactose", text, beside_published(rows, "galactose"), level=2)
    table = []
    for width, seed in product((0.0, 0.35), range(1 if QUICK else 3)):
        result = fit(data, min_width=width, seed=seed, **DEFAULT)
        purity = pd.crosstab(clusters(result), classes).max(axis=1).sum() / len(classes)
        table.append(
            {
                "Minimum width": f"{width:g}",
                "Seed": seed,
                "Clusters, mean of draws": f"{float(result['n_clusters'].mean()):.1f}",
                "Genes in their cluster's main class": f"{purity:.1%}",
                "Index, Auto": f"{adjusted_rand_index(clusters(result, cut='auto'), classes):.3f}",
                "Index, four groups": f"{adjusted_rand_index(clusters(result, 4), classes):.3f}",
            }
        )
    tables.show("The default model on galactose", "With all four replicates.", table)


def grouped(kind: str, groups: int, replicates: int, seed: int) -> np.ndarray:
    """Groups of unequal sizes around random profiles, in 12 conditions."""
    rng = np.random.default_rng([2027, groups, replicates, seed])
    labels = rng.choice(groups, GENES, p=rng.dirichlet(np.full(groups, 4)))
    levels, noise = rng.normal(size=(groups, 12))[labels], 0.6
    if kind == "Five clusters":
        levels += rng.normal(0, 0.4, (groups, 5, 12))[labels, rng.integers(5, size=GENES)]
        levels, noise = rng.normal(levels, 0.1), 0.25
    elif kind == "A range of amplitudes":
        levels, noise = rng.normal(levels * rng.lognormal(0, 0.25, (GENES, 1)), 0.2), 0.35
    else:
        levels = rng.normal(levels, 0.3)
    noises = noise * rng.lognormal(0, 0.4, (GENES, 1, 1))
    return rng.normal(levels[..., None], noises, (GENES, 12, replicates))


def suggestions() -> None:
    rows = []
    for kind, replicates in product(
        ("One cloud", "Five clusters", "A range of amplitudes"), (3, 1)
    ):
        counts, misses = [], []
        for groups, seed in product(range(3, 11)[: 1 if QUICK else None], range(SETS)):
            result = fit(grouped(kind, groups, replicates, seed), **SHORT)
            counts.append(int(result["cluster"].max()))
            misses.append(abs(mixture.suggest_groups(result) - groups))
        rows.append(
            {"Each group is": kind, "Replicates": replicates, "Sets": len(counts)}
            | {"Clusters, mean": f"{np.mean(counts):.0f}"}
            | {"True count": f"{np.mean(np.equal(misses, 0)):.0%}"}
            | {"Within one": f"{np.mean(np.less_equal(misses, 1)):.0%}"}
        )
    text = (
        "Sets with 3 to 10 groups of unequal sizes, around random profiles in 12 conditions. The "
        "rule's weights were fitted to other draws of these kinds."
    )
    tables.show("The suggested number of groups", text, rows, level=2)
    if QUICK or not DATA.is_dir():
        return
    rows = []
    for name, classes, sheet in (
        ("galactose", 4, DATA / "galactose_samples.csv"),
        ("cellcycle", 5, None),
    ):
        data = read_expression(DATA / f"{name}_expression.csv", samples=sheet)
        results = [fit(data, seed=seed) for seed in range(5)]
        found = {
            "Clusters": [int(result["cluster"].max()) for result in results],
            "Suggested": list(map(mixture.suggest_groups, results)),
        }
        rows.append({"Data": name.replace("cellc", "cell c").capitalize(), "Classes": classes})
        rows[-1] |= {title: ", ".join(map(str, own)) for title, own in found.items()}
    text = (
        "With five seeds. This is no blind test: of rules that did alike on simulations, one was "
        "chosen that suits these."
    )
    tables.show("On yeast", text, rows)


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"""# Validation of the mixture

This page is the output of `python validation/mixture.py`. Scores are adjusted Rand indexes against
the true classes: 1 is perfect, and 0 is chance. Simulated scores are means over {SETS} sets of
{GENES} genes from `mixture.simulate`, with seeds from 0.

The sampler's correctness is tested apart, in `tests/mixture`. Its label and split-merge steps match
the exact posterior of five genes to a total variation under 0.015, and all its steps pass a
joint-distribution (Geweke) test.""")
    if QUICK:
        print("\nThis quick run only exercises the script: its sets and chains are too small.")
    headline()
    suggestions()
    simulated_tables()
    if DATA.is_dir():
        galactose()


if __name__ == "__main__":
    main()
