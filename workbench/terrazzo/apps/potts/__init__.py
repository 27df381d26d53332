"""The page that fits one cell map."""

from terrazzo.apps.potts.page import PottsPage

__all__ = ["PottsPage"]
