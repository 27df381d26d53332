"""numba's cache on disk: when its entries lapse, and where it can be trusted.

This is the one place that leans on what numba does not promise: how it names cache files, and
`stats.cache_path`. So pyproject.toml bounds numba's version from above.
"""

import hashlib
import logging
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


def compile_with_cache(function: Callable[..., Any], sources: Path, **options: Any) -> Any:
    """Compile on first use. Cache the code, if possible, until a file in `sources` changes."""
    if numba.config.DISABLE_JIT:
        return function
    # numba notices a change to a cached function's own file, but not to its callees' files.
    # It names cache files after the function, so a digest of the sources there covers both.
    # Its public way, NUMBA_CACHE_LOCATOR_CLASSES, would apply to every library in the process.
    function.__qualname__ += "_" + _digest(sources)
    try:
        compiled = numba.njit(cache=True, **options)(function)  # This loads nothing yet.
        folder = Path(compiled.stats.cache_path).absolute()
        _try_writing(folder)
    except (RuntimeError, OSError):
        _report("no cache folder can be written")
    else:
        # The cache is pickled, so whoever can write it can run code as this user.
        # Beside the sources that is no new power: Python's own bytecode lies there.
        own_folder = Path(function.__code__.co_filename).absolute().parent
        if folder.parent == own_folder or _is_private(folder):
            return compiled
        _report(f"other users could alter the cache in {folder.parent}")
    return numba.njit(**options)(function)


@cache
def _digest(folder: Path) -> str:
    """Hash a method's kernels, and the modules that all methods share."""
    sources = sorted([*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


@cache
def _try_writing(folder: Path) -> None:
    """Write a byte. numba tries only an empty file, which a full disk still takes."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(b"0")


@cache
def _is_private(folder: Path) -> bool:
    """Can only this user and root write in the folder, or put another in its place?"""
    if sys.platform == "win32":  # Modes mean nothing there, and the default is in the profile.
        return True
    real = folder.resolve()
    for place in {folder, *folder.parents, real, *real.parents}:
        if place.lstat().st_uid not in (0, os.geteuid()):
            return False
        mode = place.stat().st_mode
        shared = mode & stat.S_IWOTH or (mode & stat.S_IWGRP and _admits_a_group(place))
        # In a sticky folder, such as /tmp, others can add entries but not replace ours.
        if shared and (place == real or not mode & stat.S_ISVTX):
            return False
    return True


def _admits_a_group(place: Path) -> bool:
    """Many systems let the group write by default, but close the home or give each user a group."""
    entry = stat.S_IXGRP | stat.S_IXOTH
    if any(not above.stat().st_mode & entry for above in place.resolve().parents):
        return False
    try:
        return place.group() != place.owner()
    except KeyError:
        return True


@cache  # so that it is said once
def _report(cause: str) -> None:
    logging.getLogger(__name__).warning(
        "Terrazzo must compile again at each start, because %s. "
        "To save that time, set NUMBA_CACHE_DIR to a folder of your own.",
        cause,
    )
