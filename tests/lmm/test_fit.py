import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import tsbridge as tsb

MODELS = json.loads((Path(__file__).parents[1] / "reference" / "mixed_models.json").read_text())["models"]


def arguments(name):
    case = MODELS[name]
    given = {key: np.array(case[key], dtype=float) for key in ("Y", "X", "Z", "weights") if case[key] is not None}
    if given["Z"].shape[1] == 1:
        del given["Z"]
    return {**given, "groups": np.array(case["groups"]), "reml": case["reml"]}


def dense_loglik(y, X, groups, Z, relative_cov, reml):
    """The profiled likelihood, straight from its definition."""
    root = np.linalg.cholesky(np.eye(len(y)) + (groups[:, None] == groups) * (Z @ relative_cov @ Z.T))
    X, y = np.linalg.solve(root, X), np.linalg.solve(root, y)
    df = len(y) - reml * X.shape[1]
    rss = np.linalg.lstsq(X, y)[1][0]
    determinants = 2 * np.log(root.diagonal()).sum() + reml * np.linalg.slogdet(X.T @ X)[1]
    return -0.5 * (determinants + df * (1 + np.log(2 * np.pi * rss / df)))


def test_covariance_and_pvalues_of_a_paired_design_are_those_of_the_paired_t_test():
    rng, groups = np.random.default_rng(0), np.arange(8).repeat(2)
    X, Y = np.column_stack([np.ones(16), np.arange(16) % 2]), rng.normal(size=(16, 5))
    Y += rng.normal(0, 5, (8, 5))[groups]
    fit = tsb.lmm.fit(Y, X, groups)
    assert_allclose(fit.pval[:, 1], stats.ttest_rel(Y[1::2], Y[::2]).pvalue, rtol=1e-3)
    for gene in range(5):
        noise = fit.sigma2[gene] * np.eye(16) + fit.cov_re[gene] * (groups[:, None] == groups)
        assert_allclose(fit.cov[gene], np.linalg.inv(X.T @ np.linalg.solve(noise, X)), rtol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_lme4_and_lmertest(name):
    fit = tsb.lmm.fit(**arguments(name))
    answers = MODELS[name]["fits"]
    assert fit.converged.all()
    assert (fit.loglik > [answer["best_loglik"] - 1e-6 for answer in answers]).all()
    # Where lme4 stopped short, its estimates are no reference. That our likelihoods are real is checked below.
    same_optimum = np.flatnonzero(fit.loglik < [answer["loglik"] + 1e-4 for answer in answers])
    assert len(same_optimum) >= len(answers) / 2
    for gene in same_optimum:
        expected = answers[gene]
        assert_allclose((fit.beta[gene] - expected["beta"]) / fit.se[gene], 0, atol=1e-3)
        assert_allclose(fit.se[gene], expected["se"], rtol=1e-3)
        assert_allclose(fit.df[gene], expected["df"], rtol=0.01)
        assert_allclose(fit.sigma2[gene], expected["sigma2"], rtol=1e-3)
        cov_re = np.array(expected["cov_re"])
        assert_allclose(fit.cov_re[gene], cov_re, atol=1e-3 * np.abs(cov_re).max() + 1e-6)
        assert fit.singular[gene] == (expected["least_sd"] < 1e-3)


@pytest.mark.parametrize("name", [name for name in MODELS if "weights" not in name])
def test_the_likelihood_is_that_of_the_estimates(name):
    given = arguments(name)
    fit = tsb.lmm.fit(**given)
    Z = given.get("Z", given["X"][:, :1])
    for y, loglik, cov_re, sigma2 in zip(given["Y"].T, fit.loglik, fit.cov_re, fit.sigma2, strict=True):
        expected = dense_loglik(y, given["X"], given["groups"], Z, cov_re / sigma2, given["reml"])
        assert loglik == pytest.approx(expected, abs=1e-6)


@given(st.lists(st.sampled_from([1, 1, 2, 3, 12]), min_size=3, max_size=7), st.integers(0, 10**6), st.booleans())
def test_no_variance_ratio_is_better_in_lopsided_designs(sizes, seed, reml):
    assume(sum(sizes) > len(sizes) + 1)
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    X = np.column_stack([np.ones(len(groups)), rng.normal(size=len(groups))])
    y = rng.standard_t(3, len(groups)) + rng.standard_t(2, len(sizes))[groups]
    grid = [dense_loglik(y, X, groups, X[:, :1], np.eye(1) * x, reml) for x in np.expm1(np.arange(0, 12, 0.1))]
    assert tsb.lmm.fit(y, X, groups, reml=reml).loglik[0] > max(grid) - 1e-7


@pytest.mark.parametrize("name", ["tiny_ml_2", "tiny_ml_3"])
def test_a_general_optimiser_does_no_better(name):
    given = arguments(name)
    Z, rng = given["Z"], np.random.default_rng(0)

    def loss(entries, y):
        factor = entries.reshape(Z.shape[1], -1)
        return -dense_loglik(y, given["X"], given["groups"], Z, factor @ factor.T, False)

    for y, loglik in zip(given["Y"].T, tsb.lmm.fit(**given).loglik, strict=True):
        assert loglik > -optimize.minimize(loss, rng.normal(size=Z.shape[1] ** 2), args=(y,)).fun - 1e-6


def test_many_unequal_groups_get_the_extra_starts(monkeypatch):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(24), [1, 1, 2, 15] * 6)
    X = np.vander(rng.normal(size=len(groups)), 3, increasing=True)
    Y = rng.standard_t(3, (len(groups), 200)) + 0.5 * rng.standard_t(3, (24, 200))[groups]
    usual = tsb.lmm.fit(Y, X, groups, X).loglik
    monkeypatch.setattr("tsbridge.lmm.starts.FEW_SPARE_VALUES", np.inf)
    assert_allclose(usual, tsb.lmm.fit(Y, X, groups, X).loglik, atol=1e-4, rtol=0)


@pytest.mark.parametrize("sd", [1e2, 1e4])
@pytest.mark.parametrize("slope", [False, True])
def test_balanced_data_has_the_classical_answer_at_any_variance_ratio(sd, slope):
    rng = np.random.default_rng(1)
    groups, X = np.repeat(np.arange(9), 5), np.tile(np.vander(1000 + np.arange(5.0), 2, increasing=True), (9, 1))
    own = sd * rng.normal(size=(2, 9))[:, groups]
    y = 1e7 + 1e3 * X[:, 1] + own[0] + slope * own[1] * (X[:, 1] - 1002) + rng.normal(size=45)
    fit = tsb.lmm.fit(y, X, groups, X if slope else None)
    slopes = np.polyfit(np.arange(5), y.reshape(9, 5).T, 1)[0]
    assert fit.converged[0]
    assert fit.beta[0, 1] == pytest.approx(slopes.mean(), rel=1e-8)
    assert fit.df[0, 1] == pytest.approx(8 if slope else 35, rel=1e-4)
    if slope:
        assert fit.se[0, 1] == pytest.approx(slopes.std(ddof=1) / 3, rel=1e-4)


@pytest.mark.parametrize("name", ["weights_and_holes_1", "weights_and_holes_3", "tiny_reml_2"])
def test_a_gene_does_not_depend_on_its_neighbours_or_on_the_order_of_samples(name):
    given = arguments(name)
    whole = asdict(tsb.lmm.fit(**given))
    rng = np.random.default_rng(2)
    genes, rows = rng.integers(0, 4, 37), rng.permutation(len(given["X"]))
    picked = {key: x[:, genes] if key in ("Y", "weights") else x for key, x in given.items()}
    for key, values in asdict(tsb.lmm.fit(**picked)).items():
        assert_allclose(values, whole[key][genes], rtol=1e-12)
    shuffled = tsb.lmm.fit(**{key: x[rows] if key != "reml" else x for key, x in given.items()})
    assert_allclose(shuffled.se, whole["se"], rtol=1e-6)


@pytest.mark.parametrize("weights", [None, np.ones(40)])
def test_a_fixed_effect_for_each_group_leaves_least_squares(weights):
    groups, Y = np.arange(40) // 4, np.random.default_rng(0).normal(size=(40, 20))
    fit = tsb.lmm.fit(Y, np.eye(10)[groups], groups, weights=weights)
    assert fit.converged.all() and fit.singular.all()
    assert_allclose(fit.df, 30)
    assert_allclose(fit.sigma2, Y.reshape(10, 4, -1).var(axis=1, ddof=1).mean(axis=0))


@pytest.mark.parametrize("name", ["balanced_reml_1", "weights_and_holes_2"])
def test_the_engine_gives_the_same_on_numpy(name, monkeypatch):
    compiled = asdict(tsb.lmm.fit(**arguments(name)))
    monkeypatch.setattr("tsbridge.lmm.fits.can_compile", lambda: False)
    for key, values in asdict(tsb.lmm.fit(**arguments(name))).items():
        assert_allclose(values, compiled[key], rtol=1e-6, atol=1e-12)


def test_missing_values_and_zero_weights_are_left_out():
    given = arguments("missed_ml_2")
    kept = (given["groups"] != 3) & (np.arange(len(given["X"])) % 7 > 0)
    expected = tsb.lmm.fit(**{key: x[kept] if key != "reml" else x for key, x in given.items()})
    for change in ({"Y": np.where(kept[:, None], given["Y"], np.nan)}, {"weights": kept}):
        fit = tsb.lmm.fit(**given | change)
        assert_allclose(fit.loglik, expected.loglik, atol=1e-7)
        assert_allclose(fit.df, expected.df, rtol=1e-4)


def test_the_scale_of_the_weights_changes_only_sigma2():
    given = arguments("weights_and_holes_2")
    fit, scaled = tsb.lmm.fit(**given), tsb.lmm.fit(**given | {"weights": given["weights"] * 1e12})
    assert_allclose(scaled.sigma2, fit.sigma2 * 1e12, rtol=1e-6)
    assert_allclose(scaled.se, fit.se, rtol=1e-6)
    assert scaled.singular.tolist() == fit.singular.tolist() and not fit.singular.all()


def test_genes_that_cannot_be_fitted_are_nan_and_stop_nothing():
    given = arguments("balanced_reml_1")
    Y = np.tile(given["Y"][:, -1:], 5)
    Y[:, 0], Y[:, 1], Y[2:, 2], Y[given["X"][:, 1] > 0, 3] = np.nan, 5, np.nan, np.nan
    fit = tsb.lmm.fit(**given | {"Y": Y})
    assert fit.converged.tolist() == [False] * 4 + [True]
    assert np.isnan(fit.beta[:4]).all() and np.isnan(fit.loglik[:4]).all() and not fit.singular.any()


def test_takes_no_genes_sparse_values_and_text_labels():
    given = arguments("balanced_reml_1")
    assert tsb.lmm.fit(**given | {"Y": given["Y"][:, :0]}).cov_re.shape == (0, 1, 1)
    other = given | {"Y": sparse.csr_array(given["Y"]), "groups": [f"s{group}" for group in given["groups"]]}
    assert_allclose(tsb.lmm.fit(**other).beta, tsb.lmm.fit(**given).beta)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda given: {"Y": given["Y"].T}, "samples x genes"),
        (lambda given: {"Y": given["Y"] * np.inf}, "infinite"),
        (lambda given: {"Y": np.full(48, "high")}, "Y must hold numbers"),
        (lambda given: {"X": given["X"][:, [0, 1, 1]]}, "column of X is a combination"),
        (lambda given: {"Z": given["X"] * np.nan}, "Z needs"),
        (lambda given: {"X": given["X"][1:]}, "X has 47 rows"),
        (lambda given: {"groups": np.arange(48)}, "more than one sample"),
        (lambda given: {"groups": [None, *given["groups"][1:]]}, "no label in row 0"),
        (lambda given: {"weights": -np.ones(48)}, "not negative"),
        (lambda given: {"weights": np.ones((48, 2))}, "Y's shape"),
        (lambda given: {"backend": "nlme"}, "'batched'"),
    ],
)
def test_bad_input_is_named(change, message):
    given = arguments("balanced_reml_1")
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.lmm.fit(**given | change(given))
