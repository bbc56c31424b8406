"""Scalar-looking code that runs many fits side by side, one in each lane.

The matrices of one fit are too small to vectorise, so a number here is a vector with an entry for each fit. Lanes
never mix, so no fit depends on its neighbours. As it stands, such a routine runs on NumPy. The folder `lanes`
compiles it for the processor's vector registers, by running it once and recording what it does. So a routine

- loops over `span`, and branches by `where` or `when`: Python's own `range` and `if` see only what is `Fixed`;
- keeps in `variables` or a `LaneArray` whatever must outlast one turn of a loop.
"""

import functools
import zlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Lanes: TypeAlias = Any
"""A number or truth value for each lane. A plain one counts for all."""
WIDTH = 16
"""Lanes in compiled code."""
CHECKSUM = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py")))))
"""Of the routines as imported. Numba's cache watches one file, and this makes an upgrade compile afresh."""
RECORDER: ContextVar[Any] = ContextVar("recorder", default=None)


class Fixed(int):
    """A length for which code is compiled apart, so that short loops over it vanish."""


class LaneArray:
    """Working memory, zeros at first."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self._cells: dict[Any, Lanes] = {}

    def __getitem__(self, index: Any) -> Lanes:
        return np.copy(self._cells.get(index, 0.0))[()]

    def __setitem__(self, index: Any, value: Lanes) -> None:
        self._cells[index] = value


class _Variables(LaneArray):
    def __init__(self, initial: dict[str, Lanes]) -> None:
        vars(self)["_cells"] = initial

    __getattr__, __setattr__ = LaneArray.__getitem__, LaneArray.__setitem__


@functools.cache
def can_compile() -> bool:
    """If not, our own backend runs on NumPy too."""
    try:
        from .lanes.kernels import IS_ON
    except ImportError:
        return False
    return IS_ON


def run(routine: Callable[..., None], *arguments: Any, compiled: bool = True) -> None:
    """Arguments are arrays, integers, `LaneArray`s, and objects that hold such. Results go into arrays."""
    if compiled:
        from .lanes.kernels import run_compiled

        run_compiled(routine, arguments)
    else:
        with np.errstate(all="ignore"):
            routine(*arguments)


def variables(**initial: Lanes) -> Any:
    return recorder.variables(initial) if (recorder := RECORDER.get()) else _Variables(initial)


def span(*bounds: Any, while_any: Callable[[], Lanes] | None = None) -> Iterator[Any]:
    """`range`, without a step. It ends early once `while_any()` is true in no lane."""
    start, stop = (0, *bounds)[-2:]
    if recorder := RECORDER.get():
        yield from recorder.span(start, stop, while_any)
        return
    for index in range(start, stop):
        if while_any and not np.any(while_any()):
            return
        yield index


def when(condition: Lanes) -> Iterator[Any]:
    """One turn if the condition holds in any lane, and otherwise none."""
    return span(1, while_any=lambda: condition)


def where(condition: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    if isinstance(condition, bool | np.bool_):
        return chosen if condition else otherwise
    return (RECORDER.get() or np).where(condition, chosen, otherwise)


def sqrt(value: Lanes) -> Lanes:
    return (RECORDER.get() or np).sqrt(value)


def log(value: Lanes) -> Lanes:
    return (RECORDER.get() or np).log(value)


def frexp(value: Lanes) -> tuple[Lanes, Lanes]:
    """A positive number as m x 2^e, with m near 1."""
    return (RECORDER.get() or np).frexp(value)
