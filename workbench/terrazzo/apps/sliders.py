"""Steer Bokeh figures with ipywidgets in a notebook."""

from collections.abc import Callable, Mapping
from typing import Any

import panel as pn

from terrazzo.apps.frame.notebook import load_panel, rejoiner


def steer(redraw: Callable[..., object], *figures: Any, **controls: Any) -> None:
    """Show controls above figures, and call `redraw` with their values whenever one changes.

    `redraw` should change the figures' sources. Panel carries the changes to the browser.
    """

    def update() -> None:
        redraw(**_values(controls))
        pn.io.push_notebook(panes)

    load_panel()
    panes = pn.FlexBox(*map(pn.pane.Bokeh, figures))
    _show(controls, update, panes)


def explore(draw: Callable[..., Any], **controls: Any) -> None:
    """Show controls above what `draw` makes of their values: a figure, or text and a figure."""

    def update() -> None:
        drawn = draw(**_values(controls))
        text.object, pane.object = drawn if isinstance(drawn, tuple) else ("", drawn)

    load_panel()
    text, pane = pn.pane.Str(), pn.pane.Bokeh(sizing_mode="stretch_width")
    _show(controls, update, pn.Column(text, pane, sizing_mode="stretch_width"))


def _values(controls: Mapping[str, Any]) -> dict[str, Any]:
    return {name: control.value for name, control in controls.items()}


def _show(controls: Mapping[str, Any], update: Callable[[], None], view: Any) -> None:
    # Side by side, because Bokeh figures fail to draw within an ipywidgets Output.
    import ipywidgets
    from IPython.display import display

    update()
    for name, control in controls.items():
        control.description = control.description or name
        control.observe(lambda _: update(), "value")
    wrapping = ipywidgets.Layout(flex_flow="row wrap")
    display(ipywidgets.Box([*controls.values(), rejoiner()], layout=wrapping), view)
