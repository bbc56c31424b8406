"""Where blocks run: in this thread, in threads, or in fresh processes."""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the pools are listed)
from threadpoolctl import ThreadpoolController

from tsbridge._errors import TsbridgeError

T = TypeVar("T")

_pools = functools.cache(ThreadpoolController)


def count_workers(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, or NUMBA_NUM_THREADS."""
    if n_jobs is None or n_jobs == -1:
        return numba.config.NUMBA_NUM_THREADS
    if not isinstance(n_jobs, Integral) or n_jobs < 1:
        raise TsbridgeError(f"n_jobs={n_jobs!r} must be a positive whole number, or -1 for all cores.")
    return int(n_jobs)


def run_jobs(jobs: Iterable[Callable[[], T]], n_workers: int, *, processes: bool) -> Iterator[T]:
    """Yield each job's result, in order."""
    if processes:
        from joblib import Parallel, delayed

        # loky starts fresh interpreters, which embedded R needs, and asks for no __main__ guard.
        yield from Parallel(n_workers, backend="loky", return_as="generator")(delayed(job)() for job in jobs)
        return
    with _pools().limit(limits=1, user_api="blas"):
        if n_workers == 1:
            yield from (job() for job in jobs)
        else:
            with ThreadPoolExecutor(n_workers) as pool:
                yield from pool.map(lambda job: job(), jobs)
