"""Groups of patients with like interaction profiles, and their survival, for the cohort page."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import panel as pn
import panel_material_ui as mui
import xarray as xr

from terrazzo import mixture
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import button, column, plot, row
from terrazzo.apps.widgets.downloads import Download
from terrazzo.apps.widgets.text import Text, hint
from terrazzo.cohort import parts
from terrazzo.io.results import notes
from terrazzo.io.tables.write import csv_bytes
from terrazzo.mixture.outputs import with_groups
from terrazzo.plots.cohort.outcomes import kaplan_meier
from terrazzo.plots.mixture import expression

_MOST_GROUPS = 8
_ABOUT = (
    "Patients are clustered by their θ for every pair of classes, with each patient's images as "
    "replicates. Outcomes play no part. Choose the number of groups before you look at survival: "
    "the p-value does not allow for trying several."
)


class PatientGroups(pn.viewable.Viewer):
    """Call `show` with each study that the hosting page shows, and with None when it has none.

    `on_groups` is given each table of groups, to keep.
    """

    def __init__(
        self, tasks: Tasks, on_groups: Callable[[pd.DataFrame], object] = lambda _: None
    ) -> None:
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
        save = Download(tasks, "patient_groups.csv", lambda: csv_bytes(self.table), align="center")
        self._findings, self._verdict = Text(), Text()
        self._profiles, self._survival = plot(), plot()
        self._found = column(
            row(self.groups, save),
            row(self._profiles, self._survival),
            self._findings,
            self._verdict,
            visible=False,
        )

    def show(self, study: xr.Dataset | None) -> None:
        """New outcomes for the same fits keep the groups."""
        old, self._study = self._study, study
        if study is None or old is None or not study["theta"].equals(old["theta"]):
            self.result = None
        self._start.disabled = study is None or not parts.has(study, "theta")
        self._draw()

    def group(self) -> None:
        """Press the button."""

        def adopt(result: xr.Dataset) -> None:
            if self._study is None or not self._study["theta"].equals(theta):
                return
            self.result = None  # so that moving the slider draws nothing yet
            most = min(_MOST_GROUPS, result.sizes["gene"])
            self.groups.param.update(
                end=most, value=min(max(int(result["cluster"].max()), 2), most)
            )
            self.result = result
            self._draw()

        if self._study is not None:
            theta = self._study["theta"]
            work = partial(mixture.group_patients, self._study, progress=False)
            self._tasks.submit("Grouping the patients", work, adopt)

    def _draw(self) -> None:
        study, result, k = self._study, self.result, self.groups.value
        self._found.visible, self._start.visible = result is not None, result is None
        if study is None or result is None:
            return
        self.table = mixture.patient_groups(study, result, k)
        self._on_groups(self.table)
        self._profiles.object = expression(result, k, height=260)
        followed = "time" in self.table and self.table[["time", "event"]].notna().all(axis=1).any()
        self._survival.object = (
            kaplan_meier(self.table, title="Survival by group", height=260) if followed else None
        )
        advice = (
            [] if followed else ["Give the patients a time and an event to see their survival."]
        )
        self._findings.say(*mixture.describe(with_groups(result, k)), *notes(result), *advice)
        self._verdict.say(
            result.attrs["verdict"], look="good" if result.attrs["converged"] else "doubt"
        )

    def __panel__(self) -> pn.Column:
        return column(hint(_ABOUT), self._start, self._found)
