"""Make a command from declared options. See `terrazzo.settings`.

    @command(Arguments, Flags(CellOptions, without=["sheet"]), Settings)
    def fit(arguments: Arguments, cells: CellOptions, settings: Settings) -> None:

An option that several declarations have is one flag, which reaches them all. One whose default is
`REQUIRED` is an argument.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from inspect import Parameter, Signature
from shlex import quote
from typing import Annotated, Any

import typer

from terrazzo.errors import InputError, Option
from terrazzo.settings import REQUIRED, Declared, Setting

INTERRUPTED = 130
COMMANDS: dict[str, Callable[..., None]] = {}
_ALIASES = {"out": ["-o"], "k": ["--groups"], "cell_class": ["--class-column"]}


class Ended(SystemExit):
    """A signal ended the command."""

    def __init__(self, how: str, status: int) -> None:
        super().__init__(status)
        self.how, self.status = how, status


@dataclass(frozen=True)
class Flags:
    """A declaration as a command has it: under other names or defaults, or left out."""

    declaration: type[Declared]
    renamed: Mapping[str, str] = field(default_factory=dict)
    without: Collection[str] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Setting]:
        declared = self.declaration.declared().items()
        return {
            self.renamed.get(name, name): replace(one, default=self.defaults.get(name, one.default))
            for name, one in declared
            if name not in self.without
        }

    def filled(self, given: Mapping[str, Any]) -> Declared:
        values = {
            one.name: one.parse(given[flag]) if one.parse else given[flag]
            for flag, one in self.settings.items()
            if given[flag] is not None
        }
        try:
            return self.declaration(**values)
        except InputError as error:
            raise error.renamed(**self.renamed) from None


def command(*declarations: type[Declared] | Flags) -> Callable[[Callable[..., None]], None]:
    """Add a command, which is called with an instance of each declaration."""
    groups = [each if isinstance(each, Flags) else Flags(each) for each in declarations]
    settings: dict[str, Setting] = {}
    for group in groups:
        settings |= {flag: one for flag, one in group.settings.items() if flag not in settings}

    def add(function: Callable[..., None]) -> None:
        def run(**given: Any) -> None:
            try:
                function(*(group.filled(given) for group in groups))
            except KeyboardInterrupt:  # Typer would end without a word
                raise Ended("Interrupted", INTERRUPTED) from None

        parameters = [_parameter(flag, one, settings) for flag, one in settings.items()]
        run.__doc__ = function.__doc__
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        vars(run)["__signature__"] = Signature(parameters)
        COMMANDS[function.__name__] = run

    return add


def as_flag(option: Option) -> str:
    """Spell an option as the command takes it."""
    flag = option.name.replace("_", "-")
    if isinstance(option.value, bool):
        return f"--{flag}" if option.value else f"--no-{flag}"
    values = option.value if isinstance(option.value, list) else [option.value]
    return " ".join(f"--{flag}" + ("" if one is None else f" {quote(str(one))}") for one in values)


def _parameter(name: str, one: Setting, others: Collection[str]) -> Parameter:
    if one.default is REQUIRED:
        annotation: Any = Annotated[one.kind, typer.Argument(help=one.help)]
        return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation)
    flag = as_flag(Option(name))
    kind = str if one.parse else type(one.choices[0]) if one.choices else one.kind
    if kind is bool and one.default is not False:
        flag += f"/{as_flag(Option(name, False))}"
    option = typer.Option(
        flag,
        *(alias for alias in _ALIASES.get(name, ()) if alias[2:].replace("-", "_") not in others),
        help=one.help + f" One of: {', '.join(map(str, one.choices))}." * bool(one.choices),
        rich_help_panel=one.section or None,
    )
    default = None if one.parse or one.default == () else one.default
    annotation = Annotated[kind if default is not None else kind | None, option]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
