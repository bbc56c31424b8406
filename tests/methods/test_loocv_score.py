import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsbridge.linear.layout import Layout
from tsbridge.methods import loocv_score
from tsbridge.methods.loocv_score import attained_correlation, envelope, least_correlation


def brute_force(gene, time):
    """Every pair of profiles, built from the replicates and correlated."""
    replicates = [np.sort(gene[(time == t) & ~np.isnan(gene)]) for t in np.unique(time)]
    a, b = np.array(
        [(r[:-1].mean(), r[1:].mean()) if len(r) > 1 else (r[0], r[0]) for r in replicates if len(r)]
    ).T
    choice = np.array(list(itertools.product([False, True], repeat=len(a))))
    x = np.where(choice, a, b)
    x -= x.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(x, axis=1)
    return np.nan if lengths.min() < 1e-12 else np.min(np.sum(x * x[::-1], axis=1) / lengths / lengths[::-1])


def every_sign(band, gene):
    """The formula over all signs, for series too long to build each profile."""
    m, d = (band.upper + band.lower)[:, gene] / 2, (band.upper - band.lower)[:, gene] / 2
    m = m - m.mean()
    u, v = d[:1], d[:1] * m[0]
    for step, level in zip(d[1:], m[1:], strict=True):
        u, v = np.r_[u - step, u + step], np.r_[v - step * level, v + step * level]
    a, b = m @ m, d @ d - u**2 / len(m)
    return np.min((a - b) / np.sqrt((a + b) ** 2 - 4 * v**2))


def awkward_genes(time, n_each, rng):
    """Noise, signal, outliers, ties, gaps, and replicates that disagree more than times do."""
    shape, index = (len(time), n_each), np.unique(time, return_inverse=True)[1]
    noise = rng.standard_normal((4, *shape))
    return np.column_stack(
        [
            noise[0] + 1000,
            noise[1] + 3 * rng.standard_normal(shape)[index],
            rng.standard_cauchy(shape),
            rng.poisson(2, shape),
            np.where(rng.random(shape) < 0.15, np.nan, noise[2]),
            noise[3] + 4 * (np.arange(len(time)) % 2)[:, None],
        ]
    )


@pytest.mark.parametrize("counts", [[2] * 4, [3] * 5, [4] * 6, [1, 2, 3, 4, 1, 5, 2], [2] * 11, [3] * 12])
def test_equals_brute_force(counts):
    time = np.repeat(np.arange(len(counts)), counts)
    values = awkward_genes(time, 25, np.random.default_rng(0))
    score, exact = least_correlation(envelope(values, Layout.of(time)))
    np.testing.assert_allclose(score, [brute_force(gene, time) for gene in values.T], rtol=0, atol=1e-10)
    assert exact.all()


@pytest.mark.parametrize(("n_times", "n_replicates", "n_each"), [(17, 2, 15), (17, 3, 15), (24, 3, 1)])
def test_long_series_are_exact(n_times, n_replicates, n_each):
    time = np.repeat(np.arange(n_times), n_replicates)
    values = np.nan_to_num(awkward_genes(time, n_each, np.random.default_rng(1)))
    band = envelope(values, Layout.of(time))
    score, exact = least_correlation(band)
    np.testing.assert_allclose(score, [every_sign(band, gene) for gene in range(len(score))], rtol=0, atol=1e-10)
    assert exact.all()


@pytest.mark.parametrize("n_replicates", [2, 3])
def test_bounds_enclose_the_score(monkeypatch, n_replicates):
    time = np.repeat(np.arange(18), n_replicates)
    band = envelope(awkward_genes(time, 200, np.random.default_rng(2)), Layout.of(time))
    score = least_correlation(band)[0]
    above = attained_correlation(band, np.full(len(score), 8))
    monkeypatch.setattr(loocv_score, "MAX_EXACT_TIMES", 3)
    below, exact = least_correlation(band)
    assert not exact.any()
    assert not (below > score + 1e-12).any()
    assert not (above < score - 1e-12).any()
    assert np.nanmedian((score - below)[score > 0.5]) < 1e-5


def test_a_constant_profile_has_no_score():
    values = np.array([[0, 0, 0, 0, 0, 5], [1, 2, 2, 3, 2, 7], [1, 2, 3, 4, 5, 6.0]]).T
    score, _ = least_correlation(envelope(values, Layout.of([0, 0, 1, 1, 2, 2])))
    assert np.isnan(score).tolist() == [True, True, False]


@given(st.lists(st.lists(st.integers(-9, 9), min_size=1, max_size=4), min_size=3, max_size=8))
def test_any_small_gene(replicates):
    time = np.repeat(np.arange(len(replicates)), [len(values) for values in replicates])
    gene = np.concatenate(replicates).astype(float)
    score, _ = least_correlation(envelope(gene[:, None], Layout.of(time)))
    np.testing.assert_allclose(score[0], brute_force(gene, time), rtol=0, atol=1e-10)
