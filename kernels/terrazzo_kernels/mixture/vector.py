"""Logarithms and random draws in plain arithmetic, so that loops over them vectorise."""

import math

import numpy as np

from terrazzo_kernels.arrays import Doubles
from terrazzo_kernels.compiler import routine
from terrazzo_kernels.random import start_stream, stream_bits

LOG_TWO = math.log(2.0)
_ONE, _ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD  # as bits
_ATANH = tuple(2.0 / power for power in range(17, 0, -2))
_SINE = tuple((-1.0) ** (power // 2) / math.factorial(power) for power in range(17, 0, -2))
_ANGLE_BITS = 24


@routine
def split(value: float) -> tuple[float, float]:
    """Write a positive number as mantissa * 2**exponent, with the mantissa from √½ to √2."""
    bits = np.float64(value).view(np.int64)
    shifted = (bits + (_ONE - _ROOT_HALF)) >> 52
    mantissa = np.int64(bits - (shifted << 52) + _ONE).view(np.float64)
    return float(mantissa), float(np.int32(shifted - 1023))


@routine
def _odd_series(terms: tuple[float, ...], x: float) -> float:
    square, total = x * x, 0.0
    for term in terms:
        total = total * square + term
    return total * x


@routine
def log(value: float) -> float:
    """The logarithm of a positive, finite number, to within 1e-14."""
    mantissa, exponent = split(value)
    return exponent * LOG_TWO + _odd_series(_ATANH, (mantissa - 1.0) / (mantissa + 1.0))


@routine
def _uniform(bits: np.uint64) -> float:
    """A number in (0, 1], from the upper 52 bits."""
    return 2.0 - float(np.uint64((bits >> np.uint64(12)) | np.uint64(_ONE)).view(np.float64))


@routine
def fill_normals(rng: np.random.Generator, normals: Doubles) -> None:
    """Standard normal draws, by Box and Muller's method."""
    stream, half = start_stream(rng), normals.size // 2
    first, second = normals[:half], normals[half:]
    second[-1] = rng.standard_normal()  # stays, if the count is odd
    for index in range(half):
        bits = stream_bits(stream, index)
        radius = math.sqrt(abs(2.0 * log(_uniform(bits))))
        angle = math.pi * (_uniform(bits << np.uint64(64 - _ANGLE_BITS)) - 0.5)
        sine = _odd_series(_SINE, angle)
        first[index] = radius * (1.0 - 2.0 * sine * sine)
        second[index] = radius * 2.0 * sine * math.sqrt(abs(1.0 - sine * sine))


@routine
def fill_gammas(rng: np.random.Generator, shapes: Doubles, gammas: Doubles) -> None:
    """Gamma draws of rate 1: one round of Marsaglia and Tsang's method, then mend its rejects."""
    fill_normals(rng, gammas)
    stream = start_stream(rng)
    for index in range(gammas.size):
        normal, peak = gammas[index], shapes[index] - 1.0 / 3.0
        root = 1.0 + normal / math.sqrt(9.0 * abs(peak))
        cube = root * root * root
        bound = 0.5 * normal * normal + peak * (1.0 - cube + log(abs(cube)))
        accepted = (shapes[index] >= 1.0) & (log(_uniform(stream_bits(stream, index))) < bound)
        gammas[index] = peak * cube if accepted else 0.0
    for index in range(gammas.size):
        if gammas[index] <= 0.0:
            gammas[index] = rng.standard_gamma(shapes[index])
