"""Show Panel objects in a notebook that has no network."""

import base64
from typing import Any

import panel as pn
from bokeh.models import ImportedStyleSheet
from panel.io.resources import CDN_DIST, DIST_DIR, JS_VERSION


def load_panel() -> None:
    """Put Panel's scripts in the notebook, once."""
    if not pn.extension._loaded:
        pn.extension(inline=True)


def keep_offline(root: Any) -> None:
    """Give Panel its own style sheets for the parts that are added to a shown object later.

    It inlines those of the parts that it shows at first, but fetches the rest from its website.
    """
    for document in root._documents:
        sheets = pn.state._stylesheets.setdefault(document, {})
        for path in [*DIST_DIR.glob("css/*.css"), *DIST_DIR.glob("bundled/theme/*.css")]:
            url = CDN_DIST + path.relative_to(DIST_DIR).as_posix()
            content = base64.b64encode(path.read_bytes()).decode()
            local = ImportedStyleSheet(url=f"data:text/css;base64,{content}")
            sheets[url] = sheets[f"{url}?v={JS_VERSION}"] = local
