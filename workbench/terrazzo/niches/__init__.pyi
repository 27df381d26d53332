from .exports import geojson, save_geojson, to_obs
from .fitting import assign, fit, start
from .levels import at_level, levels, rename
from .shapes import areas, borders, edge_distance
from .simulation import Simulation, simulate
from .summaries import evidence, labels, overview, shares, summary
from .wording import describe

__all__ = [
    "Simulation",
    "areas",
    "assign",
    "at_level",
    "borders",
    "describe",
    "edge_distance",
    "evidence",
    "fit",
    "geojson",
    "labels",
    "levels",
    "overview",
    "rename",
    "save_geojson",
    "shares",
    "simulate",
    "start",
    "summary",
    "to_obs",
]
