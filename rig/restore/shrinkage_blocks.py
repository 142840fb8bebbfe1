"""Arithmetic on 8 x 8 blocks of float32, for Numba code, a row of eight at a time.

Numba unrolls loops this short and then leaves them scalar, which is six times slower. Here a row is an LLVM
vector, which compiles to whatever the processor has. Arrays are contiguous float32, addressed by flat offset
with no bounds check.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

SIDE = 8
AREA = SIDE * SIDE

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, SIDE)
_FUSE = ("contract",)
_intrinsic: Callable[..., Callable[..., Any]] = intrinsic  # callers leave out the first argument
_njit: Callable[..., Any] = njit  # its stubs leave out `_nrt`
# For loops that allocate nothing: counting references to their arguments would take a fifth of their time.
inner_loop: Callable[[Callable[..., None]], Callable[..., None]] = _njit(cache=True, nogil=True, _nrt=False)


class _RowType(types.Type):
    def __init__(self) -> None:
        super().__init__("RowOfEight")


_ROW = _RowType()
register_model(_RowType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    if kind.dtype != types.float32 or kind.layout != "C":
        raise TypeError("Blocks live in contiguous float32 arrays.")
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _row_at(builder: Any, address: Any) -> Any:
    return builder.bitcast(address, _VECTOR.as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, SIDE)(None))


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_at(builder, _address(context, builder, array, *values)), align=4)

    return _ROW(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, offset: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row_at(builder, _address(context, builder, array, *values[:2])), align=4)

    return types.void(array, types.intp, _ROW), emit


@_intrinsic
def repeat(_: Any, value: Any) -> Any:
    return _ROW(types.float32), lambda context, builder, signature, values: _repeat(builder, values[0])


@_intrinsic
def total(_: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = _FLOAT(0)
        for lane in range(SIDE):
            result = builder.fadd(result, builder.extract_element(values[0], _INDEX(lane)), flags=("fast",))
        return result

    return types.float32(_ROW), emit


@_intrinsic
def multiply(
    _: Any,
    left: Any,
    left_at: Any,
    left_stride: Any,
    right: Any,
    right_at: Any,
    right_stride: Any,
    out: Any,
    out_at: Any,
) -> Any:
    """Write the product of two blocks, whose rows are a stride apart, to `out`, which may be either."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def walk(kind: Any, array: Any, start: Any, stride: Any) -> list[Any]:
            first = _address(context, builder, kind, array, start)
            return [builder.gep(first, [builder.mul(stride, stride.type(row))]) for row in range(SIDE)]

        rows = [builder.load(_row_at(builder, at), align=4) for at in walk(right, *values[3:6])]
        products = []
        for at in walk(left, *values[:3]):
            terms = [
                builder.fmul(_repeat(builder, builder.load(builder.gep(at, [_INDEX(k)]))), row, flags=_FUSE)
                for k, row in enumerate(rows)
            ]
            for term in terms[1:]:
                terms[0] = builder.fadd(terms[0], term, flags=_FUSE)
            products.append(terms[0])
        for product, at in zip(products, walk(out, values[6], values[7], values[7].type(SIDE)), strict=True):
            builder.store(product, _row_at(builder, at), align=4)

    index = types.intp
    return types.void(left, index, index, right, index, index, out, index), emit


@_intrinsic
def weighted_sum(
    _: Any, weights: Any, weights_at: Any, count: Any, blocks: Any, blocks_at: Any, out: Any, out_at: Any
) -> Any:
    """Write the sum of `count` successive blocks, each times the next of the weights, to `out`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        factors = _address(context, builder, weights, *values[:2])
        source = _row_at(builder, _address(context, builder, blocks, *values[3:5]))
        target = _row_at(builder, _address(context, builder, out, *values[5:]))
        sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(SIDE)]
        with cgutils.for_range(builder, values[2]) as loop:
            factor = _repeat(builder, builder.load(builder.gep(factors, [loop.index])))
            block = builder.gep(source, [builder.mul(loop.index, loop.index.type(SIDE))])
            for row, so_far in enumerate(sums):
                term = builder.fmul(
                    factor, builder.load(builder.gep(block, [_INDEX(row)]), align=4), flags=_FUSE
                )
                builder.store(builder.fadd(builder.load(so_far), term, flags=_FUSE), so_far)
        for row, so_far in enumerate(sums):
            builder.store(builder.load(so_far), builder.gep(target, [_INDEX(row)]), align=4)

    index = types.intp
    return types.void(weights, index, index, blocks, index, out, index), emit


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, flags=_FUSE)

        return _ROW(_ROW, _ROW), emit

    @overload(symbol, strict=False)
    def for_rows(first: Any, second: Any) -> Any:
        return (lambda first, second: apply(first, second)) if first == second == _ROW else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
