"""Steer Bokeh figures with ipywidgets in a notebook."""

from collections.abc import Callable
from typing import Any

import panel as pn

from terrazzo.apps.notebook import load_panel


def steer(redraw: Callable[..., object], *figures: Any, **controls: Any) -> None:
    """Show controls above figures, and call `redraw` with their values whenever one changes.

    `redraw` should change the figures' sources. Panel carries the changes to the browser.
    """
    import ipywidgets
    from IPython.display import display

    def update(_: object = None) -> None:
        redraw(**{name: control.value for name, control in controls.items()})
        pn.io.push_notebook(panes)

    load_panel()
    panes = pn.FlexBox(*map(pn.pane.Bokeh, figures))
    update()
    for control in controls.values():
        control.observe(update, "value")
    wrapping = ipywidgets.Layout(flex_flow="row wrap")
    display(ipywidgets.Box(list(controls.values()), layout=wrapping), panes)
