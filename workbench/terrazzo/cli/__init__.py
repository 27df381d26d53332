"""The `terrazzo` command.

Its modules import the methods inside their functions, so that help, or word of a mistyped option,
comes at once.
"""

import sys
import warnings
from importlib import import_module
from inspect import signature
from pkgutil import iter_modules
from typing import Annotated

import typer

import terrazzo
from terrazzo.cli.output import OPTION_NAMES, errors, with_flags
from terrazzo.errors import ConvergenceWarning, InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# A module adds its commands by listing them in COMMANDS.
for module in iter_modules(__path__):
    for command in vars(import_module(f"{__name__}.{module.name}")).get("COMMANDS", ()):
        app.command()(command)
        OPTION_NAMES.update(signature(command).parameters)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(terrazzo.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find hidden structure in biomedical data, and say how sure it is."""


def main() -> None:
    # Every command prints how its run ended.
    warnings.simplefilter("ignore", ConvergenceWarning)
    try:
        app(prog_name="terrazzo")
    except InputError as error:
        errors.print(f"Error: {with_flags(str(error))}", soft_wrap=True)
        sys.exit(2)
    except MemoryError:
        errors.print("Error: there is not enough memory for input of this size.")
        sys.exit(2)
