"""The scan statistic: is there a hot spot of any shape in this image, map or tissue?"""

from terrazzo.examples.counties import north_carolina
from terrazzo.io.images.read import read_image
from terrazzo.io.maps.satscan import read_satscan
from terrazzo.scan import bell
from terrazzo.scan.candidates import nodules, start_nodules
from terrazzo.scan.exports import geojson, outlines, write_geojson, write_labels
from terrazzo.scan.reading import describe
from terrazzo.scan.scanning import cells, image, regions, start_cells, start_image, start_regions
from terrazzo.scan.simulation import Simulation, recovery, simulate
from terrazzo.scan.summaries import llr, members, spanning_tree, summary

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
    "write_geojson",
    "write_labels",
]
