"""Show words on a page. Everything given here is escaped, so users' names stay text.

Never put a user's words in a Markdown pane, Alert, Typography, tab title or a widget's
`description`: those read HTML. The labels and options of Material widgets are safe.
"""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd
import panel as pn

from terrazzo.plots.page import table_html
from terrazzo.plots.style import ACCENT, FONT, INK, MUTED

_STYLE = f"""
:host {{ color: {INK}; font: 14px/1.45 {FONT}; overflow-wrap: anywhere; }}
p {{ margin: 0 0 6px; }}
p:last-child {{ margin-bottom: 0; }}
.heading {{ color: {ACCENT}; font-size: 12px; font-weight: 700; letter-spacing: .08em;
  text-transform: uppercase; }}
.hint {{ color: {MUTED}; font-size: 12px; line-height: 1.35; }}
.good, .doubt, .error {{ padding: 7px 12px; border-radius: 6px; font-size: 13px; }}
.good {{ background: #e6f3ee; }}
.doubt {{ background: #fdeedd; }}
.error {{ background: #fdeaea; border-left: 4px solid #b2182b; }}
.facts {{ display: flex; flex-wrap: wrap; gap: 0 20px; font-size: 13px; }}
.facts b {{ color: {MUTED}; font-weight: 400; }}
.key {{ display: flex; flex-wrap: wrap; gap: 0 14px; font-size: 13px; }}
.key i {{ display: inline-block; width: 11px; height: 11px; margin-right: 5px; }}
.scale {{ display: flex; align-items: center; gap: 6px; font-size: 12px; color: {MUTED};
  white-space: nowrap; }}
.scale i {{ flex: 1; height: 9px; border-radius: 2px; }}
.rows {{ overflow-wrap: normal; }}
pre {{ margin: 0; padding: 12px; border-radius: 6px; background: #f4f6f8; font-size: 13px;
  white-space: pre-wrap; }}
"""


class Text(pn.viewable.Viewer):
    """Words that can be replaced. Each method returns the object, for `Text().table(rows)`.

    `look` is "plain", "heading", "hint", "good", "doubt" or "error". Other options are a pane's.
    """

    def __init__(self, *paragraphs: str, look: str = "plain", **options: Any) -> None:
        super().__init__()
        options = {"sizing_mode": "stretch_width", "margin": (4, 10)} | options
        self.pane = pn.pane.HTML(disable_math=True, stylesheets=[_STYLE], **options)
        self._look = look
        self.say(*paragraphs)

    def say(self, *paragraphs: str, look: str | None = None) -> "Text":
        """Show paragraphs. With none, the text takes no room."""
        look = look or self._look
        role = {"error": "alert", "heading": "heading"}.get(look, "group")
        body = _each("<p>{}</p>", filter(None, paragraphs))
        return self._show(body and f'<div class="{look}" role="{role}">{body}</div>')

    def facts(self, facts: Mapping[str, str]) -> "Text":
        """Show short values by name, in a row."""
        spans = (f"<span><b>{escape(key)}</b> {escape(fact)}</span>" for key, fact in facts.items())
        return self._show(f'<div class="facts">{"".join(spans)}</div>')

    def key(self, names: Sequence[str], fills: Sequence[str]) -> "Text":
        """Show a legend that several plots share."""
        entries = (
            f'<span><i style="background: {escape(fill)}"></i>{escape(name)}</span>'
            for name, fill in zip(names, fills, strict=True)
        )
        return self._show(f'<div class="key">{"".join(entries)}</div>')

    def scale(self, low: str, palette: Sequence[str], high: str) -> "Text":
        """Show a colour bar."""
        bar = f'<i style="background: linear-gradient(90deg, {escape(",".join(palette))})"></i>'
        return self._show(f'<div class="scale">{escape(low)}{bar}{escape(high)}</div>')

    def table(self, table: pd.DataFrame) -> "Text":
        """Show a table that is formatted already."""
        return self._show(table_html(table))

    def code(self, source: str) -> "Text":
        return self._show(f"<pre>{escape(source)}</pre>")

    def _show(self, html: str) -> "Text":
        self.pane.param.update(object=html, visible=bool(html))
        return self

    def __panel__(self) -> pn.pane.HTML:
        return self.pane


def heading(words: str) -> Text:
    """The title of a group of controls."""
    return Text(words, look="heading", margin=(14, 10, 2, 10))


def hint(*paragraphs: str) -> Text:
    """Small print, such as the line that explains a setting."""
    return Text(*paragraphs, look="hint", margin=(0, 10, 6, 10))


def _each(template: str, texts: Iterable[str]) -> str:
    return "".join(template.format(escape(text)) for text in texts)
