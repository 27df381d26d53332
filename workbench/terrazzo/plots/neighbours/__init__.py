"""Plots of a neighbours result: of one image, or of the mean over a cohort's patients."""

from terrazzo.plots.neighbours.heatmap import enrichment
from terrazzo.plots.neighbours.pairs import explorer

__all__ = ["enrichment", "explorer"]
