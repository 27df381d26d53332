"""Write files whole or not at all, and never over another unasked."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from terrazzo.errors import InputError, Option

Location = str | os.PathLike[str]

DRAFT_PREFIX = ".terrazzo-"


class WriteError(InputError):
    """The system refused a write, as when the disk is full. No fault of the data."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"Cannot write {path}: {reason}.")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:  # to come back from a Dask worker
        return WriteError, (self.path, self.reason)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Blame a failed write on the path that the user knows, and not on a draft of it."""
    try:
        yield
    except WriteError as error:
        raise WriteError(path, error.reason) from error
    except OSError as error:
        raise WriteError(path, error.strerror or str(error)) from error


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(
            f"{path} already exists. Choose another name, or replace it with "
            f"{Option('overwrite', True)}."
        )


@contextmanager
def writing(location: Location, *, overwrite: bool) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `location` if all goes well."""
    path = Path(location).expanduser()
    if not overwrite:
        refuse_existing(path)
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if not overwrite:
                refuse_existing(path)
            draft.replace(path)
