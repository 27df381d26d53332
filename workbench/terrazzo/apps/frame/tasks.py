"""Slow work off the page's thread, so that this page and other visitors' stay responsive.

Widgets and Bokeh sources may be changed only on the page's own thread. So work runs elsewhere,
and a periodic callback, which ends soon after the work, hands its answer over.
"""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import panel as pn

from terrazzo.errors import InputError

_TICK_MILLISECONDS = 40
# Panel 1.9 can leave a change in its queue for a busy connection until the next one comes, and
# after a run's last frame none would. So the callback lingers, and sends more at these idle ticks.
_NUDGES = 8, 25
_log = logging.getLogger(__name__)

Answer = TypeVar("Answer")
# An error stays whole until a page shows it, since only the page knows its controls' labels.
Message = str | InputError


class Task(NamedTuple):
    doing: str
    future: Future[Any]
    then: Callable[[Any], object]
    replaceable: bool


class Tasks:
    """One page's work, done in the order in which it was asked for."""

    def __init__(
        self,
        *,
        on_error: Callable[[Message], None],
        on_busy: Callable[[str], object],
        after: Callable[[], None],
    ) -> None:
        self._on_error, self._on_busy, self._after = on_error, on_busy, after
        self._pool = ThreadPoolExecutor(1, "terrazzo page")
        self._pending: list[Task] = []
        self._pollers: list[Callable[[], bool]] = []
        self._ticker: Any = None
        self._idle_ticks = 0
        self.beacon = pn.Spacer(width=0, height=0, margin=0)  # for the page to include

    @property
    def busy(self) -> bool:
        """Whether any submitted work is still to be handed over."""
        return bool(self._pending)

    def submit(
        self,
        doing: str,
        work: Callable[[], Answer],
        then: Callable[[Answer], object],
        *,
        replacing: bool = True,
    ) -> Task:
        """Call `work()` on another thread, and `then(answer)` on the page's.

        `doing`, such as "Reading the file", shows meanwhile; a newer task with the same words
        replaces an older one, if both are `replacing`. If `work` raises, the page shows why and
        `then` is not called.
        """
        for task in list(self._pending):
            if replacing and task.replaceable and task.doing == doing:
                self.cancel(task)
        self._pending.append(task := Task(doing, self._pool.submit(work), then, replacing))
        self._on_error("")
        self._on_busy(f"{doing}…")
        self._wake()
        return task

    def cancel(self, task: Task) -> None:
        task.future.cancel()
        self._pending.remove(task)
        self._say_busy()

    def poll(self, look: Callable[[], bool]) -> None:
        """Call a function on the page's thread, again and again, until it returns False."""
        if look not in self._pollers:
            self._pollers.append(look)
        self._wake()

    def when_idle(self, action: Callable[[], object]) -> None:
        """Call a function on the page's thread, once all submitted work is handed over."""

        def look() -> bool:
            if self.busy:
                return True
            with self.guard():
                action()
            return False

        if look():
            self.poll(look)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Show an error on the page, instead of raising it."""
        try:
            yield
        except InputError as error:
            self._on_error(error)
        except MemoryError:
            self._on_error("There is not enough memory for input of this size.")
        except Exception as error:
            # Its message might name the server's files.
            _log.exception("A page's task failed")
            self._on_error(f"That failed ({type(error).__name__}). The server's log has details.")

    def wait(self) -> None:
        """Do the callback's job here, until no work is left."""
        while self._pending or self._pollers:
            time.sleep(_TICK_MILLISECONDS / 1000)
            self.tick()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._pending.clear()
        self._pollers.clear()

    def _say_busy(self) -> None:
        self._on_busy(f"{self._pending[0].doing}…" if self._pending else "")

    def _wake(self) -> None:
        self._idle_ticks = 0
        if self._ticker is None:
            self._ticker = pn.state.add_periodic_callback(self.tick, _TICK_MILLISECONDS)

    def tick(self) -> None:
        """Hand over the oldest work if it is done, or else call the pollers."""
        self._idle_ticks = 0 if self._pending or self._pollers else self._idle_ticks + 1
        if self._idle_ticks in _NUDGES:
            self.beacon.tags = [time.monotonic()]
        elif not self._idle_ticks:
            # Panel sends its changes at once and Bokeh's later. Holding keeps them in order.
            with pn.io.hold():
                self._hand_over()
            self._after()
        if self._ticker is not None and self._idle_ticks >= _NUDGES[-1]:
            self._ticker.stop()
            self._ticker = None

    def _hand_over(self) -> None:
        # One thing a tick. A figure that came and went within one batch would never be sent, and
        # the browser would fail on the changes to it.
        if self._pending and self._pending[0].future.done():
            task = self._pending.pop(0)
            self._say_busy()
            with self.guard():
                task.then(task.future.result())
            return
        for look in list(self._pollers):
            with self.guard():
                if not look():
                    self._pollers.remove(look)
