"""The frame of every report: one HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd
from bokeh.embed import components
from bokeh.models import UIElement
from bokeh.resources import Resources

MAX_TABLE_ROWS = 250
_NUMBERS = r"([-+−<]? ?[\d.,]+(e[-+]?\d+)?%?( to )?)*"


@dataclass(frozen=True)
class Section:
    """A heading, a paragraph, a grid of figures and a table. All text is shown as text."""

    title: str
    text: str
    figures: Sequence[UIElement] = ()
    table: pd.DataFrame | None = None  # formatted already
    columns: int = 2


@dataclass(frozen=True)
class Page:
    """What one method puts in the frame."""

    title: str
    facts: Mapping[str, str]
    reading: Sequence[str]
    sections: Sequence[Section]
    source: str  # of the method


def numeric_columns(table: pd.DataFrame) -> list[bool]:
    """Mark the columns of a formatted table that hold numbers, and so align right."""
    return [bool(column.astype(str).str.fullmatch(_NUMBERS).all()) for _, column in table.items()]


def table_html(table: pd.DataFrame) -> str:
    """A formatted table as HTML, with its text escaped."""
    return _TEMPLATES.get_template("table.html").render(
        table=table, numeric=numeric_columns(table), limit=MAX_TABLE_ROWS
    )


def render(page: Page, attributes: Mapping[Any, Any], settings: Mapping[str, Any]) -> str:
    """Return a report's HTML, given its result's attributes and settings."""
    figures = [plot for section in page.sections for plot in section.figures]
    script, placeholders = components(figures) if figures else ("", ())
    library = Resources(mode="inline", components=["bokeh"], log_level="warn")
    return _TEMPLATES.get_template("report.html").render(
        page=page,
        attributes=attributes,
        settings={name: value for name, value in settings.items() if value is not None},
        library=library.render_js(),
        script=script,
        placeholder=dict(zip((plot.id for plot in figures), placeholders, strict=True)),
        table_html=table_html,
    )


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("terrazzo.plots"), autoescape=True, trim_blocks=True
)
