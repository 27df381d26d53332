"""Run, Stop and Continue for any `terrazzo.run.Run`, with its status, progress and live frames."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import panel as pn
import panel_material_ui as mui
import xarray as xr

from terrazzo.apps.frame.hosting import LINE
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import button, column, icon, reveal, row
from terrazzo.apps.widgets.scripts import WHILE_CONNECTED
from terrazzo.apps.widgets.text import Text
from terrazzo.io.results import is_reassuring
from terrazzo.run import Run

_FRAME_SECONDS = 0.14
_REST = 3  # a costly frame is followed by this many times its cost, in which the run works
_STATUS_SECONDS = 0.3

OnFrame = Callable[[xr.Dataset, Any], None]  # takes a result and its digest


class Watcher(threading.Thread):
    """Follows a run from Run or Continue until it ends or stops, and holds its newest frame."""

    def __init__(
        self,
        begin: Callable[[], Run],
        digest: Callable[[xr.Dataset], Any],
        on_frame: OnFrame,
        *,
        live: bool,
    ) -> None:
        super().__init__(name="terrazzo watcher", daemon=True)
        self.on_frame, self.called_off = on_frame, threading.Event()
        self.frame_due = threading.Event()
        LINE.join(self.called_off)
        self.frames: deque[tuple[xr.Dataset, Any]] = deque(maxlen=1)
        self.handle: Run | None = None
        self.error: Exception | None = None
        self._begin, self._digest, self._live = begin, digest, live

    def run(self) -> None:
        try:
            with LINE.turn(self.called_off):
                if self.called_off.is_set():
                    return
                self.handle = self._begin()
                try:
                    self._watch(self.handle)
                finally:
                    result = self.handle.stop()
            self.frames.append((result, self._digest(result)))
        except Exception as error:
            self.error = error

    def resume(self) -> Run:
        assert self.handle is not None
        self.handle.resume()
        return self.handle

    def _watch(self, handle: Run) -> None:
        pause = 0.0
        while not (self.called_off.wait(pause) or handle.done):
            began, spent = time.perf_counter(), time.thread_time()
            if self._live or self.frame_due.is_set():
                self.frame_due.clear()
                snapshot = handle.snapshot()
                if not handle.done:
                    self.frames.append((snapshot, self._digest(snapshot)))
            rest = min(_REST * (time.thread_time() - spent), 5.0)
            pause = max(_FRAME_SECONDS - (time.perf_counter() - began), rest)


class Runner(pn.viewable.Viewer):
    """The bar at the top of a page. `terrazzo.apps.frame.page.MethodPage` wires it up."""

    def __init__(
        self,
        tasks: Tasks,
        *,
        on_run: Callable[[], object],
        digest: Callable[[xr.Dataset], Any],
        on_end: Callable[[], None],
        live: bool,
    ) -> None:
        super().__init__()
        self._tasks, self._digest, self._live = tasks, digest, live
        self._on_end = on_end
        self._watcher: Watcher | None = None
        self.stopped: Watcher | None = None  # what Continue takes up
        self._shown: xr.Dataset | None = None
        self._reported = 0.0
        size = {"width": 112, "height": 40, "margin": (4, 0, 4, 10), "sx": {"fontSize": 15}}
        self._run = button("Run", on_run, icon=icon("run"), variant="contained", **size)
        self._stop = button("Stop", self.stop, icon=icon("stop"), **size)
        self._continue = button("Continue", self.resume, **size)
        self.status = Text(margin=(0, 10))
        self._progress = mui.LinearProgress(
            value=0, variant="determinate", sizing_mode="stretch_width", margin=(4, 10, 0, 10)
        )
        self._set_buttons()

    @property
    def active(self) -> bool:
        """Whether a run is waiting, going or stopping."""
        return self._watcher is not None

    def start(self, begin: Callable[[], Run], on_frame: OnFrame) -> None:
        """Call `begin` on another thread once there is room, and follow the run it returns."""
        self.close()
        self._watcher = Watcher(begin, self._digest, on_frame, live=self._live)
        self._watcher.start()
        self._progress.value = 0
        self.status.say("Starting")
        self._set_buttons()
        self._tasks.poll(self._look)

    def refresh(self) -> None:
        """Have a page that is not `live` shown the run as it stands. Any thread may ask."""
        if (watcher := self._watcher) is not None:
            watcher.frame_due.set()

    def stop(self) -> None:
        if self._watcher is not None:
            self._watcher.called_off.set()
            self.status.say("Stopping")

    def resume(self) -> None:
        if (stopped := self.stopped) is not None and not self.active:
            self.start(stopped.resume, stopped.on_frame)

    def close(self) -> None:
        """End the run, and draw nothing more of it. This touches no widget."""
        if self._watcher is not None:
            self._watcher.called_off.set()
        self._watcher = None

    def rest(
        self, result: xr.Dataset | None, invitation: str = "", stopped: Watcher | None = None
    ) -> None:
        """Forget any run but the one `stopped`, and show a result's verdict or the invitation."""
        self.close()
        self.stopped, self._shown = stopped, result
        self._set_buttons()
        self._conclude(invitation)

    def _look(self) -> bool:
        if (watcher := self._watcher) is None:
            return False
        ended = not watcher.is_alive()
        frame = watcher.frames.pop() if watcher.frames else None
        if frame is not None:
            self._shown = frame[0]
            self.stopped = watcher if frame[0].attrs["status"] == "stopped" else None
        if ended:
            self._watcher = None
            self._set_buttons()
            self._conclude("No result yet.")
        elif (
            not watcher.called_off.is_set() and time.monotonic() > self._reported + _STATUS_SECONDS
        ):
            self._report(watcher)
        if frame is not None:
            watcher.on_frame(*frame)
        if ended:
            self._on_end()
            if watcher.error is not None:
                raise watcher.error
        return self.active

    def _report(self, watcher: Watcher) -> None:
        self._reported = time.monotonic()
        if place := LINE.place(watcher.called_off):
            self.status.say(f"Waiting for another run to end. This one is number {place} in line.")
        elif watcher.handle is not None:
            self.status.say(watcher.handle.status.message)
            self._progress.value = round(100 * watcher.handle.status.fraction)

    def _conclude(self, otherwise: str) -> None:
        if self._shown is None:
            self.status.say(otherwise)
        else:
            look = "good" if is_reassuring(self._shown) else "doubt"
            self.status.say(str(self._shown.attrs["verdict"]), look=look)

    def _set_buttons(self) -> None:
        reveal(self._run, shown=not self.active)
        reveal(self._stop, self._progress, shown=self.active)
        reveal(self._continue, shown=self.stopped is not None and not self.active)

    def __panel__(self) -> pn.Row:
        report = column(self.status, self._progress, align="center")
        parts = self._run, self._stop, self._continue, report
        return row(*parts, min_height=48, styles=WHILE_CONNECTED)
