"""The page for the niches that images share."""

from terrazzo.apps.niches.page import NichesPage

__all__ = ["NichesPage"]
