"""Write files whole or not at all, and never over another unasked."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from terrazzo.errors import InputError

Location = str | os.PathLike[str]


def refuse_existing(path: Path) -> None:
    if path.exists():
        raise InputError(
            f"{path} already exists. Choose another name, or replace it with overwrite=True."
        )


@contextmanager
def writing(location: Location, *, overwrite: bool) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `location` if all goes well."""
    path = Path(location).expanduser()
    if not overwrite:
        refuse_existing(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".terrazzo-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if not overwrite:
                refuse_existing(path)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
