"""The hidden Potts mixture: which cell classes mix, and where in the tissue."""

from terrazzo.potts.fitting import fit, start
from terrazzo.potts.reading import describe
from terrazzo.potts.scoring import compare_theta, nearest_cells_map, recovery, roc_curve
from terrazzo.potts.settings import flag_prior
from terrazzo.potts.simulation import Simulation, simulate
from terrazzo.potts.summaries import aoi, cell_table, class_map, summary

__all__ = [
    "Simulation",
    "aoi",
    "cell_table",
    "class_map",
    "compare_theta",
    "describe",
    "fit",
    "flag_prior",
    "nearest_cells_map",
    "recovery",
    "roc_curve",
    "simulate",
    "start",
    "summary",
]
