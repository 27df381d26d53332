"""Print the accuracy figures of cohorts as Markdown tables.

    python validation/cohort.py [--quick] [--data FOLDER]

The full run fits two real cohorts with the default settings. `--quick` uses chains far too short
to quote. Parts that need the real data are left out where it is absent.
"""

import time
import warnings

import numpy as np
import pandas as pd

import tables
import terrazzo as tz
from terrazzo import cohort
from terrazzo.cohort.simulation import draw_patients
from terrazzo.outcomes.cox import fit_cox
from terrazzo.potts.estimability import BORROWED

SHORT = {"iterations": 40, "chains": 1, "regions": 1}
OUTCOMES = {"time": "time_days", "event": "event"}
# R's coxph, with Efron ties: the coefficient and its standard error.
R_VALUES = {
    "immune": (-0.018848, 0.064677),
    "age": (0.045932, 0.016354),
    "sex[M]": (0.422657, 0.379876),
    "published_class[mixed]": (1.651146, 0.771450),
}


def lung_rows(data):
    cells = pd.read_csv(data / "cohorts/lung/cells.csv.gz")
    immune = 10 * cells.cell_type.eq("immune").groupby([cells.patient_id, cells.image_id]).mean()
    rows = immune.rename("immune").reset_index()
    return rows.merge(pd.read_csv(data / "cohorts/lung/patients.csv"))


def against_r(data, quick):
    names = {**OUTCOMES, "patient": "patient_id"}
    patients = pd.read_csv(data / "cohorts/breast/patients.csv")
    fits = {
        "lung, image rows clustered by patient": cohort.survival(
            lung_rows(data), **names, terms=["immune", "age", "sex"], level="image"
        ),
        "breast": cohort.survival(patients, **names, terms=["published_class"]),
    }
    rows = [
        [name, term, *(f"{value:.6f}" for value in (row.coef, row.se, *R_VALUES[term]))]
        for name, fit in fits.items()
        for term, row in fit.iterrows()
    ]
    heads = ["Cohort", "Term", "coef", "se", "R coef", "R se"]
    tables.show("Cox regression against R", "", rows, heads=heads)
    test = cohort.log_rank(patients, **names, group="published_class")
    print(f"\nBreast log-rank chi-square: {test.chi_square:.3f} (R: 5.688).")


def shuffles(data, quick):
    rows, rng, count = lung_rows(data), np.random.default_rng(0), 20 if quick else 400
    codes = pd.factorize(rows.patient_id)[0]
    outcomes = rows.groupby(codes)[list(OUTCOMES.values())].first().to_numpy()
    options, found = {**OUTCOMES, "terms": ["immune"], "patient": "patient_id"}, []
    for _ in range(count):
        days, event = rng.permutation(outcomes)[codes].T
        table = rows.assign(time_days=days, event=event)
        pooled = cohort.survival(table, **options).iloc[0]
        clustered = cohort.survival(table, **options, level="image").iloc[0]
        plain = fit_cox(rows[["immune"]].to_numpy(), days, event == 1)
        naive = abs(plain.coef / plain.se)[0] > 1.96
        found.append([pooled.p < 0.05, clustered.p < 0.05, naive, pooled.proportional_p < 0.05])
    tests = [
        "One row a patient (the default)",
        "Image rows, clustered by patient",
        "Image rows taken as independent (not offered)",
        "The check of proportional hazards",
    ]
    rates = [f"{rate:.1%}" for rate in np.mean(found, axis=0)]
    title = f"Lung outcomes shuffled {count} times, against immune share"
    tables.show(title, "", {"Test": tests, "p < 0.05": rates})


def breast(data, quick):
    folder, began = data / "cohorts/breast", time.process_time()
    options = SHORT if quick else {"regions": 1}
    study = cohort.fit(
        folder / "cells.csv.gz", measures=["neighbours", "theta"], **options, progress=False
    )
    spent = time.process_time() - began
    study = cohort.add_outcomes(study, folder / "patients.csv", group="published_class")
    table, rows = cohort.patient_table(study), []
    measures = {
        "Whole-image θ, immune and tumour": "whole[immune|tumor]",
        "Neighbour mixing score": "mixing[immune|tumor]",
        "Tumour share": "share[tumor]",
    }
    for name, column in measures.items():
        known = table.dropna(subset=column)
        mixed = known.group == "mixed"
        above = known[column][mixed].to_numpy()[:, None] > known[column][~mixed].to_numpy()
        rows.append([name, len(known), f"{above.mean():.3f}"])
    title = "Breast: mixed against compartmentalized tumours"
    tables.show(title, "", rows, heads=["Measure", "Patients", "AUC"])
    print(f"\nSpacing {study.attrs['spacing']:.1f}. {study.attrs['verdict']} {spent:.0f} CPU s.")


def breast_in_fine_classes(data, quick):
    if quick:
        return
    file, began = data / "cohorts/breast/cells.csv.gz", time.process_time()
    study = cohort.fit(
        file, reading={"cell_class": "cell_type_fine"}, measures=["theta"], progress=False
    )
    spent, known = time.process_time() - began, cohort.summary(study).query("estimable")
    borrowed = known["note"].str.contains(BORROWED).sum()
    print(
        f"\nIn its {study.sizes['cell_class']} fine classes, with default settings: "
        f"{study.attrs['verdict']} {len(known):,} θ are estimable, of which {borrowed:,} rest on "
        f"other pairs. {spent / 60:.1f} CPU minutes."
    )


def lung(data, quick):
    folder, began = data / "cohorts/lung", time.process_time()
    cells = tz.read_cells(folder / "cells.csv.gz")
    if quick:
        cells = cells[cells.patient.isin(cells.patient.unique()[:4])]
    study = cohort.fit(
        cells, measures=["theta"], **SHORT if quick else {"regions": 1}, progress=False
    )
    spent, images = time.process_time() - began, cohort.image_table(study)
    state = images.state.where(images.converged | (images.state != "fitted"), "fitted, capped")
    why = images.reason.str.replace(r"Only \d+ cells.*", "Under 50 cells", regex=True)
    counts = images.groupby([state, why]).size()
    rows = [[*names, count] for names, count in counts.items()] + [["all", "", len(images)]]
    heads = ["State", "Reason", "Images"]
    tables.show("Lung: every image, fitted as a whole", "", rows, heads=heads)
    print(f"\n{study.sizes['patient']} patients. {spent:.0f} CPU s.")
    if not quick:
        rng, table, hits = np.random.default_rng(0), pd.read_csv(folder / "patients.csv"), 0
        for _ in range(400):
            shuffled = table.assign(patient_id=rng.permutation(table.patient_id))
            joined = cohort.add_outcomes(study, shuffled, **OUTCOMES, covariates=["age", "sex"])
            hits += (cohort.hazards(joined).query("measure == 'theta'").p_adjusted < 0.05).any()
        print(f"With outcomes shuffled 400 times, `hazards` found some θ in {hits / 400:.1%}.")


def effect(quick):
    patients, images, true = (80, 1, -2.0) if quick else (150, 2, -2.0)
    cells, table = cohort.simulate(patients=patients, images=images, effect=true)
    options = {"regions": 1, "iterations": 150 if quick else 500, "chains": 1}
    study = cohort.fit(cells, measures=["theta"], spacing=1.0, **options, progress=False)
    names = {"time": "days", "event": "died"}
    joined = cohort.add_outcomes(study, table, **names, covariates=["age"])
    fits = {
        "Fitted whole-image θ": cohort.hazard_model(joined, pair=("stroma", "tumour")).iloc[0],
        "The true θ": cohort.survival(table, **names, terms=["true_theta", "age"]).iloc[0],
    }
    rows = [
        [name, f"{fit.coef:.2f}", f"{fit.se:.2f}", f"{fit.p:.1e}"] for name, fit in fits.items()
    ]
    title = f"A simulated effect of {true:g}: {patients} patients, {images * patients} images"
    tables.show(title, "", rows, heads=["Regressed on", "coef", "se", "p"])
    count = 100 if quick else 400
    covered = 0
    for seed in range(count):
        drawn = draw_patients(patients=patients, effect=true, seed=seed)
        fit = cohort.survival(drawn, **names, terms=["true_theta", "age"]).iloc[0]
        covered += fit.low < np.exp(true) < fit.high
    print(f"\nOn the true θ, the 95% interval held the effect in {covered} of {count} cohorts.")


def main():
    given = tables.options(__doc__)
    warnings.simplefilter("ignore", tz.ConvergenceWarning)
    parts = against_r, shuffles, breast, breast_in_fine_classes, lung
    for part in parts if given.data.is_dir() else ():
        part(given.data, given.quick)
    effect(given.quick)


if __name__ == "__main__":
    main()
