"""Step-down quadratic regression (Liu et al. 2005, doi:10.1186/1471-2105-6-106).

    y = beta0 + beta1 x + beta2 x^2 + covariates + e

A gene that passes the overall test has its linear and quadratic terms tested in turn, by sequential sums of
squares. If the quadratic term fails, a line is refitted.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from tsbridge import lmm
from tsbridge._blocks import GeneBlocks, PerGene, concatenate, take
from tsbridge._types import Bools, Floats, Ints
from tsbridge.inference.moderation import Variances
from tsbridge.inference.pooled_fit import Hypothesis, PooledFit, Question, Test, answer, around
from tsbridge.inference.pooling import Pooling
from tsbridge.inference.tails import f_tail
from tsbridge.linear.block_fits import map_fits
from tsbridge.linear.layout import Layout
from tsbridge.linear.least_squares import LinearFit, squares
from tsbridge.linear.model import LinearModel
from tsbridge.linear.time_course import TimeCourse

PATTERNS = ("FLAT", "LU", "LD", "QC", "QV", "QLCU", "QLCD", "QLVU", "QLVD")
OTHER = len(PATTERNS)
DESCRIBES = 2 / 3
"""A curve that lacks fit still describes a gene if it accounts for this share of the change over time."""
_MIXED_VALUES_PER_BLOCK = 1_000_000
"""Each block sets its mixed model up again."""


@dataclass(frozen=True)
class Parabola:
    model: LinearModel
    """With the terms "nuisance", "line", "parabola" and, where a residual is left, the rest of "time"."""
    contrasts: Floats
    """On the first three terms' columns: beta0, then the intercept at average covariates, beta1 and beta2."""
    ends: Floats
    """The first and last transformed time."""

    @classmethod
    def of(cls, layout: Layout, x: Floats) -> Self:
        centre, reach = x.mean(), np.ptp(x)
        scaled, origin = (x - centre) / reach, -centre / reach
        terms = {"nuisance": layout.nuisance, "line": scaled, "parabola": scaled**2}
        model = LinearModel.of({**terms, "time": TimeCourse.of(layout).model.columns["time"]}, layout.series)
        if model.within_df < 1:
            model = LinearModel.of({**terms, "time": np.empty((len(x), 0))}, layout.series)
        rows = np.zeros((4, layout.nuisance.shape[1] + 2))
        rows[:2, 0], rows[0, 1:-2] = 1, -layout.covariates.mean(axis=0)
        rows[:, -2:] = [[origin, origin**2]] * 2 + [[1 / reach, 2 * origin / reach], [0, reach**-2]]
        return cls(model, rows, np.array([x.min(), x.max()]))

    def coefficients(self, n_terms: int) -> Floats:
        """`contrasts` on the model's basis, for the line or the parabola."""
        return self.model.contrasts(self.contrasts[: 2 + n_terms, : self.contrasts.shape[1] - 2 + n_terms])


@dataclass(frozen=True)
class QuadraticTests:
    overall: Floats
    linear: Floats
    quadratic: Floats
    refitted_line: Floats
    lack_of_fit: Floats
    explained: Floats
    """The share of the change over time that the parabola accounts for, then the line: genes x 2."""
    variance: Floats | None
    """Without subjects, the moderated residual variance of each. Likewise `df`."""
    df: Floats | None
    info: dict[str, Any]


@dataclass(frozen=True)
class QuadraticCurves:
    """Each gene's final model."""

    coefficients: Floats
    """Genes x the rows of `Parabola.contrasts`. beta2 is NaN for a line."""
    covariance: Floats
    """Of the last three."""
    r2: Floats
    df: Floats


def quadratic_tests(fitted: PooledFit, *others: Hypothesis) -> tuple[QuadraticTests, list[Test]]:
    """With the tests of any `others`, which share their pass over the genes."""
    if fitted.model.intercepts:
        found = fitted.test(*_cohort_hypotheses(fitted), *others)
        return _cohort_tests(fitted, *found[:4]), found[4:]
    fitted = fitted.beyond_chance(fitted.model.span("line", "time"))
    own = Question(fitted, _sum_squares, None, partial(_independent_tests, fitted.pooling))
    tests, *rest = answer(own, *map(fitted.testing, others))
    return tests, rest


@np.errstate(divide="ignore", invalid="ignore")
def _independent_tests(pooling: Pooling, sums: tuple[Floats, ...], pure: Variances, df: Floats) -> QuadraticTests:
    """Sequential F tests over the quadratic's residual mean square, as R's anova(lm(y ~ x + I(x^2)))."""
    linear, quadratic, beyond, beyond_df, rss = sums
    rss, df = rss + beyond, df + beyond_df
    curved = pooling.squeeze(rss / np.where(df > 0, df, np.nan), df)
    straight = pooling.squeeze((rss + quadratic) / (df + 1), df + 1)
    # A variance cannot be known better than from all residuals together. limma caps its t tests so.
    curved_df, straight_df = np.minimum([curved.df, straight.df], df.sum())
    return QuadraticTests(
        f_tail((linear + quadratic) / 2 / curved.variance, 2, curved.df),
        f_tail(linear / curved.variance, 1, curved_df),
        f_tail(quadratic / curved.variance, 1, curved_df),
        f_tail(linear / straight.variance, 1, straight_df),
        f_tail(beyond / beyond_df / pure.variance, beyond_df, pure.df),
        _explained(linear, quadratic, beyond - beyond_df * pure.variance),
        np.column_stack([curved.variance, straight.variance]),
        np.column_stack([curved.df, straight.df]),
        {"prior_df": curved.prior_df},
    )


def _cohort_hypotheses(fitted: PooledFit) -> list[Hypothesis]:
    """The test for subjects on the parabola's plane, along each orthogonal polynomial, and beyond them."""
    model = fitted.model
    # Under no change the rest of time is null too, which makes the flips exact.
    plane = Hypothesis(model.span("line", "time"), around(model.basis[model.span("line", "parabola")]))
    terms = (Hypothesis(model.span(term)) for term in ("line", "parabola", "time"))
    return [plane if fitted.compares_subjects else Hypothesis(model.span("line", "parabola")), *terms]


def _cohort_tests(fitted: PooledFit, overall: Test, linear: Test, quadratic: Test, beyond: Test) -> QuadraticTests:
    explained = _explained(linear.stat, quadratic.stat, (beyond.stat - 1) * fitted.model.rank("time"))
    pval = np.where(np.isnan(quadratic.pval), np.nan, overall.pval)
    return QuadraticTests(
        pval, linear.pval, quadratic.pval, linear.pval, beyond.pval, explained, None, None, overall.info
    )


def step_down(
    genes: GeneBlocks, parabola: Parabola, tests: QuadraticTests, significant: Bools, alpha1: float
) -> tuple[Ints, QuadraticCurves]:
    """Each gene's position in PATTERNS, and its final model."""
    is_line = significant & (tests.quadratic > alpha1)
    contrasts = [parabola.coefficients(n_terms) for n_terms in (2, 1)]
    if tests.variance is None or tests.df is None:
        size = max(_MIXED_VALUES_PER_BLOCK // parabola.model.n_samples, 50)
        parts = [
            genes.select(own).map(_fit_mixed, parabola.model, rows, label="coefficients", block_size=size)
            for rows, own in zip(contrasts, (~is_line, is_line), strict=True)
        ]
        curves = take(concatenate(parts), np.argsort(np.argsort(is_line, kind="stable"), kind="stable"))
    else:
        variance, df = (np.where(is_line, both[:, 1], both[:, 0]) for both in (tests.variance, tests.df))
        curves = map_fits(
            genes, parabola.model, _fit_independent, contrasts, PerGene(is_line), label="coefficients"
        )
        curves = replace(curves, covariance=curves.covariance * variance[:, None, None], df=df)
    _, _, beta1, beta2 = curves.coefficients.T
    down = beta1 + np.nan_to_num(beta2) * parabola.ends.sum() < 0
    convex = beta2 > 0
    pattern = np.select(
        [~significant, is_line & (tests.refitted_line > alpha1), is_line, tests.linear > alpha1],
        [0, 0, PATTERNS.index("LU") + down, PATTERNS.index("QC") + convex],
        PATTERNS.index("QLCU") + 2 * convex + down,
    )
    return pattern, curves


def with_other(pattern: Ints, tests: QuadraticTests, changes: Bools, alpha1: float) -> Ints:
    """OTHER for a gene that `changes`, where the step-down ends in no curve or in one that misses the course."""
    is_line = np.isin(pattern, [PATTERNS.index("LU"), PATTERNS.index("LD")])
    poor = (tests.lack_of_fit <= alpha1) & (
        np.where(is_line, tests.explained[:, 1], tests.explained[:, 0]) < DESCRIBES
    )
    return np.where(changes & ((pattern == 0) | poor), OTHER, pattern)


@np.errstate(divide="ignore", invalid="ignore")
def _explained(linear: Floats, quadratic: Floats, beyond: Floats) -> Floats:
    return np.column_stack([linear + quadratic, linear]) / (linear + quadratic + np.fmax(beyond, 0))[:, None]


def _sum_squares(fit: LinearFit, _: None) -> tuple[Floats, ...]:
    plane, rest = fit.model.span("line", "parabola"), fit.model.span("time")
    linear, quadratic = np.where(fit.aliased[:, plane], np.nan, fit.effects[:, plane] ** 2).T
    return linear, quadratic, squares(fit.effects[:, rest]), fit.rank(rest), fit.rss


def _blank(n_genes: int) -> QuadraticCurves:
    return QuadraticCurves(
        np.full((n_genes, 4), np.nan), np.zeros((n_genes, 3, 3)), np.empty(n_genes), np.empty(n_genes)
    )


def _fit_independent(fit: LinearFit, contrasts: list[Floats], is_line: Bools) -> QuadraticCurves:
    """With the covariance unscaled."""
    curves, line = _blank(len(is_line)), fit.model.span("line").start
    for rows, own in zip(contrasts, (~is_line, is_line), strict=True):
        loadings, size = fit.loadings(rows), len(rows)
        curves.coefficients[own, :size] = fit.estimate(loadings)[own]
        unscaled = loadings[:, 1:] @ loadings[:, 1:].mT
        curves.covariance[own, : size - 1, : size - 1] = unscaled if len(unscaled) == 1 else unscaled[own]
        curves.r2[own] = (
            squares(fit.effects[:, line : rows.shape[1]]) / (fit.rss + squares(fit.effects[:, line:]))
        )[own]
    return curves


def _fit_mixed(values: Floats, weights: Floats | None, model: LinearModel, rows: Floats) -> QuadraticCurves:
    """By REML, with a random intercept. `rows` are the coefficients of the parabola, or of the line."""
    curves, line, size = _blank(values.shape[1]), model.span("line").start, len(rows)
    if not values.size:
        return curves
    fit = lmm.fit(values, model.basis[: rows.shape[1]].T, model.intercepts[0], weights=weights, n_jobs=1)
    curves.coefficients[:, :size] = fit.beta @ rows.T
    covariance = fit.cov.reshape(len(fit.cov), -1) @ np.kron(rows[1:], rows[1:]).T
    curves.covariance[:, : size - 1, : size - 1] = covariance.reshape(-1, size - 1, size - 1)
    terms, cov = fit.beta[:, line:, None], np.nan_to_num(fit.cov[:, line:, line:]) + 1e-200 * np.eye(size - 2)
    wald = (terms * np.linalg.solve(cov, terms)).sum(axis=(1, 2))
    r2 = wald / (wald + np.count_nonzero(~np.isnan(values), axis=0) - rows.shape[1])
    return replace(curves, r2=r2, df=fit.df.min(axis=1))
