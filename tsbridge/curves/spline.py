"""Natural cubic splines."""

import numpy as np

from tsbridge._types import Floats


def natural_spline(x: Floats, df: int, at: Floats | None = None) -> Floats:
    """Columns that span, with an intercept, what R's `ns(x, df)` does; evaluated `at`, or at x.

    Knots that coincide, as they do when many samples share a time, move to quantiles of the distinct values.
    """
    knots = np.quantile(x, np.linspace(0, 1, df + 1))
    if len(np.unique(knots)) < len(knots):
        knots = np.quantile(np.unique(x), np.linspace(0, 1, df + 1))
    position = ((x if at is None else at) - knots[0]) / (knots[-1] - knots[0])
    knots = (knots - knots[0]) / (knots[-1] - knots[0])
    cubes = np.maximum(position[:, None] - knots, 0) ** 3
    ramps = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([position, ramps[:, :-1] - ramps[:, -1:]])
