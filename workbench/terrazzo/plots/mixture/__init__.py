"""Figures of a mixture's result. Show one with `bokeh.io.show`."""

from terrazzo.plots.mixture.chains import cluster_counts
from terrazzo.plots.mixture.groups import group_counts
from terrazzo.plots.mixture.heatmaps import co_clustering, expression
from terrazzo.plots.mixture.profiles import profiles

__all__ = ["cluster_counts", "co_clustering", "expression", "group_counts", "profiles"]
