"""Find hidden structure in biomedical data, and say how sure it is."""

from importlib.metadata import version

from terrazzo import examples, plots, potts
from terrazzo.errors import ConvergenceWarning, InputError
from terrazzo.io.read import read_cells
from terrazzo.io.results import load, save, to_arviz
from terrazzo.plots.reports import report

__version__ = version("terrazzo")

__all__ = [
    "ConvergenceWarning",
    "InputError",
    "examples",
    "load",
    "plots",
    "potts",
    "read_cells",
    "report",
    "save",
    "to_arviz",
]
