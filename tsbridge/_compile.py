"""The one set of Numba options."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk.

    Kernels are serial and release the GIL. Threads come from the block pipeline, so Numba's and BLAS's
    pools never compete. Sums may be reordered so that they vectorise; NaN keeps its meaning.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(function)
    # In a read-only container with no home there is nowhere to cache, and each run compiles.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)
