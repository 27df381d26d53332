"""The page for many images and their patients."""

from terrazzo.apps.cohort.page import CohortPage

__all__ = ["CohortPage"]
