"""A column of times, as numbers or as labels with units."""

import re

import numpy as np
import pandas as pd

from tsbridge._errors import TsbridgeError, listing
from tsbridge._types import Floats

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "week": 604800, "month": 2629800, "year": 31557600}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours hpi hpf",
    "d": "d day days dpi dpf",
    "week": "w wk wks week weeks",
    "month": "mo month months",
    "year": "y yr yrs year years",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_LABEL = re.compile(r"(?:([a-z]+)[ _.]?\s*)?([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)[ _-]?\s*([a-z]+)?\.?")


def parse_times(column: pd.Series, unit: str | None) -> tuple[Floats, str | None]:
    """Times and their unit. Plain numbers are taken to be in `unit`; labels are converted to it."""
    if unit is not None:
        if str(unit).lower() not in _UNITS:
            raise TsbridgeError(f"time_unit={unit!r} is not one of {listing(SECONDS, most=7)}.")
        unit = _UNITS[unit.lower()]
    if column.dtype.kind in "iuf":
        times = column.to_numpy(dtype=np.float64)
    elif column.dtype.kind == "m":
        unit = unit or "h"
        times = column.dt.total_seconds().to_numpy() / SECONDS[unit]
    else:
        times, unit = _parse_labels(column, unit)
    if not np.isfinite(times).all():
        samples = listing(column.index[~np.isfinite(times)])
        raise TsbridgeError(f"Column {column.name!r} has an infinite time for sample {samples}.")
    return times, unit


def _parse_labels(column: pd.Series, unit: str | None) -> tuple[Floats, str | None]:
    codes, labels = pd.factorize(column.astype(str))
    parsed = [_parse_label(label) for label in labels]
    units = {pair[1] for pair in parsed if pair and pair[1]}
    for code, pair in enumerate(parsed):
        where = f"Column {column.name!r}, sample {column.index[np.argmax(codes == code)]!r}"
        if pair is None:
            raise TsbridgeError(
                f"{where}: cannot read {labels[code]!r} as a time. Give the time since the start, "
                "as a number or a label such as '30 min', '2h' or 'day 3'."
            )
        if units and pair[1] is None and pair[0] != 0:
            raise TsbridgeError(f"{where}: {labels[code]!r} has no unit, while other times have one.")
    if units and unit is None:
        unit = units.pop() if len(units) == 1 else "h"
    numbers = [n * SECONDS[own] / SECONDS[unit] if own and unit else n for n, own in filter(None, parsed)]
    # Rounding makes "6 min" and "0.1 h" one time.
    return np.array([float(f"{number:.12g}") for number in numbers])[codes], unit


def _parse_label(label: str) -> tuple[float, str | None] | None:
    match = _LABEL.fullmatch(label.strip().lower())
    if match is None:
        return None
    before, number, after = match.groups()
    if after and before in ("t", "time"):
        before = None  # "T30min" is a time, but "T3" may be only a rank
    word = before or after
    if (before and after) or (word and word not in _UNITS):
        return None
    return float(number), _UNITS[word] if word else None
