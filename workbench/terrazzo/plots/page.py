"""The frame of every report: one HTML file that needs no network."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd
import xarray as xr
from bokeh.embed import components
from bokeh.models import UIElement
from bokeh.resources import Resources

from terrazzo.accounts import paragraph
from terrazzo.io.results import image_fact, is_reassuring, settings_of
from terrazzo.io.tables.values import as_text

MAX_TABLE_ROWS = 250
FOR_PRINT = "for print"  # the tag of a hidden caption, which a plot needs once it stands alone
_NAMED_FILES = 4
_NUMBER = r"[-+−<]? ?[\d.,]+(?:e[-+]?\d+)?%?"
_NUMBERS = rf"(?:{_NUMBER}(?: to {_NUMBER})?)?"


@dataclass(frozen=True)
class Section:
    """A heading, a paragraph, a grid of figures and a table. All text is shown as text."""

    title: str
    text: str
    figures: Sequence[UIElement] = ()
    table: pd.DataFrame | None = None  # formatted already
    columns: int = 2
    has_controls: bool = False  # Bokeh's widgets, whose code other reports do without

    @property
    def caption(self) -> str:
        """The text for print: without its sentences on what to do with the mouse."""
        return re.sub(r"(?:^| (?<=\. ))(?:Click|Drag|Point) [^.]*\.", "", self.text).strip()


@dataclass(frozen=True)
class Page:
    """What one method puts in the frame."""

    title: str
    facts: Mapping[str, str]
    findings: Sequence[str]
    sections: Sequence[Section]
    source: str  # of the method
    account: Sequence[str] = ()  # for its methods paragraph, if that would be slow to make anew
    idle: Collection[str] = ()  # saved settings that took no part


def numeric_columns(table: pd.DataFrame) -> list[bool]:
    """Mark the columns of a formatted table that hold numbers, and so align right."""
    return [bool(column.astype(str).str.fullmatch(_NUMBERS).all()) for _, column in table.items()]


def table_html(table: pd.DataFrame) -> str:
    """A formatted table as HTML, with its text escaped."""
    return _TEMPLATES.get_template("table.html").render(
        table=table, numeric=numeric_columns(table), limit=MAX_TABLE_ROWS
    )


def render(page: Page, result: xr.Dataset) -> str:
    """Return the HTML of a result's report."""
    figures = [plot for section in page.sections for plot in section.figures]
    script, placeholders = components(figures) if figures else ("", ())
    controls = any(section.has_controls for section in page.sections)
    needed: list[Any] = ["bokeh", *["bokeh-widgets"] * controls]
    library = Resources(mode="inline", components=needed, log_level="warn")
    return _TEMPLATES.get_template("report.html").render(
        page=page,
        attributes=result.attrs,
        facts=_files(json.loads(result.attrs.get("input_files", "[]")))
        | image_fact(result)
        | dict(page.facts),
        reassuring=is_reassuring(result),
        columns=_in_words(json.loads(result.attrs.get("input_columns", "{}"))),
        settings=_in_words({k: v for k, v in settings_of(result).items() if k not in page.idle}),
        methods=paragraph(result, page.account),
        library=library.js_raw,  # not its js_files, to which Panel adds one of its own
        script=script,
        placeholder=dict(zip((plot.id for plot in figures), placeholders, strict=True)),
        table_html=table_html,
    )


def _files(names: list[str]) -> dict[str, str]:
    if not names:
        return {}
    text, more = ", ".join(names[:_NAMED_FILES]), len(names) - _NAMED_FILES
    return {"Files" if len(names) > 1 else "File": text + f" and {more:,} more" * (more > 0)}


def _in_words(options: Mapping[str, Any]) -> dict[str, str]:
    """Leave out the options that are not set, and the syntax of the rest."""
    texts = {name.replace("_", " "): _value_text(value) for name, value in options.items()}
    return {name: text for name, text in texts.items() if text}


def _value_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.6g}"  # the result has every digit
    if isinstance(value, dict):
        value = [f"{old} → {_value_text(new) or 'none'}" for old, new in value.items()]
    return ", ".join(map(_value_text, value)) if isinstance(value, list) else as_text(value)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("terrazzo.plots"), autoescape=True, trim_blocks=True
)
