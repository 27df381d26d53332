"""The three linked maps of one image, from before its fit to after it."""

import textwrap
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool, Label, LinearColorMapper
from bokeh.palettes import interp_palette
from numpy.typing import NDArray

from terrazzo.errors import counted
from terrazzo.io.results import settings_of
from terrazzo.plots.maps import cell_map, class_key, no_image, packed, piece_images
from terrazzo.plots.potts.hidden import BlankAoiMap, BlankClassMap, GivenRegions, add_outline
from terrazzo.plots.style import ACCENT, BLANK, FONT, MUTED
from terrazzo.potts.binning import Tissue
from terrazzo.potts.estimability import lack_of_structure
from terrazzo.tissue.pieces import pieces_of

CROWDING = interp_palette(["#dbe7ec", ACCENT], 32)
MOST_CROWDED = 12  # cells in a square, at the end of the colour scale
_IMAGE = "image", "x", "y", "dw", "dh"


class TissueMaps:
    """Cells; the lattice and then the hidden classes; and the area of interest."""

    def __init__(self, cells: pd.DataFrame, *, height: int = 340) -> None:
        names = sorted(cells["cell_class"].dropna().unique())
        self.key = class_key(names, unclassified=bool(cells["cell_class"].isna().any()))
        self.cells = cell_map(cells, classes=names, height=height, key=False)
        self.classes = BlankClassMap(names, cells.attrs, like=self.cells, height=height)
        self.aoi = BlankAoiMap(cells.attrs, like=self.cells, height=height)
        self.figures = self.cells, self.classes.figure, self.aoi.figure
        for plot in self.figures:
            plot.min_width = 200

        self._picture = ColumnDataSource(no_image(), name="tissue image")
        picture = self.cells.image_rgba(*_IMAGE, source=self._picture, global_alpha=0.7)
        self.cells.renderers = [picture, *self.cells.renderers[:-1]]
        # Redrawing every cell is slow, so this copy of the outline changes only between runs.
        self._border = ColumnDataSource(dict(self.aoi.border.data))
        add_outline(self.cells, self._border)

        self._squares = ColumnDataSource(no_image(), name="lattice")
        crowding = LinearColorMapper(CROWDING, low=1, high=MOST_CROWDED, nan_color="#00000000")
        squares = self.classes.figure.image(*_IMAGE, source=self._squares, color_mapper=crowding)
        self.classes.figure.add_tools(
            HoverTool(renderers=[squares], tooltips=[("cells", "@image{0}")], visible=False)
        )
        silhouette = LinearColorMapper([BLANK], nan_color="#00000000")
        self.aoi.figure.image(*_IMAGE, source=self._squares, color_mapper=silhouette)
        self._regions = GivenRegions(self.aoi.figure)
        self._remark = Label(
            x=8,
            y=height / 2,
            x_units="screen",
            y_units="screen",
            text_font=FONT,
            text_font_size="13px",
            text_color=MUTED,
            text_baseline="middle",
        )
        self.aoi.figure.add_layout(self._remark)

    def preview(self, tissue: Tissue) -> None:
        """Show the lattice that a fit would use, by the cells in each square."""
        counts, lattice = tissue.counts.sum(axis=0), tissue.lattice
        centres = replace(lattice, origin=lattice.origin + lattice.spacing / 2).coordinates()
        self._squares.data = piece_images(
            pieces_of(xr.Dataset(coords=centres)), image=np.where(counts > 0, counts, np.nan)
        )
        self.classes.clear()
        self.aoi.clear()
        self._border.data = dict(self.aoi.border.data)
        self._regions.source.data = no_image()
        remark = "Run looks for the area where\nthe classes are most intermixed."
        if tissue.given:
            remark = f"Run fits {counted(len(tissue.given), 'given region')}."
        self._caption("Lattice: cells in each square", remark)

    def show(
        self,
        result: xr.Dataset,
        *,
        cut: float | None = None,
        fdr: float | None = None,
        snapshot: int | None = None,
    ) -> None:
        """Draw a fit, or with `snapshot` one state of its first chain."""
        running = result.attrs["status"] == "running"
        if self._squares.data["image"]:
            self._squares.data = no_image()
        remark, given = "", settings_of(result).get("within")
        if not running and (lack := lack_of_structure(result)):
            remark = textwrap.fill(f"{lack.capitalize()}.", 38)
            self.classes.clear()
        else:
            self.classes.show(result, snapshot=snapshot)
            if not (given or "aoi_probability" in result):
                remark = "A fit with one region has none."
        if remark or given:
            self.aoi.clear()
        else:
            self.aoi.show(result, cut=cut, fdr=fdr, snapshot=snapshot)
        if given and not remark:
            self._regions.show(result)
            self.aoi.figure.title.text.text = "Regions: hover for their names"
        elif self._regions.source.data["image"]:
            self._regions.source.data = no_image()
        if not running and snapshot is None:
            self._border.data = dict(self.aoi.border.data)
        elif len(self._border.data["x0"]):
            self._border.data = {end: [] for end in self._border.data}
        title = "Hidden classes"
        if snapshot is not None:
            title = f"Chain 1 at iteration {int(result['snapshot'][snapshot]):,}"
        self._caption(title, remark)

    def underlay(self, pixels: NDArray[np.uint8], width: float, height: float) -> None:
        """Put (row, column, RGBA) pixels under the cells, with a corner at (0, 0)."""
        upright = pixels if self.cells.y_range.flipped else pixels[::-1]
        place = {"x": [0], "y": [0], "dw": [width], "dh": [height]}
        if not self._picture.data["image"]:
            for dots in self.cells.select({"name": "cells"}):
                dots.glyph.radius *= 0.6  # so that the tissue shows between them
        self._picture.data = {"image": [packed(upright)], **place}

    def _caption(self, title: str, remark: str) -> None:
        self.classes.figure.title.text.text, self._remark.text = title, remark
