"""The one set of Numba options."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk.

    Kernels are serial and release the GIL. Threads come from the block pipeline, so Numba's and BLAS's
    pools never compete. Sums may be reordered so that they vectorise; NaN keeps its meaning.
    """
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))
    except RuntimeError:  # in a read-only container with no home there is nowhere to cache, and each run compiles
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """For what only kernels of the same file call. It compiles in less time, since Python needs no way in."""
    options = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))
