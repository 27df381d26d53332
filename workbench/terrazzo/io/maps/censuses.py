"""SaTScan's dates, and the populations at risk over a study period."""

import calendar
import re
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from terrazzo.errors import InputError, listing
from terrazzo_kernels.arrays import Doubles

_DATE = re.compile(r"(-?\d+)(?:\.00?|(?:[-/.*](\d+))?(?:[-/.*](\d+))?)")
_YEARS = range(1753, 2200)
_AHEAD = 30  # years by which one of two digits may follow the latest of four
_STEPS = 2000  # at which a study period is sampled


def spans_of(*columns: pd.Series) -> list[Doubles]:
    """Read each column's times as rows of their start and their end, in years.

    A time is a year, a month or a day, or a whole number in a unit of the user's own.
    """
    coded = [pd.factorize(column) for column in columns]
    dates = [_dates(list(texts)) for _, texts in coded]
    years = np.unique([parts[0] for own in dates for parts in own])
    full, short = years[np.isin(years, _YEARS)], years[(years >= 0) & (years < 100)]
    earliest = None
    if full.size + short.size < years.size:
        if any(own and all(parts[0] in _YEARS for parts in own) for own in dates):
            odd = years[~np.isin(years, _YEARS)]
            raise InputError(
                f"Some times are dates, and others are not ({listing(odd, 3)}). Write each as a "
                "year, year/month or year/month/day."
            )
    elif full.size:
        earliest = full.max() + _AHEAD - 99
    elif (gaps := np.diff(short)).size and gaps.max() > 50:  # as between 10 and 90
        earliest = 1900 + short[gaps.argmax() + 1]

    def span(year: int, *rest: int) -> tuple[float, float]:
        if earliest is not None and year < 100:
            year = earliest + (year - earliest) % 100
        return _span(year, *rest)

    return [
        np.reshape([span(*parts) for parts in own], (-1, 2))[codes]
        for own, (codes, _) in zip(dates, coded, strict=True)
    ]


def _dates(texts: list[str]) -> list[tuple[int, ...]]:
    """Put each time's parts in the order year, month, day. One order must suit them all."""
    written = []
    for text in texts:
        if not (match := _DATE.fullmatch(text)):
            raise InputError(_unread(text))
        written.append([part for part in match.groups() if part])

    def read(parts: list[str], order: str) -> tuple[int, ...] | None:
        if len(parts) == 1:
            return (int(parts[0]),)
        if len(parts[0]) > 2:
            order = "ymd"
        elif len(parts[-1]) > 2 and order == "ymd":
            order = "mdy"
        named = dict(zip(order if len(parts) == 3 else order.replace("d", ""), parts, strict=True))
        numbers = tuple(int(named[part]) for part in "ymd" if part in named)
        try:
            date(2000 + numbers[0] % 400, *(*numbers[1:], 1)[:2])
        except (ValueError, OverflowError):
            return None
        return numbers if len(named["y"]) in (2, 4) else None

    by_order = [[read(parts, order) for parts in written] for order in ("ymd", "mdy", "dmy")]
    whole = [[parts for parts in own if parts] for own in by_order if None not in own]
    if not whole:
        raise InputError(_unread(texts[by_order[0].index(None)]))
    if None not in by_order[0] + by_order[1] and by_order[0] != by_order[1]:
        text = next(text for text, a, b in zip(texts, *by_order[:2], strict=True) if a != b)
        raise InputError(f"In {text!r} the year may be first or last. Write it with four digits.")
    return whole[0]


def _unread(text: str) -> str:
    return f"The time {text[:40]!r} is not a year, year/month, year/month/day or month/day/year."


def _span(year: int, month: int = 0, day: int = 0) -> tuple[float, float]:
    if not month:
        return year, year + 1
    if not day:
        return year + (month - 1) / 12, year + month / 12
    days = calendar.monthrange(2000 + year % 400, month)[1]
    return year + (month - 1 + (day - 1) / days) / 12, year + (month - 1 + day / days) / 12


def moments_of(start: float, end: float, *, whole_years: bool) -> Doubles:
    """The times at which to count the people. Whole years each have their mid-year population."""
    steps = min(round(end - start), _STEPS) if whole_years else _STEPS
    return start + (np.arange(steps) + 0.5) * (end - start) / steps


def census_weights(times: Sequence[float], moments: Doubles) -> Doubles:
    """Each census's part in the mean population, which is linear between them and level beyond."""
    at = np.interp(moments, times, np.arange(len(times)))
    before, onward = at.astype(int), at % 1
    parts = np.bincount(np.r_[before, before + 1], np.r_[1 - onward, onward], len(times) + 1)
    return np.asarray(parts[:-1] / moments.size)
