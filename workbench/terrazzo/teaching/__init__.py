"""Small, plain versions of the model's parts, for the notebooks. No fit uses them."""

from terrazzo.teaching.exchange import exact_posterior, sample_theta
from terrazzo.teaching.layers import class_probabilities, draw_flags, draw_spins, unlike_edges

__all__ = [
    "class_probabilities",
    "draw_flags",
    "draw_spins",
    "exact_posterior",
    "sample_theta",
    "unlike_edges",
]
