"""The compiled least squares against dense matrices."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

from tsbridge.inference.search import Search
from tsbridge.inference.tails import f_tail
from tsbridge.stats.projection import LinearModel, own_amplitudes, project, split_strata
from tsbridge.stats.tail_table import TailTable


def residual(columns, y):
    solution, _, rank, _ = np.linalg.lstsq(columns, y, rcond=1e-9)
    return np.sum((y - columns @ solution) ** 2), len(y) - rank


@given(st.integers(0, 10_000), st.floats(0, 50))
def test_against_dense_least_squares(seed, ratio):
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.arange(30) % 5)
    x = np.linalg.qr(np.column_stack([np.ones(30), rng.normal(size=(30, 3))]))[0]
    values, weights = rng.normal(1e4, 1, (30, 3)), rng.uniform(0.5, 2, (30, 3))
    values[rng.integers(30, size=3), [0, 1, 1]] = np.nan
    model, ratios = LinearModel.of(x, subject), np.full(3, ratio)
    direction = np.tile([0, 0.6, 0.8, 1e-5], (3, 1))
    fit, strata = project(values, weights, model, ratios, np.eye(4)[1:]), split_strata(values, weights, model)
    amplitudes = own_amplitudes(values, weights, model, ratios, direction)
    for gene in range(3):
        seen = ~np.isnan(values[:, gene])
        y, root, z = values[seen, gene] - 1e4, np.sqrt(weights[seen, gene, None]), np.eye(5)[subject[seen]]
        whiten = np.linalg.inv(np.linalg.cholesky(np.diag(root[:, 0] ** -2) + ratio * z @ z.T))
        assert_allclose(fit.estimates()[gene], np.linalg.lstsq(whiten @ x[seen], whiten @ y)[0][1:], atol=1e-8)
        assert_allclose([fit.residual.sum[gene], fit.residual.df[gene]], residual(whiten @ x[seen], whiten @ y))
        within = residual(root * np.hstack([x[seen], z]), root[:, 0] * y)
        assert_allclose([strata.within.sum[gene], strata.within.df[gene]], within)
        factor = np.linalg.cholesky(x[seen].T @ whiten.T @ whiten @ x[seen])
        curve = x[seen] @ np.linalg.solve(factor.T, direction[gene])
        sizes = np.array([residual(root[own], root[own, 0] * curve[own])[0] for own in z.T > 0])
        own_curves = (z * curve[:, None])[:, sizes > 0.05 * sizes.max()]
        rest = residual(root * np.hstack([x[seen], z, own_curves]), root[:, 0] * y)
        assert_allclose([amplitudes.squares.sum[gene], amplitudes.squares.df[gene]], np.subtract(within, rest))


@given(st.integers(1, 30), st.floats(2, 1e4))
def test_the_tables_of_f_equal_scipy(df1, df2):
    statistic = np.r_[0, np.inf, np.nan, np.geomspace(1e-9, 1e6, 3000)]
    exact = special.fdtrc(df1, df2, statistic)
    assert_allclose(f_tail(statistic, df1, df2), exact, rtol=1e-10, atol=1e-300)
    table = TailTable.of(lambda x, df: f_tail(x / df1, df1, df), np.array([df2]))
    usual = exact > 1e-6
    assert_allclose(table(df1 * statistic[usual, None], np.array([df2]))[:, 0], exact[usual], rtol=0.015)


def test_the_search_null_equals_simulation_far_into_the_tail():
    rng = np.random.default_rng(0)
    lines = np.linalg.qr(rng.normal(size=(8, 9, 1)) * 0.3 ** np.arange(9)[:, None])[0].mT
    search = Search.of([lines, np.eye(9)[None]], [1, 0.3])
    simulated = search.best(rng.normal(size=(1_000_000, 9)))[0] / (rng.chisquare(12, 1_000_000) / 12)
    levels = np.array([0.1, 0.01, 1e-3, 1e-4])
    assert_allclose(search.tail(np.quantile(simulated, 1 - levels), 12), levels, rtol=0.2)
