"""Groups of patients with like interaction profiles, and their survival, for the cohort page."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import panel as pn
import panel_material_ui as mui
import xarray as xr

from terrazzo import mixture
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import button, column, grid, plot, row
from terrazzo.apps.widgets.downloads import Download
from terrazzo.apps.widgets.text import Text, hint
from terrazzo.cohort import parts
from terrazzo.cohort.patient_groups import group_count, with_clusters
from terrazzo.io.tables.write import csv_bytes
from terrazzo.plots.cohort.report import patient_group_sections
from terrazzo.plots.mixture import expression

_MOST_GROUPS = 8
_ABOUT = (
    "Patients are clustered by their θ for every pair of classes, with each patient's images as "
    "replicates. Outcomes play no part. Choose the number of groups before you look at survival: "
    "the p-value does not allow for trying several."
)


class PatientGroups(pn.viewable.Viewer):
    """Call `show` with each study that the hosting page shows, and with None when it has none.

    `on_groups` is given the study with each grouping, to keep. A study keeps its groups, but not
    the clustering behind them, which is `result`.
    """

    def __init__(self, tasks: Tasks, on_groups: Callable[[xr.Dataset], object]) -> None:
        super().__init__()
        self._tasks, self._on_groups = tasks, on_groups
        self._study: xr.Dataset | None = None
        self.result: xr.Dataset | None = None
        self.table = pd.DataFrame()
        self._start = button("Group the patients", self.group, variant="contained", disabled=True)
        self.groups = mui.IntSlider(
            label="Groups", start=1, end=2, value=1, size="small", width=240
        )
        self.groups.param.watch(lambda _: self._draw(), "value")
        save = Download(
            tasks, "patient_clusters.csv", lambda: csv_bytes(self.table), align="center"
        )
        self._choosing = row(self.groups, save, visible=False)
        self._plots, self._members = column(), Text()
        self._findings, self._verdict = Text(), Text()

    def show(self, study: xr.Dataset | None) -> None:
        """New outcomes for the same fits keep the groups."""
        old, self._study = self._study, study
        if study is None or old is None or not study["theta"].equals(old["theta"]):
            self.result = None
        self._start.disabled = study is None or not parts.has(study, "theta")
        self._draw()

    def group(self) -> None:
        """Press the button."""
        if (study := self._study) is None:
            return

        def adopt(result: xr.Dataset) -> None:
            if self._study is None or not self._study["theta"].equals(study["theta"]):
                return
            self.result = None  # so that moving the slider keeps nothing yet
            most = min(_MOST_GROUPS, result.sizes["gene"])
            count = group_count(study) or max(int(result["cluster"].max()), 2)
            self.groups.param.update(end=most, value=min(count, most))
            self.result = result
            self._draw()

        work = partial(mixture.group_patients, study, seed=study.attrs["seed"], progress=False)
        self._tasks.submit("Grouping the patients", work, adopt)

    def _draw(self) -> None:
        study, result, k, figures = self._study, self.result, self.groups.value, []
        self._choosing.visible, self._start.visible = result is not None, result is None
        self._verdict.say()
        if study is not None and result is not None:
            self.table = mixture.patient_groups(study, result, k)
            self._on_groups(study := with_clusters(study, result, k))
            figures.append(expression(result, k, height=260))
            # One that is not good stays with the groups, among their findings.
            self._verdict.say(result.attrs["verdict"] * result.attrs["converged"], look="good")
        sections = [] if study is None else patient_group_sections(study)
        self._start.label = "Group the patients" + " again" * bool(sections)
        if not sections:
            self._plots.objects = []
            self._members.say()
            self._findings.say("This needs a run with θ." * self._start.disabled)
            return
        (section,) = sections
        assert section.table is not None
        figures += section.figures
        self._plots.objects = [grid(*map(plot, figures), least=440)] if figures else []
        self._members.table(section.table)
        advice = "Give the patients a time and an event to see their survival."
        self._findings.say(section.text, advice * (not section.figures))

    def __panel__(self) -> pn.Column:
        shown = self._plots, self._findings, self._verdict, self._members
        return column(hint(_ABOUT), self._start, self._choosing, *shown)
