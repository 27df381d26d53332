from . import bell
from .exports import geojson, outlines, write_geojson
from .fitting import (
    cells,
    image,
    nodules,
    north_carolina,
    read_image,
    read_satscan,
    regions,
    start_cells,
    start_image,
    start_nodules,
    start_regions,
)
from .label_images import write_labels
from .labelling import to_obs
from .simulation import Simulation, recovery, simulate
from .summaries import llr, members, spanning_tree, summary
from .wording import describe

__all__ = [
    "Simulation",
    "bell",
    "cells",
    "describe",
    "geojson",
    "image",
    "llr",
    "members",
    "nodules",
    "north_carolina",
    "outlines",
    "read_image",
    "read_satscan",
    "recovery",
    "regions",
    "simulate",
    "spanning_tree",
    "start_cells",
    "start_image",
    "start_nodules",
    "start_regions",
    "summary",
    "to_obs",
    "write_geojson",
    "write_labels",
]
