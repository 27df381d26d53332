"""Several threads on one job.

Each member runs the same kernel with the same random numbers, so all take the same decisions. They
share out the work on large arrays, and meet wherever one needs what another has written. Only
whole numbers are summed across members, so the size of a team changes no result.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from terrazzo_kernels.arrays import Bytes, Doubles, Integers, Value
from terrazzo_kernels.compiler import inlined, routine

# Python's own locks: they are portable, and need no GIL.
_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))
_hold_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
_release = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))
_POLLS = 5000  # most waits are shorter than falling asleep and waking


class Team(NamedTuple):
    """One member's view. Rank 0 leads."""

    rank: int
    locks: Integers  # (member, arrived or may go on)
    board: Doubles  # (member, value)


def alone() -> Team:
    return Team(0, np.zeros((1, 2), np.int64), np.zeros((1, 0)))


@contextmanager
def gathered(size: int, width: int) -> Iterator[list[Team]]:
    """Form a team that can `add_up` this many values at once."""
    locks = np.array([[_new_lock(), _new_lock()] for _ in range(size)], np.int64)
    for lock in locks.ravel().tolist():
        _hold_lock(lock, 1)
    board = np.zeros((size, width))
    try:
        yield [Team(rank, locks, board) for rank in range(size)]
    finally:
        for lock in locks.ravel().tolist():
            _free_lock(lock)


@routine
def _wait_for(lock: int) -> None:
    for _ in range(_POLLS):
        if _acquire(lock, 0):
            return
    _acquire(lock, 1)


@routine
def meet(team: Team) -> None:
    """Wait until every member has come this far."""
    if team.rank:
        _release(team.locks[team.rank, 0])
        _wait_for(team.locks[team.rank, 1])
    else:
        for member in range(1, len(team.locks)):
            _wait_for(team.locks[member, 0])
        for member in range(1, len(team.locks)):
            _release(team.locks[member, 1])


@routine
def add_up(values: Doubles, team: Team) -> None:
    """Meet, and replace each member's values by their sums over the team."""
    if len(team.locks) > 1:
        for index in range(values.size):
            team.board[team.rank, index] = values[index]
        meet(team)
        for index in range(values.size):
            values[index] = 0
            for member in range(len(team.locks)):
                values[index] += team.board[member, index]
        meet(team)


@inlined
def part(values: NDArray[Value], team: Team) -> NDArray[Value]:
    """View this member's share of an array."""
    size = len(team.locks)
    return values[values.size * team.rank // size : values.size * (team.rank + 1) // size]


@routine
def copy_part(source: Bytes, target: Bytes, team: Team) -> None:
    source, target = part(source, team), part(target, team)
    for index in range(source.size):
        target[index] = source[index]
