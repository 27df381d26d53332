"""The place of one kind of file on a page: its form, and what an upload does to the record.

A file that cannot be used changes nothing. If more choices could settle it, it waits with a form
of its own, beside that of the file in use, and takes its place as soon as it reads.
"""

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from terrazzo.apps.frame.record import Record, UnfinishedError
from terrazzo.apps.widgets.controls import Fold, button, column, row
from terrazzo.apps.widgets.entries import Companion, Entry
from terrazzo.apps.widgets.files import Files, WithFiles
from terrazzo.apps.widgets.text import Text, hint
from terrazzo.apps.widgets.uploads import Source
from terrazzo.errors import InputError

Held = TypeVar("Held", bound=WithFiles)
Add = Callable[[Entry], Any]  # takes an entry into a form, and gives what to lay out

_WAITING_STYLES = {"border": "1px solid #e3b778", "border-radius": "6px", "padding-bottom": "4px"}


def names_option(error: InputError, options: Container[str]) -> bool:
    return any(option.name in options for option in error.options)


class Slot(Generic[Held]):
    """Give `take` the uploads, and lay out `waiting` and `form`.

    Args:
        record: The page's.
        name: The key of these files in the record's `files` and `waiting`.
        form: Makes the entries, passes each to `add`, and returns the parts to show.
        inspect: Returns the files with the columns that the form should offer.
        adopt: Reads the files, and returns the record that uses them. It is given the record
            with the files that were in use before.
        title: Of a fold to put the form in.
    """

    def __init__(
        self,
        record: Record[Held],
        name: str,
        *,
        form: Callable[[Add], Sequence[Any]],
        inspect: Callable[[Files], Files] = lambda files: files,
        adopt: Callable[[Held, Files], Held],
        title: str = "",
    ) -> None:
        self._record, self._name, self._inspect, self._adopt = record, name, inspect, adopt
        self.used_entries: list[Entry] = []
        self.waiting_entries: list[Entry] = []
        parts = form(partial(self._add, self.used_entries, False))
        self._about = hint()
        self._fold = Fold(title, self._about, *parts) if title else None
        self.form = column(*parts) if self._fold is None else self._fold.layout
        self._why = Text(look="doubt", margin=(8, 0, 4, 10), align="center")
        discard = button("Discard", self.discard, variant="text", margin=4, width=72)
        discard.align = "center"
        self._waiting_parts = [
            row(self._why, discard),
            *form(partial(self._add, self.waiting_entries, True)),
        ]
        self.waiting = column(styles=_WAITING_STYLES, margin=(6, 2))
        self._waited: Files | None = None
        record.draw(self._draw)

    @property
    def controls(self) -> dict[str, Any]:
        """The controls by option: those of the file that waits, if one does."""
        entries = self.used_entries if self._waited is None else self.waiting_entries
        return {entry.name: entry.widget for entry in reversed(entries)}

    @property
    def labels(self) -> dict[str, str]:
        return {entry.name: entry.label for entry in reversed(self.used_entries)}

    def take(self, *sources: Source) -> None:
        """Read new files. Nothing that was chosen for others carries over to them."""

        def make(old: Held) -> Held:
            files, before = Files.of(*sources), old.files.get(self._name)
            early = old.waiting.get(self._name)
            if early is not None and not early.sources:  # a companion that came first
                files = files.given(**early.options)
            return self._attempt(old, files, before, may_wait=True)

        self._record.edit(make)

    def attach(self, name: str, source: Source) -> None:
        """Give a companion to the file that waits, or else the one in use, or else the next."""
        entry = next(entry for entry in self.used_entries if entry.name == name)

        def make(old: Held) -> Held:
            files = old.waiting.get(self._name) or old.files.get(self._name)
            if files is not None and files.sources:
                return self._edit(entry, True, old, source)
            return old.awaiting(self._name, Files((), source.name, "", {name: source}))

        self._record.edit(make)

    def discard(self) -> None:
        self._record.edit(lambda old: old.awaiting(self._name, None))

    def _add(self, entries: list[Entry], waiting: bool, entry: Entry) -> Any:
        entries.append(entry)
        entry.connect(self._record, partial(self._edit, entry, waiting))
        return entry.view

    def _edit(self, entry: Entry, of_waiting: bool, old: Held, value: Any) -> Held:
        # An earlier edit of the same form may just have put its file in use.
        waiting = old.waiting.get(self._name) if of_waiting else None
        if (before := waiting or old.files.get(self._name)) is None:
            return old
        files = entry.changed(before, value).given(**dict.fromkeys(entry.ousts))
        may_wait = waiting is not None or (entry.opens and value is not None)
        return self._attempt(old, files, before, may_wait=may_wait, edited=entry.name)

    def _attempt(
        self, old: Held, files: Files, before: Files | None, *, may_wait: bool, edited: str = ""
    ) -> Held:
        waiting, used = old.waiting.get(self._name), old.files.get(self._name)
        try:
            files = self._inspect(files)
            stale = [entry.name for entry in self.used_entries if not entry.applies(files)]
            files = files.given(**dict.fromkeys(stale))
            new = self._adopt(old, files)
        except UnfinishedError:
            raise
        except InputError as error:
            already_waits = files.is_from(waiting) and before is waiting
            is_table = len(files.columns) > 1 and not files.is_from(used)
            if may_wait and (already_waits or is_table or names_option(error, self.labels)):
                raise UnfinishedError(error.template, old.awaiting(self._name, files)) from error
            raise
        if not edited or files.is_from(waiting):
            new = new.awaiting(self._name, None)
        if not files.is_from(used):
            return new.remarking(*self._left_behind(used, new.files.get(self._name, files)))
        return new.remarking(*self._side_effects(before, files, edited))

    def _left_behind(self, used: Files | None, new: Files) -> list[str]:
        if used is None or not all(isinstance(source, Source) for source in used.sources):
            return []
        companions = {entry.name for entry in self.used_entries if isinstance(entry, Companion)}
        remarks = [
            f"{source.name} went with {used.name}. Upload it again if it holds for the new data."
            for source in used.pick(sorted(companions)).values()
        ]
        gone = [name for name in used.options if name not in new.options]
        if chosen := [f"“{self.labels[name]}”" for name in gone if name not in companions]:
            remarks.append(f"What was set for {used.name} went with it: {', '.join(chosen)}.")
        return remarks

    def _side_effects(self, before: Files | None, files: Files, edited: str) -> list[str]:
        remarks = []
        for name, label in self.labels.items():
            was, now = before and before.options.get(name), files.options.get(name)
            if name != edited and now is None and was is not None:
                what = was.name if isinstance(was, Source) else f"“{label}”"
                remarks.append(f"{what} no longer applies, and is cleared.")
            elif name != edited and now != was:
                remarks.append(f"“{label}” is now {now!r}.")
        return remarks

    def _draw(self, now: Held) -> None:
        used, waiting = now.files.get(self._name), now.waiting.get(self._name)
        self.form.visible, self.waiting.visible = used is not None, waiting is not None
        if used is not None:
            self._about.say(f"How to read {used.name}:")
            for entry in self.used_entries:
                entry.show(used)
            if self._fold is not None and waiting is None and used.is_from(self._waited):
                self._fold.open()  # the visitor was at work on this file's form
        if waiting is not None:
            how = " in this way" * waiting.is_from(used)
            self._why.say(
                f"Not in use{how} yet: {waiting.name}"
                if waiting.sources
                else f"{waiting.name} waits for its table."
            )
            for entry in self.waiting_entries:
                entry.show(waiting)
            # The second form stays out of the browser until a file needs it.
            parts = self._waiting_parts if waiting.sources else self._waiting_parts[:1]
            if len(parts) != len(self.waiting.objects):
                self.waiting.objects = parts
        self._waited = waiting
