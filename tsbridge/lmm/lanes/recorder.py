"""Stand-ins for numbers and arrays, which write down what a routine does to them as LLVM instructions."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir

from ..vectors import RECORDER, WIDTH

TRUTH, BYTE, INTEGER, FLOAT = ir.IntType(1), ir.IntType(8), ir.IntType(64), ir.DoubleType()
NUMBERS = ir.VectorType(FLOAT, WIDTH)
_KINDS = [TRUTH, INTEGER, FLOAT]
"""Mixed operands take the later kind."""
_LANES = [ir.IntType(32)(lane) for lane in range(WIDTH)]
_UNROLLED = 3


def _code() -> ir.IRBuilder:
    return RECORDER.get().code


def _kind(value: ir.Value) -> ir.Type:
    return getattr(value.type, "element", value.type)


def _operand(number: Any) -> ir.Value:
    if isinstance(number, Number):
        return number.value
    return (
        TRUTH(number)
        if isinstance(number, bool)
        else INTEGER(int(number))
        if isinstance(number, int)
        else FLOAT(number)
    )


def _convert(number: Any, kind: ir.Type, wide: bool) -> ir.Value:
    value, code = _operand(number), _code()
    is_wide = isinstance(value.type, ir.VectorType)
    if _kind(value) != kind:
        value = code.sitofp(value, NUMBERS if is_wide else FLOAT)
    if wide and not is_wide:
        first = code.insert_element(ir.VectorType(kind, WIDTH)(ir.Undefined), value, _LANES[0])
        value = code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
    return value


def _alike(*numbers: Any, wide: bool = False) -> list[ir.Value]:
    values = [_operand(number) for number in numbers]
    kind = max(map(_kind, values), key=_KINDS.index)
    wide = wide or any(isinstance(value.type, ir.VectorType) for value in values)
    return [_convert(number, kind, wide) for number in numbers]


def _arithmetic(name: str) -> tuple[Any, Any]:
    """An operator and its reflection. A product and a sum may fuse."""

    def apply(left: Any, right: Any) -> "Number":
        a, b = _alike(left, right)
        if _kind(a) == FLOAT:
            return Number(getattr(_code(), "f" + name)(a, b, flags=["contract"]))
        return Number(getattr(_code(), name)(a, b))

    return apply, lambda right, left: apply(left, right)


def _comparison(symbol: str) -> Any:
    def apply(left: Any, right: Any) -> "Number":
        a, b = _alike(left, right)
        return Number((_code().fcmp_ordered if _kind(a) == FLOAT else _code().icmp_signed)(symbol, a, b))

    return apply


class Number:
    """An integer, a float or a truth value: one for all lanes, or one for each."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    __add__, __radd__ = _arithmetic("add")
    __sub__, __rsub__ = _arithmetic("sub")
    __mul__, __rmul__ = _arithmetic("mul")
    __truediv__, __rtruediv__ = _arithmetic("div")
    __floordiv__, __rfloordiv__ = _arithmetic("sdiv")
    __and__, __rand__ = _arithmetic("and_")
    __or__, __ror__ = _arithmetic("or_")
    __lt__, __le__, __eq__, __ge__, __gt__ = map(_comparison, ("<", "<=", "==", ">=", ">"))

    def __neg__(self) -> "Number":
        return -1 * self

    def __abs__(self) -> "Number":
        return RECORDER.get().where(self < 0.0, -self, self)

    def __invert__(self) -> "Number":
        return Number(_code().xor(*_alike(self, True)))

    def __bool__(self) -> bool:
        raise TypeError("A routine branches on its data by `where` or `when`.")


class Array:
    """Memory with no bounds or negative indices. An index with lanes picks an entry for each.

    Without its last index, an array gives that axis as lanes.
    """

    def __init__(self, address: Number, entry: ir.Type, shape: tuple[Any, ...], strides: list[Any]) -> None:
        self.start = _code().inttoptr(address.value, BYTE.as_pointer())
        self.entry, self.shape, self.strides = entry, shape, strides

    def _pointers(self, index: Any) -> list[ir.Value]:
        code, offset, picked = _code(), 0, [0]
        indices = index if isinstance(index, tuple) else (index,)
        for own, stride in zip(indices, self.strides, strict=False):
            if isinstance(_operand(own).type, ir.VectorType):
                picked = [Number(code.extract_element(own.value, lane)) * stride for lane in _LANES]
            else:
                offset += own * stride
        if len(indices) < len(self.shape):
            picked = [lane * self.strides[-1] for lane in range(WIDTH)]
        start = code.gep(self.start, [_operand(offset)])
        return [code.bitcast(code.gep(start, [_operand(own)]), self.entry.as_pointer()) for own in picked]

    def __getitem__(self, index: Any) -> Number:
        entries = [_code().load(pointer, align=8) for pointer in self._pointers(index)]
        if len(entries) == 1:
            return Number(entries[0])
        lanes = ir.VectorType(self.entry, WIDTH)(ir.Undefined)
        for entry, lane in zip(entries, _LANES, strict=True):
            lanes = _code().insert_element(lanes, entry, lane)
        return Number(lanes)

    def __setitem__(self, index: Any, number: Any) -> None:
        code, pointers = _code(), self._pointers(index)
        if self.entry == NUMBERS:
            code.store(_convert(number, FLOAT, True), pointers[0], align=8)
            return
        is_truth = self.entry == BYTE
        lanes = _convert(number, TRUTH if is_truth else FLOAT, True)
        lanes = code.zext(lanes, ir.VectorType(BYTE, WIDTH)) if is_truth else lanes
        for pointer, lane in zip(pointers, _LANES, strict=True):
            code.store(code.extract_element(lanes, lane), pointer)


class _Variables:
    """An integer stays one for all lanes. Anything else has a value in each."""

    def __getattr__(self, name: str) -> Number:
        return Number(_code().load(vars(self)[f"&{name}"]))

    def __setattr__(self, name: str, number: Any) -> None:
        kind = _kind(_operand(number))
        value = _convert(number, kind, kind != INTEGER)
        if f"&{name}" not in vars(self):
            with _code().goto_entry_block():
                vars(self)[f"&{name}"] = _code().alloca(value.type)
        _code().store(value, vars(self)[f"&{name}"])


class Recorder:
    """The functions of `lmm.vectors`."""

    def __init__(self, code: ir.IRBuilder) -> None:
        self.code = code

    def variables(self, initial: dict[str, Any]) -> Any:
        made = _Variables()
        for name, number in initial.items():
            setattr(made, name, number)
        return made

    def span(self, start: Any, stop: Any, while_any: Callable[[], Any] | None) -> Iterator[Any]:
        if isinstance(start, int) and isinstance(stop, int) and stop - start <= _UNROLLED and not while_any:
            yield from range(start, stop)
            return
        code, loop = self.code, self.variables({"index": start})
        head, body, end = (code.append_basic_block() for _ in range(3))
        code.branch(head)
        code.position_at_end(head)
        index = loop.index
        goes_on = index < stop
        if while_any:
            truths = code.bitcast(_convert(while_any(), TRUTH, True), ir.IntType(WIDTH))
            goes_on &= Number(code.icmp_unsigned("!=", truths, truths.type(0)))
        code.cbranch(goes_on.value, body, end)
        code.position_at_end(body)
        yield index
        loop.index = index + 1
        code.branch(head)
        code.position_at_end(end)

    def where(self, condition: Number, chosen: Any, otherwise: Any) -> Number:
        wide = isinstance(condition.value.type, ir.VectorType)
        return Number(self.code.select(condition.value, *_alike(chosen, otherwise, wide=wide)))

    def sqrt(self, number: Any) -> Number:
        name, kind = f"llvm.sqrt.v{WIDTH}f64", ir.FunctionType(NUMBERS, [NUMBERS])
        root = self.code.module.globals.get(name) or ir.Function(self.code.module, kind, name)
        return Number(self.code.call(root, [_convert(number, FLOAT, True)]))

    def frexp(self, number: Any) -> tuple[Number, Number]:
        """From the bits, with m between the roots of 1/2 and 2."""
        code, x = self.code, _convert(number, FLOAT, True)
        one, root_of_half, two_to_52 = 0x3FF << 52, 0x3FE6A09E667F3BCD, 0x433 << 52
        bits = Number(code.bitcast(x, ir.VectorType(INTEGER, WIDTH))) + (one - root_of_half)
        parts = (bits & (2**52 - 1)) + root_of_half, Number(code.lshr(*_alike(bits, 52))) | two_to_52
        m, e = (Number(code.bitcast(part.value, NUMBERS)) for part in parts)
        return m + 0.0 * Number(x), e - (2.0**52 + 1023)  # NaN stays NaN

    def log(self, number: Any) -> Number:
        """By the series of 2 artanh((m - 1) / (m + 1)). LLVM's own would call the C library for each lane."""
        m, e = self.frexp(self.where(Number(_convert(number, FLOAT, True)) > 0.0, number, math.nan))
        s = (m - 1.0) / (m + 1.0)
        series, square = 0.0, s * s
        for odd in range(19, 0, -2):
            series = series * square + 2 / odd
        return e * math.log(2) + s * series
