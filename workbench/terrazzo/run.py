"""The handle of a run in the background. Scripts, the command and apps all use this one."""

import functools
import math
import secrets
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ParamSpec, Protocol

import numba
import xarray as xr
from rich import progress as bars
from rich.console import Console

from terrazzo.errors import ConvergenceWarning, require_count
from terrazzo_kernels.compiler import on_compile

COMPILING = "Compiling for first use. This takes up to a minute."
STEP_SECONDS = 0.1  # what a job aims to spend on one step
_POLL_SECONDS = 0.1

Options = ParamSpec("Options")


@dataclass(frozen=True)
class Status:
    """How far a run has come."""

    message: str
    iteration: int = 0
    fraction: float = 0.0  # of the work, as best known


Progress = bool | Callable[[Status], None]


class Job(Protocol):
    """Work that can be done in short steps, and has a result after any of them."""

    @property
    def finished(self) -> bool: ...

    def step(self) -> Status: ...

    def result(self, *, stopped: bool) -> xr.Dataset: ...


class Run:
    """A job that is running on its own thread.

    `progress` is True for a bar while `wait` blocks, False for silence, or a function that is
    called with each new `Status`, on the run's thread.
    """

    def __init__(self, job: Job, *, progress: Progress = False) -> None:
        self.status = Status("Starting")
        self._job = job
        self._progress = progress
        self._error: Exception | None = None
        self._stopping = threading.Event()
        self._idle = threading.Event()
        self._stepped = threading.Event()
        self._job_lock = threading.Lock()
        self._queue_lock = threading.Lock()
        self._launch()

    @property
    def done(self) -> bool:
        """Whether the run has finished, stopped or failed."""
        return self._idle.is_set()

    def snapshot(self) -> xr.Dataset:
        """Return the result so far, without disturbing the run. Waits for the first draws."""
        self._stepped.wait()
        with self._turn():
            if self._error is not None:
                raise self._error
            return self._job.result(stopped=self._stopping.is_set())

    def first_result(self) -> xr.Dataset:
        """Wait for the first draws, as `wait` does for the last, and return them."""
        with _display(self._progress is True) as show:
            while not self._stepped.wait(_POLL_SECONDS):
                show(self.status)
        return self.snapshot()

    def abandon(self) -> None:
        """Have the run end after its current step, without waiting for that."""
        self._stopping.set()

    def stop(self) -> xr.Dataset:
        """End the run after its current step, and return the result so far."""
        self._stopping.set()
        self._idle.wait()
        return self.snapshot()

    def resume(self) -> None:
        """Continue a stopped run. It ends with the numbers that it would have had anyway."""
        if self.done and self._error is None and not self._job.finished:
            self._launch()

    def wait(self, timeout: float | None = None) -> xr.Dataset:
        """Return the result when the run ends. Ctrl-C stops it, and returns the draws so far.

        Raises TimeoutError, leaving the run going, if `timeout` seconds pass first.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        try:
            with _display(self._progress is True) as show:
                while not self._idle.wait(min(_POLL_SECONDS, deadline - time.monotonic())):
                    show(self.status)
                    if time.monotonic() >= deadline:
                        raise TimeoutError(f"The run is still going after {timeout:g} s.")
        except KeyboardInterrupt:
            self._stopping.set()
            if not self._stepped.is_set():
                raise
            return self.stop()
        except SystemExit:
            # Python waits at exit for a job's pool of threads, which only stopping releases.
            self._stopping.set()
            if self._stepped.is_set():
                self.stop()
            raise
        return self.snapshot()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # Locks are not fair. Queueing stops the worker from taking the job straight back.
        with self._queue_lock:
            self._job_lock.acquire()
        try:
            yield
        finally:
            self._job_lock.release()

    def _launch(self) -> None:
        self._stopping.clear()
        self._idle.clear()
        threading.Thread(target=self._work, name="terrazzo run", daemon=True).start()

    def _work(self) -> None:
        try:
            with on_compile(self._announce_compiling):
                self._step()
            while not (self._job.finished or self._stopping.is_set()):
                self._step()
        except Exception as error:
            self._error = error
        finally:
            self._stepped.set()
            self._idle.set()

    def _step(self) -> None:
        with self._turn():
            status = self._job.step()
        self._stepped.set()
        self._publish(status)

    def _announce_compiling(self) -> None:
        if self.status.message != COMPILING:
            self._publish(Status(COMPILING))

    def _publish(self, status: Status) -> None:
        self.status = status
        if callable(self._progress):
            self._progress(status)


def blocking(
    start: Callable[Options, Run], *, name: str, summary: str
) -> Callable[Options, xr.Dataset]:
    """Make the function that takes the same options as `start`, and waits for the result."""

    @functools.wraps(start)
    def wait(*args: Options.args, **options: Options.kwargs) -> xr.Dataset:
        result = start(*args, **options).wait()
        if result.attrs["status"] == "capped":
            warnings.warn(result.attrs["verdict"], ConvergenceWarning, stacklevel=2)
        return result

    wait.__name__ = wait.__qualname__ = name
    wait.__doc__ = summary + "\n" + (start.__doc__ or "").partition("\n")[2]
    return wait


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def choose_seed(seed: int | None) -> int:
    """Return the seed, or for None a random one that can be recorded."""
    return secrets.randbits(32) if seed is None else seed


def choose_threads(threads: int | None) -> int:
    """Return the count of threads, or for None the cores that this process may use."""
    if threads is None:
        return int(numba.config.NUMBA_NUM_THREADS)
    require_count("threads", threads, 1, 1024)
    return int(threads)


@contextmanager
def _display(wanted: bool) -> Iterator[Callable[[Status], None]]:
    """Give a function that draws a status on standard error."""
    console = Console(stderr=True, quiet=not wanted)
    text = bars.TextColumn("{task.description}", markup=False)
    columns = bars.BarColumn(24), bars.TimeElapsedColumn(), text
    live = wanted and (console.is_terminal or console.is_jupyter)
    with bars.Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task, announced = bar.add_task("", total=1), False

        def show(status: Status) -> None:
            nonlocal announced
            if status.message != COMPILING:
                bar.update(task, description=status.message, completed=status.fraction)
            elif not announced:
                announced = True
                console.print(COMPILING)

        yield show
