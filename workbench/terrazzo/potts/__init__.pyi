from .checks import neighbour_check
from .exports import aoi_geojson, save_geojson, to_obs
from .fitting import fit, start
from .scoring import compare_theta, nearest_cells_map, recovery, roc_curve
from .settings import flag_prior
from .simulation import Simulation, simulate
from .slides import estimate, sample_fields
from .spacings import curve
from .summaries import aoi, cell_table, class_map, summary
from .wording import describe

__all__ = [
    "Simulation",
    "aoi",
    "aoi_geojson",
    "cell_table",
    "class_map",
    "compare_theta",
    "curve",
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
