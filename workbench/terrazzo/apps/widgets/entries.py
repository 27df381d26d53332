"""The controls of a file's form. Each shows one option of a reader, and says how it changes."""

from collections.abc import Callable, Mapping
from typing import Any

from terrazzo.apps.frame.record import Record
from terrazzo.apps.frame.tasks import Tasks
from terrazzo.apps.widgets.controls import (
    Number,
    button,
    checkbox,
    column,
    many,
    offer,
    row,
    select,
    text_entry,
)
from terrazzo.apps.widgets.files import Files
from terrazzo.apps.widgets.text import Text
from terrazzo.apps.widgets.uploads import FileChooser, Source
from terrazzo.io.cells.roles import chosen_names
from terrazzo.io.cells.settings import TableSettings

GUESS, NONE = "(guess)", "(none)"
UNMATCHED = TableSettings.declared()["allow_unmatched"].label
_MAX_LISTED = 2000

Edit = Callable[[Any, Any], Any]  # takes a record and a control's value, and gives a record


class Entry:
    """A control whose first value stands for the option not being given.

    Args:
        name: The option.
        label: What messages call it.
        widget: The control.
        needs: It shows only beside one of these options.
        ousts: The options that go when this one changes.
        opens: Whether a refused value may only need more choices, as another sheet does.
    """

    def __init__(
        self,
        name: str,
        label: str,
        widget: Any,
        *,
        needs: tuple[str, ...] = (),
        ousts: tuple[str, ...] = (),
        opens: bool = False,
    ) -> None:
        self.name, self.label, self.widget = name, label, widget
        self.needs, self.ousts, self.opens = needs, ousts, opens
        self.view = widget.entry if isinstance(widget, Number) else widget
        self._blank = getattr(widget, "value", None)

    def connect(self, record: Record[Any], edit: Edit) -> None:
        record.bind(self.widget, edit)

    def changed(self, files: Files, value: Any) -> Files:
        """Apply a value of the control. This is on another thread."""
        return files.given(**{self.name: None if value == self._blank else value})

    def applies(self, files: Files) -> bool:
        """Whether the option, as it is given, can mean anything for these files."""
        return not self.needs or bool(files.pick(self.needs))

    def show(self, files: Files) -> None:
        self.view.visible = Entry.applies(self, files) and self.name not in files.idle
        self._fill(files)

    def _fill(self, files: Files) -> None:
        self.widget.value = files.options.get(self.name, self._blank)


def words(name: str, label: str, **rules: Any) -> Entry:
    return Entry(name, label, text_entry(label), **rules)


def number(name: str, label: str, empty: str, **rules: Any) -> Entry:
    return Entry(name, label, Number(label, empty=empty), **rules)


def tick(name: str, label: str, value: bool = False, **rules: Any) -> Entry:
    return Entry(name, label, checkbox(label, value), **rules)


def choice(name: str, label: str, options: Mapping[str, Any], **rules: Any) -> Entry:
    return Entry(name, label, select(label, options, next(iter(options.values()))), **rules)


def decimal_mark(name: str = "decimal") -> Entry:
    label = TableSettings.declared()["decimal"].label
    return choice(name, label, {"guess": GUESS, "point": ".", "comma": ","})


class Column(Entry):
    """One column. Its first entry leaves the choice to the reader, and says what that took.

    Args:
        none: An entry that says that there is no such column.
        guessed: False if the reader makes no guess.
        reported: False if the reader does not say what it guessed.
        partner: The option that takes this one's column when this one takes its.
        among: The columns on offer, if not the file's own.
    """

    def __init__(
        self,
        name: str,
        label: str,
        *,
        none: str = "",
        guessed: bool = True,
        reported: bool = True,
        partner: str = "",
        among: Callable[[Files], tuple[str, ...]] = lambda files: files.columns,
        **rules: Any,
    ) -> None:
        first = GUESS if guessed else NONE
        super().__init__(name, label, select(label, {first: first}, first), **rules)
        self._none, self._partner, self._among = none, partner, among
        self._reported = reported

    def changed(self, files: Files, value: Any) -> Files:
        if value in (GUESS, NONE):
            return files.given(**{self.name: None if value == self._blank else ""})
        taken = {**files.guesses, **files.options}
        if taken.get(self._partner) == value and isinstance(taken.get(self.name), str):
            files = files.given(**{self._partner: taken[self.name]})
        others = [name for name in _chosen(files, self.name)[1:] if name != value]
        return files.given(**{self.name: [value, *others] if others else value})

    def applies(self, files: Files) -> bool:
        return super().applies(files) and set(_chosen(files, self.name)) <= set(self._among(files))

    def _fill(self, files: Files) -> None:
        chosen, guess = _chosen(files, self.name), chosen_names(files.guesses.get(self.name))
        if self._blank == NONE:
            first = NONE
        elif self.name in files.options:
            first = "guess"
        elif guess:
            first = f"{', '.join(guess)} (guessed)"
        else:
            first = "not found" if self._reported and files.guesses else "guess"
        options = {first: self._blank} | ({self._none: NONE} if self._none else {})
        options |= {name: name for name in (*self._among(files)[:_MAX_LISTED], *chosen)}
        unchosen = NONE if self.name in files.options else self._blank
        offer(self.widget, options, next(iter(chosen), unchosen))


class Columns(Entry):
    """Several columns, or several of what `among` offers."""

    def __init__(
        self,
        name: str,
        label: str,
        *,
        among: Callable[[Files], tuple[str, ...]] = lambda files: files.columns,
        **rules: Any,
    ) -> None:
        super().__init__(name, label, many(label), **rules)
        self._among = among

    def changed(self, files: Files, value: Any) -> Files:
        return files.given(**{self.name: list(value) or None})

    def applies(self, files: Files) -> bool:
        return super().applies(files) and set(_chosen(files, self.name)) <= set(self._among(files))

    def _fill(self, files: Files) -> None:
        chosen = _chosen(files, self.name)
        options = list(dict.fromkeys([*self._among(files)[:_MAX_LISTED], *chosen]))
        self.widget.param.update(options=options, value=chosen)


class FurtherColumns(Entry):
    """The columns after the first, of an option whose first is a `Column`."""

    def __init__(self, name: str, label: str, **rules: Any) -> None:
        super().__init__(name, label, many(label), **rules)

    def changed(self, files: Files, value: Any) -> Files:
        if not (first := _chosen(files, self.name)[:1]):
            return files
        return files.given(**{self.name: [*first, *value] if value else first[0]})

    def show(self, files: Files) -> None:
        chosen = _chosen(files, self.name)
        listed = dict.fromkeys([*files.columns[:_MAX_LISTED], *files.joined_columns, *chosen])
        options = [name for name in listed if name not in chosen[:1]]
        self.widget.param.update(options=options, value=chosen[1:], visible=bool(chosen))


class Companion(Entry):
    """A second file, which belongs to the first. It is named for as long as it is held."""

    def __init__(
        self, name: str, label: str, tasks: Tasks, *, button_here: bool = True, **rules: Any
    ) -> None:
        self._send: Callable[[Source | None], None]
        self.chooser = FileChooser(tasks, label, lambda source: self._send(source))
        super().__init__(name, label, self.chooser, opens=True, **rules)
        self._name = Text(look="hint", align="center")
        self.remove = button(
            "Remove", lambda: self._send(None), variant="text", margin=(0, 10, 0, 0), width=72
        )
        self._held = row(self._name, self.remove)
        self.view = column(*[self.chooser] * button_here, self._held)

    def connect(self, record: Record[Any], edit: Edit) -> None:
        self._send = lambda source: record.edit(lambda old: edit(old, source))

    def _fill(self, files: Files) -> None:
        held = files.options.get(self.name)
        self._name.say(f"With {held.name}" if held else "")
        self._held.visible = held is not None


def _chosen(files: Files, name: str) -> list[str]:
    return chosen_names(files.options.get(name) or None)
