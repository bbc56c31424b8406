"""A linear model whose variances are learned across genes, and its calibrated test.

1. Fit by generalised least squares, with each gene's subject variance shrunk towards the others'.
2. Take the fitted curve, and measure how much subjects differ along that very curve.
3. Learn from all genes how large such differences tend to be, and average the p-value over what they
   could be in this gene.

docs/statistics.md has the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene, take
from tsbridge._types import Bools, Floats
from tsbridge.inference.moderation import Pooling, Variances
from tsbridge.inference.search import Search
from tsbridge.inference.tails import f_tail
from tsbridge.stats import inflation
from tsbridge.stats.projection import (
    Amplitudes,
    LinearModel,
    Squares,
    Strata,
    own_amplitudes,
    project,
    split_strata,
)
from tsbridge.stats.subject_differences import Differences, learn_differences, separable
from tsbridge.stats.tail_table import TailTable

MIN_SUBJECTS_TO_DIFFER = 3


@dataclass(frozen=True)
class ChangeTest:
    pval: Floats
    stat: Floats
    info: dict[str, Any]


@dataclass(frozen=True)
class _Winner:
    squares: Squares
    amplitudes: Amplitudes | None


@dataclass(frozen=True)
class _Between:
    ratio: Floats
    lent: Squares


@dataclass(frozen=True)
class PooledModel:
    genes: GeneBlocks
    model: LinearModel
    pooling: Pooling
    strata: Strata
    ratio: Floats
    """Each gene's variance of the series intercepts over that of the residual."""
    lent: Squares | None = None
    """What the differences between series add to the knowledge of the residual variance."""

    @classmethod
    def fit(cls, genes: GeneBlocks, model: LinearModel, pooling: Pooling) -> Self:
        strata = genes.map(split_strata, model, label="variances")
        if model.n_series == 1:
            return cls(genes, model, pooling, strata, np.zeros(genes.n_genes))
        within = pooling.squeeze(strata.within.mean, strata.within.df)
        prior = inflation.learn_prior(strata.between, within, np.full(genes.n_genes, float(pooling.moderate)))
        trust = _trust_between(strata.between, within)
        between = genes.map_summaries(_weigh_between, prior, trust, PerGene(strata), PerGene(within))
        return cls(genes, model, pooling, strata, between.ratio, between.lent if trust else None)

    def residual(self, without: Squares | None = None) -> Variances:
        """The residual variance: from within series, from other genes, and a little from between series."""
        within = self.strata.within if without is None else self.strata.within - without
        own = self.pooling.squeeze(within.mean, within.df)
        if self.lent is None:
            return own
        share = self.lent.df / (own.df + self.lent.df)
        variance = own.variance * (1 - share) + self.lent.sum / (own.df + self.lent.df)
        return Variances(variance, own.df + self.lent.df, own.prior_df)

    def test(self, columns: slice, *, subjects_differ: bool, search: Search | None = None) -> ChangeTest:
        """Whether these columns, or the best candidate among them, add to the columns before."""
        subjects_differ = subjects_differ and int(self.model.subject[-1]) + 1 >= MIN_SUBJECTS_TO_DIFFER
        winner = self.genes.map(
            _find_winner, self.model, PerGene(self.ratio), columns, search, subjects_differ, label="testing"
        )
        squares = winner.squares
        amplitudes = None if winner.amplitudes is None else separable(winner.amplitudes, self.strata.within)
        residual = self.residual(None if amplitudes is None else amplitudes.squares)
        stat = squares.mean / residual.variance
        info = {"prior_df": residual.prior_df, "subjects_differ": subjects_differ}
        if amplitudes is None and search is None:
            return ChangeTest(f_tail(stat, squares.df, residual.df), stat, info)
        differences, df = None, residual.df
        if amplitudes is not None:
            differences = learn_differences(amplitudes, residual, pool=self.pooling.moderate)
            df, info["cohort_df"] = differences.df(residual), differences.cohort_df

        def tail_areas(own: Bools, tail: Callable[[Floats, float], Floats]) -> Floats:
            per_gene = (PerGene(take(values, own)) for values in (squares.sum, residual, differences))
            return self.genes.select(own).map_summaries(_average, TailTable.of(tail, df[own]), *per_gene)

        pval = np.full(len(stat), np.nan)
        if search is not None:
            pval[squares.df > 0] = tail_areas(squares.df > 0, search.tail)
        else:
            for k in np.unique(squares.df[squares.df > 0]):
                pval[squares.df == k] = tail_areas(squares.df == k, partial(_plain_tail, k))
        return ChangeTest(pval, stat, info)


def _trust_between(between: Squares, within: Variances) -> float:
    """Differences between series tell of a gene's residual variance only if the two go together across genes."""
    known = (between.mean > 0) & (within.variance > 0)
    if not 0 < within.prior_df < np.inf or known.sum() < 2:
        return 0.0
    covariance = np.cov(np.log(within.variance[known]), np.log(between.mean[known]))
    return float(np.clip(covariance[0, 1] / max(covariance[0, 0], 1e-300), 0, 1) ** 2)


def _weigh_between(prior: Floats, trust: float, strata: Strata, within: Variances) -> _Between:
    """The ratio is the posterior mean, which errs upwards. That is safe: it leans on comparisons within series."""
    posterior = inflation.update(prior, strata.between, within)
    excess = inflation.GRID @ posterior.weight - 1
    known = (strata.between.df > 0) & np.isfinite(excess)
    ratio = np.where(known, excess, inflation.GRID[-1]) / np.where(known, strata.series_weight, 1)
    pooled, own_df = posterior.pooled(), np.minimum(within.df, inflation.ENDLESS_DF)
    gained = Squares(pooled.variance * pooled.df - within.variance * own_df, pooled.df - own_df)
    helps = known & (gained.df > 0) & (gained.sum > 0)
    return _Between(ratio, Squares(np.where(helps, trust * gained.sum, 0), np.where(helps, trust * gained.df, 0)))


def _find_winner(
    values: Floats,
    weights: Floats | None,
    model: LinearModel,
    ratio: Floats,
    columns: slice,
    search: Search | None,
    subjects_differ: bool,
) -> _Winner:
    projection = project(values, weights, model, ratio)
    squares = projection.squares(columns)
    fitted = np.nan_to_num(projection.effects[:, columns])
    if search is not None:
        statistic, fitted = search.best(fitted)
        squares = Squares(statistic, squares.df)
    if not subjects_differ:
        return _Winner(squares, None)
    direction = np.zeros((len(fitted), columns.stop))
    direction[:, columns] = fitted / np.maximum(np.linalg.norm(fitted, axis=1, keepdims=True), 1e-300)
    return _Winner(squares, own_amplitudes(values, weights, model, ratio, direction))


def _plain_tail(k: float, statistic: Floats, df: float) -> Floats:
    return f_tail(statistic / k, k, df)


def _average(table: TailTable, squares: Floats, residual: Variances, differences: Differences | None) -> Floats:
    if differences is None:
        return table((squares / residual.variance)[None], residual.df)[0]
    curve = differences.variance_of_curve(residual)
    return np.minimum(np.einsum("jg,jg->g", curve.weight, table(squares / curve.variance, curve.df)), 1)
