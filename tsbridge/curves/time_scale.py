"""Transforms of time."""

import numpy as np

from tsbridge._errors import TsbridgeError
from tsbridge._types import Floats

TIME_TRANSFORMS = (None, "log", "log1p", "sqrt")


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
