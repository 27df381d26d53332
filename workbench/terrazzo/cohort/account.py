"""A study's methods, as a paper states them."""

import pandas as pd
import xarray as xr

from terrazzo.cohort import parts
from terrazzo.cohort.feature_tables import MIN_CELLS, OF_PAIRS, measures_of
from terrazzo.cohort.findings import in_words
from terrazzo.cohort.overview import Tests, tests_of
from terrazzo.cohort.patient_groups import group_count
from terrazzo.cohort.summaries import events_read, measured, theta_spacing
from terrazzo.cohort.units import design_of, units_of
from terrazzo.errors import counted
from terrazzo.io.cells.check import with_unit
from terrazzo.io.results import settings_of
from terrazzo.neighbours import account as neighbours
from terrazzo.niches import account as niches
from terrazzo.outcomes.hazards import FIRTH
from terrazzo.outcomes.wording import events_text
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
    tests = tests_of(study) if tests is None else tests
    return [*sentences, *_measures(study), *_tests(study, tests), *_patient_groups(study)]


def _measures(study: xr.Dataset) -> list[str]:
    settings, unit, sentences = settings_of(study), study.attrs["unit"], []
    if parts.has(study, "shares"):
        sentences.append("Each class's share was taken of the classified cells.")
    if parts.has(study, "neighbours"):
        sentences += neighbours.measures(parts.result_of(study, "neighbours"))
    if parts.has(study, "niches"):
        sentences += niches.model(parts.result_of(study, "niches"))
    if parts.has(study, "hot_spots"):
        side = with_unit(f"{parts.result_of(study, 'hot_spots').attrs['spacing']:.3g}", unit)
        sentences.append(
            f"Hot spots of {in_words(settings['hot_spots'])} were counted in squares of side "
            f"{side}, as the clusters of a binomial scan statistic (Kulldorff, 1997) with p ≤ "
            f"{LEVEL} under a null that was fitted to each image."
        )
    if parts.has(study, "theta"):
        fitted = counted(int((study["state"] == "fitted").sum()), "image")
        sentences.append(
            f"{potts.model(settings | {'within': None})} The lattice spacing was "
            f"{with_unit(f'{theta_spacing(study):.3g}', unit)}. Of {fitted} fitted, with "
            f"{counted(settings['chains'], 'chain')} each, {int(study['converged'].sum()):,} "
            f"reached an R-hat of {settings['target_r_hat']:g} and an effective sample size of "
            f"{settings['target_ess']:g} (Vehtari et al., 2021)."
        )
    return sentences


def _tests(study: xr.Dataset, tests: Tests) -> list[str]:
    if not tests:
        return []
    settings, measures = settings_of(study), set(measures_of(study))
    sentences = ["The patient was the unit of analysis."]
    if measures & set(OF_PAIRS):
        sentences.append(f"For a pair of classes, a patient needed {MIN_CELLS} cells of each.")
    if "group" in study:
        design = design_of(study, units_of(study, "group"))
        sizes = [
            f"{name}, {(design.groups == at).sum():,}" for at, name in enumerate(design.levels)
        ]
        sentences.append(
            f"Patients were compared by {settings['group']} ({'; '.join(sizes)}), in "
            f"{_counted_tests(tests['groups'])}."
        )
    if "time" in study:
        table = tests["survival"]
        penalised = " Where events were few, the likelihood was penalised (Firth, 1993)."
        sentences.append(
            f"Survival, with {events_text(*events_read(study))}, was regressed on each feature "
            f"(Cox, 1972), in {_counted_tests(table)}. Hazard ratios are for one standard "
            "deviation between patients."
            + penalised
            * bool((table["test"][table["p"].notna()] == FIRTH).any())
        )
    if settings["covariates"]:
        sentences.append(f"The tests were adjusted for {in_words(settings['covariates'])}.")
    if "enrichment" in measures:
        sentences.append("An enrichment had also to hold against the tissue's area.")
    if names := [
        {"nearest": "distances", "theta": "θ"}[one] for one in OF_PAIRS[1:] if one in measures
    ]:
        sentences.append(f"Tests of {in_words(names)} allowed for the two classes' shares.")
    if pair := settings.get("pair"):
        sentences.append(f"The pair {in_words(pair)} was named beforehand, and corrected alone.")
    return [
        *sentences,
        "The false discovery rate was controlled within each measure (Benjamini and Hochberg, "
        "1995), and q < 0.05 was taken as a finding.",
    ]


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


def _counted_tests(table: pd.DataFrame) -> str:
    used = table["test"][table["p"].notna()]
    return counted(len(used), "test") + f" ({'; '.join(used.unique())})" * bool(len(used))
