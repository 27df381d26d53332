"""Declare an option once, for the Python call, the command, the page and the saved result.

    @dataclass(frozen=True)
    class Settings(Declared):
        chains: int = setting(4, "How many independent chains to run.", within=(1, 32))

The command imports every declaration as it starts, so they import nothing slow.
"""

import textwrap
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Self, TypeVar, Union, get_args, get_origin, get_type_hints

from terrazzo.errors import require_choice, require_count, require_number, require_positive

Function = TypeVar("Function", bound=Callable[..., Any])
REQUIRED: Any = MISSING


@dataclass(frozen=True)
class Setting:
    """All that is declared of one option."""

    default: Any
    help: str
    label: str  # of its control on a page
    section: str  # of the command's help
    within: tuple[float, float | None] | None
    positive: bool
    parse: Callable[[str], Any] | None  # makes its value from the command's text
    name: str = ""
    kind: Any = None  # its type, without None
    optional: bool = False

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def check(self, value: Any) -> None:
        if value is None and self.optional:
            return
        if self.choices:
            require_choice(self.name, value, self.choices)
        elif self.positive:
            require_positive(self.name, value)
        elif self.within:
            require: Any = require_count if self.kind is int else require_number
            require(self.name, value, *self.within)


def setting(
    default: Any,
    help: str,
    *,
    label: str = "",
    section: str = "",
    within: tuple[float, float | None] | None = None,
    positive: bool = False,
    parse: Callable[[str], Any] | None = None,
) -> Any:
    """Declare a field of a `Declared` dataclass. A Literal's values are its choices."""
    declared = Setting(default, help, label, section, within, positive, parse)
    return field(default=default, metadata={Setting: declared})


def seed_setting() -> Any:
    return setting(0, "The same seed gives the same numbers.", within=(0, 2**63 - 1))


@dataclass(frozen=True)
class Declared:
    """Options that check themselves. Extend `__post_init__` with rules that span several."""

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            declared.check(getattr(self, name))

    @classmethod
    @cache
    def declared(cls) -> dict[str, Setting]:
        found, hints = {}, get_type_hints(cls)
        for entry in fields(cls):
            hint, declared = hints[entry.name], entry.metadata[Setting]
            kinds = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
            found[entry.name] = replace(
                declared,
                name=entry.name,
                label=declared.label or entry.name.replace("_", " ").capitalize(),
                kind=kinds[0],
                optional=NoneType in kinds,
            )
        return found

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """Pick these settings from other options, such as a result's. None means the default."""
        return cls(**{n: options[n] for n in cls.declared() if options.get(n) is not None})

    def changed(self) -> dict[str, Any]:
        """The keywords that repeat these settings: those that are not at their defaults."""
        declared = self.declared()
        return {
            name: value for name, value in vars(self).items() if value != declared[name].default
        }


def _in_full(one: Setting) -> str:
    choices = ", ".join(f'"{choice}"' for choice in one.choices)
    return f"{one.help} One of {choices}." if choices else one.help


def documented(
    *declarations: type[Declared], without: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Put the settings' help in a function's docstring, in place of a line `{settings}`."""
    helps = {name: _in_full(one) for each in declarations for name, one in each.declared().items()}

    def document(function: Function) -> Function:
        if function.__doc__:
            before, _, after = function.__doc__.partition("{settings}")
            indent = before[len(before.rstrip(" ")) :]
            wrapper = textwrap.TextWrapper(96, indent, indent + "    ", break_on_hyphens=False)
            taken = [name for name in helps if name not in without]
            lines = "\n".join(wrapper.fill(f"{name}: {helps[name]}") for name in taken)
            function.__doc__ = before + lines.lstrip() + after
        return function

    return document
