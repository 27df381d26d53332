"""Run the `terrazzo` command in this process, which spares its start-up time."""

import io
import warnings
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import pytest

from terrazzo.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def terrazzo(*arguments, encoding="utf-8"):
    """An exception that would print a traceback fails the test. Wrapped lines are joined."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding, write_through=True) for _ in range(2))
    with (
        mock.patch("sys.argv", ["terrazzo", *map(str, arguments)]),
        warnings.catch_warnings(),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    texts = (stream.buffer.getvalue().decode(encoding) for stream in (out, err))
    return Outcome(ending.value.code, *(" ".join(text.split()) for text in texts))


def without_reports():
    """Spare the seconds that drawing a report takes."""
    return mock.patch(
        "terrazzo.plots.reports.report_html", mock.Mock(return_value="A report. " * 10**5)
    )


def contents(folder):
    """Every file under a folder, hidden ones too."""
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@contextmanager
def file_size_limit(size):
    """Make longer writes fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
