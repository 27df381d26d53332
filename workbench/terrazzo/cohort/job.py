"""Run a cohort's measures in turn, from the quickest."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import xarray as xr

from terrazzo.cohort.dataset import to_dataset
from terrazzo.cohort.stages import ImageFits, WholeRun
from terrazzo.errors import InputError
from terrazzo.run import Status
from terrazzo.tissue.survey import Survey

# A small study may well finish sooner than an early result could be read.
_SMALL_CELLS, _SMALL_SECONDS = 50_000, 3.0


class CohortJob:
    """The job behind `terrazzo.cohort.start`. `settings` are those to save with its result."""

    def __init__(
        self,
        survey: Survey,
        runs: Sequence[WholeRun],
        fits: ImageFits,
        settings: Mapping[str, Any],
        early: Callable[[xr.Dataset], object] | None = None,
    ) -> None:
        self._survey, self._runs, self._fits = survey, runs, fits
        self._settings, self._early, self._early_due = settings, early, math.inf
        self._stepped = False
        n_cells = sum(sum(entry.counts.values()) for entry in survey.entries)
        self._delay = _SMALL_SECONDS if n_cells < _SMALL_CELLS else 0.0
        if not runs or runs[0].finished:
            self._early_due = time.monotonic() + max(self._delay, _SMALL_SECONDS)

    @property
    def finished(self) -> bool:
        return self._fits.finished and all(run.finished for run in self._runs)

    def step(self) -> Status:
        # Ctrl-C does not wait for a first step, which may be compiling. So that one writes nothing.
        if self._early and self._stepped and time.monotonic() >= self._early_due:
            self._early_due = math.inf
            try:
                self._early(self.result(stopped=False))
            except BaseException:
                self._fits.release()
                raise
        self._stepped = True
        if run := next((run for run in self._runs if not run.finished), None):
            status = run.step()
            if run.finished:
                self._early_due = min(self._early_due, time.monotonic() + self._delay)
        else:
            status = self._fits.step()
            self._require_some_result()
        return status

    def result(self, *, stopped: bool) -> xr.Dataset:
        if stopped:
            self._fits.release()
        return to_dataset(self._survey, self._runs, self._fits, self._settings, stopped=stopped)

    def _require_some_result(self) -> None:
        faults, entries = self._fits.faults, self._survey.entries
        if len(faults) == sum(not entry.fault for entry in entries) and not self._runs:
            reasons = " ".join(f"{name}: {faults[name].template}" for name in list(faults)[:2])
            raise InputError(f"None of the {len(entries):,} images can be fitted. {reasons}")
