"""Open JupyterLab on the first notebook, and serve the dashboard at /terrazzo/."""

import sys

c = get_config()  # noqa: F821  Jupyter provides it.

c.LabApp.default_url = "/lab/tree/notebooks/01_first_analysis.ipynb"
c.ServerProxy.servers = {
    "terrazzo": {
        "command": [
            *(sys.executable, "-m", "terrazzo", "serve", "--no-browser", "--port", "{port}"),
            # Binder's host name is not known here. Jupyter admits only its own signed-in visitor.
            *("--prefix", "{base_url}terrazzo", "--allow-origin", "*"),
        ],
        "absolute_url": True,
        "timeout": 120,
        "launcher_entry": {"title": "Terrazzo"},
    }
}
