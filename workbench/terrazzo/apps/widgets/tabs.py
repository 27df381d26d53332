"""Tabs whose views are built when first opened, and can be withdrawn."""

from collections.abc import Mapping
from typing import Any

import panel as pn
import panel_material_ui as mui
import param

from terrazzo.apps.widgets.controls import column
from terrazzo.plots.style import RULE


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
