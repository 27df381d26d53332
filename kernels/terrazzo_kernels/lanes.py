"""Eight classes' or niches' numbers in one vector register.

A loop over a few of them is too short for the compiler to vectorise, so kernels say it outright.
Each function's body is what it means in numpy, and its lowering is what numba compiles. Rows are
padded to a multiple of `WIDTH`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from terrazzo_kernels.arrays import Singles

WIDTH = 8
NEGLIGIBLE = -40.0  # exponents below this give 0, and so never a slow, denormal number

Function = TypeVar("Function", bound=Callable[..., Any])
_ir = cgutils.ir
_FLOATS, _INTEGERS = (_ir.VectorType(kind, WIDTH) for kind in (_ir.FloatType(), _ir.IntType(32)))
_LANES = type("Lanes", (types.Type,), {"__module__": __name__})("lanes")
register_model(type(_LANES))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
_SQUARE = types.UniTuple(_LANES, WIDTH)
# Three rounds of cheap shuffles of two registers, which transpose eight.
_ROUNDS = (
    ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]),
    ([0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]),
    ([0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
)


def _lowered(result: Any, *kinds: Any, to: Callable[..., Any]) -> Callable[[Function], Function]:
    """Teach numba a function. `to` takes the context, the builder, the types and the values."""

    def register(function: Function) -> Function:
        def typer(first: Any, second: Any = None, third: Any = None, fourth: Any = None) -> Any:
            given = [kind for kind in (first, second, third, fourth) if kind is not None]
            fits = len(given) == len(kinds) and all(map(isinstance, given, kinds))
            return result if fits else None

        type_callable(function)(lambda _: typer)
        lower_builtin(function, *kinds)(
            lambda context, builder, call, values: to(context, builder, call.args, *values)
        )
        return function

    return register


def _address(context: Any, builder: Any, kinds: Any, table: Any, *place: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, table)
    indexes = [context.cast(builder, at, kinds[1 + i], types.intp) for i, at in enumerate(place)]
    item = cgutils.get_item_pointer(
        context, builder, kinds[0], array, indexes, boundscheck=context.enable_boundscheck
    )
    return builder.bitcast(item, _FLOATS.as_pointer())


def _load(context: Any, builder: Any, *arguments: Any) -> Any:
    return builder.load(_address(context, builder, *arguments), align=4, typ=_FLOATS)


def _store(context: Any, builder: Any, *arguments: Any) -> Any:
    builder.store(arguments[-1], _address(context, builder, *arguments[:-1]), align=4)
    return context.get_dummy_value()


def _shuffled(builder: Any, lanes: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, _INTEGERS(order))


def _spread(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    single = context.cast(builder, value, kinds[0], types.float32)
    first = builder.insert_element(_FLOATS(None), single, _ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _larger(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


def _folded(builder: Any, lanes: Any, join: Callable[[Any, Any], Any]) -> Any:
    for step in (4, 2, 1):
        lanes = join(lanes, _shuffled(builder, lanes, [lane ^ step for lane in range(WIDTH)]))
    return builder.extract_element(lanes, _ir.IntType(32)(0))


def _exp(_: Any, builder: Any, __: Any, x: Any) -> Any:
    """2**whole × a Taylor series in the rest. Adding 1.5 × 2**23 rounds into the low bits."""

    def each(value: float) -> Any:
        return _FLOATS([value] * WIDTH)

    rounder, fused = each(1.5 * 2**23), ("contract",)
    kept = _larger(builder, x, each(NEGLIGIBLE))
    shifted = builder.fadd(builder.fmul(kept, each(1 / math.log(2))), rounder)
    # Taken away as integers: fast math would cancel the floats, and undo the rounding.
    whole = builder.sub(*(builder.bitcast(value, _INTEGERS) for value in (shifted, rounder)))
    rest = builder.fsub(kept, builder.fmul(builder.sitofp(whole, _FLOATS), each(math.log(2))))
    series = each(1 / 120)
    for term in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = builder.fadd(builder.fmul(series, rest, flags=fused), each(term), flags=fused)
    power = builder.shl(whole, _INTEGERS([23] * WIDTH))
    value = builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), power), _FLOATS)
    return builder.select(builder.fcmp_ordered(">", x, each(NEGLIGIBLE)), value, each(0.0))


def _eight(context: Any, builder: Any, *arguments: Any) -> list[Any]:
    first = _address(context, builder, *arguments)
    places = (
        builder.gep(first, [_ir.IntType(64)(at)], source_etype=_FLOATS) for at in range(WIDTH)
    )
    return [builder.load(place, align=4, typ=_FLOATS) for place in places]


def _transposed(context: Any, builder: Any, *arguments: Any) -> Any:
    rows = _eight(context, builder, *arguments)
    for orders in _ROUNDS:
        pairs = list(zip(rows[::2], rows[1::2], strict=True))
        rows = [builder.shuffle_vector(*two, _INTEGERS(order)) for order in orders for two in pairs]
    return context.make_tuple(builder, _SQUARE, rows)


def _totals(context: Any, builder: Any, *arguments: Any) -> Any:
    rows = _eight(context, builder, *arguments)
    for orders in _ROUNDS:
        rows = [
            builder.fadd(*(builder.shuffle_vector(*two, _INTEGERS(order)) for order in orders))
            for two in zip(rows[::2], rows[1::2], strict=True)
        ]
    return rows[0]


def _where_above(_: Any, builder: Any, kinds: Any, lanes: Any, limits: Any, *choices: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", lanes, limits), *choices)


def padded(count: int) -> int:
    """The length of a row that holds this many values."""
    return -(-count // WIDTH) * WIDTH


_PLACE, _KIND = (types.Array, types.Integer, types.Integer), type(_LANES)


@_lowered(_LANES, *_PLACE, to=_load)
def load(table: Singles, row: int, first: int) -> Singles:
    return table[row, first : first + WIDTH].copy()


@_lowered(types.none, *_PLACE, _KIND, to=_store)
def store(table: Singles, row: int, first: int, lanes: Singles) -> None:
    table[row, first : first + WIDTH] = lanes


@_lowered(_LANES, types.Number, to=_spread)
def spread(value: Any) -> Singles:
    return np.full(WIDTH, value, np.float32)


@_lowered(_LANES, _KIND, _KIND, to=lambda _, builder, __, a, b: _larger(builder, a, b))
def larger(one: Singles, other: Singles) -> Singles:
    return np.maximum(one, other)


@_lowered(types.float32, _KIND, to=lambda _, b, __, x: _folded(b, x, b.fadd))
def total(lanes: Singles) -> float:
    return float(lanes.sum())


@_lowered(types.float32, _KIND, to=lambda _, b, __, x: _folded(b, x, lambda *two: _larger(b, *two)))
def largest(lanes: Singles) -> float:
    return float(lanes.max())


@_lowered(_SQUARE, *_PLACE, to=_transposed)
def transposed(table: Singles, row: int, first: int) -> Singles:
    """Of the eight registers that lie from `first` on."""
    return table[row, first : first + WIDTH**2].reshape(WIDTH, WIDTH).T.copy()


@_lowered(_LANES, *_PLACE, to=_totals)
def totals(table: Singles, row: int, first: int) -> Singles:
    """Of each of the eight registers that lie from `first` on."""
    return np.asarray(transposed(table, row, first).sum(axis=0))


@_lowered(_LANES, *[_KIND] * 4, to=_where_above)
def where_above(lanes: Singles, limits: Singles, above: Singles, otherwise: Singles) -> Singles:
    return np.where(lanes > limits, above, otherwise)


@_lowered(_LANES, _KIND, to=_exp)
def exp(lanes: Singles) -> Singles:
    """Of numbers below 88, to six digits."""
    return np.where(lanes > NEGLIGIBLE, np.exp(lanes), np.float32(0))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda _, builder, __, *two: getattr(builder, name)(*two, flags=("contract",))


for _operator, _name in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _lowered(_LANES, _KIND, _KIND, to=_arithmetic(_name))(_operator)
