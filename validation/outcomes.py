"""Print how the tests of groups and survival behave, as Markdown tables.

    python validation/outcomes.py [--quick] [--data FOLDER]

It needs the real cohorts. `--quick` takes only the breast cohort, without θ, and few draws.
"""

import time
import warnings

import numpy as np
import pandas as pd

import tables
import terrazzo as tz
from terrazzo import cohort

PLAIN = {"measures": ["shares", "neighbours"]}
SHORT_THETA = {"regions": 1, "iterations": 300, "chains": 1}
WITH_THETA = {"measures": ["shares", "neighbours", "theta"], **SHORT_THETA}
WITH_NICHES = {"measures": ["shares", "neighbours", "niches"], "k": 8}
NAMES = {
    "share": "Share",
    "enrichment": "Enrichment",
    "nearest": "Nearest",
    "niche": "Niche",
    "theta": "θ",
}
THIN = " thinned"
# The cohort, the class that is thinned, a pair of it, and the fit's options.
THINNINGS = [
    ("breast", "immune", "tumor", WITH_THETA),
    ("breast", "tumor", "immune", WITH_THETA),
    ("breast, 16 classes", "Tumor", "CD8T", PLAIN),
    ("colon", "tumor cells", "CD8+ T cells", PLAIN),
    ("colon", "CD8+ T cells", "tumor cells", PLAIN),
    ("lung", "tumor", "immune", PLAIN),
    ("pancreas", "acinar", "alpha", PLAIN),
    ("pancreas", "alpha", "acinar", PLAIN),
]
PLANTED = 1.5  # sd


def cells_of(data, name):
    folder, _, fine = name.partition(",")
    column = "cell_type_fine" if fine else None
    return tz.read_cells(data / "cohorts" / folder / "cells.csv.gz", cell_class=column)


def fitted(data, name, options):
    return cohort.fit(cells_of(data, name), **options, progress=False)


def rates(hits):
    return {NAMES[measure]: f"{rate:.1%}" for measure, rate in hits.items()}


def show(title, text, rows):
    tables.show(title, text, pd.DataFrame(rows).fillna(""), level=2)


def breast(data):
    rows, patients = [], data / "cohorts/breast/patients.csv"
    for name, pair in ("breast", ("tumor", "immune")), ("breast, 16 classes", ("Tumor", "CD8T")):
        study = cohort.add_outcomes(fitted(data, name, PLAIN), patients, group="published_class")
        row = cohort.compare(study, pair=pair).iloc[0]
        rows.append(
            {
                "Pair": " and ".join(pair),
                "Patients": row["patients[mixed]"] + row["patients[compartmentalized]"],
                "Effect": f"{row.effect:.2f} ({row.low:.2f} to {row.high:.2f})",
                "AUC": row.auc,
                "p": f"{row.p:.6f}",
            }
        )
    text = f"Enrichment at the default radius, for a named pair. Effects are {row.direction}."
    show("Breast: mixed against compartmentalized tumours", text, rows)


def with_twins(data, name, thinned, options):
    """Each patient twice: whole, and with a quarter of one class."""
    cells = cells_of(data, name)
    kept = (cells.cell_class != thinned) | (np.random.default_rng(0).random(len(cells)) < 0.25)
    twins = {name: cells[name].astype(str) + THIN for name in ("image", "patient")}
    both = pd.concat([cells, cells.assign(**twins)[kept]], ignore_index=True)
    return cohort.fit(both, **options, progress=False)


def halved(twins, rng, suffix):
    """Each patient once. A random half is in group b, where the names end in `suffix`."""
    names = np.array([one for one in twins.patient.values if not one.endswith(THIN)], object)
    second = rng.permutation(names.size) < names.size // 2
    table = pd.DataFrame({"patient": np.where(second, names + suffix, names)})
    study = twins.isel(
        image=np.isin(twins.image_patient, table.patient),
        patient=np.isin(twins.patient, table.patient),
    )
    return cohort.add_outcomes(study, table.assign(half=np.where(second, "b", "a")), group="half")


def thinning(twins, thinned, draws):
    """The share of rows with p < 0.05: of all, and of those that have the thinned class."""
    rng = np.random.default_rng(0)
    rows = pd.concat([cohort.compare(halved(twins, rng, THIN)) for _ in range(draws)])
    rows = rows.dropna(subset="p").assign(hit=lambda rows: rows.p < 0.05)
    own = (rows[["feature", "class_a", "class_b"]] == thinned).any(axis=1)
    every, its = (one.groupby("measure", sort=False).hit.mean() for one in (rows, rows[own]))
    found = {NAMES[one]: f"{every[one]:.1%} ({its[one]:.1%})" for one in every.index[1:]}
    return {"Its share": f"{its['share']:.0%}"} | found


def planted(study, pair, sds, rng):
    """Raise a pair's values in the images of group b, by `PLANTED` times each measure's sd."""
    study = study.copy(deep=True)
    second = np.isin(study.image_patient, study.patient[study.group == "b"])
    for measure, sd in sds.items():
        prefix = "" if measure == "theta" else "neighbours_"
        sides = study[f"{prefix}class_a"].values, study[f"{prefix}class_b"].values
        own = np.isin(sides[0], pair) & np.isin(sides[1], pair) & (sides[0] != sides[1])
        name = {"enrichment": "observed"}.get(measure, measure)
        values = study[prefix + name].values
        old = values[second][..., own]
        new = old + PLANTED * sd if measure == "theta" else old * np.exp(PLANTED * sd)
        if measure == "enrichment":
            new = np.floor(new + rng.random(new.shape))
        values[np.ix_(second, *map(np.arange, values.shape[1:-1]), own)] = new
    return study


def power(twins, pair, draws):
    rng = np.random.default_rng(0)
    whole = halved(twins, rng, "")
    named = cohort.compare(whole, pair=pair)
    sds = {
        measure: cohort.features(whole, measure)[feature].std()
        for measure, feature in named[["measure", "feature"]].to_numpy()
    }
    studies = (planted(halved(twins, rng, ""), pair, sds, rng) for _ in range(draws))
    rows = pd.concat([cohort.compare(study, pair=pair) for study in studies])
    hits = ((rows.p < 0.05) & (rows.effect > 0)).groupby(rows.measure, sort=False).mean()
    return {"Patients": named.filter(like="patients[").iloc[0].sum()} | rates(hits)


def abundance(data, quick):
    cases, draws = ([(*THINNINGS[1][:3], PLAIN)], 12) if quick else (THINNINGS, 100)
    alarms, powers = [], {}
    for name, thinned, other, options in cases:
        twins = with_twins(data, name, thinned, options)
        alarms.append({"Cohort": name, "Thinned": thinned} | thinning(twins, thinned, draws))
        if name not in powers:
            labels = {"Cohort": name, "Pair": f"{thinned} and {other}"}
            powers[name] = labels | power(twins, (thinned, other), draws)
    text = (
        "Three quarters of one class are dropped in a random half of the patients, which changes "
        f"no pattern. The figures are the share of rows with p < 0.05, over {draws} halves; in "
        "brackets, of the rows with that class. Each cohort's first row thins its commonest class. "
        f"θ is from one chain of {SHORT_THETA['iterations']} iterations."
    )
    show("Abundance alone", text, alarms)
    text = (
        f"In a random half of the patients, a named pair's counts, distances or θ are raised by "
        f"{PLANTED} sd between patients. The figures are how often p < 0.05, in {draws} halves. "
        "With 6 patients against 6, a t test of normal values would find it 65% of the time."
    )
    show("A planted effect", text, [*powers.values()])


def permuted(study, test, draws):
    """How often any row of a measure has q < 0.05, when the patients swap their outcomes."""
    rng, hits = np.random.default_rng(0), []
    names = [name for name in ("group", "time", "event", "covariates") if name in study]
    for _ in range(draws):
        order = rng.permutation(study.sizes["patient"])
        swapped = {name: study[name].copy(data=study[name].values[order]) for name in names}
        table = test(study.assign(swapped))
        hits.append((table.q < 0.05).groupby(table.measure, sort=False).any())
    return rates(pd.DataFrame(hits).mean())


def permutations(data, quick):
    survival = {"time": "time_days", "event": "event"}
    cases = [
        ("lung", "survival", SHORT_THETA | {"iterations": 200, "k": 4}, survival),
        ("colon", "2 groups", WITH_NICHES, {"group": "group"}),
        ("pancreas", "3 stages", WITH_NICHES, {"group": "stage"}),
    ]
    if quick:
        cases = [("breast", "2 groups", PLAIN, {"group": "published_class"})]
    rows, draws, studies = [], 20 if quick else 1000, {}
    for name, outcome, options, columns in cases:
        patients = data / "cohorts" / name / "patients.csv"
        studies[name] = cohort.add_outcomes(fitted(data, name, options), patients, **columns)
        test = cohort.compare if "group" in columns else cohort.hazards
        rows.append({"Cohort": name, "Outcome": outcome} | permuted(studies[name], test, draws))
    text = (
        f"How often any row of a measure has q < 0.05, in {draws:,} permutations of the patients."
    )
    show("Outcomes shuffled", text, rows)
    return studies


def colon(data, study):
    began = time.process_time()
    study = cohort.add_outcomes(study, data / "cohorts/colon/patients.csv", group="group")
    table, sentences = cohort.compare(study), cohort.describe(study)
    spent = time.process_time() - began
    rows = [
        {
            "Niche": row.feature,
            "AUC": max(row.auc, 1 - row.auc),
            "q": row.q,
            "Its classes": row.shares_of,
            "AUC of the first": max(row.auc_of_share, 1 - row.auc_of_share),
            "p beyond shares": row.p_beyond_shares,
        }
        for row in table.query("measure == 'niche' and p < 0.05").itertuples()
    ]
    text = f"{sentences[0]} Joining, testing and wording take {spent:.1f} CPU s. The niches with "
    show("Colon: niches against their classes' shares", f"{text}p < 0.05, of 8:", rows)


def main():
    given = tables.options(__doc__)
    warnings.simplefilter("ignore", tz.ConvergenceWarning)
    if not given.data.is_dir():
        raise SystemExit(f"The real cohorts are not in {given.data}.")
    print(
        "# Tests of groups and survival\n\n`python validation/outcomes.py` writes this page. The "
        "[tests](../outcomes.md) are also held to R's values, in `tests/cohort/test_against_r.py`."
    )
    breast(given.data)
    abundance(given.data, given.quick)
    if "colon" in (studies := permutations(given.data, given.quick)):
        colon(given.data, studies["colon"])


if __name__ == "__main__":
    main()
