"""The two ways in which a cohort runs a measure: image by image, or as one job on them all."""

import hashlib
import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, Protocol

import pandas as pd
import xarray as xr

from terrazzo.cohort.measure import Measure, Record
from terrazzo.cohort.parts import NOUNS
from terrazzo.cohort.store import Store
from terrazzo.errors import InputError
from terrazzo.io.files import WriteError
from terrazzo.run import Job, Status, duration
from terrazzo.tissue.frame import FRAME_KEYS
from terrazzo.tissue.sources import Source
from terrazzo.tissue.survey import CHANGED, Entry, Survey
from terrazzo.workers import ClusterError, Feed, Place, Task


class MethodJob(Job, Protocol):
    """A method's job on a survey. Its result has the survey's `inventory`."""

    @property
    def identity(self) -> str:
        """A hash of all that decides its numbers: the cells, the settings and the code."""


class WholeRun:
    """One job on all the images. If they do not suit the method, it has a `fault` and no result.

    A fault in one of the options that were `given` is the user's to mend, and so is raised.
    """

    def __init__(
        self, name: str, make: Callable[[], MethodJob], store: Store | None, given: Collection[str]
    ) -> None:
        self.name, self._store, self._given = name, store, given
        self.result: xr.Dataset | None = None
        self.fault: InputError | None = None
        try:
            self._job = make()
        except InputError as error:
            self._skip(error)
        else:
            if store and store.has_results(name):  # an identity may take a pass over the cells
                self.result = store.get_result(name, self._job.identity)

    @property
    def finished(self) -> bool:
        return self.result is not None or self.fault is not None

    def step(self) -> Status:
        try:
            status = self._job.step()
        except InputError as error:
            self._skip(error)
            return Status(f"No {NOUNS[self.name]}")
        if self._job.finished:
            self.result = self._job.result(stopped=False)
            if self._store:
                self._store.put_result(self.name, self._job.identity, self.result)
        return Status(f"{NOUNS[self.name].capitalize()}: {status.message}", 0, status.fraction)

    def _skip(self, error: InputError) -> None:
        asked_for = any(option.name in self._given for option in error.options)
        if asked_for or isinstance(error, ClusterError | WriteError):
            raise error
        self.fault = error


class _Fit(NamedTuple):
    """One fit of one image. See `Measure.fit`."""

    measure: Measure
    cells: pd.DataFrame
    kind: str
    keep: bool

    @property
    def version(self) -> str:
        return self.measure.version

    def run(self, threads: int, halt: threading.Event) -> tuple[Record, bytes] | None:
        return self.measure.fit(self.cells, self.kind, keep=self.keep, threads=threads, halt=halt)


class ImageFits:
    """Fit each image, and save each fit as it comes back. With a `reason`, none is fitted."""

    def __init__(
        self,
        source: Source,
        survey: Survey,
        measure: Measure,
        store: Store | None,
        place: Place,
        reason: str = "",
    ) -> None:
        self._source, self._survey, self._store = source, survey, store
        self.measure, self.reason, self._fits = measure, reason, measure.fits
        self.faults: dict[str, InputError] = {}  # by image
        self._records: dict[tuple[str, str], Record] = {}
        self._feed = Feed(place, self._start)
        wanted = [entry for entry in survey.entries if not (entry.fault or reason)]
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

    def records(self, entry: Entry) -> list[Record]:
        """One for each of the measure's fits, or none."""
        if self._missing(entry) or entry.name in self.faults:
            return []
        return [self._records[entry.name, kind] for kind in self._fits]

    def step(self) -> Status:
        try:
            for (entry, kind), value in [] if self.finished else self._feed.step():
                self._collect(entry, kind, value)
        except BaseException:
            self.release()
            raise
        if self.finished:
            self.release()
        return self._status()

    def release(self) -> None:
        self._feed.close()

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

    def _start(self) -> tuple[int, Iterator[tuple[tuple[Entry, str], Task]]]:
        self._began, self._work_at_start = time.monotonic(), self._work_left
        return len(self._fits) * len(self._waiting), self._tasks()

    def _tasks(self) -> Iterator[tuple[tuple[Entry, str], Task]]:
        for entry, image in self._survey.revisit(self._source, self._waiting):
            if image is None or image.cells is None:
                self._settle(entry, InputError(CHANGED))
                continue
            # Workers get no ids or names, which they do not need.
            cells = image.cells[["x", "y", "cell_class"]].reset_index(drop=True)
            cells.attrs = {key: cells.attrs[key] for key in FRAME_KEYS if key in cells.attrs}
            for kind in self._missing(entry):
                yield (entry, kind), _Fit(self.measure, cells, kind, self._store is not None)

    def _collect(self, entry: Entry, kind: str, value: tuple[Record, bytes] | InputError) -> None:
        if isinstance(value, InputError):
            self._settle(entry, value)
            return
        record, content = value
        if self._store:
            key = _key(entry, self._fits[kind])
            record = self._store.put(key, entry.name, kind, content, record)
        self._records[entry.name, kind] = record
        if not self._missing(entry):
            self._settle(entry)

    def _settle(self, entry: Entry, fault: InputError | None = None) -> None:
        """Count an image as fitted, or with a fault as skipped."""
        if self._waiting.pop(entry.name, None):
            self._work_left -= _cells([entry])
            if fault is not None:
                self.faults[entry.name] = fault
                self._n_wanted -= 1

    def _status(self) -> Status:
        done, left, slots = self._n_wanted - len(self._waiting), self._work_left, self._feed.slots
        message = f"{done:,} of {self._n_wanted:,} images fitted"
        if self._reused:
            message += f" ({self._reused:,} in an earlier run)"
        if not slots:
            message += "; waiting for a worker to join the cluster"
        elif left and done - self._reused > slots and left < self._work_at_start:
            pace = (time.monotonic() - self._began) / (self._work_at_start - left)
            message += f"; about {duration(pace * left)} left"
        return Status(message, done, 1 - left / max(self._work, 1))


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
