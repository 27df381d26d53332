"""The hidden Potts mixture: which cell classes mix, and where in the tissue."""

from terrazzo.potts.checks import neighbour_check
from terrazzo.potts.exports import aoi_geojson, save_geojson, to_obs
from terrazzo.potts.fitting import fit, start
from terrazzo.potts.reading import describe
from terrazzo.potts.scoring import compare_theta, nearest_cells_map, recovery, roc_curve
from terrazzo.potts.settings import flag_prior
from terrazzo.potts.simulation import Simulation, simulate
from terrazzo.potts.slides import estimate, sample_fields
from terrazzo.potts.summaries import aoi, cell_table, class_map, summary

__all__ = [
    "Simulation",
    "aoi",
    "aoi_geojson",
    "cell_table",
    "class_map",
    "compare_theta",
    "describe",
    "estimate",
    "fit",
    "flag_prior",
    "nearest_cells_map",
    "neighbour_check",
    "recovery",
    "roc_curve",
    "sample_fields",
    "save_geojson",
    "simulate",
    "start",
    "summary",
    "to_obs",
]
