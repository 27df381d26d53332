"""The page that clusters expression profiles."""

from terrazzo.apps.mixture.page import MixturePage

__all__ = ["MixturePage"]
