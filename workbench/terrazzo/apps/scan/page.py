"""Look for hot spots in an image, a map or tissue."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import panel_material_ui as mui
import xarray as xr
from bokeh.models import BoxAnnotation

from terrazzo import scan
from terrazzo.apps.frame.page import SAVED, MethodPage, Plan
from terrazzo.apps.scan import choice
from terrazzo.apps.scan.calls import call_of
from terrazzo.apps.scan.choice import BIOPSY, CELLS, IMAGE, REGIONS, Choice, of_image, with_source
from terrazzo.apps.scan.inputs import SLIDER, Inputs
from terrazzo.apps.scan.report import report_as_shown
from terrazzo.apps.scan.searches import Searches
from terrazzo.apps.widgets.controls import column, plot, row
from terrazzo.apps.widgets.settings import SettingsForm
from terrazzo.apps.widgets.text import Text, heading, hint
from terrazzo.errors import InputError
from terrazzo.io.images.read import ImageSource
from terrazzo.io.results import notes
from terrazzo.outputs import View
from terrazzo.plots.page import Page
from terrazzo.plots.scan.maps import ClusterMap, leading_planes
from terrazzo.plots.scan.report import ABOUT_THE_NULL
from terrazzo.plots.scan.scores import NullHistogram
from terrazzo.run import Run
from terrazzo.scan.settings import NoduleSettings, Settings
from terrazzo.scan.wording import SEARCH_NAMES, facts, summary_text

_PARTS = "plane", "window", "nodules", "stack"
_WORDS = {"auto": "suited to the data", "high": "hot spots", "low": "cold spots", "mse": "MSE-type"}
_TITLES = {value: words[0].upper() + words[1:] for value, words in (_WORDS | SEARCH_NAMES).items()}
_CHOICES = {
    name: {_TITLES.get(value, value.capitalize()): value for value in setting.choices}
    for name, setting in Settings.declared().items()
}


class ScanPage(MethodPage):
    """Opens on an example, or on the `image` that it is given."""

    method = "scan"
    invitation = "Press Run to scan the data that is shown."
    option_labels: ClassVar = {"spacing": "Spacing", "cell_class": CELLS}

    def __init__(self, image: ImageSource | None = None) -> None:
        super().__init__()
        if image is None:
            first = with_source(BIOPSY)
        else:
            first = of_image(Choice(IMAGE), image, "# image is the page's array.")
        self.record = self.hold(first)
        self.inputs = Inputs(self.tasks, self.record)
        folded = "score", "direction", "validity", "max_share", "replicates", "seed"
        self.settings = SettingsForm(Settings, ["search", "null"], folded, choices=_CHOICES)
        self.sizes = SettingsForm(NoduleSettings, ["pixel_size", "slice_spacing", "max_diameter"])
        self.contrast = mui.RangeSlider(label="Contrast", start=0, end=1, value=(0, 1), **SLIDER)
        self.searches = Searches(self.tasks, self._starter, self.worded)
        self._pane, self._null = plot(), NullHistogram()
        self._facts, self._findings, self._table, self._notes = Text(), Text(), Text(), hint()
        self._null_words = Text()
        assert first.frame is not None
        self._draw(first.frame)

        self._testing = column(heading("Scan"), self.settings.layout)
        self._ranking = column(heading("Nodules, in mm"), self.sizes.layout)
        words = self._facts, self._findings, self._notes
        beside = column(self.inputs.plane, self.contrast, *words, max_width=380)
        views = {
            "Map": column(row(self._pane, beside), self._table),
            "Null distribution": column(
                Text(ABOUT_THE_NULL), plot(self._null.figure), self._null_words
            ),
            "Searches": self.searches,
        }
        self.arrange([column(heading("Data"), self.inputs), self._testing, self._ranking], views)
        self._offer_tests()
        self.record.draw(self._choose_forms)
        self.record.follow(self._follow)
        self.contrast.param.watch(self._set_contrast, "value")

    def _choose_forms(self, now: Choice) -> None:
        """The slots have options of one name, so an error goes by the labels of the one in use."""
        slot = self.inputs.slots.get(now.source, self.inputs.slots[REGIONS])
        self.forms = [slot, self.settings, self.sizes]

    def _offer_tests(self) -> None:
        """Nodule candidates are ranked, not tested."""
        tested = not self.record.value.nodules
        self._testing.visible, self._ranking.visible = tested, not tested
        for title in "Null distribution", "Searches":
            self.tabs.offer(title, tested)

    def _follow(self, old: Choice, new: Choice) -> None:
        same_data = new.has_data_of(old)
        changed = {name for name in _PARTS if getattr(old, name) != getattr(new, name)}
        if same_data and changed <= {"plane"}:
            if changed:
                self._turn(new)
            return
        fresh_map = not same_data or self.result is not None or changed & {"plane", "nodules"}
        self._forget()
        if new.frame is None:
            self._pane.object, self.contrast.visible = None, False
            self.runner.rest(None, new.invitation)
        elif fresh_map:
            self._draw(new.frame, keep_contrast=same_data)
        else:
            self._draw_window()

    def _turn(self, now: Choice) -> None:
        """Show another slice. A run or a result stays, and is outlined where it has been."""
        if self.result is not None and "slice" in self.result.dims:
            self._map.turn_to(now.plane)
            self._steered()
        elif self.result is not None and self._is_in_view(self.result):
            self._draw(self.result, keep_contrast=True)
            self._map.show(self.result)
            self.push()
        elif now.frame is not None:
            self._draw(now.frame, keep_contrast=True)

    def _is_in_view(self, result: xr.Dataset) -> bool:
        now = self.record.value
        return now.slices == 1 or bool(result.attrs.get("slice", now.plane) == now.plane)

    def _forget(self) -> None:
        self.clear()
        self.searches.clear()
        self._offer_tests()
        self._null.clear()
        for text in (self._facts, self._findings, self._table, self._null_words):
            text.say()
        if self.record.value.frame is None:
            self._notes.say()

    def _draw(self, frame: xr.Dataset, *, keep_contrast: bool = False) -> None:
        self._map = ClusterMap(frame, title="", plane=self.record.value.plane, height=330)
        self._drawn = frame.attrs.get("input_hash"), frame.attrs["kind"]
        self._box = BoxAnnotation(fill_alpha=0, line_color="#56b4e9", line_alpha=1, line_width=2)
        if frame.attrs["kind"] in ("image", "nodules"):
            self._map.figure.add_layout(self._box)
        self._draw_window()
        if keep_contrast:
            self._set_contrast()
        else:
            value = self._map.mapper.low, self._map.mapper.high
            low, high = min(self._map.limits[0], value[0]), max(self._map.limits[1], value[1])
            self.contrast.param.update(start=low, end=high, step=(high - low) / 200, value=value)
        if self.result is None:
            self._notes.say(*frame.attrs.get("notes", "").splitlines())
        self._pane.object, self.contrast.visible = self._map.figure, True

    def _draw_window(self) -> None:
        top, bottom, left, right = self.record.value.window or (0, 0, 0, 0)
        self._box.update(top=top, bottom=bottom, left=left, right=right, visible=bottom > 0)
        self.push()

    def _set_contrast(self, *_: object) -> None:
        self._map.mapper.low, self._map.mapper.high = self.contrast.value
        self._steered()

    def _steered(self) -> None:
        if not self.runner.active:
            self.offer_files()
        self.push()

    def _starter(self) -> Callable[..., Run]:
        if self.record.value.nodules:
            raise InputError("Nodule candidates have one search, so there is nothing to compare.")
        return call_of(self.record.value, self.settings.read().changed())[0]

    def plan(self) -> Plan:
        now = self.record.value
        start, code = call_of(now, (self.sizes if now.nodules else self.settings).read().changed())
        self.remark(*self.remarks, *now.unused)
        return Plan(start, code)

    def digest(self, result: xr.Dataset) -> Any:
        return scan.outlines(result), scan.describe(result), summary_text(result)

    def set_aside(self, result: xr.Dataset) -> None:
        self.result = None
        self.record.put(Choice(choice.SAVED, SAVED, slices=result.sizes.get("slice", 1)))
        self.searches.clear()
        self._testing.visible = self._ranking.visible = False
        self.tabs.offer("Null distribution", "null_score" in result)
        self.tabs.offer("Searches", False)
        self._draw(result)

    def show(self, result: xr.Dataset, digest: Any) -> None:
        shapes, sentences, table = digest
        if self._is_in_view(result):
            if self._drawn != (result.attrs["input_hash"], result.attrs["kind"]):
                self._draw(result, keep_contrast=True)
            self._map.show(result, shapes)
        if result.attrs["status"] != "running" and "slice" in result.dims:
            self.record.amend(lambda old: choice.with_part(old, plane=leading_planes(result)[0]))
            self._map.turn_to(self.record.value.plane)
        self._facts.facts(facts(result))
        self._findings.say(*sentences)
        self._notes.say(*notes(result))
        self._null_words.say(*sentences[1:] if "null_score" in result else ())
        self._null.clear()
        if "null_score" in result:
            self._null.show(result)
        if len(table):
            self._table.table(table)
        else:
            self._table.say()

    def view(self, result: xr.Dataset) -> View:
        return {"on_image": True}  # the Keep tab has entries for what that needs

    def report(self, result: xr.Dataset) -> Callable[[], Page]:
        return partial(report_as_shown, result, self.record.value.plane, self.contrast.value)

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        made = inputs or f"result = {self.loading}"
        return f"{made}\nprint(tz.scan.summary(result).to_string())"

    def close(self) -> None:
        self.searches.close()
        super().close()
