"""A page's one record of its input, from which its controls, its run and its Python are drawn.

An edit is a function from the old record to the new. It runs on another thread, does all that
can fail (reading, joining, checking), and touches no widget. If it raises, the record stays, the
controls go back to what it says, and the page shows why.

    @dataclass(frozen=True, eq=False)
    class Picture(Input):
        source: Source
        channel: str | None
        pixels: xr.DataArray

    def with_channel(old, channel):
        return replace(old, channel=channel, pixels=read(old.source, channel))

    record = page.hold(example())
    record.bind(channel, with_channel)  # a visitor's change of this control is an edit
    record.draw(lambda now: setattr(channel, "value", now.channel))
    record.follow(lambda old, new: page.clear())
    FileChooser(tasks, "Upload", lambda source: record.edit(lambda old: opened(old, source)))

`plan` reads `record.value`, and never those controls.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar

from terrazzo.apps.frame.tasks import Message, Task, Tasks
from terrazzo.apps.widgets.controls import Edits
from terrazzo.errors import InputError


@dataclass(frozen=True, eq=False)
class Input:
    """What a page's record derives from. Nothing that it holds is ever changed."""

    remarks: tuple[Message, ...] = field(default=(), kw_only=True)  # of the edit that made it

    def remarking(self, *remarks: Message) -> Self:
        """Have the page say something once the edit is made, such as which choice had to go."""
        return replace(self, remarks=(*self.remarks, *remarks))


Held = TypeVar("Held", bound=Input)


class UnfinishedError(InputError):
    """A refusal that more choices may settle, as of a file whose columns must be named.

    `kept` becomes the record: the old one, with the refused file waiting beside it for its form.
    """

    def __init__(self, template: str, kept: Input) -> None:
        super().__init__(template)
        self.kept = kept


@dataclass
class _Batch(Generic[Held]):
    """Edits that were made faster than they were done. Each starts from the last one's record."""

    value: Held
    tasks: list[Task] = field(default_factory=list)  # that are still to be handed over
    refusal: Exception | None = None
    unfinished: UnfinishedError | None = None  # of the last edit, since a later one may settle it

    def apply(self, make: Callable[[Held], Held]) -> None:
        try:
            self.value, self.unfinished = make(self.value), None
        except UnfinishedError as error:
            self.value, self.unfinished = error.kept, error  # type: ignore[assignment]
        except Exception as error:
            self.refusal = error


class Record(Generic[Held]):
    """Holds `value`, which an edit replaces whole or not at all. `MethodPage.hold` makes one."""

    def __init__(self, tasks: Tasks, value: Held, remark: Callable[..., None]) -> None:
        self.value = value
        self._tasks, self._remark, self._edits = tasks, remark, Edits()
        self._batch: _Batch[Held] | None = None
        self._drawers: list[Callable[[Held], object]] = []
        self._followers: list[Callable[[Held, Held], object]] = []

    def bind(self, control: Any, make: Callable[[Held, Any], Held]) -> None:
        """Make a visitor's change of a control the edit `make(record, control.value)`."""

        def edit() -> None:
            chosen = control.value
            self.edit(lambda old: make(old, chosen))

        self._edits.watch(edit, control)

    def draw(self, drawer: Callable[[Held], object]) -> None:
        """Call `drawer(record)` to set controls: now, and after each edit, made or refused."""
        self._drawers.append(drawer)
        with self._edits.muted():
            drawer(self.value)

    def follow(self, follower: Callable[[Held, Held], object]) -> None:
        """Call `follower(old, new)` after an edit is made. Compare their parts with `is`."""
        self._followers.append(follower)

    def edit(self, make: Callable[[Held], Held], doing: str = "Reading the data") -> None:
        """Replace the record by `make(record)`, after any earlier edits. Run waits for it."""
        if self._batch is None:
            self._batch = _Batch(self.value)
            self._remark()
        batch = self._batch
        work = partial(batch.apply, make)
        task = self._tasks.submit(doing, work, lambda _: self._finish(batch), replacing=False)
        batch.tasks.append(task)

    def amend(self, make: Callable[[Held], Held]) -> None:
        """Make a quick change of the page's own, now. A visitor's edit that is under way wins."""
        if self._batch is None:
            self.value = make(self.value)
            self._draw()

    def put(self, value: Held) -> None:
        """Replace the record now, as for a saved result, and forget edits that are under way.

        The controls are drawn, but no follower is called.
        """
        for task in self._batch.tasks if self._batch else ():
            self._tasks.cancel(task)
        self._batch, self.value = None, replace(value, remarks=()) if value.remarks else value
        self._draw()
        self._remark(*value.remarks)

    def _draw(self) -> None:
        with self._edits.muted():
            for drawer in self._drawers:
                drawer(self.value)

    def _finish(self, batch: _Batch[Held]) -> None:
        batch.tasks.pop(0)
        if batch.tasks:
            return
        old = self.value
        self.put(batch.value)
        if self.value is not old:
            for follower in self._followers:
                follower(old, self.value)
        if (error := batch.refusal or batch.unfinished) is not None:
            raise error
