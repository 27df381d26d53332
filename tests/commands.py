"""Run the `terrazzo` command in this process, which spares its start-up time."""

import io
import warnings
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import pytest

from terrazzo.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def terrazzo(*arguments):
    """An exception that would print a traceback fails the test. Wrapped lines are joined."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["terrazzo", *map(str, arguments)]),
        warnings.catch_warnings(),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return Outcome(ending.value.code, *(" ".join(text.getvalue().split()) for text in (out, err)))
