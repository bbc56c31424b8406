"""Transforms of time."""

import numpy as np

from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats

TIME_TRANSFORMS = (None, "log", "log1p", "sqrt")
_CLEARLY_MORE_EVEN = 0.03


def auto_shift(time: Floats) -> float:
    """What to add so that all times are positive: the first becomes the first gap, in any unit."""
    first, second = np.unique(time)[:2]
    return 0.0 if first > 0 else float(second - 2 * first)


def transform_time(time: Floats, transform: str | None, shift: float) -> Floats:
    """`shift` applies to "log" only."""
    if transform is None:
        return time
    with np.errstate(invalid="ignore", divide="ignore"):
        if transform == "sqrt":
            scaled = np.sqrt(time)
        else:
            scaled = np.log(time + shift) if transform == "log" else np.log1p(time)
    if not np.isfinite(scaled).all():
        raise TsbridgeError(f"time_transform={transform!r} is not defined at time {time.min():g}.")
    return scaled


def evenest_transform(time: Floats) -> str | None:
    """The scale on which the distinct times are most evenly spaced. Near ties go to linear time."""
    times = np.unique(time)
    if len(times) < 3:
        return None

    def unevenness(transform: str | None) -> float:
        x = transform_time(times, transform, auto_shift(times))
        gaps = (x - x[0]) / np.ptp(x) - np.linspace(0, 1, len(x))
        return float(np.sqrt(np.mean(gaps**2)) - _CLEARLY_MORE_EVEN * (transform is None))

    return min([None, "log", *(["sqrt"] if times[0] >= 0 else [])], key=unevenness)
