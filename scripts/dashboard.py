"""The workbench for Panel's own server: `panel serve scripts/dashboard.py`."""

from terrazzo import apps

apps.workbench().servable(title="Terrazzo")
