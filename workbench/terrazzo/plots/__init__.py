"""Dataset in, Bokeh figure out. Show one with `bokeh.io.show`."""

from terrazzo.plots import cohort, mixture, neighbours, niches, scan
from terrazzo.plots.maps import cell_map as cells
from terrazzo.plots.potts.chains import densities, traces
from terrazzo.plots.potts.hidden import aoi, hidden_classes
from terrazzo.plots.potts.interactions import theta
from terrazzo.plots.potts.spacings import spacings

__all__ = [
    "aoi",
    "cells",
    "cohort",
    "densities",
    "hidden_classes",
    "mixture",
    "neighbours",
    "niches",
    "scan",
    "spacings",
    "theta",
    "traces",
]
