"""What to look for when asking whether a gene changes over time."""

from collections.abc import Sequence

import numpy as np

from tsbridge._types import Floats
from tsbridge.curves.responses import responses
from tsbridge.curves.spline import natural_spline
from tsbridge.curves.time_scale import auto_shift
from tsbridge.inference.pooled_fit import Hypothesis, PooledFit
from tsbridge.inference.search import Search
from tsbridge.linear.layout import Layout

CURVE_BUDGET = 0.3
"""Each order's part of the error rate, where a smooth course and a free one each have 1. They overlap widely."""


def change_hypothesis(
    fitted: PooledFit, layout: Layout, time: slice, curves: Sequence[Floats] = (), any_shape: bool = True
) -> Hypothesis:
    """That of no change, against `curves` (for each order, candidates x terms x samples) or against any shape."""
    if fitted.compares_subjects:
        if not any_shape and len(curves) == 1:
            return Hypothesis(time, curves[0])
        courses, chances = responses(layout.time)
        return Hypothesis(time, courses[:, None], chances)
    k = len(fitted.model.basis[time])
    families, budgets = [fitted.in_effects(own, time) for own in curves], [CURVE_BUDGET] * len(curves)
    if any_shape and k > 1:
        smooth = natural_spline(np.log(layout.time + auto_shift(layout.time)), 2)
        families, budgets = [*families, fitted.in_effects(smooth.T[None], time), np.eye(k)[None]], [*budgets, 1, 1]
    return Hypothesis(time, search=Search.of(families, budgets))
