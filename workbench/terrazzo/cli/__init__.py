"""The `terrazzo` command.

Its modules import the methods inside their functions, so that help, or word of a mistyped option,
comes at once.
"""

import signal
import sys
import warnings
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, NoReturn

import typer

import terrazzo
from terrazzo.cli.command import COMMANDS, Ended, as_flag
from terrazzo.cli.folder import ON_FAILURE
from terrazzo.cli.printing import errors
from terrazzo.cli.terminal import tolerate_any_text
from terrazzo.errors import ConvergenceWarning, InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")
for name, run in COMMANDS.items():
    app.command(name)(run)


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


def _terminate(number: int, _: object) -> None:
    raise Ended("Terminated", 128 + number)


def main() -> None:
    # Every command prints how its run ended.
    warnings.simplefilter("ignore", ConvergenceWarning)
    tolerate_any_text()
    ON_FAILURE.clear()
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        app(prog_name="terrazzo")
    except Ended as ending:
        _fail(f"{ending.how}.", ending.status)
    except InputError as error:
        _fail(f"Error: {error.worded(as_flag)}")
    except MemoryError:
        _fail("Error: there is not enough memory for input of this size.")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"Error: {where}{error.strerror or error}.")
    except Exception:  # a fault of ours, whose traceback is worth having
        _say(*ON_FAILURE.values())
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(message: str, status: int = 2) -> NoReturn:
    _say(message, *ON_FAILURE.values())
    sys.exit(status)


def _say(*lines: str) -> None:
    for line in lines:
        errors.print(line, soft_wrap=True)
