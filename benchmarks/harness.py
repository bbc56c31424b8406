"""Timing a call beside its peer.

A module `benchmarks/speed/<area>.py` has `def rows(quick: bool) -> Iterator[Row]`.
"""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

DATA = Path(os.environ.get("TSBRIDGE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
TSBRIDGE = (sys.executable, "-m", "tsbridge")
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None
    """The least acceptable peer_seconds / seconds."""
    peak_mb: float | None = None


def best_time(call: Callable[[], object], repeats: int = 3) -> float:
    """The fastest of a few calls after a warm-up, with BLAS on one thread."""
    with threadpool_limits(1):
        call()
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return min(times)


def time_command(*command: object, repeats: int = 1, **variables: str) -> tuple[float, float]:
    """The least seconds of a few runs, and the peak resident MB."""
    # An installed package has its bytecode.
    environment = {**os.environ, **ONE_THREAD, "PYTHONDONTWRITEBYTECODE": "", **variables}
    launch = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    runs = [subprocess.check_output(launch, env=environment).split() for _ in range(repeats)]
    seconds, peak = min(tuple(map(float, run)) for run in runs)
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def peak_mb(call: Callable[[], object]) -> float:
    """The most memory that the call allocates at once through Python and NumPy."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def markdown(table) -> str:
    lines = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
