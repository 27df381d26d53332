from . import apps, cohort, examples, mixture, plots, potts, scan
from .errors import ConvergenceWarning, InputError
from .io.classes import recode_classes
from .io.expression import read_expression
from .io.patients import read_patients
from .io.read import read_cells
from .io.results import load, save, to_arviz
from .plots.reports import report

__version__: str

__all__ = [
    "ConvergenceWarning",
    "InputError",
    "apps",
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
