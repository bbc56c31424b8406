"""A Numba number that holds one value for each of 16 fits.

The matrices of one fit are too small to vectorise, so 16 fits go through the same instructions side by side.
Code on lanes reads like scalar code, except that `where` takes the place of `if`. LLVM maps each operation
to the widest SIMD registers that the processor has. Lanes never mix, so no fit depends on its neighbours.
"""

import math
import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_jitable,
    register_model,
    type_callable,
    typeof_impl,
)

from tsbridge._types import Floats

WIDTH = 16

Lanes: TypeAlias = Any
"""One number, or one truth value, for each lane."""

routine = register_jitable(_nrt=False, no_cfunc_wrapper=True, error_model="numpy")
"""For functions that only kernels call. They allocate nothing, so they count no references."""


class LaneArray(np.ndarray):
    """An array whose elements a kernel sees as lanes."""

    __numba_array_subtype_dispatch__ = True

    @classmethod
    def zeros(cls, *shape: int) -> Any:
        size = 8 * WIDTH
        memory = np.zeros((math.prod(shape) + 1) * size, dtype=np.uint8)
        return cls(shape, f"V{size}", memory, offset=-memory.ctypes.data % size)

    def floats(self) -> Floats:
        """The same memory, with the lanes as a last axis."""
        return np.asarray(self).reshape(-1).view(np.float64).reshape(*self.shape, WIDTH)

    def by_fit(self, n_fits: int) -> Floats:
        """From batches on the first axis to fits on the first axis."""
        return np.moveaxis(self.floats(), -1, 1).reshape(len(self) * WIDTH, *self.shape[1:])[:n_fits]


def count_batches(n_fits: int) -> int:
    return -(-n_fits // WIDTH)


class _Vector(types.Type):
    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if self == _NUMBERS and isinstance(other, types.Number) else None


# Numba's cache watches only the file of a kernel, not those of its routines. This type is in every kernel's
# signature, so a checksum in its name makes an upgrade compile afresh.
_SOURCES = ("lanes.py", "likelihood.py", "derivatives.py", "newton.py")
_CHECKSUM = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SOURCES))
_NUMBERS, _TRUTHS = _Vector(f"lanes_{_CHECKSUM:x}"), _Vector("lane_truths")
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _DOUBLES if kind == _NUMBERS else ir.VectorType(ir.IntType(1), WIDTH))


@typeof_impl.register(LaneArray)
def _type_of_array(array: LaneArray, context: Any) -> types.Array:
    return types.Array(_NUMBERS, array.ndim, "C")


@lower_cast(types.Number, _Vector)
def _broadcast(context: Any, builder: Any, source: types.Type, target: types.Type, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(symbols: tuple[Any, ...], takes: _Vector, gives: _Vector, emit: Callable[..., Any]) -> None:
    """Give binary operators their meaning on lanes. A plain number counts for every lane."""

    def result_type(left: types.Type, right: types.Type) -> _Vector | None:
        return gives if takes in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, value, kind, takes) for value, kind in pairs))

    for symbol in symbols:
        type_callable(symbol)(lambda context: result_type)
        for operands in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
            lower_builtin(symbol, *operands)(lower)


_FUSE = ("contract",)
_define((operator.add, operator.iadd), _NUMBERS, _NUMBERS, lambda code, a, b: code.fadd(a, b, flags=_FUSE))
_define((operator.sub, operator.isub), _NUMBERS, _NUMBERS, lambda code, a, b: code.fsub(a, b, flags=_FUSE))
_define((operator.mul, operator.imul), _NUMBERS, _NUMBERS, lambda code, a, b: code.fmul(a, b, flags=_FUSE))
_define((operator.truediv,), _NUMBERS, _NUMBERS, lambda code, a, b: code.fdiv(a, b))
_define((operator.lt,), _NUMBERS, _TRUTHS, lambda code, a, b: code.fcmp_ordered("<", a, b))
_define((operator.gt,), _NUMBERS, _TRUTHS, lambda code, a, b: code.fcmp_ordered(">", a, b))
_define((operator.and_, operator.iand), _TRUTHS, _TRUTHS, lambda code, a, b: code.and_(a, b))
_define((operator.or_, operator.ior), _TRUTHS, _TRUTHS, lambda code, a, b: code.or_(a, b))


def _call_llvm(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [value])


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    return _NUMBERS(_NUMBERS), lambda context, builder, signature, args: _call_llvm(builder, "sqrt", *args)


@intrinsic
def log(typing: Any, value: Any) -> Any:
    return _NUMBERS(_NUMBERS), lambda context, builder, signature, args: _call_llvm(builder, "log", *args)


@intrinsic
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    return _NUMBERS(_TRUTHS, _NUMBERS, _NUMBERS), lambda context, builder, signature, args: builder.select(*args)


@intrinsic
def not_(typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.xor(args[0], args[0].type([1] * WIDTH))

    return _TRUTHS(_TRUTHS), emit


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.is_true(builder, builder.bitcast(args[0], ir.IntType(WIDTH)))

    return types.boolean(_TRUTHS), emit


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """A plain number in every lane."""
    return _NUMBERS(_NUMBERS), lambda context, builder, signature, args: args[0]
