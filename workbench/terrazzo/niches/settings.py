"""The options of a search for niches, and the size limits."""

from dataclasses import dataclass
from functools import partial

from terrazzo.settings import Declared, seed_setting, setting

MAX_K = 32
MAX_CHOSEN_K = 16
MAX_CELLS = 50_000_000  # a result has a row for each, and must fit in a file that opens
MIN_NICHE_CELLS = 20

_model = partial(setting, section="Model")


@dataclass(frozen=True)
class Settings(Declared):
    """Everything, besides the cells, that decides the niches."""

    k: int | None = _model(
        None,
        f"How many niches. By default, held-out cells choose from 1 (none) to {MAX_CHOSEN_K}.",
        label="Niches",
        within=(1, MAX_K),
    )
    spacing: float | None = _model(
        None,
        "The side of a lattice square, in the cells' unit. By default a square holds about four "
        "cells. A smaller one follows thinner structures.",
        positive=True,
    )
    beta: float = _model(
        1.0,
        "How strongly neighbouring sites keep to one niche. Less gives smaller patches.",
        label="Smoothness β",
        within=(0, 3),
    )
    sample: int = _model(
        400_000,
        "A cohort with more cells is learned from this many, in tiles spread evenly over its "
        "images. Every cell is still labelled.",
        label="Cells to learn from",
        within=(5_000, 5_000_000),
    )
    seed: int = seed_setting()
