"""Layouts and Material widgets in the house style. Do not mix in Panel's classic widgets."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import panel as pn
import panel_material_ui as mui
import param

from terrazzo.plots.style import ACCENT, FONT, INK, RULE

THEME = {
    "palette": {"primary": {"main": ACCENT}, "text": {"primary": INK}},
    "typography": {"fontFamily": FONT, "fontSize": 13.5, "button": {"textTransform": "none"}},
    "shape": {"borderRadius": 6},
}
_ICONS = {
    "run": "M7 4v16l13-8z",
    "stop": "M5 5h14v14H5z",
    "more": "M5 9l7 7 7-7",
    "less": "M5 16l7-7 7 7",
}
UNCHOSEN = "Choose…"  # the first option of a list that acts when one is picked
# Options for any Material input: `mui.FloatInput(label="Spacing", **FIELD)`.
FIELD: dict[str, Any] = {"size": "small", "sizing_mode": "stretch_width", "margin": (7, 10)}


def many(label: str) -> mui.MultiChoice:
    """A list to choose several from. Its `size` is a count, so `FIELD` does not suit it."""
    return mui.MultiChoice(label=label, sizing_mode="stretch_width", margin=FIELD["margin"])


def relist(select: mui.Select, options: Any, value: Any) -> None:
    """Give a list new options. The browser holds a label, so a value that stays is sent again."""
    select.param.update(options=options, value=value)
    select.param.trigger("value")


def column(*objects: Any, **options: Any) -> pn.Column:
    return pn.Column(*objects, **{"sizing_mode": "stretch_width"} | options)


def row(*objects: Any, **options: Any) -> pn.Row:
    return pn.Row(*objects, **{"sizing_mode": "stretch_width"} | options)


def grid(*objects: Any, least: int = 290, **options: Any) -> pn.Row:
    """Equal columns of at least some width, which wrap in a narrow notebook or window."""
    template = f"repeat(auto-fit, minmax({least}px, 1fr))"
    return row(*objects, styles={"display": "grid", "grid-template-columns": template}, **options)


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

    Text that is no number is passed on as it is, for the method's checks to name.
    """

    value = param.Parameter()

    def __init__(self, label: str, value: float | None = None, *, empty: str = "") -> None:
        super().__init__()
        self.field = mui.TextInput(label=label, placeholder=empty, **FIELD)
        self.field.param.watch(self._parse, "value")
        self.param.watch(self._write, "value")
        self.value = value

    def _parse(self, event: Any) -> None:
        self.value = _number(event.new)

    def _write(self, event: Any) -> None:
        if _number(self.field.value) != event.new:
            self.field.value = "" if event.new is None else str(event.new)

    def __panel__(self) -> mui.TextInput:
        return self.field


def _number(text: str) -> float | str | None:
    if not re.fullmatch(
        r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", text := text.strip().replace("−", "-")
    ):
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


def fold(title: str, *objects: Any) -> pn.Column:
    """The layout of a `Fold` that only the visitor opens."""
    return Fold(title, *objects).layout


def themed(*objects: Any) -> pn.Column:
    """Give Material widgets the house colours.

    A Material layout at the root would restyle every Bokeh figure, so this is within a plain one.
    """
    inner = mui.Column(*objects, sizing_mode="stretch_width", theme_config=THEME, margin=0)
    return column(inner, margin=0, styles={"background": "white"})


class Tabs(pn.viewable.Viewer):
    """Views by title, one at a time. `active` is a title, and can be set or watched.

    A view may be a function, which is called when its tab is first opened. A view that has been
    opened stays in the page, so it keeps its zoom.
    """

    active = param.String()

    def __init__(self, views: Mapping[str, Any], **menu_options: Any) -> None:
        super().__init__(active=next(iter(views)))
        self._views = dict(views)
        self._opened: dict[str, pn.Column] = {}
        self._titles = list(views)
        rule = {"styles": {"border-bottom": f"1px solid {RULE}"}, "margin": (0, 10, 6, 10)}
        compact = {"minHeight": 38, "& .MuiTab-root": {"minHeight": 38, "fontSize": 14}}
        options = {"sizing_mode": "stretch_width"} | (menu_options or rule | {"sx": compact})
        self.menu = mui.TabMenu(items=self._titles, active=0, **options)
        self.menu.param.watch(self._choose, "active")
        self.body = column()
        self._open()

    def offer(self, title: str, offered: bool) -> None:
        """Show or hide one tab."""
        titles = [
            name for name in self._views if (offered if name == title else name in self._titles)
        ]
        if titles != self._titles:
            self.active = self.active if self.active in titles else titles[0]
            self._titles = titles
            # The menu checks its index against its items, so the items must change first.
            with param.parameterized.batch_call_watchers(self.menu):
                self.menu.items = titles
                self.menu.param.active.bounds = 0, len(titles) - 1
                self.menu.active = titles.index(self.active)

    def _choose(self, _: object) -> None:
        # Panel may call this without the page's lock, which drawing a view needs.
        pn.state.execute(self._follow_menu, schedule=True)

    def _follow_menu(self) -> None:
        # Read only now. Two quick clicks would otherwise set the menu back and forth for ever.
        with pn.io.hold():
            self.active = self._titles[self.menu.active]

    @param.depends("active", watch=True)  # type: ignore[untyped-decorator]
    def _open(self) -> None:
        self.menu.active = self._titles.index(self.active)
        for title, view in self._opened.items():
            view.visible = title == self.active
        if self.active not in self._opened:
            view = self._views[self.active]
            self._opened[self.active] = column(view() if callable(view) else view)
            self.body.append(self._opened[self.active])

    def __panel__(self) -> pn.Column:
        return column(self.menu, self.body)
