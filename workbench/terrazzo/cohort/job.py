"""Feed a cohort's fits to its workers, and save each as it comes back."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from typing import Any

import xarray as xr

from terrazzo.cohort.dataset import to_dataset
from terrazzo.cohort.measure import Measure, Record
from terrazzo.cohort.sources import Source
from terrazzo.cohort.store import Store
from terrazzo.cohort.survey import Entry, Survey, digest, require_some_image
from terrazzo.cohort.workers import OtherCodeError, Outcome, Task, Workers
from terrazzo.errors import InputError
from terrazzo.io.files import WriteError
from terrazzo.run import STEP_SECONDS, Status, duration
from terrazzo.tissue.frame import FRAME_KEYS

_QUEUED_PER_SLOT = 2  # enough to keep workers busy, and few enough to keep memory flat


class CohortJob:
    """The job behind `terrazzo.cohort.start`. `settings` are those to save with its result."""

    def __init__(
        self,
        source: Source,
        survey: Survey,
        measure: Measure,
        settings: Mapping[str, Any],
        store: Store | None,
        connect: Callable[[], Workers],
    ) -> None:
        self._source, self._survey, self._settings = source, survey, settings
        self._measure, self._fits = measure, measure.fits
        self._store, self._connect = store, connect
        self._records: dict[tuple[str, str], Record] = {}
        self._running: dict[Outcome, tuple[Entry, str]] = {}
        self._workers: Workers | None = None
        self._tasks: Iterator[tuple[Entry, Task]] = iter(())
        wanted = [entry for entry in survey.entries if not entry.fault]
        for entry in wanted:
            for kind, fit in self._fits.items():
                if store and (record := store.get(_key(entry, fit))):
                    self._records[entry.name, kind] = record
        self._waiting = {entry.name: entry for entry in wanted if self._missing(entry)}
        self.refits = self._explain_refits()
        self._n_wanted, self._reused = len(wanted), len(wanted) - len(self._waiting)
        # Work is counted in cells, since images differ in size.
        self._work, self._work_left = _cells(wanted), _cells(self._waiting.values())
        self._began, self._work_at_start = 0.0, 0

    @property
    def finished(self) -> bool:
        return not self._waiting

    def step(self) -> Status:
        try:
            slots = 1 if self.finished else self._advance()
            require_some_image(self._survey.entries)
        except BaseException:
            self._release()
            raise
        if self.finished:
            self._release()
        return self._status(slots)

    def result(self, *, stopped: bool) -> xr.Dataset:
        if stopped:
            self._release()
        return to_dataset(
            self._survey, self._measure, self._records, self._settings, stopped=stopped
        )

    def _explain_refits(self) -> str:
        """Say why images that the store has fits of are to be fitted again."""
        reasons: Counter[str] = Counter()
        for entry in self._waiting.values():
            found = (
                self._store.why_missing(_key(entry, self._fits[kind]), entry.name, kind)
                for kind in self._missing(entry)
                if self._store
            )
            if reason := next(filter(None, found), None):
                reasons[reason] += 1
        return " ".join(
            f"Fitting 1 image again: its saved fit is {reason}."
            if count == 1
            else f"Fitting {count:,} images again: their saved fits are {reason}."
            for reason, count in reasons.items()
        )

    def _missing(self, entry: Entry) -> list[str]:
        return [kind for kind in self._fits if (entry.name, kind) not in self._records]

    def _advance(self) -> int:
        if self._workers is None:
            self._workers, self._tasks = self._connect(), self._make_tasks()
            self._began, self._work_at_start = time.monotonic(), self._work_left
        slots = self._workers.slots()
        while len(self._running) < _QUEUED_PER_SLOT * max(slots, 1):
            if (waiting := next(self._tasks, None)) is None:
                break
            entry, task = waiting
            self._running[self._workers.submit(task)] = entry, task.kind
        for outcome in wait(self._running, STEP_SECONDS, FIRST_COMPLETED).done:
            self._collect(outcome, *self._running.pop(outcome))
        return slots

    def _make_tasks(self) -> Iterator[tuple[Entry, Task]]:
        waiting = dict(self._waiting)
        for image in self._source:
            entry = waiting.get(image.name)
            if entry and image.cells is not None and digest(image.cells) == entry.digest:
                del waiting[image.name]
                # Workers get no ids or names, which they do not need.
                cells = image.cells[["x", "y", "cell_class"]].reset_index(drop=True)
                cells.attrs = {key: cells.attrs[key] for key in FRAME_KEYS if key in cells.attrs}
                for kind in self._missing(entry):
                    yield entry, Task(self._measure, cells, kind, keep=self._store is not None)
        for entry in waiting.values():
            self._settle(entry, "Its file changed during the run. Run again to fit it.")

    def _collect(self, outcome: Outcome, entry: Entry, kind: str) -> None:
        try:
            returned = outcome.result()
        except (OtherCodeError, WriteError):  # no fault of the image's
            raise
        except InputError as error:
            self._settle(entry, error.template)
            return
        except CancelledError:
            raise InputError(
                "The cluster cancelled a fit. The finished images are saved: run again to resume."
            ) from None
        except Exception as error:
            # A worker of another release may lack what the task names.
            if isinstance(error, ImportError) or Task.__module__ in str(error):
                raise InputError(
                    f"A fit could not start ({error}). On a cluster, install the same version of "
                    "Terrazzo on every worker."
                ) from error
            # Dask gives up on a task that has killed several workers.
            if type(error).__name__ not in ("KilledWorker", "MemoryError"):
                raise
            self._settle(
                entry, "Its fit ran out of memory, or its workers died. Run again to retry."
            )
            return
        assert returned is not None, "only fits that are no longer awaited are halted"
        record, content = returned
        if self._store:
            record = self._store.put(
                _key(entry, self._fits[kind]), entry.name, kind, content, record
            )
        self._records[entry.name, kind] = record
        if not self._missing(entry):
            self._settle(entry)

    def _settle(self, entry: Entry, fault: str = "") -> None:
        """Count an image as fitted, or with a fault as skipped."""
        if self._waiting.pop(entry.name, None):
            entry.fault = fault
            self._work_left -= _cells([entry])
            self._n_wanted -= bool(fault)

    def _release(self) -> None:
        if self._workers is not None:
            self._workers.close()
        self._workers, self._running = None, {}

    def _status(self, slots: int) -> Status:
        done, left = self._n_wanted - len(self._waiting), self._work_left
        message = f"{done:,} of {self._n_wanted:,} images fitted"
        if self._reused:
            message += f" ({self._reused:,} in an earlier run)"
        if not slots:
            message += "; waiting for a worker to join the cluster"
        elif left and done - self._reused > slots and left < self._work_at_start:
            pace = (time.monotonic() - self._began) / (self._work_at_start - left)
            message += f"; about {duration(pace * left)} left"
        return Status(message, done, 1 - left / self._work)


def _cells(entries: Iterable[Entry]) -> int:
    return sum(sum(entry.counts.values()) for entry in entries)


def _key(entry: Entry, settings: object) -> str:
    # As floats, so that 100 from a script and 100.0 from the command are one setting.
    plain = {
        name: value if name == "seed" or isinstance(value, str | None) else float(value)
        for name, value in vars(settings).items()
    }
    text = json.dumps([entry.digest, plain], sort_keys=True, default=int)
    return hashlib.sha256(text.encode()).hexdigest()
