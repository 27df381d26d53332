from .averages import overview
from .fitting import measure, start
from .simulation import simulate
from .summaries import curves, summary
from .wording import describe

__all__ = ["curves", "describe", "measure", "overview", "simulate", "start", "summary"]
