import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tsbridge as tsb
from tests.helpers import analysed, ask_r, assert_null_ratios, make_adata

TIMES = np.repeat([0, 2, 8, 16, 48.0], 3)
PAPER = {"alpha0": 0.01, "adjust": None, "moderate": False, "time_transform": "log1p"}
LINEAR = {"time_transform": None, "other": False}

LM = """
t(sapply(seq_len(ncol(y)), function(g) {
  d <- cbind(obs, y = y[, g], w = w[, g]); d <- d[!is.na(d$y), ]
  fit <- function(terms) lm(reformulate(c(setdiff(names(obs), "time"), terms), "y"), d, weights = w)
  flat <- fit("1"); line <- fit("time"); curve <- fit(c("time", "I(time^2)")); free <- fit("factor(time)")
  c(pval = anova(flat, curve)[2, 6], pval_linear = anova(curve)["time", 5],
    pval_quadratic = anova(curve)["I(time^2)", 5], pval_lack_of_fit = anova(curve, free)[2, 6],
    beta0 = coef(curve)[[1]], beta1 = coef(curve)[["time"]], beta2 = coef(curve)[["I(time^2)"]],
    r2 = 1 - deviance(curve) / deviance(flat), refit = anova(line)["time", 5],
    line0 = coef(line)[[1]], line1 = coef(line)[["time"]])
}))
"""


def varied_genes(rng, n_genes=120):
    x = TIMES[:, None] / 48 - 0.5
    signal = x * rng.normal(0, 2, n_genes) + x**2 * rng.normal(0, 5, n_genes)
    return 8 + signal + rng.normal(size=signal.shape) * rng.lognormal(-1, 0.5, n_genes)


@pytest.mark.r
@pytest.mark.parametrize("awkward", [False, True])
def test_equals_lm_and_anova(awkward):
    rng = np.random.default_rng(1)
    y, weights, covariates = varied_genes(rng), np.ones((15, 120)), {}
    if awkward:
        y[rng.random(y.shape) < 0.04] = np.nan
        weights = rng.uniform(0.2, 5, y.shape)
        covariates = {"age": rng.normal(50, 9, 15), "batch": list("abc") * 5}
    adata = make_adata(y, TIMES, **covariates)
    adata.layers["w"] = weights
    found = analysed("quadratic", adata, moderate=False, **LINEAR, weights="w" if awkward else None)
    wanted = ask_r(LM, y=y, w=weights, obs=adata.obs).set_index(found.index)
    for column in ("pval", "pval_linear", "pval_quadratic", "pval_lack_of_fit"):
        assert_allclose(found[column], wanted[column], rtol=1e-8)
    line = found["beta2"].isna()
    assert (line == (found["padj"] <= 0.05) & (wanted["pval_quadratic"] > 0.05)).all()
    assert 0 < line.sum() < len(line)
    columns = ["beta0", "beta1", "beta2", "r2"]
    assert_allclose(found.loc[~line, columns], wanted.loc[~line, columns], rtol=1e-8)
    assert_allclose(found.loc[line, ["beta0", "beta1"]], wanted.loc[line, ["line0", "line1"]], rtol=1e-8)
    assert ((found["pattern"] == "FLAT") == (wanted["refit"] > 0.05))[line].all()


@pytest.mark.r("limma")
@pytest.mark.parametrize("case", ["plain", "equal variances", "trend"])
def test_moderated_equals_limma(case):
    rng = np.random.default_rng(2)
    y = varied_genes(rng, 3000) + rng.normal(0, 2, 3000)
    if case == "equal variances":
        y = rng.normal(size=y.shape)
    adata = make_adata(y, TIMES)
    if case == "trend":
        adata.uns["tsbridge"]["scale"] = {"scale": "counts"}
    found = analysed("quadratic", adata, **LINEAR)
    code = f"""
    fit <- limma::eBayes(limma::lmFit(t(y), cbind(1, poly(obs$time, 2))), trend = {int(case == "trend")} == 1)
    top <- limma::topTable(fit, coef = 2:3, number = Inf, sort.by = "none")
    cbind(top$P.Value, top$adj.P.Val, fit$p.value[, 2:3])
    """
    columns = ["pval", "padj", "pval_linear", "pval_quadratic"]
    assert_allclose(found[columns], ask_r(code, y=y, obs=adata.obs), rtol=1e-6)


@pytest.mark.r("lme4")
def test_coefficients_with_subjects_are_lme4s():
    adata = tsb.datasets.simulate(12, missed=0.3, changing=0.5, sd_subject=0.5)
    found = analysed("quadratic", adata, alpha1=1, **LINEAR)
    code = """
    t(apply(y, 2, function(y) lme4::fixef(lme4::lmer(y ~ time + I(time^2) + (1 | subject), cbind(obs, y = y)))))
    """
    assert_allclose(found[["beta0", "beta1", "beta2"]], ask_r(code, y=adata.X, obs=adata.obs), rtol=1e-4)


def test_the_nine_patterns():
    x = np.linspace(-1, 1, 5).repeat(3)
    curves = {"FLAT": 0 * x, "LU": x, "LD": -x, "QC": -(x**2), "QV": x**2}
    curves |= {"QLCU": x - x**2, "QLCD": -x - x**2, "QLVU": x + x**2, "QLVD": x**2 - x}
    # Times start far from 0, where the sign of beta1 is not the direction of the curve.
    adata = make_adata(np.column_stack(list(curves.values())) + np.tile([-0.1, 0, 0.1], 5)[:, None], x + 10)
    assert analysed("quadratic", adata)["pattern"].tolist() == list(curves)


def test_the_papers_null_simulation():
    found = analysed("quadratic", make_adata(np.random.default_rng(3).normal(size=(15, 500_000)), TIMES), **PAPER)
    called = found.loc[found["pattern"] != "FLAT", "pattern"]
    assert len(called) / len(found) == pytest.approx(0.01, abs=0.0005)
    for pattern, share in called.value_counts(normalize=True).drop("FLAT").items():
        assert share == pytest.approx(1 / 12 if pattern.startswith("QL") else 1 / 6, abs=0.025)


def test_a_spike_that_the_parabola_misses_is_other_except_in_the_papers_run():
    time = np.arange(9.0).repeat(3)
    y = np.random.default_rng(4).normal(0, 0.2, (27, 1)) + 3 * (time == 2)[:, None]
    found = analysed("quadratic", make_adata(y, time)).iloc[0]
    assert found["pattern"] == "OTHER" and found["pval"] > 0.05
    assert analysed("quadratic", make_adata(y, time), **PAPER)["pattern"].iloc[0] == "FLAT"
    assert found["pval_lack_of_fit"] < 1e-8


@given(st.sampled_from([None, "log", "sqrt"]), st.floats(0.01, 3600), st.booleans(), st.integers(0, 99))
def test_unit_and_order_do_not_matter(transform, unit, cohort, seed):
    adata = tsb.datasets.simulate(60, n_replicates=None if cohort else 3, missed=0.15, changing=0.5, rng=seed)
    rng = np.random.default_rng(seed)
    changed = adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy()
    changed.obs["time"] *= unit
    columns = ["pval", "pval_linear", "pval_quadratic", "pval_lack_of_fit", "pattern"]
    one, other = (analysed("quadratic", each, time_transform=transform)[columns] for each in (adata, changed))
    pd.testing.assert_frame_equal(one, other.loc[one.index], rtol=1e-6)


def test_westfall_young_agrees_with_permutation():
    rng = np.random.default_rng(5)
    y = rng.normal(size=(15, 40)) + 1.5 * rng.normal(size=(15, 4)).repeat(10, axis=1)
    y[:, :6] += TIMES[:, None] / 48 * np.linspace(2, 7, 6)
    found = analysed(
        "quadratic", make_adata(y, TIMES), moderate=False, adjust="westfall_young", n_draws=20_000, **LINEAR
    )
    plane, unit = np.linalg.qr(np.vander(TIMES, 3, increasing=True))[0][:, 1:], y - y.mean(axis=0)
    unit /= np.linalg.norm(unit, axis=0)
    explained = ((plane.T @ unit) ** 2).sum(axis=0)
    null = np.array([((rng.permutation(plane).T @ unit) ** 2).sum(axis=0) for _ in range(20_000)])
    rising = np.argsort(explained)
    stepwise = (np.maximum.accumulate(null[:, rising], axis=1) >= explained[rising]).mean(axis=0)
    assert_allclose(found["padj"].iloc[rising], np.maximum.accumulate(stepwise[::-1])[::-1], atol=0.05)
    assert (found["padj"] >= found["pval"]).all()


def test_westfall_young_does_not_pay_twice_for_one_gene():
    y = np.random.default_rng(6).normal(size=(15, 1)) + TIMES[:, None] / 30
    found = analysed("quadratic", make_adata(y.repeat(30, axis=1), TIMES), adjust="westfall_young", n_draws=50_000)
    assert_allclose(found["padj"], found["pval"], atol=0.006)


def test_the_bootstrap_holds_on_skewed_noise_and_finds_change():
    y = np.random.default_rng(7).lognormal(size=(15, 20_000)) / 10
    y[:, :10] += TIMES[:, None] / 3
    found = analysed("quadratic", make_adata(y, TIMES), null="bootstrap", n_boot=20)
    assert_null_ratios(found["pval"].iloc[10:], 1.5, 2.5)
    assert (found["pval"] > 0).all()
    assert (found["padj"].iloc[:10] < 0.05).all()


def test_bands_cover_the_true_curve():
    truth = 5 + 0.2 * TIMES - 0.004 * TIMES**2
    adata = make_adata(truth[:, None] + np.random.default_rng(8).normal(0, 0.2, (15, 4000)), TIMES)
    tsb.tl.quadratic(adata, **LINEAR)
    band = tsb.get.curves(adata, "quadratic", genes=list(adata.var_names), times=[16.0])
    assert ((band["lower"] < truth[9]) & (truth[9] < band["upper"])).mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(
    ("time", "options", "message"),
    [
        ([0, 0, 1, 1], {}, "at least 3 distinct times"),
        ([0, 1, 2], {}, "exactly"),
        ([-2, 0, 1, 2], {"time_transform": "sqrt"}, "not defined at time -2"),
        ([0, 1, 2, 3], {"adjust": "holm"}, "'westfall_young'"),
        ([0, 1, 2, 3], {"alpha0": 5}, "alpha0"),
    ],
)
def test_refusals(time, options, message):
    adata = make_adata(np.random.default_rng(0).normal(size=(len(time), 3)), time)
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.tl.quadratic(adata, **options)
