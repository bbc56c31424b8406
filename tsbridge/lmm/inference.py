"""All that follows from an optimum, whichever backend found it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tsbridge._types import Bools, Floats

from .algebra import add_up, cholesky, each_pair
from .derivatives import LEAST_DAMPING, Slopes
from .fits import Batch, Batches, Fits
from .groups import GroupedLikelihood
from .likelihood import Likelihood
from .problem import Problem
from .spectrum import SpectralLikelihood
from .vectors import Fixed, LaneArray, Lanes, run, span, sqrt, where


@dataclass(frozen=True)
class MixedEstimates:
    """Contrasts of the fixed effects, followed by one sequential (type I) contrast for each of the terms."""

    value: Floats
    """Fits x contrasts."""
    se: Floats
    cov: Floats
    """Among the first few."""
    df: Floats
    """Satterthwaite's, from the observed information, as in lmerTest."""
    sigma2: Floats
    singular: Bools


def estimate(fits: Fits, relative_cov: Floats, contrasts: Floats, n_joint: int, reml: bool) -> MixedEstimates:
    """Generalised least squares; NaN where `relative_cov` is.

    `contrasts` is candidates x contrasts x fixed effects, and the first `n_joint` get their covariance.
    """
    problem, k = fits.problem, fits.problem.terms.shape[2]
    terms = np.eye(problem.n_fixed)[problem.n_fixed - k :]
    rows = np.hstack([contrasts, np.broadcast_to(terms, (len(contrasts), *terms.shape))])
    value, se, df = np.empty((3, rows.shape[1], len(fits))).mT
    cov, sigma2 = np.empty((n_joint, n_joint, len(fits))).T, np.empty(len(fits))
    found = MixedEstimates(value, se, cov, df, sigma2, np.empty(len(fits), dtype=bool))
    for batches, likelihood in fits.by_kind(SpectralLikelihood, partial(GroupedLikelihood, all_rows=True)):
        estimator = _Estimator(problem, likelihood(fits, reml), rows)
        run(_Estimator.estimate, estimator, batches, relative_cov, found, compiled=fits.compiled)
    return found


class _Estimator:
    def __init__(self, problem: Problem, likelihood: Likelihood, contrasts: Floats) -> None:
        self.likelihood, self.slopes, self.r = likelihood, Slopes(problem), Fixed(problem.n_random)
        self.contrasts, self.n_terms = likelihood.on_effects(contrasts), problem.terms.shape[2]
        self.factor = LaneArray(self.r, self.r)
        self.rows, self.row = LaneArray(*self.contrasts.shape[1:]), LaneArray(self.contrasts.shape[2])

    def estimate(self, batches: Batches, relative_cov: Floats, found: MixedEstimates) -> None:
        likelihood, slopes, factor, rows, row = self.likelihood, self.slopes, self.factor, self.rows, self.row
        count, length = rows.shape
        for batch in batches:
            likelihood.load(batch)
            found.singular[batch.fit] = self._is_singular(relative_cov, batch)
            self._take_root(relative_cov, batch)
            fitted = likelihood.deviance(factor) < np.inf
            likelihood.differentiate(slopes)
            slopes.by_factor(factor)
            slopes.factor_hessian(LEAST_DAMPING, fitted)
            likelihood.solve()
            found.sigma2[batch.fit] = sigma2 = likelihood.rss / likelihood.df
            # From the last to the first, so that each of the terms can be freed of those after it.
            for done in span(count):
                c = count - 1 - done
                for j in span(length):
                    row[j] = self.contrasts[batch.candidate, c, j]
                likelihood.whiten(row)
                for later in span(c + 1, where(done < self.n_terms, count, 0)):
                    share = self._product(later) / add_up(rows[later, j] * rows[later, j] for j in span(length))
                    for j in span(length):
                        row[j] -= share * rows[later, j]
                for j in span(length):
                    rows[c, j] = row[j]
                for e in span(c, found.cov.shape[-1]):
                    found.cov[batch.fit, c, e] = found.cov[batch.fit, e, c] = self._product(e) * sigma2
                found.value[batch.fit, c] = add_up(row[j] * likelihood.effects[j] for j in span(length))
                variance = self._product(c)
                found.se[batch.fit, c], found.df[batch.fit, c] = (
                    sqrt(variance * sigma2),
                    self._satterthwaite(variance),
                )

    def _product(self, other: int) -> Lanes:
        return add_up(self.row[j] * self.rows[other, j] for j in span(self.row.shape[0]))

    def _is_singular(self, relative_cov: Floats, batch: Batch) -> Lanes:
        """lme4's rule, a relative SD under 1e-4, but in any direction of a well-scaled Z, at the mean weight."""
        trace = add_up(relative_cov[batch.fit, a, a] for a in span(self.r))
        least = 1e-8 / self.likelihood.mean_weight + 1e-14 * trace
        for a, b, _ in each_pair(self.r):
            self.factor[a, b] = relative_cov[batch.fit, a, b] - where(a == b, least, 0.0)
        return (trace < np.inf) & ~(cholesky(self.factor, self.r) >= 0.0)

    def _take_root(self, relative_cov: Floats, batch: Batch) -> None:
        """A nudge lets a singular covariance through the Cholesky factorisation."""
        for a, b, _ in each_pair(self.r):
            entry = relative_cov[batch.fit, a, b]
            self.factor[a, b] = where(a == b, entry * (1 + 1e-13) + 1e-200, entry)
        cholesky(self.factor, self.r)
        for a in span(self.r):
            self.factor[a, a] = 1.0 / self.factor[a, a]

    def _satterthwaite(self, variance: Lanes) -> Lanes:
        """1 / df = 1 / residual df + h' H^-1 h, for the gradient h of the logarithm of the variance of `row`."""
        slopes, r = self.slopes, self.r
        for x in span(slopes.first.shape[0]):
            slopes.first[x] = self.likelihood.variance_slope(self.row, variance, x)
        for k in span(r):
            for a in span(r):
                slopes.gradient[k * r + a] = slopes.times_factor(slopes.first, self.factor, a, k)
        return 1.0 / (1.0 / self.likelihood.df + slopes.squared_length(slopes.gradient))
