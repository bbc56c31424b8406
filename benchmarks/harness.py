"""Timing a call beside its peer.

A module `benchmarks/speed/<area>.py` has `def rows(quick: bool) -> Iterator[Row]`.
"""

import os
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

DATA = Path(os.environ.get("TSBRIDGE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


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
