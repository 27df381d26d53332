"""The one set of numba options that every kernel is compiled with."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from terrazzo_kernels.caching import compile_with_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise. Infinities and NaNs keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing, so they need not count references to each view that they take.
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile an entry point: it is cached on disk where that is safe, and releases the GIL."""
    folder = Path(function.__code__.co_filename).parent
    return cast(Function, compile_with_cache(function, folder, nogil=True, **_OPTIONS))


def routine(function: Function) -> Function:
    """Compile a part of a kernel. It is cached within the entry points that call it."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile a part of an inner loop, which must not cost a call."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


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
