from .comparisons import compare, halves, hazard_model, hazards
from .exports import export_aoi, load_image
from .feature_tables import distance_curves, features, hot_spot_table
from .fitting import fit, start
from .obs import to_obs
from .outcomes import (
    LogRank,
    UnmatchedWarning,
    add_outcomes,
    kaplan_meier,
    log_rank,
    survival,
)
from .parts import result_of
from .patient_groups import add_patient_groups
from .simulation import SimulatedCohort, simulate
from .summaries import notes, summary
from .wide_tables import image_table, patient_table
from .wording import describe

__all__ = [
    "LogRank",
    "SimulatedCohort",
    "UnmatchedWarning",
    "add_outcomes",
    "add_patient_groups",
    "compare",
    "describe",
    "distance_curves",
    "export_aoi",
    "features",
    "fit",
    "halves",
    "hazard_model",
    "hazards",
    "hot_spot_table",
    "image_table",
    "kaplan_meier",
    "load_image",
    "log_rank",
    "notes",
    "patient_table",
    "result_of",
    "simulate",
    "start",
    "summary",
    "survival",
    "to_obs",
]
