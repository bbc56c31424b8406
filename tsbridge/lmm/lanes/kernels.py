"""One Numba kernel for each routine and layout of arguments. It takes their addresses and lengths in one array."""

import functools
import itertools
import math
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numba import config, types
from numba.extending import intrinsic

from tsbridge._compile import kernel

from ..vectors import RECORDER, WIDTH, Fixed, LaneArray
from .recorder import BYTE, FLOAT, INTEGER, NUMBERS, Array, Number, Recorder

IS_ON = not config.DISABLE_JIT  # type: ignore[attr-defined]
# Numba's cache watches only this file, so a checksum of the routines makes an upgrade compile afresh.
_CHECKSUM = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))))
_ENTRIES = {"<f8": FLOAT, "<i8": INTEGER, "|b1": BYTE}
_WANTED: dict[str, tuple[Callable[..., None], tuple[Any, ...]]] = {}


def run_compiled(routine: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    header: list[int] = []
    memory: list[np.ndarray] = []
    layout = tuple(_describe(argument, header, memory) for argument in arguments)
    numbers = np.array(header, dtype=np.int64)
    _kernel(routine, layout)(numbers.ctypes.data)


def _describe(argument: Any, header: list[int], memory: list[np.ndarray]) -> Any:
    """What the code depends on. All else is added to `header`, and working memory to `memory`."""
    if isinstance(argument, Fixed):
        return int(argument)
    if isinstance(argument, int):
        header.append(argument)
        return None
    if isinstance(argument, np.ndarray):
        header += argument.ctypes.data, *argument.shape, *argument.strides
        return np.ndarray, argument.dtype.str, argument.ndim
    if isinstance(argument, LaneArray):
        memory.append(np.zeros((math.prod(argument.shape) + 1) * WIDTH))
        header.append(memory[-1].ctypes.data + 63 & -64)  # aligned with the cache's lines
        return LaneArray, *[_describe(length, header, memory) for length in argument.shape]
    return type(argument), *[(name, _describe(part, header, memory)) for name, part in vars(argument).items()]


def _stand_in(layout: Any, header: Iterator[Number]) -> Any:
    """The reverse of `_describe`."""
    if not isinstance(layout, tuple):
        return next(header) if layout is None else layout
    kind, *parts = layout
    if kind is np.ndarray:
        address, *sizes = itertools.islice(header, 1 + 2 * parts[1])
        return Array(address, _ENTRIES[parts[0]], tuple(sizes[: parts[1]]), sizes[parts[1] :])
    if kind is LaneArray:
        address, shape = next(header), tuple(_stand_in(length, header) for length in parts)
        return Array(
            address, NUMBERS, shape, [math.prod(shape[axis + 1 :]) * 8 * WIDTH for axis in range(len(shape))]
        )
    made = object.__new__(kind)
    vars(made).update((name, _stand_in(part, header)) for name, part in parts)
    return made


@functools.cache
def _kernel(routine: Callable[..., None], layout: tuple[Any, ...]) -> Callable[[int], None]:
    name = f"{routine.__name__}_{zlib.crc32(repr(layout).encode()):x}"
    version = f"{name} {_CHECKSUM:x}"
    _WANTED[version] = routine, layout

    def entry(header: int) -> None:
        _recorded(version, header)  # type: ignore[call-arg]

    entry.__qualname__ = name  # which names its file in the cache
    return kernel(entry)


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
            routine(*[_stand_in(part, header) for part in layout])
        finally:
            RECORDER.reset(token)
        return context.get_dummy_value()

    return types.none(version, header), record
