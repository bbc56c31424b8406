"""Natural cubic splines."""

import numpy as np

from tsbridge._types import Floats


def natural_spline(x: Floats, df: int, at: Floats | None = None) -> Floats:
    """Columns that span, with an intercept, what R's `ns(x, df)` does; at x, or `at` places in its range.

    Knots that coincide, as they do when many samples share a time, move to quantiles of the distinct values.
    """
    from scipy.interpolate import CubicSpline

    knots = np.quantile(x, np.linspace(0, 1, df + 1))
    if len(np.unique(knots)) < len(knots):
        knots = np.quantile(np.unique(x), np.linspace(0, 1, df + 1))
    return CubicSpline(knots, np.eye(df + 1)[:, 1:], bc_type="natural")(x if at is None else at)
