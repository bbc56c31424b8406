"""The test for subjects against its five equations, in dense matrices and with the data really flipped."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import tsbridge as tsb
from benchmarks.nulls import cohort, noise
from tests.helpers import analysed
from tsbridge._blocks import GeneBlocks
from tsbridge.curves.responses import responses
from tsbridge.inference import subject_test
from tsbridge.inference.pooled_fit import Hypothesis, PooledFit
from tsbridge.inference.pooling import Pooling
from tsbridge.inference.search import Search
from tsbridge.inference.sign_flips import NullPool
from tsbridge.linear.least_squares import least_squares, typical_fit
from tsbridge.linear.time_course import TimeCourse


def learned(layout, values):
    model, (courses, chances) = TimeCourse.of(layout).model, responses(layout.time)
    fitted = PooledFit.of(GeneBlocks.of(values), model, Pooling(True, np.arange(values.shape[1])), layout.time)
    hypothesis = Hypothesis(model.span("time"), courses[:, None], chances)
    return fitted, hypothesis, fitted._subject_test(hypothesis)


def dense_evidence(values, layout, fitted, test):
    """B for each gene, given what was learned from all of them."""
    subjects = np.eye(layout.n_subjects)[layout.subject]
    variances, axes = np.linalg.eigh(np.eye(layout.n_samples) + fitted.model.ratios[0] * subjects @ subjects.T)
    whiten = axes * variances**-0.5 @ axes.T

    def residuals(design):
        return whiten @ values - whiten @ design @ np.linalg.lstsq(whiten @ design, whiten @ values)[0]

    r, df = residuals(np.ones((layout.n_samples, 1))), layout.n_samples - len(layout.times)
    prior = test.residual
    s2 = ((residuals(layout.time_indicators) ** 2).sum(axis=0) + prior.df * prior.scale[0]) / (df + prior.df)
    evidence = []
    curves = test.directions.rows[:, 0] @ typical_fit(fitted.model).axes[0, 1:]
    for x, k, d0 in zip(curves, test.scale, test.prior_df, strict=True):
        a, h = subjects.T @ (x[:, None] * r), subjects.T @ x**2
        q, own_df = a.sum(axis=0) ** 2, layout.n_subjects - 1
        between = (a**2 / h[:, None]).sum(axis=0) - q
        v = np.maximum((between + d0 * k * s2) / (own_df + d0), between / (own_df + 3.3 * own_df**0.5 + 3))
        nu = own_df + 1 / (1 / d0 + 1 / (df + prior.df - own_df))
        evidence.append(nu / 2 * np.log1p(q / v / nu))
    return special.logsumexp(evidence, axis=0, b=test.chances[:, None])


def test_the_p_value_is_the_share_of_flipped_data_that_does_as_well():
    layout = cohort(5)
    values = noise(layout, 1500, np.random.default_rng(0), "slopes")
    fitted, hypothesis, test = learned(layout, values)
    seen = dense_evidence(values, layout, fitted, test)
    assert_allclose(test.evidence(test.statistics(least_squares(values, None, fitted.model), None))[:, 0], seen)
    levels = values.reshape(5, 6, -1).mean(axis=1)[layout.subject]
    flipped = [
        dense_evidence(
            levels + np.array([*signs, 1])[layout.subject, None] * (values - levels), layout, fitted, test
        )
        for signs in list(itertools.product([1, -1], repeat=4))[1:]
    ]
    counted = (np.ravel(flipped) >= seen[:, None]).mean(axis=1)
    bulk, tail = ((flipped > np.quantile(flipped, share)).mean(axis=1) for share in (0.5, 0.99))
    line = np.polyfit(bulk, tail / 0.01, 1)
    chances = np.polyval(line, min((seen > np.median(flipped)).mean(), bulk.max()))
    usual, counted = counted > 0.005, 1 - (1 - counted) ** chances
    assert_allclose(fitted.test(hypothesis)[0].pval[usual], counted[usual], rtol=0.02)


def test_the_tail_beyond_the_pool_continues_it():
    rng = np.random.default_rng(0)
    pool = NullPool(np.sort(rng.exponential(2, 200_000)), 1.0)
    seen = np.linspace(0.1, 30, 500)
    pval = pool.pvalues(seen)
    assert (np.diff(pval) < 0).all()
    assert_allclose(np.log(pval), -seen / 2, rtol=0.1, atol=0.01)


@pytest.mark.parametrize("k", [9, 24])
def test_the_search_null_equals_simulation_far_into_the_tail(k):
    rng = np.random.default_rng(0)
    lines = np.linalg.qr(rng.normal(size=(8, k, 1)) * 0.3 ** rng.permutation(k)[:, None])[0].mT
    search = Search.of([lines, np.eye(k)[None]], [1, 0.3])
    simulated = search.best(rng.normal(size=(1_000_000, k))) / (rng.chisquare(12, 1_000_000) / 12)
    levels = np.array([0.1, 0.01, 1e-3, 1e-4])
    assert_allclose(search.tail(np.quantile(simulated, 1 - levels), np.full(4, 12.0)), levels, rtol=0.2)


@pytest.mark.parametrize("shared", [0, 1])
def test_the_share_of_small_pvalues_holds_in_each_study_when_genes_move_together(shared):
    rng, errors = np.random.default_rng(0), []
    for _ in range(60):
        z = rng.standard_normal((3000, 32)) + shared * 0.4 * rng.standard_normal((3000, 1)) * rng.standard_normal(
            32
        )
        seen, flipped = z[:, 0] ** 2 / 2, z[:, 1:] ** 2 / 2
        pool = NullPool.of(seen, flipped, np.ones(3000))
        errors.append([(own.pvalues(seen) < 0.01).mean() / 0.01 - 1 for own in (pool, replace(pool, chances=1))])
    conditional, plain = np.sqrt(np.mean(np.square(errors), axis=0))
    assert conditional < (0.7 if shared else 1.05) * plain


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_single_precision_draws_give_the_pvalues_of_double_ones(unit, monkeypatch):
    rng = np.random.default_rng(0)
    layout = cohort(8, missed=0.1, rng=rng)
    values = noise(layout, 400, rng, "parallel")
    values[:, :20] += np.geomspace(0.1, 1e9, 20) * layout.time[:, None]

    def pvalues():
        fitted, hypothesis, _ = learned(layout, values * unit)
        return fitted.test(hypothesis)[0].pval

    single = pvalues()
    monkeypatch.setattr(subject_test, "_single", lambda values: values)
    assert_allclose(np.log(single), np.log(pvalues()), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("method", ["compare_groups", "contrasts"])
def test_fitting_few_genes_at_a_time_changes_nothing(method, monkeypatch):
    """Their arrays then lie the other way in memory."""
    adata = tsb.datasets.simulate(120, groups=["control", "low", "high"], n_subjects=4, times=[0, 1, 4, 8])
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.05] = np.nan
    together = analysed(method, adata)
    monkeypatch.setattr("tsbridge.linear.block_fits._VALUES_AT_ONCE", 1200)
    apart = analysed(method, adata)
    # The null is drawn in single precision.
    pd.testing.assert_frame_equal(apart, together, rtol=1e-4)
