"""Figures of a scan."""

from terrazzo.plots.scan.maps import clusters, tree
from terrazzo.plots.scan.scores import null_distribution, traces, violins

__all__ = ["clusters", "null_distribution", "traces", "tree", "violins"]
