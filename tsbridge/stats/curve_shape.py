"""A fitted curve in words."""

from dataclasses import dataclass

import numpy as np

from tsbridge._types import Floats, Ints

TURNS = ("peak", "trough")
SHAPES = ("flat", "up", "down", *TURNS)
LEAST_TURN = 0.2
"""A peak or trough needs both of its sides to cover this share of the curve's range."""


@dataclass(frozen=True)
class Shape:
    code: Ints
    """Positions in `SHAPES`. Whether a curve is flat is for its test to say."""
    max_change: Floats
    """The largest departure from the first time, with its sign."""
    peak_time: Floats
    """The time of the peak or trough, or else of the largest departure."""


def describe_curves(fitted: Floats, times: Floats) -> Shape:
    """`fitted` is genes x times, NaN where a gene was not observed."""
    genes, seen = np.arange(len(fitted)), ~np.isnan(fitted)
    first, last = seen.argmax(axis=1), len(times) - 1 - seen[:, ::-1].argmax(axis=1)
    change = np.where(seen, fitted - fitted[genes, first, None], 0)
    top, bottom = change.argmax(axis=1), change.argmin(axis=1)
    high, low, end = change[genes, top], change[genes, bottom], change[genes, last]
    least = LEAST_TURN * (high - low)
    peak, trough = high - np.maximum(end, 0) > least, np.minimum(end, 0) - low > least
    rises = high >= -low
    code = np.select([peak, trough, end > 0], [3, 4, 1], 2)
    return Shape(code, np.where(rises, high, low), times[np.where(peak | (rises & ~trough), top, bottom)])
