"""The one set of numba options that every kernel is compiled with."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise. Infinities and NaNs keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing, so they need not count references to each view that they take.
    "_nrt": False,
}


@cache
def _digest(folder: Path) -> str:
    """Hash a method's kernels, and the modules that all methods share."""
    sources = sorted([*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]


def kernel(function: Function) -> Function:
    """Compile an entry point: it is cached on disk, and releases the GIL."""
    # numba notices a change to a cached function's own file, but not to its callees' files.
    # It names cache files after the function, so a digest of the sources there covers both.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def routine(function: Function) -> Function:
    """Compile a part of a kernel. It is cached within the entry points that call it."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Paste a helper into its callers. Only such a helper may return a view of an array."""
    return cast(Function, numba.njit(inline="always")(function))


class _CompileListener(event.Listener):  # type: ignore[misc]  # numba is untyped
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, _: event.Event) -> None:
        self._callback()

    def on_end(self, _: event.Event) -> None:
        pass


def on_compile(callback: Callable[[], None]) -> AbstractContextManager[None]:
    """Within this context, call back whenever numba compiles instead of loading its cache."""
    context: AbstractContextManager[None]
    context = event.install_listener("numba:compile", _CompileListener(callback))
    return context
