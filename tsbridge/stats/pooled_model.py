"""A linear model whose variances are learned across genes, and its calibrated test.

1. Fit by generalised least squares, with each gene's subject variance shrunk towards the others'.
2. Take the fitted curve, and measure how much subjects differ along that very curve.
3. Learn from all genes how large such differences tend to be, and average the p-value over what they
   could be in this gene.

docs/statistics.md has the reasons.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene, take
from tsbridge._types import Bools, Floats

from . import inflation
from .moderation import Pooling, Variances
from .projection import Amplitudes, LinearModel, Squares, Strata, own_amplitudes, project, split_strata
from .search import Search
from .subject_differences import Differences, learn_differences, separable
from .tail_table import TailTable
from .tails import f_tail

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
class PooledModel:
    genes: GeneBlocks
    model: LinearModel
    pooling: Pooling
    strata: Strata
    between_prior: Floats | None
    ratio: Floats
    """Each gene's variance of the series intercepts over that of the residual."""

    @classmethod
    def fit(cls, genes: GeneBlocks, model: LinearModel, pooling: Pooling) -> Self:
        strata = genes.map(split_strata, model, label="variances")
        if model.n_series == 1:
            return cls(genes, model, pooling, strata, None, np.zeros(genes.n_genes))
        within = pooling.squeeze(strata.within.mean, strata.within.df)
        prior = inflation.learn_prior(strata.between, within, np.full(genes.n_genes, float(pooling.moderate)))
        ratio = genes.map_summaries(_intercept_ratio, prior, PerGene(strata), PerGene(within))
        return cls(genes, model, pooling, strata, prior, ratio)

    def residual(self, without: Squares | None = None) -> Variances:
        """The residual variance: from within series, from other genes, and a little from between series."""
        within = self.strata.within if without is None else self.strata.within - without
        own = self.pooling.squeeze(within.mean, within.df)
        if self.between_prior is None or not own.prior_df:
            return own
        both = self.genes.map_summaries(_pool, self.between_prior, PerGene(self.strata.between), PerGene(own))
        return replace(both, prior_df=own.prior_df)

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
            df = df + amplitudes.squares.df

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


def _intercept_ratio(prior: Floats, strata: Strata, within: Variances) -> Floats:
    """The posterior mean errs upwards, which is the safe side: it leans on comparisons within series."""
    excess = inflation.update(prior, strata.between, within).weight @ inflation.GRID - 1
    known = (strata.between.df > 0) & np.isfinite(excess)
    return np.where(known, excess, inflation.GRID[-1]) / np.where(known, strata.series_weight, 1)


def _pool(prior: Floats, between: Squares, within: Variances) -> Variances:
    return inflation.update(prior, between, within).pooled()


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
        return table((squares / residual.variance)[:, None], residual.df)[:, 0]
    curve = differences.variance_of_curve(residual)
    return np.minimum(np.einsum("gj,gj->g", curve.weight, table(squares[:, None] / curve.variance, curve.df)), 1)
