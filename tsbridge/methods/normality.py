"""The Shapiro-Wilk test by Royston's approximations (1995, Applied Statistics algorithm AS R94)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tsbridge._types import Floats
from tsbridge.linear.algebra import membership
from tsbridge.linear.least_squares import Fit, squares
from tsbridge.linear.time_course import TimeCourse

MAX_VALUES = 5000
_FITTED_EXACTLY = 1e-20


@dataclass(frozen=True)
class Normality:
    stat: Floats
    pval: Floats


def residual_normality(fit: Fit, course: TimeCourse) -> Normality:
    """Test the residuals from a free course, the covariates and each subject's level."""
    layout, seen = course.layout, np.broadcast_to(fit.root_weights > 0, fit.residuals.shape).T
    residuals = np.where(seen, fit.residuals.T, np.nan)
    for codes in [layout.series_codes, *([layout.time_index] if course.basis.is_factor else [])]:
        residuals[(membership(codes) @ seen)[codes] == 1] = np.nan
    residuals[:, fit.rss < _FITTED_EXACTLY * squares(fit.effects)] = np.nan
    return shapiro_wilk(residuals)


def shapiro_wilk(values: Floats) -> Normality:
    """Each column's test, leaving out NaN. Fewer than 3 values give NaN."""
    ranked = np.sort(np.ascontiguousarray(values.T), axis=1)
    sizes = np.count_nonzero(~np.isnan(ranked), axis=1)
    stat, pval = np.full((2, len(ranked)), np.nan)
    for n in np.unique(sizes[sizes >= 3]):
        own = sizes == n
        centred = ranked[own, :n]
        centred -= centred.mean(axis=1, keepdims=True)
        with np.errstate(invalid="ignore", divide="ignore"):
            stat[own] = np.minimum((centred @ _coefficients(n)) ** 2 / np.einsum("gs,gs->g", centred, centred), 1)
            pval[own] = _tail(stat[own], int(n))
    return Normality(stat, pval)


def _coefficients(n: int) -> Floats:
    """Normal scores of unit length, with the outermost one or two at each end corrected."""
    scores = special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    scores /= np.linalg.norm(scores)
    if n == 3:
        return scores
    corrections = [
        [-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0],
        [-2.706056, 4.434685, -2.071190, -0.147981, 0.221157, 0],
    ][(0 if n > 5 else 1) :]
    ends = scores[-len(corrections) :] + [np.polyval(terms, n**-0.5) for terms in corrections]
    inner = scores[len(ends) : -len(ends)]
    return np.concatenate([-ends[::-1], inner * np.sqrt((1 - 2 * ends @ ends) / (inner @ inner)), ends])


def _tail(stat: Floats, n: int) -> Floats:
    if n == 3:
        return np.maximum(6 / np.pi * np.arcsin(np.sqrt(stat)) - 2, 0)
    normal = np.log1p(-stat)
    if n <= 11:
        normal = -np.log(np.maximum(0.459 * n - 2.273 - normal, 0))
        mean = np.polyval([-0.0006714, 0.025054, -0.39978, 0.544], n)
        log_sd = np.polyval([-0.0020322, 0.062767, -0.77857, 1.3822], n)
    else:
        mean = np.polyval([0.0038915, -0.083751, -0.31082, -1.5861], np.log(n))
        log_sd = np.polyval([0.0030302, -0.082676, -0.4803], np.log(n))
    return special.ndtr((mean - normal) / np.exp(log_sd))
