from .fitting import measure, start
from .simulation import simulate
from .summaries import curves, summary
from .wording import describe

__all__ = ["curves", "describe", "measure", "simulate", "start", "summary"]
