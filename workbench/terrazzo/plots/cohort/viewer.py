"""Click any image of a cohort to see it. This runs in the browser, so reports can do it too."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import (
    Column,
    ColumnDataSource,
    CustomJS,
    HoverTool,
    LinearColorMapper,
    Range1d,
    TabPanel,
    Tabs,
)
from bokeh.plotting import figure

from terrazzo.cohort.summaries import Pair, find_pair, ranked_pairs
from terrazzo.io.results import require_method
from terrazzo.plots.cohort.spread import (
    IMAGES,
    REGION_COLOURS,
    add_reference,
    boxes,
    densities,
    label_ticks,
    pair_title,
    tiles,
)
from terrazzo.plots.labels import pitch
from terrazzo.plots.maps import class_mapper, map_figure, naming
from terrazzo.plots.style import (
    FONT,
    PROBABILITY,
    add_key,
    add_scale,
    colours,
    literal,
    new_figure,
    stack,
)
from terrazzo.potts.wording import region_name

MAX_PAIRS = 6
_CLEAR = "#00000000"
_SHOW = """
if (cb_obj.indices.length == 0) return
// A mark that stayed selected in another plot could not be picked again.
for (const other of pickers) if (other !== picked) other.selected.indices = []
const image = picked.data.image[cb_obj.indices[0]]
const at = (names) => Object.fromEntries(names.map((name) => [name, store.data[name][image]]))
const place = at(Object.keys(maps.data))
maps.data = Object.fromEntries(Object.entries(place).map(([name, value]) => [name, [value]]))
theta.data = {...theta.data, ...at(["mean", "low", "high"])}
for (const [name, title] of Object.entries(titles)) title.text = store.data[name][image]
"""
_GRID = """
:host { display: grid !important; grid-template-columns: minmax(0, 2fr) minmax(0, 1fr); gap: 24px; }
@media (max-width: 860px) { :host { grid-template-columns: minmax(0, 1fr); } }
"""


def explorer(
    study: xr.Dataset, *, pairs: Sequence[Pair] | None = None, region: str = "whole"
) -> Column:
    """Draw densities and box plots for each pair, beside the maps of whichever image is clicked.

    Args:
        study: A cohort's result, with θ.
        pairs: By default, the six that most images have a θ for.
        region: Which θ: "whole", "aoi" or "background".
    """
    require_method(study, "cohort")
    chosen = ranked_pairs(study)[:MAX_PAIRS].tolist() if pairs is None else pairs
    indices = [find_pair(study, pair) for pair in chosen]
    viewer, panels = _Viewer(study, indices), []
    pickers: list[figure] = []
    groupings = [by for by in ("patient", "slide") if (study[f"image_{by}"] != "").any()]
    for pair in indices:
        plots = [boxes(study, by=by, pair=pair, region=region) for by in groupings]
        plots.append(tiles(study, pair=pair, region=region))
        pickers += plots
        column = stack([densities(study, pair=pair), *plots])
        panels.append(TabPanel(child=column, title=pair_title(study, pair)))
    viewer.follow(pickers)
    left = panels[0].child
    if len(panels) > 1:
        font = f":host {{ font: 13px {FONT}; }} .bk-header {{ flex-wrap: wrap; }}"
        left = Tabs(tabs=panels, sizing_mode="stretch_width", stylesheets=[font])
    # Panel takes over the style sheets of an outermost layout.
    return stack([stack([left, stack(viewer.figures)], _GRID)])


class _Viewer:
    """Every image's small maps and θ, of which one image's are shown."""

    def __init__(self, study: xr.Dataset, pairs: list[int]) -> None:
        data = _images(study, pairs)
        first = int(np.argmax(study["estimable"].values[:, :, pairs].sum(axis=(1, 2))))
        self._store = ColumnDataSource(data, syncable=False)
        shown = {name: [data[name][first]] for name in ("classes", "aoi", "x", "y", "dw", "dh")}
        self._maps = ColumnDataSource(shown, name="shown image", syncable=False)
        regions = list(study["region"].values)
        offsets = 0.24 * (np.arange(len(regions)) - (len(regions) - 1) / 2)
        self._theta = ColumnDataSource(
            {name: data[name][first] for name in ("mean", "low", "high")}
            | {
                "y": (offsets[:, None] + np.arange(len(pairs))).ravel(),
                "colour": [REGION_COLOURS[region] for region in regions for _ in pairs],
            },
            syncable=False,
        )
        titled = {"heading": self._class_map(study)}
        if len(regions) > 1:
            titled["aoi_heading"] = self._aoi_map(study, titled["heading"])
        titled["theta_heading"] = self._intervals([pair_title(study, pair) for pair in pairs])
        inks = [REGION_COLOURS[region] for region in regions]
        add_key(titled["theta_heading"], [*map(region_name, regions)], inks, columns=2)
        self._titles = {name: plot.title for name, plot in titled.items()}
        for name, title in self._titles.items():
            title.update(text=data[name][first], syncable=False)
        self.figures = list(titled.values())
        for plot in self.figures:
            plot.frame_align = False

    def follow(self, plots: list[figure]) -> None:
        pickers = [plot.select_one({"name": IMAGES}).data_source for plot in plots]
        shown = {"maps": self._maps, "theta": self._theta, "titles": self._titles}
        for picked in pickers:
            arguments = {"picked": picked, "pickers": pickers, "store": self._store, **shown}
            picked.selected.js_on_change("indices", CustomJS(args=arguments, code=_SHOW))

    def _class_map(self, study: xr.Dataset) -> figure:
        names = [str(name) for name in study["cell_class"].values]
        plot, mapper = map_figure("", study.attrs, height=220), class_mapper(len(names))
        mapper.low_color = _CLEAR
        image = plot.image("classes", "x", "y", "dw", "dh", source=self._maps, color_mapper=mapper)
        tooltips, formatters = [("hidden class", "@classes{name}")], {"@classes": naming(names)}
        plot.add_tools(HoverTool(renderers=[image], tooltips=tooltips, formatters=formatters))
        add_key(plot, names, colours(len(names)), columns=2)
        return plot

    def _aoi_map(self, study: xr.Dataset, like: figure) -> figure:
        plot = map_figure("", study.attrs, like=like, height=220)
        mapper = LinearColorMapper(PROBABILITY, low=0, high=100, low_color=_CLEAR)
        plot.image("aoi", "x", "y", "dw", "dh", source=self._maps, color_mapper=mapper)
        add_scale(plot, mapper, "Probability (%)")
        return plot

    def _intervals(self, names: list[str]) -> figure:
        rows = Range1d(len(names) - 0.5, -0.5)
        plot = new_figure(
            "", y_range=rows, frame_height=20 + max(34, int(pitch(names))) * len(names)
        )
        plot.ygrid.visible = False
        label_ticks(plot.yaxis, names)
        add_reference(plot, 0, "height")
        plot.segment("low", "y", "high", "y", color="colour", width=2, source=self._theta)
        plot.scatter("mean", "y", color="colour", size=6, source=self._theta)
        return plot


def _images(study: xr.Dataset, pairs: list[int]) -> dict[str, list[Any]]:
    given = {str(name): study[name].values for name in study.variables}
    rows = []
    for index, name in enumerate(given["image"]):
        height, width = np.argwhere(given["class_map"][index] >= 0).max(axis=0, initial=0) + 1
        step = np.nan_to_num(given["map_step"][index], nan=1)
        patient, share = given["image_patient"][index], given["aoi_share"][index]
        state = given["state"][index]
        remark = state if state != "fitted" else "not converged" * (not given["converged"][index])
        heading = str(name) + f", patient {patient}" * (patient not in ("", name))
        rows.append(
            {
                "classes": given["class_map"][index, :height, :width].copy(),
                "aoi": given["aoi_map"][index, :height, :width].copy(),
                **{a: np.nan_to_num(given[f"map_{a}"][index]) - step / 2 for a in "xy"},
                "dw": width * step,
                "dh": height * step,
                "mean": given["theta"][index][:, pairs].ravel(),
                "low": given["theta_low"][index][:, pairs].ravel(),
                "high": given["theta_high"][index][:, pairs].ravel(),
                "heading": literal(heading),
                "aoi_heading": "Area of interest" + f": {share:.0%}" * bool(np.isfinite(share)),
                "theta_heading": f"θ ({remark or '95% intervals'})",
            }
        )
    return {key: [row[key] for row in rows] for key in rows[0]}
