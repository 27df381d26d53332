"""The errors that a user can put right."""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, get_args

# Unicode keeps this code point for programs' own use, so it is in no one's text.
_MARK = "\ufdd0"


@dataclass(frozen=True)
class Option:
    """An option that a message is about, perhaps with the value to give it.

    Put it in the f-string of an InputError, which keeps it as data. Python spells `{Option("x")}`
    as `x=`, and `{Option("x"):name}` as `x`. The command and the pages have their own ways.
    """

    name: str
    value: Any = None
    bare: bool = False

    def __format__(self, style: str) -> str:
        data = json.dumps([self.name, self.value, self.bare or style == "name"], default=str)
        return f"{_MARK}{data}{_MARK}"

    def in_python(self) -> str:
        return self.name + "=" * (not self.bare) + ("" if self.value is None else repr(self.value))

    def in_words(self) -> str:
        """For text that is saved, and so is read without knowing how the run was made."""
        value = "" if self.value is None else f" set to {self.value!r}"
        return f"the option “{self.name.replace('_', ' ')}”{value}"


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message says why, and what to do.

    `options` are those that it names. To quote it in another error, use its `template`.
    """

    def __init__(self, template: str = "") -> None:
        self.template = template
        self._parts = [
            Option(*json.loads(part)) if place % 2 and part.startswith('["') else part
            for place, part in enumerate(template.split(_MARK))
        ]
        super().__init__(self.worded(Option.in_python))

    @property
    def options(self) -> list[Option]:
        return [part for part in self._parts if isinstance(part, Option)]

    def worded(self, spell: Callable[[Option], str]) -> str:
        """The message, with each option as `spell` gives it."""
        return "".join(spell(part) if isinstance(part, Option) else part for part in self._parts)

    def renamed(self, **names: str) -> "InputError":
        """The same error for a caller that knows some of its options by other names."""
        return InputError(self.worded(lambda o: f"{replace(o, name=names.get(o.name, o.name))}"))


class ConvergenceWarning(UserWarning):
    """A run reached its cap, or was asked for an outline, before its chains agreed."""


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few of some names, for a message."""
    texts = [repr(str(name)[:60]) for name in names]
    return ", ".join(texts[:limit]) + (", …" if len(texts) > limit else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def require_choice(name: str, value: object, choices: Any) -> None:
    """Check that an option is one of a collection's or a Literal's values."""
    allowed = get_args(choices) or tuple(choices)
    if value not in allowed:
        raise InputError(
            f"{_subject(name)} must be one of {', '.join(map(repr, allowed))}, not {value!r}."
        )


def require_count(name: str, value: object, low: int, high: int | None = None) -> None:
    """Check that an option is a whole number within bounds."""
    most = math.inf if high is None else high
    if isinstance(value, bool) or not (isinstance(value, Integral) and low <= int(value) <= most):
        bounds = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{_subject(name)} must be a whole number {bounds}, not {value!r}.")


def require_number(name: str, value: object, low: float, high: float) -> None:
    """Check that an option is a number within bounds, which it may equal."""
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(
            f"{_subject(name)} must be a number from {low:g} to {high:g}, not {value!r}."
        )


def require_positive(name: str, value: object) -> None:
    """Check that an option is a finite number above 0."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{_subject(name)} must be a number above 0, not {value!r}.")


def _subject(name: str) -> str:
    """An option's name, or other words as they stand."""
    return f"{Option(name):name}" if name.isidentifier() else name
