"""The page that looks for hot spots."""

from terrazzo.apps.scan.page import ScanPage

__all__ = ["ScanPage"]
