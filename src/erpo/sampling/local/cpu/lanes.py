"""32 float32 numbers as one value in numba, which LLVM maps to the processor's vector registers.

Left to itself, the compiler neither keeps sums in registers nor vectorises `exp`. Arrays hold
float32, or bfloat16 as uint16, and nothing checks an index.
"""

# mypy: allow-untyped-calls

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model
from numba.np import numpy_support

from erpo.sampling.local.cpu import LANES
from erpo.sampling.local.cpu.launching import INT, call, intrinsic

FLOATS = ir.VectorType(ir.FloatType(), LANES)
WORDS = ir.VectorType(INT, LANES)
HALF_WORDS = ir.VectorType(ir.IntType(16), LANES)
# Below the first, `exp` gives zero, which spares later products the slow subnormal numbers.
EXPONENTS = (-64.0, 88.0)
# Adding it rounds a float32 to an integer, which its low bits then hold.
ROUNDER = 1.5 * 2**23
LN2_HIGH = 355 / 512


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


_lanes = _LanesType()


def _address(context: Any, builder: Any, signature: Any, arguments: Any, of: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kinds, strict=True)
    index = [context.cast(builder, value, given, types.intp) for value, given in parts]
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, of.as_pointer())


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """A plain number goes into every lane."""
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if kind != _lanes:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(FLOATS(0), number, INT(0))
            value = builder.shuffle_vector(first, first, WORDS(0))
        vectors.append(value)
    return vectors


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature, arguments, FLOATS), align=4)
        halves = builder.load(_address(context, builder, signature, arguments, HALF_WORDS), align=2)
        return builder.bitcast(builder.shl(builder.zext(halves, WORDS), WORDS(16)), FLOATS)

    return _lanes(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = arguments[2]
        if array.dtype != types.float32:  # To the nearest, and ties to even.
            bits = builder.bitcast(value, WORDS)
            odd = builder.and_(builder.lshr(bits, WORDS(16)), WORDS(1))
            rounded = builder.add(bits, builder.add(odd, WORDS(0x7FFF)))
            value = builder.trunc(builder.lshr(rounded, WORDS(16)), HALF_WORDS)
        builder.store(value, _address(context, builder, signature, arguments, value.type), align=2)

    return types.none(array, index, _lanes), emit


@intrinsic
def fetch(_: Any, array: Any, index: Any) -> Any:
    """Asks for a place to be brought into the second-level cache. It may lie past the array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, signature, arguments, ir.IntType(8))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), place, INT(0), INT(2), INT(1))

    return types.none(array, index), emit


@intrinsic
def add_pairs(_: Any, array: Any, index: Any, pairs: Any, sums: Any) -> Any:
    """To each sum, the dot product of its lane's pair of bfloat16 with the pair at `index`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair = builder.load(_address(context, builder, signature, arguments, INT))
        first = builder.insert_element(WORDS(0), pair, INT(0))
        vectors = (
            arguments[3],
            builder.bitcast(arguments[2], WORDS),
            builder.shuffle_vector(first, first, WORDS(0)),
        )
        halves = []
        for half in (range(16), range(16, 32)):
            chosen = ir.VectorType(INT, 16)(list(half))
            parts = [builder.shuffle_vector(vector, vector, chosen) for vector in vectors]
            halves.append(call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", parts[0].type, *parts))
        return builder.shuffle_vector(*halves, WORDS(list(range(LANES))))

    return _lanes(array, index, _lanes, _lanes), emit


@intrinsic
def pointer(_: Any, address: Any, like: Any) -> Any:
    """To numbers of the same type as the array `like` holds, for `carray`."""
    kind = types.CPointer(like.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(address, like), emit


def _unary(build: Callable[[Any, Any], Any], result: Any = _lanes) -> Any:
    def typed(_: Any, x: Any) -> Any:
        return result(x), lambda c, builder, s, xs: build(
            builder, *_vectors(c, builder, s.args, xs)
        )

    return intrinsic(typed)


def _binary(build: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, x: Any, y: Any) -> Any:
        return _lanes(x, y), lambda c, b, s, xs: build(b, *_vectors(c, b, s.args, xs))

    return intrinsic(typed)


def _arithmetic(instruction: str, *operators: Any) -> Callable[[Any, Any, Any], Any]:
    def build(builder: Any, x: Any, y: Any) -> Any:
        return getattr(builder, instruction)(x, y, flags=["contract"])

    apply = _binary(build)

    def for_lanes(x: Any, y: Any) -> Any:
        def implementation(x: Any, y: Any) -> Any:
            return apply(x, y)

        return implementation if _lanes in (x, y) else None

    for symbol in operators:
        overload(symbol)(for_lanes)
    return build


_add = _arithmetic("fadd", operator.add, operator.iadd)
_subtract = _arithmetic("fsub", operator.sub)
_multiply = _arithmetic("fmul", operator.mul)
_arithmetic("fdiv", operator.truediv)


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _folded(combine: Callable[[Any, Any, Any], Any]) -> Any:
    def build(builder: Any, x: Any) -> Any:
        for distance in (16, 8, 4, 2, 1):
            partners = WORDS([lane ^ distance for lane in range(LANES)])
            x = combine(builder, x, builder.shuffle_vector(x, x, partners))
        return builder.extract_element(x, INT(0))

    return _unary(build, types.float32)


def _exp(builder: Any, x: Any) -> Any:
    """2**n * exp(r), with r small enough for eight terms of the series. NaN stays NaN."""
    lowest, highest = map(FLOATS, EXPONENTS)
    x = builder.select(builder.fcmp_ordered(">", x, highest), highest, x)
    shifted = _add(builder, _multiply(builder, x, FLOATS(1 / math.log(2))), FLOATS(ROUNDER))
    n, r = builder.fsub(shifted, FLOATS(ROUNDER)), x
    for part in (LN2_HIGH, math.log(2) - LN2_HIGH):
        r = _subtract(builder, r, _multiply(builder, n, FLOATS(part)))
    series = FLOATS(1 / math.factorial(7))
    for power in reversed(range(7)):
        series = _add(builder, _multiply(builder, series, r), FLOATS(1 / math.factorial(power)))
    exponent = builder.shl(builder.add(builder.bitcast(shifted, WORDS), WORDS(127)), WORDS(23))
    result = builder.fmul(series, builder.bitcast(exponent, FLOATS))
    return builder.select(builder.fcmp_ordered("<", x, lowest), FLOATS(0), result)


def _paired(builder: Any, low: Any, high: Any) -> Any:
    """Two numbers that bfloat16 holds exactly, in the bits of one float32."""
    low, high = (builder.bitcast(x, WORDS) for x in (low, high))
    return builder.bitcast(builder.or_(builder.lshr(low, WORDS(16)), high), FLOATS)


carray: Any = numpy_support.carray
paired = _binary(_paired)
spread = _unary(lambda _, x: x)
exp = _unary(_exp)
maximum = _binary(_larger)
total = _folded(_add)
largest = _folded(_larger)
