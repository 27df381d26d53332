"""The workbench: one page for each method, in a notebook cell or served as a dashboard.

    page = tz.apps.PottsPage(cells)    # show it, press Run, and then read page.result
    tz.apps.workbench().servable()     # every page, for `panel serve`

To add a page, see `terrazzo.apps.frame.page`.
"""

from importlib import import_module
from typing import Any

# The package `terrazzo.apps.METHOD` exports a class named `MethodPage`, such as `ScanPage`.
TITLES = {
    "potts": "Cell map",
    "cohort": "Cohort",
    "niches": "Niches",
    "mixture": "Clusters",
    "scan": "Hot spots",
}


def page_class(method: str) -> Any:
    """Return the class of a method's page.

    Args:
        method: "potts", "cohort", "niches", "mixture" or "scan".
    """
    return getattr(import_module(f"{__name__}.{method}"), f"{method.title()}Page")


def workbench() -> Any:
    """Build the whole dashboard for one visitor."""
    from terrazzo.apps.frame.shell import shell

    return shell()


def __getattr__(name: str) -> Any:
    for method in TITLES:
        if name == f"{method.title()}Page":
            return page_class(method)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
