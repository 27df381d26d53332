"""A report's figures as files, with a table of their captions."""

import io
import re
import threading
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import pandas as pd
from bokeh.models import Column, Plot, Row, Tabs
from matplotlib.font_manager import fontManager

from terrazzo.errors import require_choice
from terrazzo.io.figures import CAPTIONS, Format
from terrazzo.io.tables.write import csv_bytes
from terrazzo.plots.page import Page
from terrazzo.plots.printing.sheet import Sheet
from terrazzo.plots.printing.specs import words
from terrazzo.plots.style import INK, caption, print_notes

DOTS_AN_INCH = 600
_FONTS = "Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"  # Matplotlib brings the last
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_SPELT = str.maketrans({"θ": "theta", "µ": "u", "'": ""})  # in a file's name
_ONE_AT_A_TIME = threading.Lock()  # Matplotlib's settings belong to the whole process


def figure_files(page: Page, format: Format) -> dict[str, bytes]:
    require_choice("format", format, Format)
    files, rows = dict[str, bytes](), []
    for section in page.sections:
        for whole in section.figures:
            for plots in _figures(whole):
                title = next(
                    filter(None, (words(plot.title.text) for plot in plots)), section.title
                )
                title = " ".join(title.split())
                stem = "-".join(re.findall("[a-z0-9]+", title.lower().translate(_SPELT)))
                name = f"{len(files) + 1:02}-{stem}"[:60].rstrip("-") + f".{format}"
                wide = section.columns == 1 and plots == [whole]
                with _ONE_AT_A_TIME, mpl.rc_context(_style()):
                    if (sheet := Sheet(plots, wide=wide)).is_blank:
                        continue
                    content = io.BytesIO()
                    sheet.figure.savefig(content, format=format, metadata=_UNDATED[format])
                files[name] = content.getvalue()
                about = print_notes(plots[0]).get("about", section.caption)
                rows.append((name, sheet.width_mm, title, section.title, about))
    table = pd.DataFrame(rows, columns=["file", "width_mm", "title", "section", "about"])
    return files | {CAPTIONS: csv_bytes(table)}


def _style() -> Any:
    """Whatever the user's own settings are: text that stays text, and no formulas in names."""
    installed = set(fontManager.get_font_names())
    defaults = {name: value for name, value in mpl.rcParamsDefault.items() if name != "backend"}
    inks = dict.fromkeys(
        ["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK
    )
    return (
        defaults
        | inks
        | {
            "font.family": [font for font in _FONTS if font in installed],
            "font.size": 7,
            "text.parse_math": False,
            "svg.fonttype": "none",
            "svg.hashsalt": "terrazzo",
            "pdf.fonttype": 42,
            "savefig.dpi": DOTS_AN_INCH,
            "image.composite_image": False,
        }
    )


def _figures(part: Any) -> Iterator[list[Plot]]:
    """The plots in a layout. Those on one x axis, as a tree and its map are, stay together."""
    if not part.visible:
        return
    if isinstance(part, Plot):
        yield [part]
    elif isinstance(part, Tabs):
        for tab in part.tabs:
            for plots in _figures(tab.child):
                # On its own, a plot must say which tab it was in.
                if tab.title not in words(plots[0].title.text):
                    plots[0].add_layout(caption(tab.title), "above")
                yield plots
    elif isinstance(part, Row | Column):
        found = [plots for child in part.children for plots in _figures(child)]
        flat = [plot for plots in found for plot in plots]
        joined = len({plot.x_range for plot in flat}) == 1 and not flat[0].match_aspect
        yield from [flat] if isinstance(part, Column) and joined else found
