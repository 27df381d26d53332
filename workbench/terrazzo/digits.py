"""Write estimates and their intervals, so that rounding never moves an end onto "no effect"."""

import math

_MOST_DECIMALS = 8


def signed(value: float) -> str:
    """Write a value with its sign, to two decimals."""
    return f"{value:+z.2f}".replace("-", "−")


def decimals_for(gap: float, usual: int) -> int:
    """The `usual` decimals; or, for a `gap` that those round to 0, enough for two of its digits."""
    if gap == 0 or round(gap, usual) != 0:
        return usual
    return min(1 - math.floor(math.log10(abs(gap))), _MOST_DECIMALS)


def signed_end(value: float, usual: int = 2) -> str:
    """Write an end of an interval, which keeps its side of 0."""
    return f"{value:{'+' if value else 'z'}.{decimals_for(value, usual)}f}".replace("-", "−")


def near_one(ratio: float) -> str:
    """Write a ratio to two decimals, or to as many as keep its side of 1."""
    return f"{ratio:.{decimals_for(ratio - 1, 2)}f}"
