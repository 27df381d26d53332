from . import apps, cohort, examples, mixture, neighbours, niches, plots, potts, scan
from .accounts import methods
from .errors import ConvergenceWarning, InputError
from .io.cells.classes import recode_classes
from .io.cells.read import read_cells
from .io.expression.read import read_expression
from .io.patients.read import read_patients
from .io.posterior import to_arviz
from .io.results import load, save
from .plots.reports import report, save_figures
from .tissue.within import read_annotations

__version__: str

__all__ = [
    "ConvergenceWarning",
    "InputError",
    "apps",
    "cohort",
    "examples",
    "load",
    "methods",
    "mixture",
    "neighbours",
    "niches",
    "plots",
    "potts",
    "read_annotations",
    "read_cells",
    "read_expression",
    "read_patients",
    "recode_classes",
    "report",
    "save",
    "save_figures",
    "scan",
    "to_arviz",
]
