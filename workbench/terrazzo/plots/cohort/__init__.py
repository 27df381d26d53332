"""Plots of a cohort. `pair` is two class names; by default, the pair that most images have."""

from terrazzo.plots.cohort.outcomes import forest, groups, kaplan_meier
from terrazzo.plots.cohort.spread import boxes, densities, tiles
from terrazzo.plots.cohort.viewer import explorer

__all__ = ["boxes", "densities", "explorer", "forest", "groups", "kaplan_meier", "tiles"]
