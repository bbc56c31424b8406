"""Quantiles of rows that have missing values."""

import numpy as np

from tsbridge._types import Floats


def row_quantiles(values: Floats, levels: tuple[float, ...] | Floats) -> Floats:
    """As np.nanquantile, which loops over rows in Python. Sorting puts NaN last."""
    if not values.shape[1]:
        return np.full((len(values), len(levels)), np.nan)
    ordered = np.sort(values, axis=1)
    rank = np.outer((~np.isnan(values)).sum(axis=1) - 1, levels)
    below, above = (np.take_along_axis(ordered, side(rank).astype(int), axis=1) for side in (np.floor, np.ceil))
    return below + (above - below) * (rank % 1)


def row_medians(values: Floats) -> Floats:
    return row_quantiles(values, (0.5,))[:, 0]
