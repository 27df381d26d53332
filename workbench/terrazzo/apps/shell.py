"""The served dashboard: a header with one tab for each method's page."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import panel_material_ui as mui

from terrazzo.apps import page_class
from terrazzo.apps.controls import THEME, Tabs

_HEADER_HEIGHT = "48px !important"


def shell(methods: Mapping[str, str]) -> mui.Page:
    """Build one visitor's dashboard, from methods by title. A page is built when first opened."""
    tabs = Tabs(
        {title: partial(_page, method) for title, method in methods.items()},
        margin=(0, 0, 0, 150),
        sx={
            "& .MuiTab-root": {"color": "#ffffffb8", "fontSize": 14},
            "& .MuiTab-root.Mui-selected": {"color": "white"},
            "& .MuiTabs-indicator": {"backgroundColor": "white", "height": 3},
        },
    )
    tabs.body.margin = (6, 6, 0, 6)
    return mui.Page(
        title="Terrazzo",
        site_url="",
        header=[tabs.menu],
        main=[tabs.body],
        theme_config=THEME,
        theme_toggle=False,
        dark_theme=False,
        busy_indicator=None,
        sx={
            "& .MuiToolbar-root": {"minHeight": _HEADER_HEIGHT},
            "& .MuiAppBar-root": {"boxShadow": "none"},
        },
    )


def _page(method: str) -> Any:
    return page_class(method)()
