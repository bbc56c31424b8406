"""The courses that the test for subjects looks for, when any change counts."""

import numpy as np
from scipy import special

from tsbridge._types import Floats

from .time_scale import auto_shift

SHARP_SHARE = 0.05
"""Sharp peaks are rarer than smooth responses, and one wild value looks like one."""
_CENTRES = np.linspace(0, 1, 7)[:, None]
_MOST_PEAKS = 9


def responses(time: Floats) -> tuple[Floats, Floats]:
    """Courses x samples, from 0 at the first time, and their weights.

    Responses slow down, so the smooth ones are lines, steps and bumps in log time. Sharp peaks, spread evenly
    over the sampling times, make sure that no course is missed.
    """
    times, position = np.unique(time, return_inverse=True)
    logged = np.log(times + auto_shift(times))
    x, rank = (logged - logged[0]) / np.ptp(logged), np.linspace(0, 1, len(times))
    steps, bumps = special.expit(8 * (x - _CENTRES)), np.exp(-(((x - _CENTRES[1:-1]) / 0.3) ** 2))
    smooth = np.vstack([x, (times - times[0]) / np.ptp(times), steps, bumps])
    sharp = np.exp(-(((rank - np.linspace(0, 1, min(len(times), _MOST_PEAKS))[:, None]) * (_MOST_PEAKS - 1)) ** 2))
    courses = np.vstack([smooth, sharp])
    chances = np.repeat([(1 - SHARP_SHARE) / len(smooth), SHARP_SHARE / len(sharp)], [len(smooth), len(sharp)])
    return (courses - courses[:, :1])[:, position], chances
