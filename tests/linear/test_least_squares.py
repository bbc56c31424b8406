"""The one fit against dense matrices."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tsbridge._blocks import GeneBlocks, PerGene
from tsbridge.linear.block_fits import KeptFits, keep_fits, map_fits
from tsbridge.linear.least_squares import least_squares
from tsbridge.linear.model import LinearModel

SUBJECT, SERIES = np.arange(30) // 6, np.arange(30) // 6 * 2 + np.arange(30) % 2


def residual(columns, y):
    solution, _, rank, _ = np.linalg.lstsq(columns, y, rcond=1e-9)
    return np.sum((y - columns @ solution) ** 2), len(y) - rank


@given(st.integers(0, 10_000), st.floats(0, 50), st.floats(0, 50), st.booleans())
def test_equals_generalised_least_squares(seed, inner, outer, awkward):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(30), rng.normal(5, 1, (30, 3))])
    values, weights, own = rng.normal(1e4, 1, (30, 3)), np.ones((30, 3)), rng.uniform(0.2, 2, 30)
    if awkward:
        weights = rng.uniform(0.5, 2, (30, 3))
        values[rng.integers(30, size=3), [0, 1, 1]] = np.nan
    model = replace(LinearModel.of({"x": x}, SUBJECT, SERIES), ratios=(inner, outer), weights=own)
    fit, within = (least_squares(values, weights if awkward else None, m) for m in (model, model.within()))
    loadings = fit.loadings(model.contrasts(np.eye(4)[1:]))
    for gene in range(3):
        seen = ~np.isnan(values[:, gene])
        y, weight = values[seen, gene] - 1e4, (weights[:, gene] * own)[seen]
        series, subjects = np.eye(10)[SERIES[seen]], np.eye(5)[SUBJECT[seen]]
        covariance = np.diag(1 / weight) + inner * series @ series.T + outer * subjects @ subjects.T
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        design, mine = whiten @ x[seen], loadings[gene % len(loadings)]
        assert_allclose(fit.estimate(loadings)[gene], np.linalg.lstsq(design, whiten @ y)[0][1:], atol=1e-8)
        assert_allclose(mine @ mine.T, np.linalg.inv(design.T @ design)[1:, 1:], atol=1e-10)
        assert_allclose([fit.rss[gene], fit.df[gene]], residual(design, whiten @ y))
        root = np.sqrt(weight)
        fixed = residual(root[:, None] * np.hstack([x[seen], series]), root * y)
        assert_allclose([within.rss[gene], within.df[gene]], fixed)


@given(st.integers(0, 10_000))
def test_a_model_of_many_cells_gives_their_means_or_nan(seed):
    rng, cell = np.random.default_rng(seed), np.arange(210) % 70
    values, weights = rng.normal(size=(210, 2)), rng.uniform(0.1, 10, (210, 2))
    values[rng.random(values.shape) < 0.4] = np.nan
    model = LinearModel.of({"mean": np.ones(210), "cell": np.eye(70)[cell]})
    fit, seen = least_squares(values, weights, model), np.where(np.isnan(values), 0, weights)
    found = fit.estimate(fit.loadings(model.contrasts(np.column_stack([np.ones(70), np.eye(70)]))))
    sums, sizes = (own.reshape(3, 70, 2).sum(axis=0).T for own in (np.nan_to_num(values) * seen, seen))
    assert_allclose(found, sums / np.where(sizes > 0, sizes, np.nan), atol=1e-9)
    assert_allclose(fit.df, np.count_nonzero(seen, axis=0) - np.count_nonzero(sizes, axis=1))


def test_a_missing_cell_costs_its_own_contrasts_alone():
    time = np.arange(12) % 4
    values = np.random.default_rng(0).normal(size=(12, 2))
    values[time == 0, 1] = np.nan
    model = LinearModel.of({"mean": np.ones(12), "time": np.eye(4)[time]})
    fit = least_squares(values, None, model)
    found = fit.estimate(fit.loadings(model.contrasts(np.column_stack([np.ones(4), np.eye(4)]))))
    assert_allclose(found, values.reshape(3, 4, 2).mean(axis=0).T)
    assert fit.rank(model.span("time")).tolist() == [3, 2]
    assert np.isnan(model.contrasts(np.eye(5)[:1])).all()


def test_blocks_put_genes_back_in_order():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(30, 9000)) + rng.normal(size=(5, 9000))[SUBJECT] * rng.choice([1, 100], 9000)
    values[rng.random(values.shape) < 0.02] = np.nan
    model = replace(LinearModel.of({"mean": np.ones(30)}, SUBJECT), ratios=(1.0,), between_df=(4.0,))
    variance, df = map_fits(GeneBlocks.of(values), model, lambda fit: (fit.variance, fit.df))
    assert_allclose(df, np.count_nonzero(~np.isnan(values), axis=0) - 1)
    # However much a gene's subjects differ, that stays out of its residual variance.
    assert variance.max() < 3.5
    assert np.corrcoef(variance, least_squares(values, None, model.within()).variance)[0, 1] > 0.85


def test_a_gene_with_no_residual_within_subjects_keeps_the_usual_ratio():
    subject, time = np.arange(24) // 4, np.arange(24) % 4
    model = LinearModel.of({"time": np.eye(4)[time]}, subject)
    model = replace(model, ratios=(2.0,), between_df=(5.0,))
    # Three subjects are seen once, and one at all times, which the means then fit exactly.
    values = np.full((24, 50), np.nan)
    values[[0, 1, 2, 3, 4, 9, 14]] = np.random.default_rng(0).normal(0, 3, (7, 50))
    found = map_fits(GeneBlocks.of(values), model, lambda fit: fit.steps)
    assert_allclose(found, least_squares(values, None, model).steps)


def test_kept_fits_give_the_same_answers():
    rng, subject = np.random.default_rng(0), np.arange(24) // 4
    model = LinearModel.of({"time": np.eye(4)[np.arange(24) % 4]}, subject)
    model = replace(model, ratios=(0.5,), between_df=(5.0,))
    values = rng.normal(size=(24, 6000)) + rng.standard_t(2, (6, 6000))[subject]
    values[rng.random(values.shape) < 0.01] = np.nan
    genes, scale = GeneBlocks.of(values), PerGene(np.arange(6000))
    kept = keep_fits(genes, model)
    assert isinstance(kept, KeptFits)
    assert_allclose(*(map_fits(own, model, lambda fit, by: fit.rss * by, scale) for own in (genes, kept)))
