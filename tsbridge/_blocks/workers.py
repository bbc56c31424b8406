"""Where jobs run: in this thread, in threads, in fresh processes, or on the workers of a Dask client."""

import functools
import sys
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the pools are listed)
from threadpoolctl import ThreadpoolController

from tsbridge._errors import TsbridgeError

from .source import is_dask, is_on_cluster

T = TypeVar("T")
Job: TypeAlias = tuple[Callable[..., T], tuple[Any, ...]]

_pools = functools.cache(ThreadpoolController)
_inside_job = ContextVar("inside_job", default=False)


def count_workers(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use, or NUMBA_NUM_THREADS."""
    if n_jobs is None or n_jobs == -1:
        return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    if not isinstance(n_jobs, Integral) or n_jobs < 1:
        raise TsbridgeError(f"n_jobs={n_jobs!r} must be a positive whole number, or -1 for all cores.")
    return int(n_jobs)


def current_client() -> Any:
    """The `dask.distributed` client that the user has open, if any. A job never hands work on."""
    distributed = sys.modules.get("distributed")
    if distributed is None or _inside_job.get():
        return None
    try:
        return distributed.Client.current()
    except ValueError:
        return None


def run_in_threads(jobs: Iterable[Job[T]], n_workers: int) -> Generator[T, None, None]:
    """Each job's result, in order."""
    if _inside_job.get():
        yield from map(_run, jobs)
        return
    with _pools().limit(limits=1, user_api="blas"):
        if n_workers == 1:
            yield from map(_run, jobs)
            return
        with ThreadPoolExecutor(n_workers) as pool:
            yield from _in_order((pool.submit(_run, job) for job in jobs), 4 * n_workers)


def run_in_processes(jobs: Iterable[Job[T]], n_workers: int) -> Generator[T, None, None]:
    from joblib import Parallel, delayed

    # loky starts fresh interpreters, which embedded R needs, and asks for no __main__ guard.
    yield from Parallel(n_workers, backend="loky", return_as="generator", max_nbytes=None)(
        delayed(_run)(job) for job in jobs
    )


def run_on_cluster(jobs: Iterable[Job[T]], client: Any) -> Generator[T, None, None]:
    """A job carries its data, or the graph that reads it, so Dask can run it again if a worker dies."""
    import dask

    def submit(job: Job[T]) -> Any:
        function, arguments = job
        key = f"tsbridge-{uuid.uuid4().hex}"
        if any(map(is_on_cluster, arguments)):
            parts = [part if is_dask(part) else dask.delayed(part, traverse=False) for part in arguments]
            return client.compute(dask.delayed(_call)(function, *parts, dask_key_name=key))
        # As one opaque task, a job reads its own chunks, and none travels between workers.
        parts = [dask.optimize(part)[0] if is_dask(part) else part for part in arguments]
        return client.submit(functools.partial(_call, function, *parts), key=key)

    # A cluster may still be starting its workers.
    yield from _in_order(map(submit, jobs), max(3 * sum(client.nthreads().values()), 32))


def _in_order(futures: Iterable[Any], most_pending: int) -> Iterator[Any]:
    """Futures are made as room frees up, so that few blocks are in memory and a failure stops the rest."""
    pending: deque[Any] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) >= most_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _run(job: Job[T]) -> T:
    return _call(job[0], *job[1])


def _call(function: Callable[..., T], *arguments: Any) -> T:
    token = _inside_job.set(True)
    try:
        return function(*arguments)
    finally:
        _inside_job.reset(token)
