"""What each niche holds, its share of each image, and the evidence for their number."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import (
    ColumnDataSource,
    HoverTool,
    LinearColorMapper,
    NumeralTickFormatter,
    Range1d,
    SingleIntervalTicker,
    TapTool,
)
from bokeh.palettes import interp_palette
from bokeh.plotting import figure

from terrazzo import niches
from terrazzo.niches.summaries import Grouping
from terrazzo.niches.wording import percent
from terrazzo.plots.labels import LETTER, name_rows, name_ticks, widest, wrapped
from terrazzo.plots.maps import naming
from terrazzo.plots.style import ACCENT, DIVERGING, FONT, INK, MUTED, WARM, add_scale, new_figure

MAX_CLASSES = 36  # that can be read side by side
MAX_SHARES = 500  # images or patients
_SLANTED_LETTERS = 80  # since slanted names have little room for a second line
_FOLDS = 3  # the log₂ enrichment of the deepest red
# What a niche lacks says less than what it has, so blue stays pale.
_PALETTE = (*interp_palette(DIVERGING[34:65], 64), *DIVERGING[64:])


def niche_choice(found: xr.Dataset) -> ColumnDataSource:
    """A row for each niche. Figures that share it share the niche that is clicked."""
    rows = {"niche": np.arange(found.sizes["niche"]), "colour": list(found["niche_colour"].values)}
    source = ColumnDataSource(rows, name="niches", syncable=False)
    source.selected.syncable = False
    return source


def heatmap(found: xr.Dataset, *, choice: ColumnDataSource | None = None) -> figure:
    """Draw each class's share of each niche, red where it is more than in the whole tissue.

    Args:
        found: A niches result.
        choice: One that a `gallery` has too. A click on a niche then shows where it lies.
    """
    table, count = niches.summary(found), found.sizes["niche"]
    share, enrichment = (
        table[name].to_numpy().reshape(count, -1) for name in ("share", "enrichment")
    )
    shown = _telling(share, enrichment)
    labels = [wrapped(str(name), _SLANTED_LETTERS) for name in found["cell_class"].values[shown]]
    title = "Each class's percentage of a niche's cells"
    if len(shown) < share.shape[1]:
        title += f" (the {len(shown)} of {share.shape[1]} classes that differ most)"
    side = max(34, min(90, 640 // len(shown)))
    plot = new_figure(
        title,
        x_range=Range1d(-0.5 - (chip := 22 / side), len(shown) - 0.5),
        y_range=Range1d(count - 0.5, -0.5),
        frame_height=count * (26 if count <= 16 else 19),
        frame_align=False,
        min_border_left=int(min(0.7 * LETTER * widest(labels[:3]), 190)),
        min_border_right=14,
    )
    plot.grid.visible = False
    plot.max_width = int(max(side * len(shown), 380) + _name_niches(plot, found) + 60)
    name_ticks(plot.xaxis, labels)
    plot.xaxis.update(axis_line_color=None, major_tick_line_color=None, major_tick_out=0)
    plot.xaxis.major_label_text_color = INK
    if LETTER * widest(labels) > 0.85 * side:
        plot.xaxis.major_label_orientation = 0.8

    rows = table.iloc[(np.arange(count)[:, None] * share.shape[1] + shown).ravel()]
    mapper = LinearColorMapper(_PALETTE, low=-_FOLDS, high=_FOLDS)
    _squares(plot, rows, len(shown), mapper)
    add_scale(plot, mapper, "log₂ enrichment (paler for a rare class)")
    plot.below[-1].update(width=300, location="left")

    source = niche_choice(found) if choice is None else choice
    chips = plot.rect(-0.5 - chip / 2, "niche", 0.6 * chip, 0.6, color="colour", source=source)
    chips.nonselection_glyph = None
    if choice is not None:
        left, right = plot.x_range.start, plot.x_range.end
        bands = plot.hbar("niche", 0.96, right - 0.03, left + 0.03, source=source, alpha=0)
        bands.selection_glyph = bands.glyph.clone(line_color=INK, line_alpha=1, line_width=2)
        bands.nonselection_glyph = None
        plot.add_tools(TapTool(renderers=[bands], mode="toggle", visible=False))
    return plot


def shares(found: xr.Dataset, *, by: Grouping = "image") -> figure:
    """Draw each niche's share of each image or patient, from the least to the most.

    Args:
        found: A niches result.
        by: "image" or "patient".
    """
    table, count = niches.shares(found, by=by), found.sizes["niche"]
    owners, title = table[by].unique(), f"Share of each {by}'s cells"
    if len(owners) > MAX_SHARES:
        title += f" ({MAX_SHARES} of {len(owners):,})"
        owners = owners[np.linspace(0, len(owners) - 1, MAX_SHARES).astype(int)]
        table = table[table[by].isin(owners)]
    row = pd.Index(found["niche"].values).get_indexer(pd.Index(table["niche"]))
    rank = table.groupby("niche")["share"].rank(method="first").to_numpy()
    data: dict[str, Any] = {
        **{name: table[name].to_numpy(np.float32) for name in ("share", "low", "high")},
        "y": (row + 0.4 - 0.8 * (rank - 0.5) / max(len(owners), 1)).astype(np.float32),
        "niche": row.astype(np.int8),
        "owner": pd.Index(owners).get_indexer(pd.Index(table[by])).astype(np.int16),
    }
    plot = new_figure(
        title,
        y_range=Range1d(count - 0.5, -0.5),
        frame_height=count * (28 if len(owners) <= 4 or count > 16 else 44),
        frame_align=False,
    )
    _name_niches(plot, found)
    plot.scatter(0, 0, alpha=0)  # the axis starts at none
    plot.xaxis.formatter = NumeralTickFormatter(format="0%")
    plot.ygrid.update(ticker=list(np.arange(count - 1) + 0.5))
    source, few = ColumnDataSource(data), len(owners) <= 20
    palette = list(found["niche_colour"].values)
    ink = {"field": "niche", "transform": LinearColorMapper(palette, low=-0.5, high=count - 0.5)}
    plot.segment("low", "y", "high", "y", source=source, color=ink, width=2.5 if few else 1)
    dots = plot.scatter("share", "y", source=source, fill_color=ink, size=7 if few else 3.5)
    dots.glyph.update(line_color=INK, line_alpha=0.5 if few else 0.15, line_width=0.5)
    tooltips = [(by, "@owner{name}"), ("share", "@share{0.0%} (@low{0.0%} to @high{0.0%})")]
    formatters = {"@owner": naming(list(map(str, owners)))}
    plot.add_tools(HoverTool(renderers=[dots], tooltips=tooltips, formatters=formatters, limit=1))
    return plot


def evidence(found: xr.Dataset) -> figure:
    """Draw how much better each count of niches foretells held-out cells than none does.

    Args:
        found: A niches result.
    """
    table = niches.evidence(found).fillna({"error": 0})
    table = table.assign(
        low=table["gain"] - 2 * table["error"],
        high=table["gain"] + 2 * table["error"],
        colour=np.where(table["fitted"], WARM, ACCENT),
        size=np.where(table["fitted"], 12, 7),
    )
    plot = new_figure(
        f"Held-out cells' score, by count of niches (orange: K = {found.attrs['fitted_k']})",
        x_label="K",
        y_label="Gain in log probability a cell",
        frame_align=False,
    )
    plot.xaxis.ticker = SingleIntervalTicker(interval=1 if table["k"].max() <= 18 else 4)
    source = ColumnDataSource(table.to_dict("list"))
    plot.line("k", "gain", source=source, color=ACCENT, width=2)
    plot.segment("k", "low", "k", "high", source=source, color=MUTED)
    dots = plot.scatter("k", "gain", source=source, color="colour", size="size")
    # A gain within the noise should look as flat as it is.
    plot.scatter([1, 1], [0, 0.05], alpha=0)
    tooltips = [("K", "@k"), ("gain", "@gain{0.000}"), ("standard error", "@error{0.0000}")]
    plot.add_tools(HoverTool(renderers=[dots], tooltips=tooltips))
    return plot


def _name_niches(plot: figure, found: xr.Dataset) -> float:
    """Return the pixels that the names take."""
    labels = name_rows(plot, list(map(str, found["niche"].values)))
    plot.yaxis.update(axis_line_color=None, major_tick_line_color=None, major_tick_out=0)
    plot.yaxis.update(major_label_text_color=INK, major_label_text_font_size="11px")
    return LETTER * widest(labels)


def _telling(share: np.ndarray, enrichment: np.ndarray) -> np.ndarray:
    """The classes that most set niches apart, each beside the others that mark its niche."""
    kept = np.argsort(-(share * enrichment).max(axis=0), kind="stable")[:MAX_CLASSES]
    return kept[np.lexsort((-share.max(axis=0)[kept], share.argmax(axis=0)[kept]))]


def _squares(plot: figure, rows: pd.DataFrame, across: int, mapper: LinearColorMapper) -> None:
    share, enrichment = rows["share"].to_numpy(), rows["enrichment"].to_numpy()
    y, x = np.divmod(np.arange(len(rows)), across)
    # A class that is rare everywhere is pale, however far its ratios swing.
    alpha = np.sqrt(np.maximum(share, share / 2**enrichment) / 0.05).clip(0.15, 1)
    source = ColumnDataSource(
        {
            "x": x,
            "y": y,
            "enrichment": enrichment,
            "alpha": alpha,
            "number": [percent(one)[:-1] * bool(one >= 0.005) for one in share],
            "ink": np.where(enrichment.clip(max=_FOLDS) * alpha > 2.2, "white", INK).tolist(),
            "pair": [f"{row.cell_class} in {row.niche}" for row in rows.itertuples()],
            "detail": [
                f"{own:.1%}"
                + f" ({low:.1%} to {high:.1%})" * bool(np.isfinite(low))
                + f", {2**folds:.2g} times its share of all cells"
                for own, low, high, folds in rows[["share", "low", "high", "enrichment"]].values
            ],
        },
        name="composition",
    )
    fill = {"field": "enrichment", "transform": mapper}
    squares = plot.rect(
        "x", "y", 1, 1, source=source, fill_color=fill, fill_alpha="alpha", line_color="white"
    )
    numbers = plot.text("x", "y", "number", source=source, text_color="ink", anchor="center")
    numbers.glyph.update(text_font={"value": FONT}, text_font_size="11px")
    tooltip = '<div style="max-width: 320px"><b>@pair</b><br>@detail</div>'
    plot.add_tools(HoverTool(renderers=[squares], tooltips=tooltip, visible=False))
