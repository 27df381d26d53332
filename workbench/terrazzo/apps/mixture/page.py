"""Cluster expression profiles, watch the chains, and explore what they found."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import panel_material_ui as mui
import xarray as xr

from terrazzo import mixture
from terrazzo.apps.frame.keep import call
from terrazzo.apps.frame.page import SAVED, MethodPage, Plan
from terrazzo.apps.mixture.data import DataControls, Genes, example
from terrazzo.apps.mixture.views import Chains, Found, Grouping, Maps, Meaning, Profiles, grouping
from terrazzo.apps.widgets.controls import ENTRY, button, column, select
from terrazzo.apps.widgets.settings import SettingsForm
from terrazzo.apps.widgets.text import Text, heading, hint
from terrazzo.apps.widgets.uploads import FileChooser, Source
from terrazzo.errors import InputError
from terrazzo.io.results import notes, settings_of
from terrazzo.mixture.outputs import with_groups
from terrazzo.mixture.settings import Settings
from terrazzo.plots.mixture import report
from terrazzo.plots.page import Page

_MODELS = {
    "Moderated": "moderated",
    "By gene and condition": "elliptical",
    "By gene": "spherical",
    "Ignored": "averaged",
}
_OFFERED = "model", "min_width", "chains", "iterations", "seed"
_LINKAGES = {"Average linkage": "average", "Complete linkage": "complete"}
_FINAL_TABS = "Profiles", "Table", "Gene sets", "Find"


class MixturePage(MethodPage):
    """Give it what `read_expression` returns, or nothing to start from an example."""

    method = "mixture"
    invitation = "Press Run to cluster the profiles."

    def __init__(self, data: xr.DataArray | None = None) -> None:
        super().__init__()
        self._shown: Grouping | None = None
        self._sets: Source | None = None  # kept for further runs on the same genes
        self.record = self.hold(example() if data is None else Genes(data))
        self.data = DataControls(self.tasks, self.record)
        self.settings = SettingsForm(
            Settings, folded=_OFFERED, fold="Model and sampler", choices={"model": _MODELS}
        )
        self.forms = self.settings, self.data.slot
        self.groups = mui.IntSlider(
            label="Groups",
            start=1,
            end=2,
            value=1,
            size="small",
            sizing_mode="stretch_width",
            margin=(0, 16),
        )
        self.suggestion = button("Use the suggested number", self._use_suggestion, variant="text")
        self.gene_sets = FileChooser(self.tasks, "Upload gene sets (GMT)", self._regroup)
        self.search = mui.TextInput(label="Find", placeholder="a gene's name", **ENTRY)
        self.linkage = select("Tree", _LINKAGES, "average")
        self.groups.param.watch(lambda _: self._regroup(), "value")
        self.search.param.watch(lambda _: self._find(), "value")
        self.linkage.param.watch(lambda _: self._relink(), "value")

        self.maps, self.profiles, self.found, self._chains = Maps(), Profiles(), Found(), Chains()
        self._table, self._notes, self._found_count = Text(), Text(), hint()
        self._meaning = Meaning()
        exploring = [self.groups, self._found_count, self.suggestion, self.gene_sets]
        exploring += [self.search, self.found.line, self.linkage]
        self._explore = column(heading("Explore"), *exploring, visible=False)
        views = {
            "Maps": self.maps,
            "Profiles": self.profiles,
            "Table": self._table,
            "Gene sets": self._meaning,
            "Find": self.found,
            "Chains": self._chains,
            "Notes": self._notes,
        }
        data = column(heading("Data"), self.data)
        self.arrange([data, self.settings.layout, self._explore], views)
        self._data_changed()
        self.record.follow(self._follow)

    def plan(self) -> Plan:
        now = self.record.value
        if now.data is None:
            raise InputError("Upload a gene table that can be read, and then press Run.")
        options = self.settings.read().changed()
        self.remark(*now.unused)
        return Plan(partial(mixture.start, now.data, progress=False, **options), now.code)

    def digest(self, result: xr.Dataset) -> Grouping | None:
        if result.attrs["status"] == "running":
            return None
        with suppress(InputError):  # the sets may hold none of the genes that are now read
            return _grouping(result, self._sets)
        return grouping(result)

    def digest_saved(self, result: xr.Dataset) -> Grouping | None:
        return None if result.attrs["status"] == "running" else grouping(result)

    def set_aside(self, result: xr.Dataset) -> None:
        self.record.put(Genes(None, about=SAVED))
        self._sets, self.settings.layout.visible = None, False

    def show(self, result: xr.Dataset, digest: Grouping | None) -> None:
        self._offer_views(final=digest is not None)
        self.tabs.offer("Chains", True)
        self._chains.show(result)
        if digest is None:
            self.maps.show(result, mixture.clusters(result), self.linkage.value)
            return
        self.result = digest.result
        self._say_notes(notes(result))
        found, count = int(result["cluster"].max()), int(digest.labels.max())
        most = min(result.sizes["gene"], max(2 * found, found + 6, count))
        marks = [{"value": value} for value in sorted({found, digest.suggested})]
        self.groups.param.update(end=most, value=count, marks=marks)
        self.suggestion.label = f"Use the suggested {digest.suggested}"
        self._found_count.say(f"The fit found {found}. Fewer merges them, and more divides them.")
        self._draw(digest)

    def code(self, result: xr.Dataset, inputs: str | None) -> str:
        # The page's own data carry the choice of scale.
        options = Settings.among(settings_of(result)).changed() | {"scale": None}
        made = call("tz.mixture.fit", "data", **options) if inputs else self.loading
        lines = [*filter(None, [inputs]), f"result = {made}"]
        k = result.attrs.get("groups")
        lines.append(f"labels = {call('tz.mixture.clusters', 'result', k=k)}")
        if "gene_set" in result.dims:
            if self._sets:
                lines.append(f"sets = {self._sets.name!r}")
                lines.append("result = tz.mixture.add_gene_sets(result, sets)")
            lines.append(f"table = {call('tz.mixture.over_representation', 'result', k=k)}")
        return "\n".join(lines)

    def report(self, result: xr.Dataset) -> Callable[[], Page]:
        return partial(report.page, result, self.linkage.value)

    def _follow(self, old: Genes, new: Genes) -> None:
        if new.has_data_of(old):
            return
        if self._sets and not new.is_from(old):
            self.remark(*self.remarks, f"{self._sets.name} went with the earlier genes.")
            self._sets = None
        self._data_changed()

    def _relink(self) -> None:
        if self._shown is not None:
            self._draw(self._shown)
            self.offer_files()

    def _data_changed(self) -> None:
        self.clear()
        self.settings.layout.visible = True
        self._offer_views(final=False)
        self.tabs.offer("Chains", False)
        data = self.record.value.data
        done = [] if data is None else data.attrs.get("notes", [])
        self._say_notes(done)
        self.maps.wait(*done or ["The heatmaps show here, live, once the chains run."])

    def _say_notes(self, said: list[str]) -> None:
        self._notes.say(*said)
        self.tabs.offer("Notes", bool(said))

    def _offer_views(self, *, final: bool) -> None:
        self._shown, self._explore.visible = None, final
        for title in _FINAL_TABS:
            self.tabs.offer(title, final)

    def _use_suggestion(self) -> None:
        if self._shown is not None:
            self.groups.value = self._shown.suggested

    def _regroup(self, sets: Source | None = None) -> None:
        """Follow the slider, and take in any new gene sets."""
        if (shown := self._shown) is None:
            return
        count, found = self.groups.value, int(shown.result["cluster"].max())
        result = with_groups(shown.result, None if count == found else count)

        def adopt(regrouped: Grouping) -> None:
            if self._shown is shown and not self.runner.active:  # or it is out of date
                self.result, self._sets = regrouped.result, sets or self._sets
                self._draw(regrouped)
                if sets:
                    self.tabs.active = "Gene sets"
                self.offer_files()

        self.tasks.submit("Regrouping", partial(_grouping, result, sets), adopt)

    def _draw(self, shown: Grouping) -> None:
        self._shown = shown
        self.maps.show(shown.result, shown.labels, self.linkage.value, *shown.sentences)
        self._meaning.show(shown)
        self.suggestion.visible = shown.suggested != int(shown.labels.max())
        self.profiles.show(shown.bands)
        self._table.table(shown.table)
        self._find()

    def _find(self) -> None:
        if self._shown is not None:
            gene = self.found.show(self._shown, self.search.value)
            self.maps.together.mark(gene)
            self.maps.values.mark(gene)
            self.push()


def _grouping(result: xr.Dataset, sets: Source | None) -> Grouping:
    return grouping(mixture.add_gene_sets(result, sets) if sets else result)
