"""From a heatmap of pairs to their patients, and on to their cells. It runs in the browser."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models import (
    ColorBar,
    Column,
    ColumnDataSource,
    CustomJS,
    Div,
    LinearColorMapper,
    RadioButtonGroup,
    TapTool,
)

from terrazzo.cohort import parts
from terrazzo.cohort.feature_tables import measured
from terrazzo.cohort.overview import MEDIAN, Shown, Tests, enrichment_curves, pair_measures
from terrazzo.cohort.units import units_of
from terrazzo.digits import signed
from terrazzo.io.results import settings_of
from terrazzo.plots.cohort import layers
from terrazzo.plots.cohort.panels import VALUE_NAMES, Curve, Halves, Points, compact
from terrazzo.plots.cohort.tissues import CLEAR, INKS, TissueMap, chosen_images, picking, tissues
from terrazzo.plots.labels import TITLE_LETTERS, wrapped
from terrazzo.plots.matrix import class_matrix, squares_of
from terrazzo.plots.page import FOR_PRINT
from terrazzo.plots.style import ACCENT, FONT, INK, MUTED, RULE, caption, literal, stack
from terrazzo_kernels.arrays import Doubles

_ROLES = "Lowest image", "Median image", "Highest image"
_BUTTONS = f"""
.bk-btn-group {{ flex-wrap: wrap; }}
.bk-btn, .bk-btn:hover {{ font: 13px {FONT}; padding: 6px 12px; color: {INK}; border-color: {RULE};
  flex: none; }}
.bk-btn.bk-active, .bk-btn.bk-active:hover {{ background: {ACCENT}; border-color: {ACCENT};
  color: white; box-shadow: none; }}
"""
_WRAPPING = ":host { flex-flow: row wrap !important; gap: 10px 24px !important; }"
_GRID = """:host { display: grid !important; gap: 10px 20px !important;
  grid-template-columns: repeat(auto-fit, minmax(min(%dpx, 100%%), 1fr)); }"""


class PairExplorer:
    """Show `layout`. `shown` must be settled, and `tests` be the study's."""

    def __init__(self, study: xr.Dataset, tests: Tests, shown: Shown) -> None:
        assert shown.pair is not None
        self.classes = layers.chosen_classes(study, tests, shown.pair)
        self._study = study = layers.of_classes(study, self.classes)
        self._places, self._outcomes = pair_measures(study), [*tests, MEDIAN]
        self._units = units = units_of(study, "group")
        self._images = chosen_images(units)
        self._tissues = tissues(study, units, self._images)
        self._names = [
            literal(wrapped(str(name), TITLE_LETTERS - 6)) for name in study["cell_class"].values
        ]

        blank = np.zeros((len(self.classes),) * 2)
        self._matrix = class_matrix(self.classes, blank, title="", scale="\n")
        self._squares = squares_of(self._matrix)
        self._squares.update(name="squares", syncable=False)
        self._points, self._curve = Points(units), None
        self._halves = Halves(study) if "time" in study else None
        if parts.has(study, "neighbours") and study.sizes["neighbours_radius"] > 1:
            radii, self._curves = enrichment_curves(study, units)
            main = parts.result_of(study, "neighbours").attrs["radius"]
            self._curve = Curve(study, units, radii, main)
        self._panels = [one.figure for one in (self._points, self._curve, self._halves) if one]
        self._subjects = [caption("") for _ in self._panels]
        for plot, subject in zip(self._panels, self._subjects, strict=True):
            subject.update(visible=False, tags=[FOR_PRINT])
            plot.add_layout(subject, "above")
        self._picker = LinearColorMapper([CLEAR], low=-0.5, high=len(self._names) - 0.5)
        self._maps = [TissueMap(study, role.lower(), self._picker) for role in _ROLES]
        self._measures = [self._measure(tests, *place) for place in self._places]

        group = settings_of(study).get("group")
        titles = {"groups": f"By {group}", "survival": "Survival", MEDIAN: "Median patient"}
        self._measure_buttons = _buttons([layers.measure_title(*one) for one in self._places])
        self._outcome_buttons = _buttons([titles[name] for name in self._outcomes])
        self._headline, self._verdict = (
            _words(f"600 17px/1.3 {FONT}", INK),
            _words(f"13px/1.45 {FONT}", MUTED),
        )
        self._verdict.min_height = 40
        self._choice = ColumnDataSource(name="choice")
        self.choose(shown)
        self._connect()
        self.layout = self._laid_out()

    @property
    def subset(self) -> str:
        """What is left out, if anything."""
        classes, images = len(self._names), int((self._units.rows >= 0).sum())
        return " ".join(
            [
                f"The heatmap has {len(self.classes)} of the {classes:,} classes: those of the "
                "clearest findings, then the commonest. The tests and their tables have all."
            ]
            * (len(self.classes) < classes)
            + [f"The maps have {len(self._images)} of the {images:,} images, spread evenly."]
            * (len(self._images) < images)
        )

    @property
    def shown(self) -> Shown:
        """What is drawn. A served page learns of each click."""
        now = {key: int(values[0]) for key, values in self._choice.data.items()}
        measure, region = self._places[now["measure"]]
        sides = [now["row"], now["column"]]
        first, second = (
            self.classes[at] for at in (sides if measure == "nearest" else sorted(sides))
        )
        return Shown((first, second), measure, region, self._outcomes[now["outcome"]])

    def watch(self, action: Callable[[], object]) -> None:
        """Call a function whenever `shown` changes."""
        self._choice.on_change("data", lambda attr, old, new: action())

    def choose(self, shown: Shown) -> None:
        """Draw a settled choice among `classes`, as pairs.js does in the browser."""
        assert shown.pair is not None
        place = self._places.index((str(shown.measure), shown.region))
        outcome = self._outcomes.index(str(shown.against))
        measure, (row, column) = self._measures[place], map(self.classes.index, shown.pair)
        now = {"measure": place, "outcome": outcome, "row": row, "column": column}
        self._choice.data = {key: [value] for key, value in now.items()}
        if not measure["directed"]:
            column, row = sorted((row, column))
        data = (layer := measure["layers"][outcome])["squares"]
        square = int(np.argmax((data["row"] == row) & (data["column"] == column)))
        feature = int(data["feature"][square])
        self._squares.data, self._squares.selected.indices = dict(data), [square]
        self._measure_buttons.active, self._outcome_buttons.active = place, outcome
        for model, changes in (*measure["settings"], *layer["settings"]):
            model.update(**changes)
        self._headline.text, self._verdict.text = data["pair"][square], data["detail"][square]
        # In print, a panel names its pair, and states the test that it is a picture of.
        tested = {"groups": self._points, "survival": self._halves}.get(str(shown.against))
        for plot, subject in zip(self._panels, self._subjects, strict=True):
            own = tested is not None and plot is tested.figure
            subject.text = literal(data["pair"][square] + f"\n{data['detail'][square]}" * own)
        for rows in measure["rows"]:
            rows.draw(feature)
        pair = measure["classes"][feature].tolist()
        self._picker.palette = picking(len(self._names), *pair)
        for view, image, role in zip(self._maps, measure["examples"][feature], _ROLES, strict=True):
            value = measure["images"][feature, image]
            title = f"{role}: {'no value' if np.isnan(value) else signed(value)}"
            view.draw(self._tissues[image], title, {at: self._names[at] for at in pair})

    def _measure(self, tests: Tests, measure: str, region: str) -> dict[str, Any]:
        """All that the plots can show of one measure."""
        study, by_image = self._study, units_of(self._study, "image")
        found, patients, images = (
            measured(study, measure, units, [region])
            for units in (self._units, units_of(study, "patient"), by_image)
        )
        sides = found.names[["class_a", "class_b"]].to_numpy()
        classes = pd.Index(study["cell_class"].values).get_indexer(pd.Index(sides.ravel()))
        rows = self._points.rows(found.values)
        if self._halves:
            rows.append(self._halves.rows(patients.values))
        if self._curve:
            high, low = layers.places_of(found.names, self.classes, "enrichment")
            pairs = np.zeros((len(self.classes),) * 2, int)
            pairs[np.triu_indices(len(self.classes))] = np.arange(len(self._curves))
            rows.append(self._curve.rows(self._curves[pairs[low, high]]))
        values = images.values[:, by_image.rows[self._images]]
        made = layers.layers(study, tests, measure, patients, self.classes)
        bar = self._matrix.select_one({"type": ColorBar})
        for layer in made.values():
            limit, scale = layer.pop("limit"), layer.pop("scale")
            layer["settings"] = [
                (bar.color_mapper, {"low": -limit, "high": limit}),
                (bar, {"title": scale}),
            ]
        title = layers.measure_title(measure, region)
        title += ", from the row's class to the column's" * (measure == "nearest")
        return {
            "directed": measure == "nearest",
            "layers": [made.get(name) for name in self._outcomes],
            "settings": [
                (self._matrix.title, {"text": title}),
                (self._points.figure.yaxis[0], {"axis_label": VALUE_NAMES[measure]}),
            ],
            "rows": rows,
            "classes": classes.reshape(-1, 2).astype(np.int16),
            "images": compact(values),
            "examples": _examples(values),
        }

    def _connect(self) -> None:
        script = CustomJS(
            args={
                "choice": self._choice,
                "measures": self._measures,
                "measureButtons": self._measure_buttons,
                "outcomeButtons": self._outcome_buttons,
                "squares": self._squares,
                "headline": self._headline,
                "verdict": self._verdict,
                "points": self._points.source,
                "units": self._points.order.astype(np.int32),
                "maps": [view.parts for view in self._maps],
                "tissues": self._tissues,
                "picker": self._picker,
                "names": self._names,
                "inks": [*INKS, CLEAR],
                "roles": _ROLES,
            },
            code=(files("terrazzo.plots.cohort") / "pairs.js").read_text("utf-8"),
        )
        self._choice.js_on_change("data", script)
        self._squares.selected.js_on_change("indices", script)
        for buttons in self._measure_buttons, self._outcome_buttons:
            buttons.js_on_change("active", script)
        marks = [self._points.marks]
        tap = TapTool(renderers=marks, callback=script, mode="replace", visible=False)
        self._points.figure.add_tools(tap)

    def _laid_out(self) -> Column:
        buttons = stack([self._measure_buttons, self._outcome_buttons], _WRAPPING)
        detail = stack([self._headline, self._verdict, stack(self._panels, _GRID % 290)])
        halves = stack([self._matrix]), detail
        # The heatmap shrinks a little, before the other plots go under it.
        least, most = (min(self._matrix.max_width, width) for width in (620, 780))
        halves[0].styles = {"flex": f"100 1 {least}px", "min-width": "0", "max-width": f"{most}px"}
        halves[1].styles = {"flex": "1 1 310px", "min-width": "0", "gap": "4px"}
        maps = stack([view.figure for view in self._maps], _GRID % 270)
        return stack([buttons, stack(list(halves), _WRAPPING), maps])


def _examples(values: Doubles) -> Any:
    """For each feature, the images with the lowest, the median and the highest value."""
    last = np.maximum(np.isfinite(values).sum(axis=1) - 1, 0)
    places = np.column_stack([0 * last, last // 2, last])
    return np.take_along_axis(np.argsort(values, axis=1), places, axis=1).astype(np.int16)


def _buttons(labels: list[str]) -> RadioButtonGroup:
    return RadioButtonGroup(
        labels=labels, active=0, stylesheets=[_BUTTONS], margin=0, visible=len(labels) > 1
    )


def _words(font: str, colour: str) -> Div:
    style = f":host {{ font: {font}; color: {colour}; overflow-wrap: anywhere; }}"
    return Div(
        render_as_text=True,
        disable_math=True,
        stylesheets=[style],
        sizing_mode="stretch_width",
        margin=0,
        syncable=False,
    )
