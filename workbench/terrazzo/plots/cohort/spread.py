"""How one pair's θ varies over a cohort's images, slides and patients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import (
    Axis,
    ColumnDataSource,
    GlyphRenderer,
    HoverTool,
    LinearColorMapper,
    Range1d,
    Span,
    TapTool,
)
from bokeh.plotting import figure

from terrazzo.cohort.summaries import Pair, find_pair, find_region, theta_spacing
from terrazzo.digits import signed
from terrazzo.errors import require_choice
from terrazzo.io.results import require_method
from terrazzo.plots.draws import density_curves
from terrazzo.plots.labels import name_ticks, pair_label, telling_parts
from terrazzo.plots.potts.interactions import THETA_RANGE
from terrazzo.plots.style import (
    ACCENT,
    DIVERGING,
    INK,
    MUTED,
    RULE,
    WARM,
    add_key,
    add_scale,
    new_figure,
)
from terrazzo.potts.wording import REGION_NAMES, interval_text, spacing_text

IMAGES = "images"  # the name of renderers whose source has a column `image` of indices
REGION_COLOURS = {"background": ACCENT, "aoi": WARM, "whole": "#8a4f9e"}
_MAX_LABELS = 60


def densities(study: xr.Dataset, *, pair: Pair = None, height: int = 150) -> figure:
    """Draw the density over the images of each kind of θ: background, AOI and whole image.

    Args:
        study: A cohort's result, with θ.
        pair: Two classes. By default, those that most images have a θ for.
        height: In pixels.
    """
    require_method(study, "cohort")
    index = find_pair(study, pair)
    plot = new_figure(
        f"{pair_title(study, index)}: θ over the images",
        x_label=f"{_theta_at(study)} (below 0: keep apart; above 0: mix)",
        frame_height=height,
    )
    plot.yaxis.visible = plot.ygrid.visible = False
    plot.y_range.start = 0
    add_reference(plot, 0, "height")
    names = []
    for region, theta in zip(
        study["region"].values, study["theta"].values[:, :, index].T, strict=True
    ):
        known, colour = theta[np.isfinite(theta)], REGION_COLOURS[region]
        names.append(f"{REGION_NAMES[region]} ({known.size:,})")
        plot.scatter(
            known, np.zeros(known.size), marker="dash", angle=np.pi / 2, size=12, color=colour
        )
        if known.size > 2:
            grid, (curve,) = density_curves([known])
            plot.varea(grid, 0, curve, color=colour, alpha=0.12)
            plot.line(grid, curve, color=colour, width=2)
    add_key(plot, names, [REGION_COLOURS[region] for region in study["region"].values])
    return plot


def boxes(
    study: xr.Dataset,
    *,
    by: str = "patient",
    pair: Pair = None,
    region: str = "whole",
    height: int = 150,
) -> figure:
    """Draw a box of the images' θ for each patient or slide, sorted by median.

    Args:
        study: A cohort's result, with θ.
        by: "patient" or "slide".
        pair: Two classes. By default, those that most images have a θ for.
        region: Which θ: "whole", "aoi" or "background".
        height: In pixels.
    """
    require_choice("by", by, ("patient", "slide"))
    rows = _image_rows(study, pair, region).assign(box=study[f"image_{by}"].values)
    rows = rows[rows["theta"].notna() & (rows["box"] != "")]
    order = list(rows.groupby("box")["theta"].median().sort_values(kind="stable").index)
    plot = new_figure(
        f"{_theta_at(study)} in the {REGION_NAMES[region]}, by {by}",
        y_label="θ",
        tools="xpan,xwheel_zoom,reset,save",
        x_range=Range1d(-0.7, max(len(order), 1) - 0.3),
        frame_height=height,
    )
    rows["x"] = draw_boxes(plot, rows["theta"], rows["box"], order)
    label_ticks(plot.xaxis, telling_parts(order, 20) if len(order) <= _MAX_LABELS else [])
    plot.xaxis.major_label_orientation, plot.xaxis.major_label_text_font_size = "vertical", "9px"
    if len(order) > _MAX_LABELS:
        plot.xaxis.axis_label = f"{len(order):,} {by}s, sorted by median"
    size = 6 if len(order) <= _MAX_LABELS else 3
    _pickable(
        plot, plot.scatter("x", "theta", source=_source(rows), size=size, color=ACCENT, alpha=0.7)
    )
    return plot


def tiles(study: xr.Dataset, *, pair: Pair = None, region: str = "whole") -> figure:
    """Draw one tile for every image, in order of patient, coloured by its θ.

    Args:
        study: A cohort's result, with θ.
        pair: Two classes. By default, those that most images have a θ for.
        region: Which θ: "whole", "aoi" or "background".
    """
    rows = _image_rows(study, pair, region).sort_values(["patient", "name"])
    across = max(int(np.sqrt(7 * len(rows))), 30)
    rows["y"], rows["x"] = np.divmod(np.arange(len(rows)), across)
    down = int(rows["y"].max()) + 1
    plot = new_figure(
        "Every image, in order of patient (grey: no estimate)",
        x_range=Range1d(-0.5, across - 0.5),
        y_range=Range1d(down - 0.5, -0.5),
        frame_height=down * max(660 // across, 5),
    )
    plot.axis.visible = plot.grid.visible = False
    mapper = LinearColorMapper(DIVERGING, low=-THETA_RANGE, high=THETA_RANGE, nan_color="#b9c0c9")
    fill = {"field": "theta", "transform": mapper}
    _pickable(
        plot,
        plot.rect("x", "y", 0.88, 0.88, source=_source(rows), fill_color=fill, line_color=RULE),
    )
    add_scale(plot, mapper, f"{_theta_at(study)}: blue keeps apart, red mixes")
    return plot


def pair_title(study: xr.Dataset, pair: int) -> str:
    return pair_label(str(study["class_a"].values[pair]), str(study["class_b"].values[pair]))


def draw_boxes(plot: figure, values: pd.Series, names: pd.Series, order: list[str]) -> np.ndarray:
    """Draw each name's range, quartiles and median at 0, 1, 2... Return each value's place."""
    places = pd.Index(order).get_indexer(pd.Index(names))
    grouped, x = values.groupby(places), np.arange(len(order))
    least, low, median, high, most = (grouped.quantile(q).to_numpy() for q in np.linspace(0, 1, 5))
    add_reference(plot, 0, "width")
    plot.xgrid.visible = False
    plot.segment(x, least, x, most, color=MUTED)
    plot.vbar(x, 0.6, high, low, fill_color="#dcebf1", line_color="#9dbfcd")
    plot.segment(x - 0.3, median, x + 0.3, median, color=INK, width=1.5)
    return places


def add_reference(plot: figure, at: float, dimension: str) -> None:
    """Draw the line of no effect."""
    plot.add_layout(Span(location=at, dimension=dimension, line_color=MUTED, line_dash="dotted"))


def label_ticks(axis: Axis, names: Sequence[str]) -> None:
    """Name the places 0, 1, 2... of an axis, as plain text."""
    name_ticks(axis, names)
    axis.major_tick_line_color = None


def _theta_at(study: xr.Dataset) -> str:
    return f"θ at {spacing_text(theta_spacing(study), study.attrs['unit'])}"


def _image_rows(study: xr.Dataset, pair: Pair, region: str) -> pd.DataFrame:
    require_method(study, "cohort")
    place = slice(None), find_region(study, region), find_pair(study, pair)
    theta, low, high = (study[name].values[place] for name in ("theta", "theta_low", "theta_high"))
    notes = study["note_text"].values[study["note_code"].values[place]]
    estimates = [
        f"{signed(mean)} ({interval_text(start, end)}) {note}" if mean == mean else reason or note
        for mean, start, end, note, reason in zip(
            theta, low, high, notes, study["reason"].values, strict=True
        )
    ]
    names = {"name": study["image"].values, "patient": study["image_patient"].values}
    return pd.DataFrame(
        {"image": np.arange(theta.size), **names, "theta": theta, "estimate": estimates}
    )


def _source(rows: pd.DataFrame) -> ColumnDataSource:
    data: dict[str, Any] = {
        str(name): column.to_numpy(np.float32) if column.dtype.kind in "if" else column.tolist()
        for name, column in rows.items()
    }
    return ColumnDataSource(data)


def _pickable(plot: figure, marks: GlyphRenderer) -> None:
    marks.name, marks.nonselection_glyph = IMAGES, None
    marks.selection_glyph = marks.glyph.clone(line_color=INK, line_width=2, line_alpha=1)
    tooltips = [("image", "@name"), ("patient", "@patient"), ("θ", "@estimate")]
    plot.add_tools(
        HoverTool(renderers=[marks], tooltips=tooltips, limit=3), TapTool(renderers=[marks])
    )
