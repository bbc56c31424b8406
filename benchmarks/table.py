"""One area's timings as a table."""

import importlib
import warnings

import pandas as pd

from .harness import Row, markdown


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{float(f'{seconds:.3g}'):,g} s"


def times(ratio: float) -> str:
    return f"{float(f'{ratio:.3g}'):,g}x" if ratio >= 1 else f"{1 / ratio:.3g}x the time"


def describe(row: Row) -> dict[str, str]:
    ratio = row.peer_seconds / row.seconds
    target = "" if row.target is None else times(row.target) + ("" if ratio >= row.target else ", **missed**")
    return {
        "work": row.work,
        "time": duration(row.seconds),
        "peak MB": "" if row.peak_mb is None else f"{row.peak_mb:,.0f}",
        "against": row.peer,
        "its time": duration(row.peer_seconds),
        "result": times(ratio),
        "target": target,
    }


def report(area: str, quick: bool) -> None:
    warnings.filterwarnings("ignore", message=".*genes have no result")
    rows = importlib.import_module(f"benchmarks.speed.{area}").rows(quick)
    print(f"\n### {area}\n\n{markdown(pd.DataFrame(map(describe, rows)))}", flush=True)
