"""Maps of a cohort's images, in which two classes are picked out."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import ColumnDataSource, LinearColorMapper

from terrazzo.cohort.units import Units
from terrazzo.io.cells.check import with_unit
from terrazzo.plots.labels import TITLE_LETTERS, wrapped
from terrazzo.plots.maps import bar_length, map_figure
from terrazzo.plots.style import INK, caption, literal, note_for_print
from terrazzo.tissue.dots import dots_of
from terrazzo_kernels.arrays import Doubles, Integers

MAX_IMAGES = 400
INKS = "#762a83", "#1b9e50"  # of a pair's two classes; neither is a group's or an effect's
CLEAR = "#00000000"
_STEPS = 4000  # along an image's longer side, so that a position takes few bytes
_HEIGHT = 330
_ABOUT = (
    "The pair's cells in one image, with their counts; other cells are grey. The title has this "
    "image's own value. In a large image, the common classes are thinned."
)


def chosen_images(units: Units) -> Integers:
    """The images that count. Of too many, each patient's first, then each one's second..."""
    images = np.flatnonzero(units.rows >= 0)
    turns = pd.Series(images).groupby(units.rows[images]).cumcount().to_numpy()
    return np.sort(images[np.argsort(turns, kind="stable")[:MAX_IMAGES]])


def tissues(study: xr.Dataset, units: Units, images: Integers) -> list[dict[str, Any]]:
    """What a `TissueMap` needs of each image. `unit` is its row among the `units`."""
    labels, counts = units.labels.astype(object).fillna(""), study["cells"].values
    names, found = study["image"].values, []
    who = labels.reindex(columns=["patient", "group"], fill_value="").to_numpy()
    for image in images:
        points, classes = _cells(study, int(image))
        points = points - points.min(axis=0) if len(points) else points
        step = (points.max(initial=0) or 1) / _STEPS
        x, y = np.rint(points / step).astype(np.int16).T
        order = np.argsort(y, kind="stable")  # rising numbers compress well
        name, (patient, group) = str(names[image]), who[units.rows[image]]
        heading = [name, *[f"patient {patient}"] * (patient != name), *[group] * bool(group)]
        found.append(
            {
                "dots": {"x": x[order], "y": y[order], "label": classes[order].astype(np.int16)},
                "bar": _scale_bar(study, step, int(y.max(initial=0))),
                "size": float(np.clip(170 / np.sqrt(len(x) + 1), 2.2, 9)),
                "heading": literal(wrapped(", ".join(heading), TITLE_LETTERS)),
                "unit": int(units.rows[image]),
                "counts": counts[image].astype(np.int32),
            }
        )
    return found


def _cells(study: xr.Dataset, image: int) -> tuple[Doubles, Integers]:
    if "dot_count" in study:
        dots = dots_of(study, image)
        return dots[["x", "y"]].to_numpy(float), np.asarray(dots["cell_class"].cat.codes, np.int64)
    classes = study["class_map"].values[image]  # formats 1 and 2 kept no cells
    sites = np.argwhere(classes >= 0)
    return np.asarray(sites[:, ::-1] * float(study["map_step"][image]), float), classes[*sites.T]


def _scale_bar(study: xr.Dataset, step: float, last_row: int) -> dict[str, list[Any]]:
    """A round length of up to a quarter of the image, under its lower left corner."""
    length = bar_length(_STEPS * step / 4)
    margin = 0.04 * _STEPS
    return {
        "end": [length / step],
        "y": [last_row + margin if study.attrs.get("y_down", 1) else -margin],
        "length": [with_unit(f"{length:,g}", study.attrs["unit"])],
    }


def picking(n_classes: int, first: int, second: int) -> list[str]:
    """The palette that shows two classes, or one."""
    inks = {second: INKS[1], first: INKS[0]}
    return [inks.get(label, CLEAR) for label in range(n_classes)]


class TissueMap:
    """One image at a time. `parts` are the models that `draw` changes, as the browser does too."""

    def __init__(self, study: xr.Dataset, name: str, mapper: LinearColorMapper) -> None:
        # Its positions are in steps, and not in the cells' unit. It draws its own scale bar.
        self.figure = plot = map_figure(
            "", {"y_down": study.attrs.get("y_down", 1)}, height=_HEIGHT
        )
        plot.axis.visible, plot.frame_align = False, False
        plot.y_range.range_padding = 0.06
        note_for_print(plot, about=_ABOUT)
        dots = ColumnDataSource({"x": [], "y": [], "label": []}, name=name, syncable=False)
        bar = ColumnDataSource({"end": [], "y": [], "length": []}, syncable=False)
        picked = {"field": "label", "transform": mapper}
        others, pair = (
            plot.scatter("x", "y", source=dots, fill_color=colour, line_color=None).glyph
            for colour in ("#d5dae0", picked)
        )
        plot.segment(0, "y", "end", "y", source=bar, color=INK, width=3)
        plot.text(
            "end", "y", "length", source=bar, x_offset=6, text_font_size="11px", text_color=INK
        ).glyph.text_baseline = "middle"
        heading, keys = caption(""), [caption("", ink) for ink in INKS]
        plot.add_layout(heading, "above")
        for key in keys:
            plot.add_layout(key, "below")
        self.parts: dict[str, Any] = {"dots": dots, "bar": bar, "others": others, "pair": pair}
        self.parts |= {"title": plot.title, "heading": heading, "keys": keys}
        for model in others, pair, plot.title, heading, *keys:
            model.syncable = False

    def draw(self, tissue: dict[str, Any], title: str, classes: dict[int, str]) -> None:
        parts = self.parts
        parts["dots"].data, parts["bar"].data = dict(tissue["dots"]), dict(tissue["bar"])
        parts["others"].size, parts["pair"].size = tissue["size"], tissue["size"] + 1.5
        parts["title"].text, parts["heading"].text = title, tissue["heading"]
        lines = [f"● {name}: {tissue['counts'][label]:,}" for label, name in classes.items()]
        for key, line in zip(parts["keys"], [*lines, " "], strict=False):
            key.text = line
