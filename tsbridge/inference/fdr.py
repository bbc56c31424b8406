"""False discovery rates."""

import numpy as np

from tsbridge._types import Floats

MIN_GENES_FOR_NULL_SHARE = 100


def benjamini_hochberg(pval: Floats, n_tests: int = 0) -> Floats:
    """Adjusted p-values. NaN stays NaN and is not counted; tests up to `n_tests` that are absent count as 1."""
    from scipy.stats import false_discovery_control

    adjusted, known = np.full(len(pval), np.nan), ~np.isnan(pval)
    if count := np.count_nonzero(known):
        adjusted[known] = false_discovery_control(np.minimum(pval[known], 1)) * max(n_tests / count, 1)
    return np.minimum(adjusted, 1)


def null_share(pval: Floats) -> float:
    """Storey's pi0: the density of p-values above a cut, smoothed on 3 degrees of freedom, at a cut of 0.95.

    A q-value is the Benjamini-Hochberg value times this (Storey and Tibshirani 2003,
    doi:10.1073/pnas.1530509100). Where it cannot be estimated it is 1.
    """
    from scipy.optimize import brentq

    pval = np.sort(pval[~np.isnan(pval)])
    if len(pval) < MIN_GENES_FOR_NULL_SHARE:
        return 1.0
    cuts = np.arange(1, 20) / 20
    density = (1 - np.searchsorted(pval, cuts) / len(pval)) / (1 - cuts)
    # The roughness penalty of a cubic smoothing spline on evenly spaced points.
    bends = np.diff(np.eye(len(cuts)), 2, axis=0)
    overlap = (4 * np.eye(len(bends)) + np.eye(len(bends), k=1) + np.eye(len(bends), k=-1)) / 6
    roughness, modes = np.linalg.eigh(bends.T @ np.linalg.solve(overlap, bends))
    penalty = brentq(lambda weight: np.sum(1 / (1 + weight * roughness)) - 3, 1e-3, 1e6)
    share = float(modes[-1] @ (density @ modes / (1 + penalty * roughness)))
    return share if 0 < share < 1 else 1.0


@np.errstate(invalid="ignore")
def simes(pval: Floats, weights: Floats | None = None) -> Floats:
    """For each row, the p-value that any of its tests is real. NaN counts for nothing."""
    if weights is None:
        ranked = np.sort(pval, axis=1).T.copy()
        return np.fmin.reduce(ranked / np.arange(1, len(ranked) + 1)[:, None]) * (~np.isnan(ranked)).sum(axis=0)
    order = np.argsort(pval, axis=1)
    ranked = np.take_along_axis(pval, order, axis=1)
    reached = np.cumsum(~np.isnan(ranked) * weights[order], axis=1)
    return np.fmin.reduce(ranked * reached[:, -1:] / reached, axis=1)
