"""The figures of a test, in words."""

import math

from terrazzo.digits import near_one


def events_text(events: int, event_value: str) -> str:
    """Say how many events were read, and what meant one."""
    return f"{events:,} event{'s' * bool(events != 1)} ({event_value})"


def p_text(p: float) -> str:
    if math.isnan(p):
        return ""
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_phrase(p: float) -> str:
    return f"p {'= ' * bool(p >= 0.001)}{p_text(p)}"


def ratio_text(value: float) -> str:
    if 100 <= value < 1e6:
        return f"{value:,.0f}"
    return near_one(value) if 0.1 <= value < 100 else f"{value:.2g}"
