"""Which fitted curves are fit to be drawn."""

import numpy as np
from anndata import AnnData

from tsbridge._types import Bools, Floats
from tsbridge.methods.curve_bands import is_held
from tsbridge.methods.time_means import beyond_own_times

from .changes import curve_fits
from .estimated_means import GroupMeans, load_means
from .fitted_curves import FittedCurves
from .tested_values import tested_values

MISSED_BY_CHANCE = 0.1
"""The share of the means' 95% intervals that a curve may miss."""
_ROUNDING = 1e-6


def is_drawn(
    adata: AnnData, key: str, fitted: FittedCurves, times: Floats, means: GroupMeans | None = None
) -> Bools:
    """The curves that do not lack fit, that pass through the means' intervals, and that the data hold at `times`.

    The group's `means` are read or worked out, unless they are at hand.
    """
    means = means or load_means(adata, key, fitted.run.group)[0]
    lower, upper = means.means.lower[fitted.genes], means.means.upper[fitted.genes]
    layout = fitted.require_course().layout
    sampled, everywhere = (
        (fitted.values(layout.times), fitted.standard_errors(layout.times)),
        np.full(len(times), True),
    )
    held = is_held(fitted.values(times), fitted.standard_errors(times), *sampled, everywhere).all(axis=1)
    at_means = fitted.values(means.times)
    missed = (at_means < lower - _ROUNDING) | (at_means > upper + _ROUNDING)
    drawn = curve_fits(fitted.run, fitted.genes) & held & (missed.mean(axis=1) <= MISSED_BY_CHANCE)
    # With too few values there are no means, or a band of any width.
    drawn &= ~np.isnan(lower).all(axis=1) & (fitted.column("df") >= 1)
    values, position = tested_values(adata, fitted.stored, fitted.require_course()).select_any(fitted.genes)
    return drawn & ~beyond_own_times(values, layout.time, layout.times)[position].any(axis=1)
