"""Arrays of lanes: the working memory of the kernels.

A kernel sees one as an address and a shape, with no bounds, negative indices or reference counts. Lengths
marked `Fixed` are part of the type, so that loops over them are compiled away.
"""

import functools
import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable, unbox

from tsbridge._types import Floats

from .lanes import NUMBERS, WIDTH, instruction


class Fixed(int):
    """A length for which kernels are compiled apart."""


class LaneArray:
    """Zeros at first. In a kernel, an index for each axis picks lanes, and fewer give a view."""

    def __init__(self, *shape: int) -> None:
        size = math.prod(shape) * WIDTH
        memory = np.zeros(size + WIDTH)
        start = -memory.ctypes.data // 8 % WIDTH
        self.floats = memory[start : start + size].reshape(*shape, WIDTH)
        self.header = (memory.ctypes.data + 8 * start, *shape)
        self._numba_type_ = _array_type(tuple(int(n) if isinstance(n, Fixed) else None for n in shape))

    @classmethod
    def for_fits(cls, n_fits: int, *shape: int) -> "LaneArray":
        """With batches on the first axis."""
        return cls(-(-n_fits // WIDTH), *shape)

    def by_fit(self, n_fits: int) -> Floats:
        """From batches on the first axis to fits on the first axis."""
        n_batches, *shape, _ = self.floats.shape
        return np.moveaxis(self.floats, -1, 1).reshape(n_batches * WIDTH, *shape)[:n_fits]


class _ArrayType(types.Type):
    def __init__(self, lengths: tuple[int | None, ...]) -> None:
        self.lengths = lengths
        super().__init__(f"array of {NUMBERS}{lengths}")

    def picked(self, index: types.Type) -> types.Type:
        left = len(self.lengths) - (len(index) if isinstance(index, types.BaseTuple) else 1)
        return _array_type(self.lengths[-left:]) if left else NUMBERS


_array_type = functools.cache(_ArrayType)
_INTEGER = ir.IntType(64)


@register_model(_ArrayType)
class _ArrayModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _ArrayType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_INTEGER, len(kind.lengths) + 1))


@unbox(_ArrayType)
def _unbox(kind: _ArrayType, array: Any, boxer: Any) -> Any:
    header = boxer.pyapi.object_getattr_string(array, "header")
    native = boxer.unbox(types.UniTuple(types.int64, len(kind.lengths) + 1), header)
    boxer.pyapi.decref(header)
    return native


def _lengths(builder: Any, kind: _ArrayType, array: Any) -> list[Any]:
    return [builder.extract_value(array, i + 1) if n is None else _INTEGER(n) for i, n in enumerate(kind.lengths)]


def _locate(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, list[Any]]:
    """A pointer to what an index picks, and the lengths of the axes that are left."""
    kind, index = signature.args[:2]
    indices = cgutils.unpack_tuple(builder, args[1]) if isinstance(index, types.BaseTuple) else [args[1]]
    lengths = _lengths(builder, kind, args[0])
    offset = _INTEGER(0)
    for axis, length in enumerate(lengths):
        offset = builder.mul(offset, length)
        offset = builder.add(offset, indices[axis]) if axis < len(indices) else offset
    start = builder.inttoptr(builder.extract_value(args[0], 0), context.get_value_type(NUMBERS).as_pointer())
    return builder.gep(start, [offset]), lengths[len(indices) :]


@type_callable(operator.getitem)
def _type_get(context: Any) -> Any:
    return lambda array, index: array.picked(index) if isinstance(array, _ArrayType) else None


@type_callable(operator.setitem)
def _type_set(context: Any) -> Any:
    return lambda array, index, value: types.none if isinstance(array, _ArrayType) else None


@type_callable(len)
def _type_len(context: Any) -> Any:
    return lambda array: types.int64 if isinstance(array, _ArrayType) else None


@lower_builtin(operator.getitem, _ArrayType, types.Any)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer, left = _locate(context, builder, signature, args)
    if left:
        return cgutils.pack_array(builder, [builder.ptrtoint(pointer, _INTEGER), *left])
    return builder.load(pointer)


@lower_builtin(operator.setitem, _ArrayType, types.Any, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = context.cast(builder, args[2], signature.args[2], NUMBERS)
    builder.store(value, _locate(context, builder, signature, args)[0])
    return context.get_dummy_value()


@lower_builtin(len, _ArrayType)
def _len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _lengths(builder, signature.args[0], args[0])[0]


@instruction
def shape(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, _lengths(builder, array, args[0]))

    return types.UniTuple(types.int64, len(array.lengths))(array), emit
