from .fitting import assign, fit, start
from .levels import at_level, levels, rename
from .simulation import Simulation, simulate
from .summaries import evidence, labels, overview, shares, summary
from .wording import describe

__all__ = [
    "Simulation",
    "assign",
    "at_level",
    "describe",
    "evidence",
    "fit",
    "labels",
    "levels",
    "overview",
    "rename",
    "shares",
    "simulate",
    "start",
    "summary",
]
