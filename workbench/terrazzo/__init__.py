"""Find hidden structure in biomedical data, and say how sure it is."""

from importlib import import_module
from importlib.metadata import version
from types import ModuleType

from terrazzo import cohort, examples, mixture, plots, potts, scan
from terrazzo.errors import ConvergenceWarning, InputError
from terrazzo.io.classes import recode_classes
from terrazzo.io.expression import read_expression
from terrazzo.io.patients import read_patients
from terrazzo.io.read import read_cells
from terrazzo.io.results import load, save, to_arviz
from terrazzo.plots.reports import report

__version__ = version("terrazzo")

__all__ = [
    "ConvergenceWarning",
    "InputError",
    "cohort",
    "examples",
    "load",
    "mixture",
    "plots",
    "potts",
    "read_cells",
    "read_expression",
    "read_patients",
    "recode_classes",
    "report",
    "save",
    "scan",
    "to_arviz",
]


def __getattr__(name: str) -> ModuleType:
    # Panel takes seconds to import, and scripts do not need it.
    if name != "apps":
        raise AttributeError(f"module 'terrazzo' has no attribute {name!r}")
    return import_module("terrazzo.apps")
