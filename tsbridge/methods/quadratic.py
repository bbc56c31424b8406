"""Step-down quadratic regression (Liu et al. 2005, doi:10.1186/1471-2105-6-106)."""

from dataclasses import dataclass, replace

import numpy as np

from tsbridge import lmm
from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._types import Bools, Floats, Ints
from tsbridge.inference.moderation import Pooling
from tsbridge.inference.tails import f_tail
from tsbridge.linear.algebra import sequential_basis
from tsbridge.linear.layout import Layout
from tsbridge.stats.pooled_model import PooledModel
from tsbridge.stats.projection import LinearModel, Squares, gene_level, project

PATTERNS = ("FLAT", "LU", "LD", "QC", "QV", "QLCU", "QLCD", "QLVU", "QLVD")
MAX_TIMES_AS_FACTOR = 50


@dataclass(frozen=True)
class Basis:
    """Orthonormal columns: the intercept and covariates, a line, a parabola, then the rest of time as a factor."""

    layout: Layout
    columns: Floats
    line: int
    """The position of the line."""
    contrasts: Floats
    """What turns coefficients into beta0, then the intercept at average covariates, beta1 and beta2."""
    ends: Floats
    """The first and last transformed time."""

    @classmethod
    def of(cls, layout: Layout, x: Floats) -> "Basis":
        centre, reach = x.mean(), np.ptp(x)
        scaled = (x - centre) / reach
        mean_covariates = layout.covariates.mean(axis=0)
        terms = [np.ones(len(x)), layout.covariates - mean_covariates, scaled, scaled**2]
        columns, triangle = np.linalg.qr(np.column_stack(terms))
        line, origin = columns.shape[1] - 2, -centre / reach
        unscale = np.zeros((4, columns.shape[1]))
        unscale[:2, 0], unscale[0, 1:line] = 1, -mean_covariates
        unscale[:, line:] = [[origin, origin**2]] * 2 + [[1 / reach, 2 * origin / reach], [0, reach**-2]]
        if len(layout.times) <= MAX_TIMES_AS_FACTOR:
            wider = np.column_stack([columns, sequential_basis(layout.time_indicators, columns)])
            columns = wider if layout.within_df(wider) > 0 else columns
        return cls(layout, columns, line, unscale @ np.linalg.inv(triangle), np.array([x.min(), x.max()]))

    @property
    def plane(self) -> slice:
        return slice(self.line, self.line + 2)

    @property
    def model(self) -> LinearModel:
        return LinearModel.of(self.columns, self.layout.series)


@dataclass(frozen=True)
class QuadraticTests:
    overall: Floats
    linear: Floats
    quadratic: Floats
    refitted_line: Floats
    lack_of_fit: Floats
    variance: Floats
    """The quadratic's moderated residual variance, then the line's: genes x 2. Likewise `df`."""
    df: Floats
    info: dict[str, float]


@dataclass(frozen=True)
class Curves:
    """Each gene's final model."""

    coefficients: Floats
    """Genes x the rows of `Basis.contrasts`. beta2 is NaN for a line."""
    covariance: Floats
    """Of the last three."""
    r2: Floats
    df: Floats | None = None


@dataclass(frozen=True)
class _Sums:
    linear: Floats
    quadratic: Floats
    lack_of_fit: Squares
    pure_error: Squares


def independent_tests(genes: GeneBlocks, basis: Basis, pooling: Pooling) -> QuadraticTests:
    """Sequential F tests over the quadratic's residual mean square, as R's anova(lm(y ~ x + I(x^2)))."""
    sums = genes.map(_sum_squares, basis.model, basis.line, label="quadratic")
    residual = sums.pure_error + sums.lack_of_fit
    curved = pooling.squeeze(residual.mean, residual.df)
    straight = pooling.squeeze((residual.sum + sums.quadratic) / (residual.df + 1), residual.df + 1)
    pure = pooling.squeeze(sums.pure_error.mean, sums.pure_error.df)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = np.column_stack(
            [
                sums.linear / curved.variance,
                sums.quadratic / curved.variance,
                sums.linear / straight.variance,
                sums.lack_of_fit.mean / pure.variance,
            ]
        )
    df = np.column_stack([curved.df, straight.df, sums.lack_of_fit.df, pure.df])
    # A variance cannot be known better than from all residuals together. limma caps its t tests so.
    pvals = genes.map_summaries(_tails, PerGene(statistics), PerGene(df), residual.df.sum())
    overall, linear, quadratic, refitted, lack_of_fit = pvals.T
    variance = np.column_stack([curved.variance, straight.variance])
    return QuadraticTests(
        overall, linear, quadratic, refitted, lack_of_fit, variance, df[:, :2], {"prior_df": curved.prior_df}
    )


def cohort_tests(genes: GeneBlocks, basis: Basis, pooling: Pooling, *, subjects_differ: bool) -> QuadraticTests:
    """The calibrated test on the quadratic's plane, along each orthogonal polynomial, and beyond them."""
    fitted, line = PooledModel.fit(genes, basis.model, pooling), basis.line
    parts = basis.plane, slice(line, line + 1), slice(line + 1, line + 2), slice(line + 2, basis.columns.shape[1])
    overall, linear, quadratic, beyond = (fitted.test(part, subjects_differ=subjects_differ) for part in parts)
    residual = fitted.residual()
    variance, df = (np.column_stack([values, values]) for values in (residual.variance, residual.df))
    pval = np.where(np.isnan(quadratic.pval), np.nan, overall.pval)
    return QuadraticTests(pval, linear.pval, quadratic.pval, linear.pval, beyond.pval, variance, df, overall.info)


def step_down(
    genes: GeneBlocks, basis: Basis, tests: QuadraticTests, significant: Bools, alpha1: float
) -> tuple[Ints, Curves]:
    """Each gene's position in PATTERNS, and its final model."""
    is_line = significant & (tests.quadratic > alpha1)
    variance, df = (np.where(is_line, both[:, 1], both[:, 0]) for both in (tests.variance, tests.df))
    curves = genes.map(_fit_final, basis, PerGene(is_line), PerGene(variance), label="coefficients")
    _, _, beta1, beta2 = curves.coefficients.T
    down = beta1 + np.nan_to_num(beta2) * basis.ends.sum() < 0
    convex = beta2 > 0
    pattern = np.select(
        [~significant, is_line & (tests.refitted_line > alpha1), is_line, tests.linear > alpha1],
        [0, 0, PATTERNS.index("LU") + down, PATTERNS.index("QC") + convex],
        PATTERNS.index("QLCU") + 2 * convex + down,
    )
    return pattern, replace(curves, df=df)


def _sum_squares(values: Floats, weights: Floats | None, model: LinearModel, line: int) -> _Sums:
    fit = project(values, weights, model)
    linear, quadratic = fit.effects[:, line : line + 2].T ** 2
    return _Sums(linear, quadratic, fit.squares(slice(line + 2, None)), fit.residual)


def _tails(statistics: Floats, df: Floats, most_df: float) -> Floats:
    linear, quadratic, refitted, lack_of_fit = statistics.T
    curved_df, straight_df = np.minimum(df[:, :2], most_df).T
    pvals = np.full((len(df), 5), np.nan)
    pvals[:, 0] = f_tail((linear + quadratic) / 2, 2, df[:, 0])
    pvals[:, 1] = f_tail(linear, 1, curved_df)
    pvals[:, 2] = f_tail(quadratic, 1, curved_df)
    pvals[:, 3] = f_tail(refitted, 1, straight_df)
    pvals[:, 4] = f_tail(lack_of_fit, df[:, 2], df[:, 3])
    return pvals


def _fit_final(values: Floats, weights: Floats | None, basis: Basis, is_line: Bools, variance: Floats) -> Curves:
    curves = _fit_terms(values, weights, basis, 2)
    lines = _fit_terms(values[:, is_line], None if weights is None else weights[:, is_line], basis, 1)
    covariance = curves.covariance * variance[:, None, None]
    covariance[is_line] = np.pad(lines.covariance, [(0, 0), (0, 1), (0, 1)]) * variance[is_line, None, None]
    curves.coefficients[is_line] = np.pad(lines.coefficients, [(0, 0), (0, 1)], constant_values=np.nan)
    curves.r2[is_line] = lines.r2
    return replace(curves, covariance=covariance)


def _fit_terms(values: Floats, weights: Floats | None, basis: Basis, n_terms: int) -> Curves:
    columns = basis.columns[:, : basis.line + n_terms]
    model = LinearModel.of(columns, basis.layout.series)
    ratio = _reml_ratio(values, weights, columns, basis.layout, model)
    fit = project(values, weights, model, ratio, basis.contrasts[: 2 + n_terms, : columns.shape[1]])
    estimates, unscaled = fit.estimates(), fit.loadings @ fit.loadings.transpose(0, 2, 1)
    estimates[:, :2] += gene_level(values)[:, None]
    explained = fit.squares(slice(basis.line, None)).sum
    return Curves(estimates, unscaled[:, 1:, 1:], explained / np.maximum(explained + fit.residual.sum, 1e-300))


def _reml_ratio(
    values: Floats, weights: Floats | None, columns: Floats, layout: Layout, model: LinearModel
) -> Floats | None:
    if layout.subject is None or model.n_series == 1 or not values.size:
        return None
    fit = lmm.fit(values, columns, layout.subject, weights=weights, n_jobs=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(fit.cov_re[:, 0, 0] / fit.sigma2, posinf=1e8)
