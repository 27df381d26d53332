"""Show Panel objects in a notebook."""

import panel as pn


def load_panel() -> None:
    """Put Panel's scripts in the notebook itself, once, so that it needs no network."""
    if not pn.extension._loaded:
        pn.extension(inline=True)
