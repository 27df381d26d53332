"""The errors that a user can put right."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, get_args


class InputError(ValueError):
    """The data, a file or a setting cannot be used. The message says why, and what to do."""


class ConvergenceWarning(UserWarning):
    """A run reached its cap before its chains agreed."""


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few of some names, for a message."""
    texts = [repr(str(name)[:60]) for name in names]
    return ", ".join(texts[:limit]) + (", …" if len(texts) > limit else "")


def require_choice(name: str, value: object, choices: Any) -> None:
    """Check that an option is one of a collection's or a Literal's values."""
    allowed = get_args(choices) or tuple(choices)
    if value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def require_count(name: str, value: object, low: int, high: int | None = None) -> None:
    """Check that an option is a whole number within bounds."""
    most = math.inf if high is None else high
    if isinstance(value, bool) or not (isinstance(value, Integral) and low <= int(value) <= most):
        bounds = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")


def require_number(name: str, value: object, low: float, high: float) -> None:
    """Check that an option is a number within bounds, which it may equal."""
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def require_positive(name: str, value: object) -> None:
    """Check that an option is a finite number above 0."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a number above 0, not {value!r}.")
