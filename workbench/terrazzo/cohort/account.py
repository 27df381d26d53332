"""A study's methods, as a paper states them. Its tests are in `outcome_account`."""

import xarray as xr

from terrazzo.cohort import parts
from terrazzo.cohort.feature_tables import HOT_SPOT_CELLS, MIN_CELLS
from terrazzo.cohort.findings import in_words
from terrazzo.cohort.outcome_account import outcome_account
from terrazzo.cohort.overview import Tests, tests_of
from terrazzo.cohort.patient_groups import group_count
from terrazzo.cohort.summaries import measured, theta_spacing
from terrazzo.errors import counted
from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import settings_of
from terrazzo.neighbours import account as neighbours
from terrazzo.neighbours.settings import MIN_CLASS_CELLS
from terrazzo.niches import account as niches
from terrazzo.potts import account as potts
from terrazzo.scan.settings import LEVEL
from terrazzo.tissue.inventory import census


def account(study: xr.Dataset, tests: Tests | None = None) -> list[str]:
    """`tests` are the study's, if they have been run."""
    settings, sentences = settings_of(study), [census(study, measured(study))]
    if settings.get("fields"):
        sentences.append(
            f"The images were up to {settings['fields']} fields sampled from each slide."
        )
    if recoded := settings.get("recode"):
        changes = [
            f"{old} was {f'counted as {new}' if new else 'left out'}"
            for old, new in recoded.items()
        ]
        sentences.append(f"Of the classes, {in_words(changes)}.")
    for measure, worded in _MEASURES.items():
        if parts.has(study, measure):
            sentences += worded(study)
    tests = tests_of(study) if tests is None else tests
    return [*sentences, *outcome_account(study, tests), *_patient_groups(study)]


def _shares(_: xr.Dataset) -> list[str]:
    return ["A class's share was taken of the classified cells in all of a patient's images."]


def _neighbours(study: xr.Dataset) -> list[str]:
    near = parts.result_of(study, "neighbours")
    lacking = int((measured(study) & ~near["measured"].values).sum())
    return [
        neighbours.counting(near),
        f"Both counts were summed over a patient's images, which needed {MIN_CELLS} cells of each "
        "class in all. The patient's enrichment was the log of their ratio, shrunk towards the "
        "cohort's so that small counts do not bias it: its posterior mean, for Poisson counts and "
        "a gamma distribution fitted to all patients' ratios.",
        "The nearest distance was the median distance from the cells of one class to the nearest "
        "cell of another, as a log ratio to its value under shuffling. It was averaged over those "
        f"of a patient's images that had {MIN_CLASS_CELLS} cells of each class, weighted by their "
        "cells of the first.",
        *[f"Neighbours could not be measured in {counted(lacking, 'image')}."] * bool(lacking),
    ]


def _niches(study: xr.Dataset) -> list[str]:
    return [
        *niches.model(parts.result_of(study, "niches")),
        "A niche's share of the cells was averaged over a patient's images, weighted by their "
        "cells.",
    ]


def _hot_spots(study: xr.Dataset) -> list[str]:
    spacing = parts.result_of(study, "hot_spots").attrs["spacing"]
    return [
        f"Hot spots of {in_words(settings_of(study)['hot_spots'])} were counted in squares of side "
        f"{with_unit(f'{spacing:.3g}', study.attrs['unit'])}, as the clusters of a binomial scan "
        f"statistic (Kulldorff, 1997) with p ≤ {LEVEL} under a null that was fitted to each image.",
        f"Over all of a patient's scanned images, their count was taken per {HOT_SPOT_CELLS:,} "
        "cells, and their area as a share of the tissue's.",
    ]


def _theta(study: xr.Dataset) -> list[str]:
    settings, fitted = settings_of(study), int((study["state"] == "fitted").sum())
    return [
        f"{potts.model(settings | {'within': None})} The lattice spacing was "
        f"{with_unit(f'{theta_spacing(study):.3g}', study.attrs['unit'])}. Of "
        f"{counted(fitted, 'image')} fitted, with {counted(settings['chains'], 'chain')} each, "
        f"{int(study['converged'].sum()):,} reached an R-hat of {settings['target_r_hat']:g} and "
        f"an effective sample size of {settings['target_ess']:g} (Vehtari et al., 2021).",
        "A patient's θ was the mean over its fitted images, each weighted by the inverse of its "
        "posterior variance plus the variance between one patient's images (DerSimonian and "
        "Laird's estimate). Any θ that rested on other pairs of classes was left out.",
    ]


_MEASURES = {
    "shares": _shares,
    "neighbours": _neighbours,
    "niches": _niches,
    "hot_spots": _hot_spots,
    "theta": _theta,
}


def _patient_groups(study: xr.Dataset) -> list[str]:
    if not (count := group_count(study)):
        return []
    survival = " Their survival was compared by a log-rank test, with no correction."
    return [
        "Patients were clustered by their θ, blind to outcomes and with their images as "
        "replicates, with an infinite Gaussian mixture (Medvedovic et al., 2004). They were put in "
        f"{counted(count, 'group')}, a number chosen by the analyst."
        + survival
        * ("time" in study and count > 1)
    ]
