"""Show Panel objects in a notebook.

Only this module uses private parts of Panel and of panel-material-ui, which have no public way to
do these jobs. tests/apps/test_libraries.py fails when they change.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import panel as pn

_REFERENCE = "export default (await importShim(window.materialScript)).default"


def load_panel() -> None:
    """Put Panel's scripts in this cell's output, so that it needs no network and no other cell.

    The kernel cannot tell whether the browser has them: a reload forgets them, and the cell that
    brought them may have been run again, or not saved.
    """
    pn.extension(**{} if pn.extension._loaded else {"inline": True})


def rejoiner() -> Any:
    """An unseen ipywidget that joins Panel's plots to the kernel again after a reload.

    A page needs none, since Panel does that at the first use of its own controls.
    """
    import ipywidgets

    script = {"application/javascript": Path(__file__).with_name("rejoin.js").read_text("utf-8")}
    shown = {"output_type": "display_data", "data": script, "metadata": {}}
    return ipywidgets.Output(outputs=(shown,), layout={"display": "none"})


def load_material() -> None:
    """Put the Material widgets' script there too, once for all of a page's widgets.

    Each would otherwise carry all 1.4 MB of it. A page would then weigh 40 MB, and pass the size
    at which Jupyter drops the connection.
    """
    from IPython.display import Javascript, display
    from panel_material_ui.base import MaterialComponent

    load_panel()
    if pn.config.inline:
        script = json.dumps(MaterialComponent._bundle_path.read_text("utf-8"))
        blob = f'new Blob([{script}], {{type: "text/javascript"}})'
        display(Javascript(f"window.materialScript ??= URL.createObjectURL({blob})"))
        _refer_to_script()


@cache
def _refer_to_script() -> None:
    from panel_material_ui.base import MaterialComponent

    in_full = MaterialComponent._render_esm.__func__

    def by_reference(cls: type, compiled: Any = True, server: bool = False) -> Any:
        return in_full(cls, compiled, server) if server or compiled is not True else _REFERENCE

    MaterialComponent._render_esm = classmethod(by_reference)
