"""Replace several files of a folder as one: it holds all the old ones, or all the new.

A file system renames only one thing at a time, and the folder itself cannot be exchanged: it may
be the working directory or a mount point, and it holds the user's own files. So:

1. The new files are made in `SWAP/new`.
2. The old files go to `SWAP/old`. Each name in the folder becomes a link through `SWAP/current`,
   which points to `old`, so that it still reads as it did.
3. One rename points `current` to `new`. This is the switch.
4. The new files take the place of the links.

After a failure, the side that counts is moved into the folder: at once, or after a kill by the
next `recover`. Where there are no links, as on Windows, the names are absent from step 2 to step 4.
Old and new never stand side by side, and the result and its report leave first and arrive last.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from terrazzo.errors import InputError
from terrazzo.io.files import WriteError, refuse_existing, write_errors

SWAP = ".terrazzo-swap"
# Writes a file, or a folder of files, at the path that it is given.
Maker = Callable[[Path], object]

_LAST_TO_ARRIVE = {"report.html": 1, "result.nc": 2}


def write_together(
    folder: Path,
    makers: Mapping[str, Maker],
    *,
    overwrite: bool,
    outdated: Collection[str] = (),
    on_switch: Callable[[], object] = lambda: None,
) -> None:
    """Make files by name, and put them all in a folder, or none.

    With `overwrite`, the `outdated` files go in the same step, and so does the old file of a name
    whose maker writes none. `on_switch` is called once the new files count, even if a failure
    follows.
    """
    with _turn(folder) as swap:
        _settle(folder)
        try:
            (swap / "new").mkdir()
            for name, make in makers.items():
                with write_errors(folder / name):
                    make(swap / "new" / name)
            made = _files(swap / "new")
            unmade = [name for name in makers if not (swap / "new" / name).exists()]
            gone = [name for name in (*unmade, *outdated) if (folder / name).is_file()]
            names = _in_order({*made, *gone})[::-1]
            refuse_obstacles(folder, names, overwrite=overwrite)
            _switch(folder, names)
        finally:
            if _switched(swap):
                on_switch()
            _settle(folder)


def refuse_obstacles(folder: Path, names: Iterable[str], *, overwrite: bool) -> None:
    """Check that files of these names can be put in a folder."""
    for name in names:
        path = folder / name
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a file is to be written. Move it first.")
        if not overwrite:
            refuse_existing(path)
        if os.path.lexists(path.parent) and not (
            path.parent.is_dir() and path.parent.stat().st_dev == folder.stat().st_dev
        ):
            raise InputError(f"{path.parent} must be a folder on the same disk as {folder}.")


def recover(folder: Path) -> str | None:
    """Put right what a killed writer left. Return which files count, "old" or "new", if it did."""
    if not os.path.lexists(folder / SWAP):
        return None
    with _turn(folder) as swap:
        side = "new" if _switched(swap) else "old" if (swap / "new").exists() else None
        _settle(folder)
    return side


def require_writable(folder: Path) -> None:
    """Make the folder, and check that it takes files."""
    with _turn(folder):
        pass


def _switch(folder: Path, names: list[str]) -> None:
    swap = folder / SWAP
    linked = _link(swap / "next", "new") and _link(swap / "current", "old")
    if not os.path.lexists(swap / "next"):
        (swap / "next").touch()
    for name in names:
        path, kept = folder / name, swap / "old" / name
        with write_errors(path):
            if os.path.lexists(path):
                kept.parent.mkdir(parents=True, exist_ok=True)
                if not (linked and _second_name(path, kept)):
                    path.replace(kept)
            if linked:
                path.parent.mkdir(exist_ok=True)
                target = os.path.relpath(swap.resolve() / "current" / name, path.parent.resolve())
                (swap / "link").symlink_to(target)
                (swap / "link").replace(path)
    (swap / "next").replace(swap / "current")


def _switched(swap: Path) -> bool:
    return os.path.lexists(swap / "current") and not os.path.lexists(swap / "next")


def _settle(folder: Path) -> None:
    """Move the side that counts into the folder, and clear the rest. It can be cut off anywhere."""
    swap = folder / SWAP
    kept, dropped = ("new", "old") if _switched(swap) else ("old", "new")
    for name in _files(swap / kept):
        path = folder / name
        if _is_stand_in(path) or not os.path.lexists(path):
            with write_errors(path):
                path.parent.mkdir(exist_ok=True)
                (swap / kept / name).replace(path)
    for name in _files(swap / dropped):
        if _is_stand_in(path := folder / name):
            path.unlink()
        if path.parent != folder:
            with suppress(OSError):  # unless it is empty
                path.parent.rmdir()
    # The links go last, since they say which side counts.
    for side in (dropped, kept):
        if (swap / side).exists():
            shutil.rmtree(swap / side)
    for link in ("link", "current", "next"):
        (swap / link).unlink(missing_ok=True)


def _files(root: Path) -> list[str]:
    paths = (path for path in root.rglob("*") if path.is_symlink() or not path.is_dir())
    return _in_order(path.relative_to(root).as_posix() for path in paths)


def _in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (_LAST_TO_ARRIVE.get(name, 0), name))


def _is_stand_in(path: Path) -> bool:
    return path.is_symlink() and SWAP in path.readlink().parts


def _link(path: Path, target: str) -> bool:
    """Make a symbolic link, if the system has ones that a rename can replace."""
    if os.name == "posix":
        with suppress(OSError):
            path.symlink_to(target)
    return path.is_symlink()


def _second_name(path: Path, name: Path) -> bool:
    """Make a file readable under another name too, if the system can."""
    if not path.is_symlink():
        with suppress(OSError):
            name.hardlink_to(path)
    return name.exists()


@contextmanager
def _turn(folder: Path) -> Iterator[Path]:
    """Wait for any other writer of the folder. The system frees the lock of one that was killed."""
    swap, lock = folder / SWAP, folder / SWAP / "lock"
    try:
        while True:
            swap.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # the writer before has just cleared up
                held = lock.open("ab")
                if _lock(held.fileno()) and os.path.samestat(os.fstat(held.fileno()), lock.stat()):
                    break
                held.close()
            time.sleep(0.1)
        try:
            yield swap
        finally:
            if sys.platform == "win32":  # which deletes no open file
                held.close()
            with held, suppress(OSError):
                lock.unlink()
                swap.rmdir()
    except OSError as error:
        raise WriteError(folder, error.strerror or str(error)) from error


def _lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error is a file system that has no locks, as on some clusters.
        return not isinstance(error, BlockingIOError | PermissionError)
    return True
