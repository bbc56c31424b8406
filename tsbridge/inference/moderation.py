"""Empirical-Bayes moderation of variances (Smyth 2004, doi:10.2202/1544-6115.1027)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tsbridge._types import Floats, Ints
from tsbridge.curves.spline import natural_spline
from tsbridge.linear.algebra import orthonormal_basis

MIN_GENES_TO_POOL = 50


@dataclass(frozen=True)
class Variances:
    """Each gene's variance and its degrees of freedom, after borrowing `prior_df` from the other genes."""

    variance: Floats
    df: Floats
    prior_df: float = 0.0


@dataclass(frozen=True)
class Pooling:
    """Whether variances are learned across genes, and along which trend."""

    moderate: bool
    abundance: Floats | None = None

    def squeeze(self, variance: Floats, df: Floats) -> Variances:
        return squeeze_variances(variance, df, self.abundance) if self.moderate else Variances(variance, df)


def squeeze_variances(variance: Floats, df: Floats, abundance: Floats | None = None) -> Variances:
    """Shrink towards a scaled inverse chi-squared prior, fitted by the moments of the log variances.

    The prior's scale follows `abundance` if that is given. Too few genes are left as they are.
    A NaN variance stays NaN. `df` holds whole numbers.
    """
    known = (df > 0) & np.isfinite(variance)
    typical = np.median(variance[known]) if known.sum() >= MIN_GENES_TO_POOL else 0
    if not typical > 0:
        return Variances(variance, df)
    floored = np.maximum(variance[known], 1e-5 * typical)
    prior, prior_df = _fit_prior(
        floored, df[known].astype(np.intp), None if abundance is None else abundance[known]
    )
    posterior = np.full(len(variance), np.nan)
    share = df[known] / (df[known] + prior_df)
    posterior[known] = share * variance[known] + (1 - share) * prior
    return Variances(posterior, df + prior_df, prior_df)


def log_variances(variance: Floats, df: Ints) -> Floats:
    """Unbiased estimates of the logs of the true variances."""
    half = np.arange(1, df.max(initial=1) + 1) / 2
    return np.log(variance) + (np.log(half) - special.digamma(half))[df - 1]


def _fit_prior(variance: Floats, df: Ints, abundance: Floats | None) -> tuple[Floats, float]:
    logs = log_variances(variance, df)
    basis = np.full((len(logs), 1), len(logs) ** -0.5)
    if abundance is not None and len(np.unique(abundance)) > 3:
        basis = orthonormal_basis(np.column_stack([basis, natural_spline(abundance, 3)]))
    centre = basis @ (basis.T @ logs)
    if df.max() == 1:
        return _fit_prior_to_single_df(variance, np.exp(centre))
    excess = np.sum((logs - centre) ** 2) / (len(logs) - basis.shape[1])
    excess -= special.polygamma(1, np.arange(1, df.max() + 1) / 2)[df - 1].mean()
    if excess <= 0:
        return (np.exp(centre) if abundance is not None else np.full(len(logs), variance.mean())), np.inf
    half_prior = _inverse_trigamma(excess)
    return np.exp(centre + special.digamma(half_prior) - np.log(half_prior)), 2 * half_prior


def _fit_prior_to_single_df(variance: Floats, trend: Floats) -> tuple[Floats, float]:
    """On one degree of freedom the logs are ruled by values near 0, and overstate the prior. Roots are not."""
    halves = np.geomspace(0.6, 50, 400)

    def moment(power: float) -> Floats:
        """Of an F variable on 1 and 2 x halves degrees of freedom."""
        return (2 * halves) ** power * special.poch(0.5, power) * special.poch(halves, -power)

    roots = (variance / trend) ** 0.2
    seen, expected = np.mean(roots**2) / roots.mean() ** 2, moment(0.4) / moment(0.2) ** 2
    # The estimate is rough, and too tight a prior is the costly error, so it is loosened by one standard error.
    seen += np.std((roots / roots.mean() - seen) ** 2) / np.sqrt(len(roots))
    half = np.interp(seen, expected[::-1], halves[::-1])
    return trend * (roots.mean() / np.interp(half, halves, moment(0.2))) ** 5, float(2 * half)


def _inverse_trigamma(value: float) -> float:
    """Newton's method on 1 / trigamma, which is convex and nearly straight."""
    root = 0.5 + 1 / value
    for _ in range(50):
        trigamma = special.polygamma(1, root)
        step = trigamma * (1 - trigamma / value) / special.polygamma(2, root)
        root += step
        if abs(step) < 1e-12 * root:
            break
    return float(root)
