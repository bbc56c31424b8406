"""All that follows from an optimum, whichever backend found it."""

from dataclasses import dataclass

import numpy as np

from tsbridge._compile import kernel
from tsbridge._types import Bools, Floats, Ints

from .derivatives import LEAST_DAMPING, Slopes, differentiate, factor_hessian, pair, squared_length
from .lane_array import Fixed, LaneArray, shape
from .lanes import Lanes, gather, routine, spread
from .likelihood import Batch, Fits, cholesky, deviance, forward_solve, list_fits, load
from .problem import Problem


@dataclass(frozen=True)
class Estimates:
    """Contrasts of the fixed effects, followed by one sequential (type I) contrast for each of the terms."""

    value: Floats
    """Genes x contrasts."""
    cov: Floats
    df: Floats
    """Satterthwaite's, from the observed information, as in lmerTest."""
    sigma2: Floats
    singular: Bools

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diagonal(self.cov, axis1=1, axis2=2))


def estimable(values: Floats, problem: Problem) -> Bools:
    """Genes x candidates: whether a gene's values determine X's coefficients, with a degree of freedom left."""
    missing = np.isnan(values)
    n_values = np.full(values.shape[1], len(values)) - (missing.sum(axis=0) if missing.any() else 0)
    able = np.repeat(n_values[:, None] > problem.n_fixed, problem.n_candidates, axis=1)
    doubtful = able[:, 0] & (n_values < len(values))
    if problem.n_candidates > 1:
        # Values that determine the widest model determine every candidate.
        gene = np.flatnonzero(doubtful)
        doubtful[gene] = ~_has_full_rank(values, problem.widest, gene, 0 * gene)
    gene, candidate = np.nonzero(able & doubtful[:, None])
    able[gene, candidate] = _has_full_rank(values, problem, gene, candidate)
    return able


def _has_full_rank(values: Floats, problem: Problem, gene: Ints, candidate: Ints) -> Bools:
    shares = LaneArray.for_fits(len(gene))
    if len(gene):
        _weakest_columns(*list_fits(values, None, problem, gene, candidate, reml=False), shares)
    return shares.by_fit(len(gene)) > 1e-11


def estimate(
    values: Floats,
    weights: Floats | None,
    problem: Problem,
    candidate: Ints,
    relative_cov: Floats,
    contrasts: Floats,
    reml: bool,
) -> Estimates:
    """Generalised least squares for each gene's own candidate; NaN where `relative_cov` is.

    `contrasts` is candidates x contrasts x fixed effects.
    """
    n_genes, r, p = len(candidate), problem.n_random, problem.n_fixed
    count = contrasts.shape[1] + problem.terms.shape[2]
    fits, batch = list_fits(values, weights, problem, np.arange(n_genes), candidate, reml=reml)
    factors = LaneArray.for_fits(n_genes, Fixed(r), Fixed(r))
    # The nudge lets a singular covariance through the Cholesky factorisation.
    nudged = relative_cov[fits.gene] * (1 + 1e-13 * np.eye(r)) + 1e-200 * np.eye(r)
    factors.floats[...] = np.moveaxis(nudged, 1, -1)
    out = [LaneArray.for_fits(n_genes, *own) for own in ((count,), (count, count), (count,), ())]
    slopes = Slopes.of(problem, all_rows=True)
    _estimate_batches(
        fits, batch, slopes, factors, np.moveaxis(contrasts, 0, -1).copy(), LaneArray(count, p), *out
    )
    value, cov, df, sigma2 = (array.by_fit(n_genes) for array in out)
    return Estimates(value, cov, df, sigma2, _is_singular(relative_cov, values, weights))


def _is_singular(relative_cov: Floats, values: Floats, weights: Floats | None) -> Bools:
    """lme4's rule, a relative SD under 1e-4, but in any direction of a well-scaled Z and at the mean weight."""
    if weights is not None:
        seen = ~np.isnan(values)
        relative_cov = relative_cov * (weights.sum(axis=0, where=seen) / seen.sum(axis=0).clip(1))[:, None, None]
    fitted = np.isfinite(relative_cov)
    if relative_cov.shape[1] < 2:
        return np.logical_or.reduce(relative_cov < 1e-8, axis=(1, 2))
    variances = np.linalg.eigvalsh(np.where(fitted, relative_cov, 0))
    return fitted[:, 0, 0] & (variances[:, 0] < 1e-8 + 1e-14 * variances[:, -1])


@kernel
def _weakest_columns(fits: Fits, batch: Batch, shares: Lanes) -> None:
    for index in range(len(shares)):
        shares[index] = load(fits, index, batch, len(batch.cross) - 1)


@routine
def _satterthwaite(batch: Batch, slopes: Slopes, factor: Lanes, row: Lanes, square: Lanes) -> Lanes:
    """The df of a whitened contrast: 1 / df = 1 / residual df + h' H^-1 h, for the gradient h of log variance."""
    change, by_pair, gradient = slopes.change, slopes.first, slopes.gradient
    r, p = len(factor), len(row)
    for x in range(len(by_pair)):
        total = spread(0.0)
        for i in range(p):
            inner = 0.5 * change[x, i, i] * row[i]
            for j in range(i):
                inner += change[x, i, j] * row[j]
            total += 2.0 * inner * row[i]
        by_pair[x] = total / square - change[x, p, p]
    for k in range(r):
        for a in range(r):
            total = spread(0.0)
            for b in range(r):
                total += by_pair[pair(a, b)] * factor[b, k]
            gradient[k * r + a] = total
    return 1.0 / (1.0 / batch.power[p] + squared_length(slopes, gradient))


@kernel
def _estimate_batches(
    fits: Fits,
    batch: Batch,
    slopes: Slopes,
    factors: Lanes,
    contrasts: Floats,
    rows: Lanes,
    value: Lanes,
    cov: Lanes,
    df: Lanes,
    sigma2: Lanes,
) -> None:
    cross, (count, p), given = batch.cross, shape(rows), len(contrasts)
    for index in range(len(factors)):
        factor = factors[index]
        cholesky(factor, len(factor))
        for a in range(len(factor)):
            factor[a, a] = 1.0 / factor[a, a]
            for b in range(a):
                factor[b, a] = spread(0.0)
        load(fits, index, batch, p)
        fitted = deviance(batch, factor)[0] < np.inf
        differentiate(batch, factor, slopes)
        factor_hessian(slopes, spread(LEAST_DAMPING), fitted)
        sigma2[index] = 1.0 / (cross[p, p] * cross[p, p] * batch.power[p])
        # Put the least-squares fit that `load` took off y back into the whitened coefficients.
        for j in range(p):
            cross[p, j] += batch.beta[j] / cross[j, j]
            for i in range(j + 1, p):
                cross[p, j] += cross[i, j] * batch.beta[i]
        for c in range(count):
            for j in range(p):
                rows[c, j] = gather(contrasts[c, j], fits.candidate[index]) if c < given else spread(0.0)
            if c < given:
                forward_solve(cross, rows[c], p)
            else:
                rows[c, p - count + c] = spread(1.0)
            total = spread(0.0)
            for j in range(p):
                total += rows[c, j] * cross[p, j]
            value[index, c] = total
            for e in range(c + 1):
                total = spread(0.0)
                for j in range(p):
                    total += rows[c, j] * rows[e, j]
                cov[index, c, e] = cov[index, e, c] = total * sigma2[index]
            df[index, c] = _satterthwaite(batch, slopes, factor, rows[c], total)
