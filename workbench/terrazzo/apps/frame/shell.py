"""The served dashboard: a header with one tab for each method's page."""

from functools import partial
from typing import Any

import panel as pn
from panel.io.resources import LOCAL_DIST

from terrazzo.apps import TITLES, page_class
from terrazzo.apps.widgets.controls import row, themed
from terrazzo.apps.widgets.scripts import Lifeline
from terrazzo.apps.widgets.tabs import Tabs
from terrazzo.plots.style import ACCENT, FONT

_BRAND = f'<div style="color: white; font: 700 20px/44px {FONT}">Terrazzo</div>'


def shell() -> pn.Column:
    """Build one visitor's dashboard. A page is built when first opened."""
    if pn.state.curdoc is not None:
        # A session that expires while a slow browser loads the scripts is built again, and Panel
        # would then send it to a CDN for style sheets.
        pn.state.curdoc.template_variables.setdefault("dist_url", LOCAL_DIST)
    tabs = Tabs(
        {title: partial(_page, method) for method, title in TITLES.items()},
        margin=0,
        sx={
            "minHeight": 44,
            "& .MuiTab-root": {"color": "#ffffffb8", "fontSize": 15, "minHeight": 44},
            "& .MuiTab-root.Mui-selected": {"color": "white"},
            "& .MuiTabs-indicator": {"backgroundColor": "#f9c56a", "height": 3},
        },
    )
    tabs.body.margin = (6, 6, 0, 6)
    brand = pn.pane.HTML(_BRAND, width=288, margin=(0, 0, 0, 16))
    return themed(row(brand, tabs.menu, styles={"background": ACCENT}), tabs.body, Lifeline())


def _page(method: str) -> Any:
    return page_class(method)()
