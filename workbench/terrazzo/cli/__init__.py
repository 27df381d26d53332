"""The `terrazzo` command."""

import re
import sys
import warnings
from typing import Annotated

import typer

import terrazzo
from terrazzo.cli import potts
from terrazzo.cli.output import errors
from terrazzo.errors import ConvergenceWarning, InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (potts.demo, potts.fit, potts.simulate):
    app.command()(command)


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
        errors.print(f"Error: {_with_flags(str(error))}", soft_wrap=True)
        sys.exit(2)
    except MemoryError:
        errors.print("Error: there is not enough memory for input of this size.")
        sys.exit(2)


def _with_flags(message: str) -> str:
    """Turn the Python options in a message, such as `cell_class=`, into the command's."""
    commands = vars(typer.main.get_command(app))["commands"].values()
    names = "|".join({option.name for command in commands for option in command.params})
    return re.sub(
        rf"(?<![\w'\"/])({names})=(True\b|(?=[\w'\"]()))?",
        lambda found: f"--{found[1].replace('_', '-')}{' ' * (found[3] is not None)}",
        message,
    )
