"""Where a job's tasks run: on this machine's cores, or on a Dask cluster."""

import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from terrazzo.errors import InputError, Option
from terrazzo.io.files import WriteError
from terrazzo.run import STEP_SECONDS

Outcome = Future[Any]
Key = TypeVar("Key")

_CONNECT_SECONDS = 10
_QUEUED_PER_SLOT = 2  # enough to keep workers busy, and few enough to keep memory flat


class ClusterError(InputError):
    """The cluster is at fault, and not the data: it is gone, or its workers run other code."""


class Task(Protocol):
    """A piece of work, which is pickled for a cluster. It should hold no names or ids."""

    @property
    def version(self) -> str:
        """Of the code that does the work, where it is asked. See `io.code_version`."""

    def run(self, threads: int, halt: threading.Event) -> Any: ...


def fit_on_worker(release: str, sampler: str, task: Task) -> Any:
    """Each task checks its own worker, since one may join at any time."""
    if sampler != task.version:
        raise ClusterError(
            f"A worker has version {task.version} of the sampler, and this is {sampler}. "
            "Install the same Terrazzo everywhere, restart the workers, and run again to resume."
        )
    if release != version("terrazzo"):
        raise ClusterError(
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
    """Threads, since the kernels release the GIL. Cores to spare go to the tasks themselves."""

    def __init__(self, threads: int, n_tasks: int) -> None:
        self._threads, self._per_fit = threads, max(1, threads // max(n_tasks, 1))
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
            raise ClusterError(
                'A cluster needs Dask: in a clone, run pip install ".[dask]"'
            ) from None
        self._owned = isinstance(scheduler, str)
        if not (self._owned or isinstance(scheduler, Client)):
            raise ClusterError(
                f"{Option('scheduler'):name} must be an address or a Dask Client, "
                f"not {scheduler!r}."
            )
        self._client = scheduler
        if self._owned:
            try:
                self._client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise ClusterError(
                    f"Cannot reach a Dask scheduler at {scheduler}: {error}"
                ) from error
        self._executor = self._client.get_executor(pure=False)

    def slots(self) -> int:
        with self._connected():
            return int(sum(self._client.nthreads().values()))

    def submit(self, task: Task) -> Outcome:
        call = pickle.dumps(_Call(version("terrazzo"), task.version, task))
        with self._connected():
            outcome: Outcome = self._executor.submit(pickle.loads, call)
        return outcome

    @contextmanager
    def _connected(self) -> Iterator[None]:
        gone = "The Dask scheduler is gone. The finished images are saved: run again to resume."
        if self._client.status != "running":
            raise ClusterError(gone)
        try:
            yield
        except Exception as error:  # its type depends on the moment at which the link broke
            raise ClusterError(gone) from error

    def close(self) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)
        if self._owned:
            self._client.close()


# Each says how many `slots` it has just now, and on `close` abandons the fits under way.
Workers = Cores | Cluster


class Place(NamedTuple):
    """Where tasks are to run: on `threads` cores, unless there is a Dask `scheduler`."""

    threads: int
    scheduler: Any = None

    def connect(self, n_tasks: int) -> Workers:
        return Cores(self.threads, n_tasks) if self.scheduler is None else Cluster(self.scheduler)


class Feed(Generic[Key]):
    """Keeps workers supplied. After `close`, the next step asks afresh for the tasks to do.

    `tasks` gives how many there are, and then each with a key of the caller's.
    """

    def __init__(
        self, place: Place, tasks: Callable[[], tuple[int, Iterator[tuple[Key, Task]]]]
    ) -> None:
        self._place, self._make_tasks, self.slots = place, tasks, 1
        self._workers: Workers | None = None
        self._tasks: Iterator[tuple[Key, Task]] = iter(())
        self._running: dict[Outcome, Key] = {}

    def step(self) -> list[tuple[Key, Any]]:
        """Return what has just finished: each task's value, or the InputError that is its own."""
        try:
            if self._workers is None:
                count, self._tasks = self._make_tasks()
                self._workers = self._place.connect(count)
            self.slots = self._workers.slots()
            room = _QUEUED_PER_SLOT * max(self.slots, 1) - len(self._running)
            for key, task in islice(self._tasks, max(room, 0)):
                self._running[self._workers.submit(task)] = key
            done = wait(self._running, STEP_SECONDS, FIRST_COMPLETED).done
            return [(self._running.pop(outcome), _value(outcome)) for outcome in done]
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._workers is not None:
            self._workers.close()
        self._workers, self._running = None, {}


def _value(outcome: Outcome) -> Any:
    try:
        return outcome.result()
    except (ClusterError, WriteError):  # no fault of the task's
        raise
    except InputError as error:
        return error
    except CancelledError:
        raise ClusterError(
            "The cluster cancelled a fit. The finished images are saved: run again to resume."
        ) from None
    except Exception as error:
        # A worker of another release may lack what the task names.
        if isinstance(error, ImportError) or __name__ in str(error):
            raise ClusterError(
                f"A fit could not start ({error}). On a cluster, install the same version of "
                "Terrazzo on every worker."
            ) from error
        # Dask gives up on a task that has killed several workers.
        if type(error).__name__ not in ("KilledWorker", "MemoryError"):
            raise
        return InputError("Its fit ran out of memory, or its workers died. Run again to retry.")
