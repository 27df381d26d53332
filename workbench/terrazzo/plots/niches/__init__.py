"""Figures of a niches result."""

from terrazzo.plots.niches.charts import evidence, heatmap, shares
from terrazzo.plots.niches.maps import explorer, gallery

__all__ = ["evidence", "explorer", "gallery", "heatmap", "shares"]
