"""Many images: fit them all, pool them by patient, and relate them to survival."""

from terrazzo.cohort.curves import LogRank, kaplan_meier, log_rank
from terrazzo.cohort.exports import export_aoi, load_image
from terrazzo.cohort.fitting import fit, start
from terrazzo.cohort.outcomes import (
    UnmatchedWarning,
    add_outcomes,
    compare,
    halves,
    hazard_model,
    hazards,
)
from terrazzo.cohort.reading import describe
from terrazzo.cohort.regression import survival
from terrazzo.cohort.simulation import SimulatedCohort, simulate
from terrazzo.cohort.tables import image_table, notes, patient_table, summary

__all__ = [
    "LogRank",
    "SimulatedCohort",
    "UnmatchedWarning",
    "add_outcomes",
    "compare",
    "describe",
    "export_aoi",
    "fit",
    "halves",
    "hazard_model",
    "hazards",
    "image_table",
    "kaplan_meier",
    "load_image",
    "log_rank",
    "notes",
    "patient_table",
    "simulate",
    "start",
    "summary",
    "survival",
]
