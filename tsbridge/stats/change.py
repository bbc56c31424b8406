"""The calibrated test for a change over time. docs/statistics.md derives it.

1. Fit the curves by generalised least squares, with each gene's subject variance shrunk towards the others'.
2. Take the best candidate, and measure how much subjects differ along that very curve.
3. Learn from all genes how large such differences tend to be, and average the p-value, corrected for the
   search, over what they could be in this gene.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge._types import Floats, Ints

from . import inflation
from .layout import Layout
from .linear_algebra import orthonormal_basis
from .moderation import Variances, squeeze_variances
from .projection import Amplitudes, LinearModel, Squares, Strata, own_amplitudes, project, split_strata
from .search import Search
from .tails import TailTable, f_tail

MIN_SUBJECTS_TO_DIFFER = 3
SPAN_TOLERANCE = 0.03
MIN_DF_BESIDE_TIME_MEANS = 6


@dataclass(frozen=True)
class Pooling:
    """What may be learned across genes."""

    moderate: bool
    abundance: Floats | None = None

    def squeeze(self, squares: Squares) -> Variances:
        if not self.moderate:
            return Variances(squares.mean, squares.df)
        return squeeze_variances(squares.mean, squares.df, self.abundance)


@dataclass(frozen=True)
class ChangeTest:
    pval: Floats
    stat: Floats
    info: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Winner:
    squares: Squares
    amplitudes: Amplitudes | None


@dataclass(frozen=True)
class FittedModel:
    """A linear model with what all genes say about its variances."""

    genes: GeneBlocks
    model: LinearModel
    pooling: Pooling
    strata: Strata
    between_prior: Floats | None
    ratio: Floats

    def residual(self, within: Squares) -> Variances:
        """The residual variance, from `within`, the other genes, and whatever the between stratum can add."""
        own = self.pooling.squeeze(within)
        if self.between_prior is None or not own.prior_df:
            return own
        both = self.genes.map_summaries(_pool, self.between_prior, PerGene(self.strata.between), PerGene(own))
        return Variances(both.variance, both.df, own.prior_df)

    def test(self, columns: slice, *, subjects_differ: bool, search: Search | None = None) -> ChangeTest:
        """Whether these columns, or the best candidate among them, add to the columns before."""
        subjects_differ &= self.model.subject[-1] + 1 >= MIN_SUBJECTS_TO_DIFFER
        winner = self.genes.map(
            _find_winner, self.model, PerGene(self.ratio), columns, search, subjects_differ, label="testing"
        )
        within, amplitudes = self.strata.within, winner.amplitudes
        if amplitudes is not None:
            usable = (amplitudes.squares.df > 0) & (amplitudes.squares.df < within.df)
            usable &= np.isfinite(amplitudes.leverage)
            squares = Squares(amplitudes.squares.sum * usable, amplitudes.squares.df * usable)
            amplitudes = Amplitudes(squares, np.where(usable, amplitudes.leverage, 0))
            within -= squares
        residual = self.residual(within)
        info = {"prior_df": residual.prior_df, "subjects_differ": bool(subjects_differ)}
        stat = winner.squares.mean / residual.variance
        if amplitudes is None and search is None:
            return ChangeTest(f_tail(stat, winner.squares.df, residual.df), stat, info)
        prior = None
        if amplitudes is not None:
            prior = inflation.learn_prior(amplitudes.squares, residual, pool=self.pooling.moderate)
        pval = np.full(len(stat), np.nan)
        most_df = residual.df if amplitudes is None else residual.df + amplitudes.squares.df
        for k in np.unique(winner.squares.df[winner.squares.df > 0]) if search is None else [0]:
            own = (winner.squares.df == k) if k else winner.squares.df > 0
            tail = partial(_plain_tail, k) if search is None else search.tail
            table = TailTable.of(tail, most_df[own])
            p = self.genes.map_summaries(
                _average_tail, table, prior, PerGene(winner.squares.sum), PerGene(residual), PerGene(amplitudes)
            )
            pval[own] = p[own]
        info["prior"] = prior
        return ChangeTest(pval, stat, info)


def _plain_tail(k: float, statistic: Floats, df: float) -> Floats:
    return f_tail(statistic / k, k, df)


def fit_model(genes: GeneBlocks, model: LinearModel, pooling: Pooling) -> FittedModel:
    strata = genes.map(split_strata, model)
    if model.n_series == 1:
        return FittedModel(genes, model, pooling, strata, None, np.zeros(genes.n_genes))
    within = pooling.squeeze(strata.within)
    prior = inflation.learn_prior(strata.between, within, pool=pooling.moderate)
    ratio = genes.map_summaries(_intercept_ratio, prior, PerGene(strata), PerGene(within))
    return FittedModel(genes, model, pooling, strata, prior, ratio)


def search_test(
    genes: GeneBlocks,
    layout: Layout,
    candidates: Sequence[Floats],
    *,
    subjects_differ: bool,
    moderate: bool,
    abundance: Floats | None = None,
) -> ChangeTest:
    """Test the best of several curves, each given by its samples x terms."""
    nuisance = orthonormal_basis(layout.nuisance)
    bases = [orthonormal_basis(candidate, nuisance, 1e-12) for candidate in candidates]
    span, strength, _ = np.linalg.svd(np.column_stack(bases), full_matrices=False)
    room = layout.n_samples - max(layout.n_subjects, 1) - layout.covariates.shape[1]
    widest = max(basis.shape[1] for basis in bases)
    k = min(np.count_nonzero(strength > SPAN_TOLERANCE * strength[0]), max(widest, (room + 1) // 2))
    span = span[:, :k] * np.sign(layout.time_index @ span[:, :k])
    columns = np.column_stack([nuisance, span])
    if room - len(layout.times) + 1 >= MIN_DF_BESIDE_TIME_MEANS and layout.has_common_times:
        columns = np.column_stack([columns, orthonormal_basis(layout.time_indicators, columns)])
    families = [
        np.array([np.linalg.qr(span.T @ basis)[0].T for basis in bases if basis.shape[1] == width])
        for width in sorted({basis.shape[1] for basis in bases})
    ]
    fitted = fit_model(genes, LinearModel.of(columns, layout.subject), Pooling(moderate, abundance))
    tested = slice(nuisance.shape[1], nuisance.shape[1] + k)
    return fitted.test(tested, subjects_differ=subjects_differ, search=Search.of(families))


def _intercept_ratio(prior: Floats, strata: Strata, within: Variances) -> Floats:
    """The posterior mean errs upwards, which is the safe side: it leans on comparisons within subjects."""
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


def _average_tail(
    table: TailTable, prior: Floats | None, squares: Floats, residual: Variances, amplitudes: Amplitudes | None
) -> Floats:
    if prior is None or amplitudes is None:
        return table((squares / residual.variance)[:, None], residual.df)[:, 0]
    posterior = inflation.update(prior, amplitudes.squares, residual)
    variance = posterior.variance * (1 + amplitudes.leverage[:, None] * (inflation.GRID - 1))
    return np.einsum("gj,gj->g", posterior.weight, table(squares[:, None] / variance, posterior.df))
