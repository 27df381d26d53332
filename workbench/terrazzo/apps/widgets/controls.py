"""Layouts and Material widgets in the house style. Do not mix in Panel's classic widgets."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import panel as pn
import panel_material_ui as mui
import param

from terrazzo.plots.style import ACCENT, FONT, INK

# Panel makes a layout as wide as all its parts side by side, even those that a grid would wrap.
_SHRINKING = {"min-width": "0"}
_WRAPPING = {"whiteSpace": "normal", "overflowWrap": "anywhere"}
THEME = {
    "palette": {"primary": {"main": ACCENT}, "text": {"primary": INK}},
    "typography": {"fontFamily": FONT, "fontSize": 13.5, "button": {"textTransform": "none"}},
    "shape": {"borderRadius": 6},
    # Long names wrap, where Material would cut them off.
    "components": {
        "MuiSelect": {"styleOverrides": {"select": {"&&&": _WRAPPING}}},
        "MuiMenuItem": {"styleOverrides": {"root": _WRAPPING | {"maxWidth": 640}}},
        "MuiChip": {"styleOverrides": {"root": {"height": "auto"}, "label": _WRAPPING}},
    },
}
_ICONS = {
    "run": "M7 4v16l13-8z",
    "stop": "M5 5h14v14H5z",
    "save": "M12 4v12M6 10l6 6 6-6M4 21h16",
    "more": "M5 9l7 7 7-7",
    "less": "M5 16l7-7 7 7",
}
UNCHOSEN = "Choose…"  # the first option of a list that acts when one is picked
# Options for any Material input: `mui.FloatInput(label="Spacing", **ENTRY)`.
ENTRY: dict[str, Any] = {"size": "small", "sizing_mode": "stretch_width", "margin": (7, 10)}


class Edits:
    """Follows a visitor's changes to controls, and not those that the page makes itself."""

    def __init__(self) -> None:
        self._muted = False

    def watch(self, action: Callable[[], object], *controls: Any) -> None:
        for control in controls:
            control.param.watch(lambda _: None if self._muted else action(), "value")

    @contextmanager
    def muted(self) -> Iterator[None]:
        before, self._muted = self._muted, True
        try:
            yield
        finally:
            self._muted = before


def checkbox(label: str, value: bool = False) -> mui.Checkbox:
    small = {"& .MuiFormControlLabel-label": {"fontSize": 14}}
    return mui.Checkbox(label=label, value=value, size="small", margin=(0, 10), sx=small)


def select(label: str, choices: Mapping[str, Any], value: Any) -> mui.Select:
    """A list of values by their titles."""
    return mui.Select(label=label, options=dict(choices), value=value, **ENTRY)


def text_entry(label: str, value: str = "") -> mui.TextInput:
    return mui.TextInput(label=label, value=value, **ENTRY)


def many(label: str) -> mui.MultiChoice:
    """A list to choose several from. Its `size` is a count, so `ENTRY` does not suit it."""
    return mui.MultiChoice(label=label, sizing_mode="stretch_width", margin=ENTRY["margin"])


def offer(select: mui.Select, options: Any, value: Any) -> None:
    """Set a list's options and value, and send the browser only what has changed.

    Hide a list that has no options. It keeps its last, since Panel recurses on an emptied one.
    """
    if options and select.options == options:
        select.value = value
    elif options:
        select.param.update(options=options, value=value)
        select.param.trigger("value")  # the browser holds a label, so one that stays is sent again


def _filling(options: dict[str, Any]) -> dict[str, Any]:
    styles = _SHRINKING | options.get("styles", {})
    return {"sizing_mode": "stretch_width"} | options | {"styles": styles}


def column(*objects: Any, **options: Any) -> pn.Column:
    return pn.Column(*objects, **_filling(options))


def row(*objects: Any, **options: Any) -> pn.Row:
    return pn.Row(*objects, **_filling(options))


def grid(*objects: Any, least: int = 290, **options: Any) -> pn.Row:
    """Equal columns of at least some width, which wrap in a narrow notebook or window."""
    return row(*objects, styles=grid_styles(least), **options)


def grid_styles(least: int) -> dict[str, str]:
    template = f"repeat(auto-fit, minmax(min({least}px, 100%), 1fr))"
    return _SHRINKING | {"display": "grid", "grid-template-columns": template}


def reveal(*parts: Any, shown: bool) -> None:
    """Show or hide by style. A change of `visible` lays out and repaints every plot on the page."""
    for part in parts:
        part.styles = part.styles | {"display": "flex" if shown else "none"}


def icon(name: str) -> str:
    """One of a few drawn icons. A notebook with no network lacks the icon font."""
    stroke = 'stroke="#000" stroke-width="2.5" stroke-linejoin="round" stroke-linecap="round"'
    shape = (
        f'<path d="{_ICONS[name]}" {stroke} fill="{"#000" if "z" in _ICONS[name] else "none"}"/>'
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">{shape}</svg>'


def plot(figure: Any = None, **options: Any) -> pn.pane.Bokeh:
    """A pane for a Bokeh figure. Change its sources to redraw it, or set `.object` to swap it."""
    return pn.pane.Bokeh(figure, **{"sizing_mode": "stretch_width", "margin": (0, 6)} | options)


def button(label: str, action: Callable[[], object], **options: Any) -> mui.Button:
    options = {"variant": "outlined", "disable_elevation": True, "margin": (5, 10)} | options
    return mui.Button(label=label, on_click=lambda _: action(), **options)


class Number(pn.viewable.Viewer):
    """A number that may be left empty, when its `value` is None. Material's own would show 0.

    Use it wherever empty means automatic. Text that is no number is passed on as it is,
    for the method's checks to name.
    """

    value = param.Parameter()

    def __init__(self, label: str, value: float | None = None, *, empty: str = "automatic") -> None:
        super().__init__()
        self.entry = mui.TextInput(label=label, placeholder=empty, **ENTRY)
        self.entry.param.watch(self._parse, "value")
        self.param.watch(self._write, "value")
        self.value = value

    @property
    def label(self) -> str:
        return str(self.entry.label)

    def _parse(self, event: Any) -> None:
        self.value = _number(event.new)

    def _write(self, event: Any) -> None:
        if _number(self.entry.value) != event.new:
            self.entry.value = "" if event.new is None else str(event.new)

    def __panel__(self) -> mui.TextInput:
        return self.entry


def _number(text: str) -> float | str | None:
    text = text.strip().replace("−", "-")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        return text or None
    return int(text) if re.fullmatch(r"[-+]?\d{1,19}", text) else float(text)


class Fold(pn.viewable.Viewer):
    """Controls that stay out of sight, and out of the browser, until they are asked for."""

    def __init__(self, title: str, *objects: Any) -> None:
        super().__init__()
        self._objects, self._body = list(objects), column(visible=False)
        self._opener = button(
            title,
            lambda: self.open(not self._body.visible),
            variant="text",
            end_icon=icon("more"),
            sizing_mode="stretch_width",
            margin=(0, 4),
            sx={"justifyContent": "space-between"},
        )
        self.layout = column(self._opener, self._body)

    def open(self, opened: bool = True) -> None:
        if opened and not self._body.objects:
            self._body.objects = self._objects
        self._body.visible = opened
        self._opener.end_icon = icon("less" if opened else "more")

    def __panel__(self) -> pn.Column:
        return self.layout


def themed(*objects: Any) -> pn.Column:
    """Give Material widgets the house colours.

    A Material layout at the root would restyle every Bokeh figure, so this is within a plain one.
    """
    inner = mui.Column(*objects, sizing_mode="stretch_width", theme_config=THEME, margin=0)
    return column(inner, margin=0, styles={"background": "white"})
