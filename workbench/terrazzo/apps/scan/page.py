"""Look for hot spots in an image, a map or tissue."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import panel_material_ui as mui
import xarray as xr
from bokeh.models import BoxAnnotation

from terrazzo import scan
from terrazzo.apps.frame.page import SAVED, MethodPage, Plan
from terrazzo.apps.scan import choice
from terrazzo.apps.scan.calls import call_of
from terrazzo.apps.scan.choice import BIOPSY, IMAGE, REGIONS, Choice, of_image, with_source
from terrazzo.apps.scan.inputs import SLIDER, Inputs
from terrazzo.apps.scan.report import report_as_shown
from terrazzo.apps.scan.searches import Searches
from terrazzo.apps.widgets.controls import ENTRY, Fold, Number, column, plot, row
from terrazzo.apps.widgets.text import Text, heading, hint
from terrazzo.errors import InputError
from terrazzo.io.images.read import ImageSource
from terrazzo.io.results import notes
from terrazzo.plots.page import Page
from terrazzo.plots.scan.maps import ClusterMap, leading_planes
from terrazzo.plots.scan.report import ABOUT_THE_NULL
from terrazzo.plots.scan.scores import NullHistogram
from terrazzo.run import Run
from terrazzo.scan.exports import label_bytes
from terrazzo.scan.settings import MAX_REPLICATES, Settings
from terrazzo.scan.wording import SEARCH_NAMES, facts, summary_text

_LABELS = {
    "search": "Search",
    "score": "Score",
    "null": "Null",
    "direction": "Look for",
    "validity": "Validity index (trees)",
}
_OTHER_LABELS = {"spacing": "Spacing", "max_share": "Largest share"}
_PARTS = "plane", "window", "nodules", "stack"
_WORDS = {"auto": "suited to the data", "high": "hot spots", "low": "cold spots", "mse": "MSE-type"}


class ScanPage(MethodPage):
    """Opens on an example, or on the `image` that it is given."""

    method = "scan"
    invitation = "Press Run to scan the data that is shown."

    def __init__(self, image: ImageSource | None = None) -> None:
        super().__init__()
        if image is None:
            first = with_source(BIOPSY)
        else:
            first = of_image(Choice(IMAGE), image, "# image is the page's array.")
        self.record = self.hold(first)
        self.inputs = Inputs(self.tasks, self.record)
        self.options = {name: _select(name) for name in _LABELS} | {
            "max_share": Number("Largest share"),
            "replicates": mui.IntInput(
                label="Replicates", value=999, start=0, end=MAX_REPLICATES, step=100, **ENTRY
            ),
            "seed": mui.IntInput(label="Seed", value=0, start=0, **ENTRY),
        }
        self.contrast = mui.RangeSlider(label="Contrast", start=0, end=1, value=(0, 1), **SLIDER)
        self.searches = Searches(self.tasks, self._starter)
        self._pane, self._null = plot(), NullHistogram()
        self._facts, self._reading, self._table, self._notes = Text(), Text(), Text(), hint()
        self._null_words = Text()
        assert first.frame is not None
        self._draw(first.frame)

        search, score, null, *rest = self.options.values()
        self._testing = column(heading("Scan"), search, null, Fold("Advanced", score, *rest))
        beside = column(
            self.inputs.plane, self.contrast, self._facts, self._reading, self._notes, max_width=380
        )
        views = {
            "Map": column(row(self._pane, beside), self._table),
            "Null distribution": column(
                Text(ABOUT_THE_NULL), plot(self._null.figure), self._null_words
            ),
            "Searches": self.searches,
        }
        self.arrange([heading("Data"), self.inputs, self._testing], views)
        self._offer_tests()
        self.record.follow(self._follow)
        self.contrast.param.watch(self._set_contrast, "value")

    @property
    def option_labels(self) -> dict[str, str]:  # type: ignore[override]
        slot = self.inputs.slots.get(self.record.value.source, self.inputs.slots[REGIONS])
        return slot.labels | _LABELS | _OTHER_LABELS

    def _offer_tests(self) -> None:
        """Nodule candidates are ranked, not tested."""
        tested = not self.record.value.nodules
        self._testing.visible = tested
        for title in "Null distribution", "Searches":
            self.tabs.offer(title, tested)

    def _follow(self, old: Choice, new: Choice) -> None:
        same_image = new.content is old.content and new.kind == "image"
        changed = {name for name in _PARTS if getattr(old, name) != getattr(new, name)}
        if new.source == old.source and new.frame is old.frame and not changed:
            return  # only a file that waits has changed
        turned = changed == {"plane"} and new.content is old.content and new.source == old.source
        if turned and self.result is not None and "slice" in self.result.dims:
            self._map.turn_to(new.plane)
            self._steered()
            return
        fresh_map = not same_image or self.result is not None or "plane" in changed
        self._forget()
        if new.frame is None:
            self._pane.object, self.contrast.visible = None, False
            self.runner.rest(None, new.invitation)
        elif fresh_map:
            self._draw(new.frame, keep_contrast=same_image)
        else:
            self._draw_window()

    def _forget(self) -> None:
        self.clear()
        self.searches.clear()
        self._offer_tests()
        self._null.clear()
        for text in (self._facts, self._reading, self._table, self._null_words):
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
        self._notes.say(*map(self.in_page_words, frame.attrs.get("notes", "").splitlines()))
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

    def _chosen(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {name: widget.value for name, widget in self.options.items()}
        return {name: value for name, value in values.items() if value != getattr(Settings, name)}

    def _starter(self) -> Callable[..., Run]:
        if self.record.value.nodules:
            raise InputError("Nodule candidates have one search, so there is nothing to compare.")
        return partial(call_of(self.record.value).start, progress=False, **self._chosen())

    def plan(self) -> Plan:
        now = self.record.value
        scanning, options = call_of(now), {} if now.nodules else self._chosen()
        self.remark(*self.remarks, *now.unused)
        code = f"{scanning.setup}\nresult = {scanning.code(**options)}"
        return Plan(partial(scanning.start, progress=False, **options), code)

    def digest(self, result: xr.Dataset) -> Any:
        return scan.outlines(result), scan.describe(result), summary_text(result)

    def set_aside(self, result: xr.Dataset) -> None:
        self.result = None
        self.record.put(Choice(choice.SAVED, SAVED, slices=result.sizes.get("slice", 1)))
        self.searches.clear()
        self._testing.visible = False
        self.tabs.offer("Null distribution", "null_score" in result)
        self.tabs.offer("Searches", False)
        self._draw(result)

    def show(self, result: xr.Dataset, digest: Any) -> None:
        shapes, sentences, table = digest
        if self._drawn != (result.attrs["input_hash"], result.attrs["kind"]):
            self._draw(result, keep_contrast=True)
        self._map.show(result, shapes)
        if result.attrs["status"] != "running" and "slice" in result.dims:
            self.record.amend(lambda old: choice.with_part(old, plane=leading_planes(result)[0]))
            self._map.turn_to(self.record.value.plane)
        self._facts.facts(facts(result))
        self._reading.say(*sentences)
        self._notes.say(*map(self.in_page_words, notes(result)))
        self._null_words.say(*sentences[1:] if "null_score" in result else ())
        self._null.clear()
        if "null_score" in result:
            self._null.show(result)
        if len(table):
            self._table.table(table)
        else:
            self._table.say()

    def tables(self, result: xr.Dataset) -> Any:
        def outlines() -> bytes:
            return json.dumps(scan.geojson(result, **self.keep.scale.options())).encode()

        reader = "a GIS" if "region" in result.dims else "QuPath"
        files: dict[str, Any] = {
            "summary.csv": ("One row for each cluster.", partial(scan.summary, result)),
            "members.csv": ("What is in each cluster.", partial(scan.members, result)),
        }
        if "region" not in result.dims:
            files["labels.tif"] = "Each cluster's rank, as an image.", partial(label_bytes, result)
        return files | {"clusters.geojson": (f"The outlines, for {reader}.", outlines)}

    def report(self, result: xr.Dataset) -> Callable[[], Page]:
        return partial(report_as_shown, result, self.record.value.plane, self.contrast.value)

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        return inputs or 'result = tz.load("result.nc")'

    def close(self) -> None:
        self.searches.close()
        super().close()


def _select(name: str) -> mui.Select:
    words = _WORDS | SEARCH_NAMES
    titles = {words.get(value, value): value for value in Settings.declared()[name].choices}
    options = {title[0].upper() + title[1:]: value for title, value in titles.items()}
    return mui.Select(label=_LABELS[name], options=options, value=getattr(Settings, name), **ENTRY)
