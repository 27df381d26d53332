"""Where the fits run: on this machine's cores, or on a Dask cluster."""

import pickle
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, NamedTuple

import pandas as pd

from terrazzo.cohort.measure import Measure, Record
from terrazzo.errors import InputError, Option

Outcome = Future[tuple[Record, bytes] | None]

_CONNECT_SECONDS = 10


class OtherCodeError(InputError):
    """A worker would not give the numbers that this process would."""


class Task(NamedTuple):
    """One fit of one image. See `Measure.fit`."""

    measure: Measure
    cells: pd.DataFrame
    kind: str
    keep: bool

    def run(self, threads: int, halt: threading.Event) -> tuple[Record, bytes] | None:
        return self.measure.fit(self.cells, self.kind, keep=self.keep, threads=threads, halt=halt)


def fit_on_worker(release: str, sampler: str, task: Task) -> tuple[Record, bytes] | None:
    """Each fit checks its own worker, since one may join at any time."""
    if sampler != task.measure.version:
        raise OtherCodeError(
            f"A worker has version {task.measure.version} of the sampler, and this is {sampler}. "
            "Install the same Terrazzo everywhere, restart the workers, and run again to resume."
        )
    if release != version("terrazzo"):
        raise OtherCodeError(
            f"A worker has Terrazzo {version('terrazzo')}, and this is {release}. "
            "Install the same version everywhere."
        )
    return task.run(1, threading.Event())


class _Call:
    """Unpickling this runs a fit.

    A worker dies if Dask cannot unpickle a task, as where its Terrazzo is another or is missing.
    Unpickled within the task, the same fault comes back as that task's error.
    """

    def __init__(self, *arguments: object) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return fit_on_worker, self._arguments


class Cores:
    """Threads, since the kernels release the GIL. Cores to spare go to a fit's chains."""

    def __init__(self, threads: int, n_fits: int) -> None:
        self._threads, self._per_fit = threads, max(1, threads // n_fits)
        self._pool = ThreadPoolExecutor(threads, "terrazzo image")
        self._halt = threading.Event()

    def slots(self) -> int:
        return self._threads

    def submit(self, task: Task) -> Outcome:
        return self._pool.submit(task.run, self._per_fit, self._halt)

    def close(self) -> None:
        self._halt.set()
        self._pool.shutdown(wait=False, cancel_futures=True)


class Cluster:
    """Cells go out and results come back through Dask, which reruns a lost worker's fits."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                'A cluster needs Dask: in a clone, run pip install ".[dask]"'
            ) from None
        self._owned = isinstance(scheduler, str)
        if not (self._owned or isinstance(scheduler, Client)):
            raise InputError(
                f"{Option('scheduler'):name} must be an address or a Dask Client, "
                f"not {scheduler!r}."
            )
        self._client = scheduler
        if self._owned:
            try:
                self._client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"Cannot reach a Dask scheduler at {scheduler}: {error}"
                ) from error
        self._executor = self._client.get_executor(pure=False)

    def slots(self) -> int:
        with self._connected():
            return int(sum(self._client.nthreads().values()))

    def submit(self, task: Task) -> Outcome:
        call = pickle.dumps(_Call(version("terrazzo"), task.measure.version, task))
        with self._connected():
            outcome: Outcome = self._executor.submit(pickle.loads, call)
        return outcome

    @contextmanager
    def _connected(self) -> Iterator[None]:
        gone = "The Dask scheduler is gone. The finished images are saved: run again to resume."
        if self._client.status != "running":
            raise InputError(gone)
        try:
            yield
        except Exception as error:  # its type depends on the moment at which the link broke
            raise InputError(gone) from error

    def close(self) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)
        if self._owned:
            self._client.close()


# Each says how many `slots` it has just now, and on `close` abandons the fits under way.
Workers = Cores | Cluster
