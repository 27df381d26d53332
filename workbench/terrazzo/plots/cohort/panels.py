"""The plots that follow a chosen pair. Each has every pair's numbers, and draws one row of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, Range1d, Span
from bokeh.plotting import figure

from terrazzo.cohort.overview import half_curves, quartiles
from terrazzo.cohort.summaries import events_read
from terrazzo.cohort.units import Units
from terrazzo.io.cells.check import unit_name
from terrazzo.io.results import settings_of
from terrazzo.outcomes.wording import events_text
from terrazzo.plots.cohort.spread import add_reference, label_ticks
from terrazzo.plots.labels import TITLE_LETTERS, wrapped
from terrazzo.plots.style import (
    ACCENT,
    INK,
    MUTED,
    RULE,
    WARM,
    add_key,
    caption,
    colours,
    new_figure,
    note_for_print,
)
from terrazzo_kernels.arrays import Doubles, Integers, Singles

VALUE_NAMES = {
    "enrichment": "enrichment",
    "nearest": "log(distance / shuffled)",
    "theta": "θ",
}
_HEIGHT = 190
_MOST_LEVEL_NAMES = 3  # of groups, that wrap side by side
_GOLDEN = 0.618034  # its multiples spread points evenly


class Rows(NamedTuple):
    """The columns of a source that depend on the feature. Each is (feature, row)."""

    source: ColumnDataSource
    columns: dict[str, Singles]

    def draw(self, feature: int) -> None:
        own = {name: values[feature] for name, values in self.columns.items()}
        self.source.data = {**self.source.data, **own}


def compact(values: Doubles) -> Singles:
    """Round to what a plot can show, which halves the size of a report."""
    return np.ascontiguousarray(values, np.float16).astype(np.float32)


def _rows(source: ColumnDataSource, columns: Mapping[str, Doubles]) -> Rows:
    return Rows(source, {name: compact(values) for name, values in columns.items()})


def _source(name: str, length: int, varying: Sequence[str], **fixed: Any) -> ColumnDataSource:
    blank = {column: np.full(length, np.nan, np.float32) for column in varying}
    return ColumnDataSource(blank | fixed, name=name, syncable=False)


def groups_of(units: Units) -> tuple[Integers, list[str], list[str]]:
    """Each row's group, and the groups' names and colours. With none, all are in one."""
    if "group" not in units.labels:
        return np.zeros(len(units.patients), int), ["all patients"], [ACCENT]
    groups = units.labels["group"].cat
    return (
        np.asarray(groups.codes, np.int64),
        [*map(str, groups.categories)],
        colours(len(groups.categories)),
    )


def jitter(places: Integers) -> Doubles:
    """Offsets from −1 to 1."""
    return np.asarray(2 * ((places * _GOLDEN + 0.5) % 1) - 1)


class Points:
    """A point for each patient and group, over its group's quartiles. `order` has their rows."""

    def __init__(self, units: Units, height: int = _HEIGHT) -> None:
        self._codes, self._names, inks = groups_of(units)
        order = np.flatnonzero(self._codes >= 0)
        firsts = np.flatnonzero(np.diff(units.patients[order])) + 1
        paired = len(firsts) + 1 < len(order)
        # A gap between two patients breaks the line that joins a patient's own points.
        self.order = order = np.insert(order, firsts, -1) if paired else order
        x = self._codes[order] + (0.1 if paired else 0.26) * jitter(units.patients[order])
        self.source = _source(
            "patients",
            len(order),
            ["value"],
            x=np.where(order >= 0, x, np.nan),
            patient=units.labels["patient"].to_numpy()[order].tolist(),
            colour=[inks[code] for code in self._codes[order]],
        )
        places = np.arange(len(inks), dtype=float)
        self._boxes = _source("quartiles", len(inks), ["low", "median", "high"], x=places)
        self.figure = plot = new_figure(
            "Each patient" + ", joined across its groups" * paired,
            y_label="value",
            x_range=Range1d(-0.6, len(inks) - 0.4),
            frame_height=height,
            frame_align=False,
        )
        note_for_print(
            plot, about="A point a patient, over the median and middle half of its group."
        )
        plot.xgrid.visible = False
        slanted = len(inks) > _MOST_LEVEL_NAMES and len(inks) * max(map(len, self._names)) > 44
        letters = TITLE_LETTERS * 2 // 3 if slanted else TITLE_LETTERS // len(inks)
        label_ticks(plot.xaxis, [wrapped(name, letters) for name in self._names])
        plot.xaxis.update(
            major_label_text_color=INK, major_label_orientation=0.9 * slanted or "horizontal"
        )
        _show_zero(plot, 0)
        box = {"source": self._boxes, "width": 0.7}
        plot.vbar("x", top="high", bottom="low", fill_color="#e9eef2", line_color=None, **box)
        plot.vbar("x", top="median", bottom="median", line_color=INK, line_width=2, **box)
        if paired:
            plot.line("x", "value", source=self.source, color=MUTED, alpha=0.4)
        size = 8 if len(order) <= 150 else 4
        self.marks = marks = plot.scatter(
            "x", "value", source=self.source, size=size, color="colour", fill_alpha=0.75
        )
        marks.glyph.line_color = None
        marks.selection_glyph = marks.glyph.clone(line_color=INK, line_width=2.5)
        for renderer in plot.renderers:
            renderer.nonselection_glyph = None
        tooltips = [("patient", "@patient"), ("value", "@value{+0.00}")]
        plot.add_tools(HoverTool(renderers=[marks], tooltips=tooltips, limit=3, visible=False))

    def rows(self, values: Doubles) -> list[Rows]:
        groups = range(len(self._names))
        boxes = np.stack([quartiles(values[:, self._codes == one]) for one in groups], axis=-1)
        return [
            _rows(self.source, {"value": np.where(self.order >= 0, values[:, self.order], np.nan)}),
            _rows(self._boxes, dict(zip(("low", "median", "high"), boxes, strict=True))),
        ]


class Curve:
    """Enrichment over distance: each group's median patient, and its middle half."""

    def __init__(self, study: xr.Dataset, units: Units, radii: Doubles, main: float) -> None:
        self._codes, names, inks = groups_of(units)
        self._columns = [
            [f"{one}{at}" for one in ("low", "median", "high")] for at in range(len(inks))
        ]
        varying = [name for group in self._columns for name in group]
        self._source = source = _source("curves", len(radii), varying, radius=radii)
        self.figure = plot = new_figure(
            "Over distance: median and middle half",
            x_label=f"radius ({unit_name(study.attrs['unit'])})",
            y_label="enrichment",
            x_range=Range1d(0, 1.03 * radii.max()),
            frame_height=_HEIGHT,
            frame_align=False,
        )
        _show_zero(plot, main)
        about = (
            "Each group's median patient, and its middle half. The line marks the tested radius."
        )
        note_for_print(plot, about=about)
        plot.add_layout(Span(location=main, dimension="height", line_color=RULE, line_width=2))
        for (low, median, high), ink in zip(self._columns, inks, strict=True):
            plot.varea("radius", low, high, source=source, color=ink, alpha=0.13)
            plot.line("radius", median, source=source, color=ink, width=2)
            plot.scatter("radius", median, source=source, color=ink, size=5)
        if len(inks) > 1:
            add_key(plot, names, inks)

    def rows(self, curves: Doubles) -> Rows:
        """`curves` are (feature, radius, row)."""
        columns: dict[str, Doubles] = {}
        for group, names in enumerate(self._columns):
            columns |= dict(zip(names, quartiles(curves[..., self._codes == group]), strict=True))
        return _rows(self._source, columns)


class Halves:
    """The survival of the patients below a feature's median, and of those above it."""

    def __init__(self, study: xr.Dataset) -> None:
        self._follow_up = study["time"].values, study["event"].values
        times, blank = half_curves(np.empty((0, study.sizes["patient"])), *self._follow_up)
        self._source = source = _source("halves", len(times), list(blank), time=times)
        self.figure = plot = new_figure(
            "Survival, split at the median",
            x_label=wrapped(settings_of(study)["time"], TITLE_LETTERS),
            y_label="share surviving",
            x_range=Range1d(0, 1.02 * times.max() or 1),
            y_range=Range1d(0, 1.04),
            frame_height=_HEIGHT,
            frame_align=False,
        )
        about = "Kaplan-Meier curves, with crosses for censoring. The test uses the values unsplit."
        note_for_print(plot, about=about)
        for name, ink in ("lower", ACCENT), ("upper", WARM):
            plot.step("time", name, source=source, mode="after", color=ink, width=2)
            plot.scatter("time", f"{name}_lost", source=source, marker="cross", size=8, color=ink)
        add_key(plot, ["lower values", "higher values"], [ACCENT, WARM])
        state_events(plot, *events_read(study))

    def rows(self, values: Doubles) -> Rows:
        return _rows(self._source, half_curves(values, *self._follow_up)[1])


def state_events(plot: figure, events: int, event_value: str) -> None:
    plot.add_layout(caption(wrapped(events_text(events, event_value), TITLE_LETTERS)), "below")


def _show_zero(plot: figure, x: float) -> None:
    """Draw the line of chance, and keep it in sight."""
    add_reference(plot, 0, "width")
    plot.scatter([x], [0], alpha=0)
