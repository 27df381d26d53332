"""Cluster expression profiles, watch the chains, and explore what they found."""

from functools import partial
from typing import Any

import panel_material_ui as mui
import xarray as xr

from terrazzo import mixture
from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.page import SAVED, MethodPage, Plan
from terrazzo.apps.mixture.data import DataControls, Genes, example
from terrazzo.apps.mixture.views import Chains, Found, Grouping, Maps, Profiles, grouping
from terrazzo.apps.widgets.controls import ENTRY, Fold, column
from terrazzo.apps.widgets.text import Text, heading, hint
from terrazzo.errors import InputError
from terrazzo.io.results import notes, settings_of
from terrazzo.mixture import outputs as exports
from terrazzo.mixture.settings import Settings

_MODELS = {
    "Moderated": "moderated",
    "By gene and condition": "elliptical",
    "By gene": "spherical",
    "Ignored": "averaged",
}
_FINAL_TABS = "Profiles", "Table", "Find"


class MixturePage(MethodPage):
    """Give it what `read_expression` returns, or nothing to start from an example."""

    method = "mixture"
    invitation = "Press Run to cluster the profiles."

    def __init__(self, data: xr.DataArray | None = None) -> None:
        super().__init__()
        self._shown: Grouping | None = None
        self.record = self.hold(example() if data is None else Genes(data))
        self.data = DataControls(self.tasks, self.record)
        self.settings = {
            "model": mui.Select(
                label="Replicate variances", options=_MODELS, value="moderated", **ENTRY
            ),
            "min_width": mui.FloatInput(
                label="Minimum width", value=0.0, start=0, end=10, step=0.05, **ENTRY
            ),
            "chains": mui.IntInput(label="Chains", value=4, start=1, end=16, **ENTRY),
            "iterations": mui.IntInput(label="Iterations", value=1000, start=2, step=500, **ENTRY),
            "seed": mui.IntInput(label="Seed", value=0, start=0, **ENTRY),
        }
        self.groups = mui.IntSlider(
            label="Groups",
            start=1,
            end=2,
            value=1,
            size="small",
            sizing_mode="stretch_width",
            margin=(0, 16),
        )
        self.search = mui.TextInput(label="Find", placeholder="a gene's name", **ENTRY)
        self.linkage = mui.Select(
            label="Tree",
            options={"Average linkage": "average", "Complete linkage": "complete"},
            **ENTRY,
        )
        self.groups.param.watch(lambda _: self._regroup(), "value")
        self.search.param.watch(lambda _: self._find(), "value")
        self.linkage.param.watch(lambda _: self._shown and self._draw(self._shown), "value")

        self.maps, self.profiles, self.found, self._chains = Maps(), Profiles(), Found(), Chains()
        self._table, self._notes, self._found_count = Text(), Text(), hint()
        exploring = self.groups, self._found_count, self.search, self.found.line, self.linkage
        self._explore = column(heading("Explore"), *exploring, visible=False)
        model, width, *sampler = self.settings.values()
        wider = hint("A width such as 0.3 gives fewer, broader clusters.")
        self._model = Fold("Model and sampler", model, width, wider, *sampler).layout
        views = {
            "Maps": self.maps,
            "Profiles": self.profiles,
            "Table": self._table,
            "Find": self.found,
            "Chains": self._chains,
            "Notes": self._notes,
        }
        self.arrange([heading("Data"), self.data, self._model, self._explore], views)
        self._data_changed()
        self.record.follow(lambda old, new: None if new.data is old.data else self._data_changed())

    @property
    def option_labels(self) -> dict[str, str]:  # type: ignore[override]
        return self.data.slot.labels

    def plan(self) -> Plan:
        now = self.record.value
        if now.data is None:
            raise InputError("Upload a gene table that can be read, and then press Run.")
        options = {name: widget.value for name, widget in self.settings.items()}
        self.remark(*now.unused)
        return Plan(partial(mixture.start, now.data, progress=False, **options), now.code)

    def digest(self, result: xr.Dataset) -> Grouping | None:
        return None if result.attrs["status"] == "running" else grouping(result)

    def set_aside(self, result: xr.Dataset) -> None:
        self.record.put(Genes(None, about=SAVED))
        self._model.visible = False

    def show(self, result: xr.Dataset, digest: Grouping | None) -> None:
        self._offer_views(final=digest is not None)
        self.tabs.offer("Chains", True)
        self._chains.show(result)
        if digest is None:
            self.maps.show(result, mixture.clusters(result), self.linkage.value)
            return
        self._say_notes(notes(result))
        found, count = int(result["cluster"].max()), int(digest.labels.max())
        most = min(result.sizes["gene"], max(2 * found, found + 6, count))
        self.groups.param.update(end=most, value=count, marks=[{"value": found}])
        self._found_count.say(f"The fit found {found}. Fewer merges them, and more divides them.")
        self._draw(digest)

    def tables(self, result: xr.Dataset) -> Any:
        return {name: (file.about, file.make) for name, file in exports.outputs(result).items()}

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        usual = vars(Settings())
        options = {
            name: value for name, value in settings_of(result).items() if value != usual[name]
        }
        # The page's own data carry that choice.
        options["scale"] = None if inputs else settings_of(result).get("scale")
        lines = (
            inputs or "data = ...  # the same profiles",
            f"result = {call('tz.mixture.fit', 'data', **options)}",
            f"labels = {call('tz.mixture.clusters', 'result', k=result.attrs.get('groups'))}",
        )
        return "\n".join(lines)

    def _data_changed(self) -> None:
        self.clear()
        self._model.visible = True
        self._offer_views(final=False)
        self.tabs.offer("Chains", False)
        data = self.record.value.data
        done = self._say_notes([] if data is None else data.attrs.get("notes", []))
        self.maps.wait(*done or ["The heatmaps show here, live, once the chains run."])

    def _say_notes(self, said: list[str]) -> list[str]:
        worded = [self.in_page_words(note) for note in said]
        self._notes.say(*worded)
        self.tabs.offer("Notes", bool(worded))
        return worded

    def _offer_views(self, *, final: bool) -> None:
        self._shown, self._explore.visible = None, final
        for title in _FINAL_TABS:
            self.tabs.offer(title, final)

    def _regroup(self) -> None:
        if (shown := self._shown) is None:
            return
        count, found = self.groups.value, int(shown.result["cluster"].max())
        result = exports.with_groups(shown.result, None if count == found else count)

        def adopt(regrouped: Grouping) -> None:
            if self._shown is shown and not self.runner.active:  # or it is out of date
                self.result = result
                self._draw(regrouped)
                self.offer_files()

        self.tasks.submit("Regrouping", partial(grouping, result), adopt)

    def _draw(self, shown: Grouping) -> None:
        self._shown = shown
        self.maps.show(shown.result, shown.labels, self.linkage.value)
        self.profiles.show(shown.bands)
        self._table.table(shown.table)
        self._find()

    def _find(self) -> None:
        if self._shown is not None:
            gene = self.found.show(self._shown, self.search.value)
            self.maps.together.mark(gene)
            self.maps.values.mark(gene)
            self.push()
