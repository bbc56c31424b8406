"""What all genes say about how much subjects differ along a fitted curve."""

from dataclasses import dataclass, replace

import numpy as np

from tsbridge._types import Bools, Floats, Ints
from tsbridge.inference.moderation import MIN_GENES_TO_POOL, Variances
from tsbridge.stats import inflation
from tsbridge.stats.projection import Amplitudes, Squares

VARIABLE_SHARE = 0.25
MIN_GENES_FOR_TWO_PRIORS = 2000
EVEN_SHARE = 0.3
# The contrast that is not seen may be the one that stands out. Both are set on nulls from real cohorts.
CAUTION, LEAST_COHORT_DF = 4, 50
MIN_GENES_TO_SET_ASIDE = 500


@dataclass(frozen=True)
class Differences:
    squares: Squares
    leverage: Floats
    which_prior: Ints
    priors: tuple[Floats, ...]
    """Empty if nothing was learned."""
    cohort_df: float

    def df(self, residual: Variances) -> Floats:
        if self.priors:
            return 1 / (1 / np.maximum(residual.df + self.squares.df, 1) + 1 / self.cohort_df)
        return np.where(self.squares.df > 0, self.squares.df / np.sqrt(np.maximum(self.leverage, 1)), residual.df)

    def variance_of_curve(self, residual: Variances) -> inflation.Posterior:
        """What the variance of the curve's estimate could be, and how likely each value is."""
        if not self.priors:  # a t test across subjects
            excess = np.maximum(self.leverage - 1, 0) * np.maximum(self.squares.mean - residual.variance, 0)
            own = np.maximum(self.squares.mean + excess, 1e-12 * residual.variance)
            variance = np.where(self.squares.df > 0, own, residual.variance)[None]
            return inflation.Posterior(np.ones_like(variance), variance, self.df(residual))
        posterior = inflation.update(np.hstack(self.priors)[:, self.which_prior], self.squares, residual)
        scale = 1 + np.outer(inflation.GRID - 1, self.leverage)
        return replace(posterior, variance=posterior.variance * scale, df=self.df(residual))


def separable(amplitudes: Amplitudes, within: Squares) -> Amplitudes:
    """With two visits a subject the amplitudes are the whole residual, and need no second variance."""
    squares = amplitudes.squares
    usable = (squares.df > 0) & (squares.df < within.df) & np.isfinite(amplitudes.leverage)
    squares = Squares(np.where(usable, squares.sum, 0), np.where(usable, squares.df, 0))
    return replace(amplitudes, squares=squares, leverage=np.where(usable, amplitudes.leverage, 0))


def learn_differences(amplitudes: Amplitudes, residual: Variances, *, pool: bool) -> Differences:
    """One prior for the curves along which this cohort varies most, and one for the rest."""
    variable = _runs_where_subjects_vary(amplitudes.direction, amplitudes.squares.mean / residual.variance)
    priors = tuple(
        inflation.learn_prior(amplitudes.squares, residual, _evidence(amplitudes, own), sceptical=True)
        for own in (~variable, variable)
        if pool and np.count_nonzero(amplitudes.squares.df) >= MIN_GENES_TO_POOL
    )
    return Differences(
        amplitudes.squares, amplitudes.leverage, variable.astype(np.intp), priors, _cohort_df(amplitudes)
    )


def _cohort_df(amplitudes: Amplitudes) -> float:
    """Degrees of freedom for an error that all genes share.

    The prior is learned from contrasts between subjects, and applied to their mean. Where genes move together,
    as with one noisy array, the typical variance differs from contrast to contrast, and the mean's is as unsure.
    """
    seen, expected = (half + np.tril(half, -1).T for half in amplitudes.products.sum(axis=0))
    if not (np.trace(seen) > 0 and np.trace(expected) > 0):
        return inflation.ENDLESS_DF
    gap = np.sum((seen / np.trace(seen) - expected / np.trace(expected)) ** 2)
    # With d contrasts, a random one has a variance whose squared CV is 2 d gap / (d + 2).
    d = np.trace(expected) ** 2 / np.sum(expected**2)
    spread = CAUTION * d * gap / (d + 2)
    return float(1 / np.clip(spread, 1 / inflation.ENDLESS_DF, 1 / LEAST_COHORT_DF))


def _runs_where_subjects_vary(direction: Floats, ratio: Floats) -> Bools:
    """Rank each gene's curve by how much subjects differ in the other genes that have a curve like it."""
    if np.count_nonzero(np.isfinite(ratio)) < MIN_GENES_FOR_TWO_PRIORS:
        return np.zeros(len(ratio), dtype=bool)
    size = np.where(np.isfinite(ratio), np.log1p(ratio), np.nan)
    size = np.nan_to_num(size - np.nanmean(size))
    score = np.einsum("gk,gk->g", direction @ ((direction.T * size) @ direction), direction) - size
    return score > np.quantile(score, 1 - VARIABLE_SHARE, method="lower")


def _evidence(amplitudes: Amplitudes, among: Bools) -> Floats:
    """Learn from the genes in which no one subject stands out.

    One wild value attracts the fitted curve and mimics subjects who differ, yet it cannot make a large
    statistic. Where subjects do differ, evenness is independent of by how much, so nothing is biased.
    That fails if one or two subjects carry the curve, so such genes all count, at the same share.
    """
    df = amplitudes.squares.df
    judged = among & (df > 2) & (df > 1.5 * amplitudes.leverage) & np.isfinite(amplitudes.concentration)
    if judged.sum() < MIN_GENES_TO_SET_ASIDE:
        return among.astype(np.float64)
    evidence = np.where(among, EVEN_SHARE, 0.0)
    for count in np.unique(df[judged]):
        own = judged & (df == count)
        concentration = amplitudes.concentration[own]
        evidence[own] = concentration <= np.quantile(concentration, EVEN_SHARE, method="lower")
    return evidence
