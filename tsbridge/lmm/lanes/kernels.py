"""One Numba kernel for each routine and layout of arguments. It takes their addresses and lengths in one array."""

import itertools
import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import config, types
from numba.extending import intrinsic

from tsbridge._compile import kernel

from ..vectors import CHECKSUM, RECORDER, WIDTH, Fixed, LaneArray
from .recorder import BYTE, FLOAT, INTEGER, NUMBERS, Array, Number, Recorder

IS_ON = not config.DISABLE_JIT  # type: ignore[attr-defined]
_ENTRIES = {"<f8": FLOAT, "<i8": INTEGER, "|b1": BYTE}
_KERNELS: dict[Any, Callable[[int], None]] = {}
_WANTED: dict[str, tuple[Callable[..., None], tuple[Any, ...]]] = {}


def run_compiled(routine: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    header = [0]
    layout = tuple([_describe(argument, header) for argument in arguments])
    # The working memory starts on a line of the cache, and the header follows it.
    memory = np.zeros(header[0] * WIDTH + len(header) + 8, dtype=np.int64)
    header[0] = memory.ctypes.data + 63 & -64
    memory[-len(header) :] = header
    (_KERNELS.get((routine, layout)) or _kernel(routine, layout))(memory[-len(header) :].ctypes.data)


def _describe(argument: Any, header: list[int]) -> Any:
    """What the code depends on. All else is added to `header`, whose first entry counts the working memory."""
    kind = type(argument)
    if kind is Fixed:
        return int(argument)
    if kind is int:
        header.append(argument)
        return None
    if kind is LaneArray:
        header.append(header[0])
        header[0] += math.prod(argument.shape)
        return kind, *[_describe(length, header) for length in argument.shape]
    if isinstance(argument, np.ndarray):
        header += argument.ctypes.data, *argument.shape, *argument.strides
        return np.ndarray, argument.dtype, argument.ndim
    return kind, *[(name, _describe(part, header)) for name, part in vars(argument).items()]


def _stand_in(layout: Any, header: Iterator[Number], memory: Number) -> Any:
    """The reverse of `_describe`."""
    if not isinstance(layout, tuple):
        return next(header) if layout is None else layout
    kind, *parts = layout
    if kind is np.ndarray:
        address, *sizes = itertools.islice(header, 1 + 2 * parts[1])
        return Array(address, _ENTRIES[parts[0].str], tuple(sizes[: parts[1]]), sizes[parts[1] :])
    if kind is LaneArray:
        offset, *shape = next(header), *[_stand_in(length, header, memory) for length in parts]
        strides = [math.prod(shape[axis + 1 :]) * 8 * WIDTH for axis in range(len(shape))]
        return Array(memory + offset * 8 * WIDTH, NUMBERS, tuple(shape), strides)
    made = object.__new__(kind)
    vars(made).update((name, _stand_in(part, header, memory)) for name, part in parts)
    return made


def _kernel(routine: Callable[..., None], layout: tuple[Any, ...]) -> Callable[[int], None]:
    name = f"{routine.__name__}_{zlib.crc32(repr(layout).encode()):x}"
    version = f"{name} {CHECKSUM:x}"
    _WANTED[version] = routine, layout

    def entry(header: int) -> None:
        _recorded(version, header)  # type: ignore[call-arg]

    entry.__qualname__ = name  # which names its file in the cache
    # Threads that get here together share the first one's kernel.
    return _KERNELS.setdefault((routine, layout), kernel(entry))


@intrinsic(prefer_literal=True)
def _recorded(typing_context: Any, version: Any, header: Any) -> Any:
    def record(context: Any, code: Any, signature: Any, values: Any) -> Any:
        routine, layout = _WANTED[version.literal_value]
        # Unrolling loops of a few turns would only slow the code and its compilation.
        code.function.attributes.add("optsize")
        token = RECORDER.set(Recorder(code))
        try:
            numbers = Array(Number(values[1]), INTEGER, (None,), [8])
            header = map(numbers.__getitem__, itertools.count())
            memory = next(header)
            routine(*[_stand_in(part, header, memory) for part in layout])
        finally:
            RECORDER.reset(token)
        return context.get_dummy_value()

    return types.none(version, header), record
