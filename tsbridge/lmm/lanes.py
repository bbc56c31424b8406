"""A Numba number that holds one value for each of 16 fits.

The matrices of one fit are too small to vectorise, so 16 fits go through the same instructions side by side.
Code on lanes reads like scalar code, except that `where` takes the place of `if`. LLVM maps each operation
to the widest SIMD registers that the processor has. Lanes never mix, so no fit depends on its neighbours.
"""

import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

WIDTH = 16

Lanes: TypeAlias = Any
"""One number, or one truth value, for each lane."""

_LEAN: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
routine = njit(error_model="numpy", **_LEAN)
"""For functions that only kernels call. They allocate nothing, so they count no references."""

instruction: Any = intrinsic
"""For functions written in LLVM's terms. Callers leave out the first argument."""


class _Vector(types.Type):
    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if self == NUMBERS and isinstance(other, types.Number) else None


# Numba's cache watches only the file of a kernel, not those of its routines. This type is in every kernel's
# signature, so a checksum in its name makes an upgrade compile afresh.
_SOURCES = ("lanes.py", "lane_array.py", "likelihood.py", "derivatives.py", "newton.py")
_CHECKSUM = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SOURCES))
NUMBERS, _TRUTHS = _Vector(f"lanes_{_CHECKSUM:x}"), _Vector("lane_truths")
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _DOUBLES if kind == NUMBERS else ir.VectorType(ir.IntType(1), WIDTH))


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
        # Unrolling loops of a few turns would only slow the code and its compilation.
        builder.function.attributes.add("optsize")
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, value, kind, takes) for value, kind in pairs))

    for symbol in symbols:
        type_callable(symbol)(lambda context: result_type)
        for operands in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
            lower_builtin(symbol, *operands)(lower)


_FUSE = ("contract",)
_define((operator.add, operator.iadd), NUMBERS, NUMBERS, lambda code, a, b: code.fadd(a, b, flags=_FUSE))
_define((operator.sub, operator.isub), NUMBERS, NUMBERS, lambda code, a, b: code.fsub(a, b, flags=_FUSE))
_define((operator.mul, operator.imul), NUMBERS, NUMBERS, lambda code, a, b: code.fmul(a, b, flags=_FUSE))
_define((operator.truediv,), NUMBERS, NUMBERS, lambda code, a, b: code.fdiv(a, b))
_define((operator.lt,), NUMBERS, _TRUTHS, lambda code, a, b: code.fcmp_ordered("<", a, b))
_define((operator.gt,), NUMBERS, _TRUTHS, lambda code, a, b: code.fcmp_ordered(">", a, b))
_define((operator.and_, operator.iand), _TRUTHS, _TRUTHS, lambda code, a, b: code.and_(a, b))
_define((operator.or_, operator.ior), _TRUTHS, _TRUTHS, lambda code, a, b: code.or_(a, b))


def _call_llvm(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [value])


@instruction
def sqrt(typing: Any, value: Any) -> Any:
    return NUMBERS(NUMBERS), lambda context, builder, signature, args: _call_llvm(builder, "sqrt", *args)


@instruction
def log(typing: Any, value: Any) -> Any:
    return NUMBERS(NUMBERS), lambda context, builder, signature, args: _call_llvm(builder, "log", *args)


@instruction
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    return NUMBERS(_TRUTHS, NUMBERS, NUMBERS), lambda context, builder, signature, args: builder.select(*args)


@instruction
def not_(typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.xor(args[0], args[0].type([1] * WIDTH))

    return _TRUTHS(_TRUTHS), emit


@instruction
def any_lane(typing: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.is_true(builder, builder.bitcast(args[0], ir.IntType(WIDTH)))

    return types.boolean(_TRUTHS), emit


@instruction
def spread(typing: Any, value: Any) -> Any:
    """A plain number in every lane."""
    return NUMBERS(NUMBERS), lambda context, builder, signature, args: args[0]


@instruction
def gather(typing: Any, numbers: Any, positions: Any) -> Any:
    """`numbers[positions[lane]]` in each lane, from two contiguous NumPy vectors."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, index = (context.make_array(signature.args[i])(context, builder, args[i]).data for i in (0, 1))
        lanes = _DOUBLES(ir.Undefined)
        for lane in map(ir.IntType(32), range(WIDTH)):
            position = builder.load(builder.gep(index, [lane]))
            lanes = builder.insert_element(lanes, builder.load(builder.gep(source, [position])), lane)
        return lanes

    return NUMBERS(numbers, positions), emit
