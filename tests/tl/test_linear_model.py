import itertools

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose

import tsbridge as tsb
from benchmarks.nulls import noise
from tests.helpers import analysed, ask_r, assert_null_ratios
from tsbridge.linear.layout import Layout

FACTORIAL = "~ genotype * treatment * C(time)"


def factorial(n_genes=300, subjects=False, kind="parallel"):
    rng = np.random.default_rng(0)
    rows = itertools.product(["ko", "wt"], ["drug", "vehicle"], range(4), [0, 2, 8, 24])
    obs = pd.DataFrame(rows, columns=["genotype", "treatment", "mouse", "time"]).rename(index=str)
    obs["mouse"] = np.arange(64) // (4 if subjects else 1)
    obs["age"] = rng.normal(50, 10, 64)[obs["mouse"]]
    adata = AnnData(0.2 * noise(Layout.of(obs["time"], obs["mouse"]), n_genes, rng, kind), obs=obs)
    tsb.pp.setup(adata, time="time", subject="mouse" if subjects else None, covariates="age", independent=True)
    return adata


@pytest.mark.r("limma")
@pytest.mark.parametrize(
    ("formula", "test", "theirs", "rows"),
    [
        (FACTORIAL, "treatment : genotype : C(time)", "genotype * treatment * factor(time)", "15:17"),
        (FACTORIAL, ["genotype", "genotype:C(time)"], "genotype * treatment * factor(time)", "c(3, 9:11)"),
        ("time * age", "time:age", "time + time:age", "4"),
        ("genotype * poly(time, 2)", "genotype:poly(time, 2)", "genotype * poly(time, 2)", "6:7"),
        ("bs(time, df=3)", None, "splines::bs(time, df = 3)", "3:5"),
        ("splines::ns(time, df = 2)", None, "splines::ns(time, df = 2)", "3:4"),
        ("time + I(time^2)", "I(time^2)", "time + I(time^2)", "4"),
        ("time + I(time^2)", {"I(time^2)": 1.0, "time": 0.0}, "time + I(time^2)", "4"),
        ("poly(time, 2, raw = TRUE)", None, "poly(time, 2, raw = TRUE)", "3:4"),
        ("sqrt(time) + cos(2 * pi * time/24)", "sqrt(time)", "sqrt(time) + cos(2 * pi * time / 24)", "3"),
        ('relevel(factor(genotype), ref = "ko")', None, 'relevel(genotype, "ko")', "3"),
        (
            'factor(genotype, levels = c("ko", "wt"))',
            'factor(genotype, levels = c("ko", "wt"))',
            'relevel(genotype, "ko")',
            "3",
        ),
    ],
)
def test_terms_equal_limma(formula, test, theirs, rows):
    adata = factorial()
    found = analysed("linear_model", adata, formula=formula, test=test)
    code = f"""
    obs$genotype <- relevel(factor(obs$genotype), "wt"); obs$treatment <- relevel(factor(obs$treatment), "vehicle")
    fit <- limma::eBayes(limma::lmFit(t(y), model.matrix(~ age + {theirs}, obs)))
    limma::topTable(fit, coef = {rows}, number = Inf, sort.by = "none", confint = TRUE)
    """
    wanted = ask_r(code, y=adata.X, obs=adata.obs)
    assert_allclose(found[["pval", "padj"]], wanted[["P.Value", "adj.P.Val"]], rtol=1e-6)
    assert ("logfc" in found) == ("logFC" in wanted)
    if "logfc" in found:
        assert_allclose(found[["logfc", "lower", "upper"]], wanted[["logFC", "CI.L", "CI.R"]], rtol=1e-6)


@pytest.mark.parametrize(
    "test",
    ["genotype[T.ko] + genotype[T.ko]:C(time)[T.24]", {"genotype[T.ko]": 1, "genotype[T.ko]:C(time)[T.24]": 1}],
)
def test_a_contrast_is_the_difference_of_cell_means(test):
    adata = factorial()
    tsb.pp.setup(adata, time="time", independent=True)
    means = adata.to_df().groupby([adata.obs[name] for name in ("genotype", "treatment", "time")]).mean()
    found = analysed("linear_model", adata, formula=FACTORIAL, test=test)
    assert_allclose(found["logfc"], means.loc["ko", "vehicle", 24] - means.loc["wt", "vehicle", 24], atol=1e-10)


@pytest.mark.parametrize(
    ("formula", "test"),
    [
        ("cell.line * C(time.h)", "cell.line[T.ko]:C(time.h)[T.24]"),
        ("`cell.line` * C(`time.h`)", "`cell.line[T.ko]:C(time.h)[T.24]`"),
        ("center * C(`hours in`)", "center[T.ko]:C(`hours in`)[T.24]"),
        ("`agent:ch1` * factor(time)", "agent:ch1[T.ko]:factor(time)[T.24]"),
        ("Q('cell.line') * C(time.astype(int))", "Q('cell.line')[T.ko]:C(time.astype(int))[T.24]"),
    ],
)
def test_a_column_may_have_any_name(formula, test):
    adata = factorial(20)
    for name, same in {
        "cell.line": "genotype",
        "agent:ch1": "genotype",
        "center": "genotype",
        "time.h": "time",
        "hours in": "time",
    }.items():
        adata.obs[name] = adata.obs[same]
    wanted = analysed("linear_model", adata, formula="genotype * C(time)", test="genotype[T.ko]:C(time)[T.24]")
    found = analysed("linear_model", adata, formula=formula, test=test)
    assert_allclose(found[["logfc", "pval"]], wanted[["logfc", "pval"]])


def test_a_term_may_have_a_colon_in_its_name_and_a_weight_may_be_small():
    adata = factorial(20)
    adata.obs["agent:ch1"] = adata.obs["treatment"]
    term = analysed("linear_model", adata, formula="`agent:ch1`", test="`agent:ch1`")
    small = analysed("linear_model", adata, formula="treatment", test={"treatment[T.drug]": 1e-5})
    assert_allclose(small["logfc"], 1e-5 * term["logfc"])


@pytest.mark.parametrize(
    ("formula", "test"),
    [(FACTORIAL, "genotype:treatment:C(time)"), ("genotype + C(time)", "genotype"), ("time * age", "time:age")],
)
def test_with_subjects_who_differ(formula, test):
    adata = factorial(15_000, subjects=True, kind="strong slopes")
    both = (adata.obs["genotype"] == "ko") * (1 + (adata.obs["treatment"] == "drug") * adata.obs["time"] / 8)
    adata.X[:, :50] += (
        2 * (both + adata.obs["time"] * (adata.obs["age"] - 50) / 100 * ("age" in test)).to_numpy()[:, None]
    )
    found = analysed("linear_model", adata, formula=formula, test=test)
    assert_null_ratios(found["pval"].iloc[50:], 1.5, 2.5)
    assert found["pval"].iloc[:50].median() < 0.01


@pytest.mark.parametrize(
    ("formula", "test", "message"),
    [
        ("genotype + litter", "litter", "confounded with 'genotype'"),
        ("genotype + years", "years", "confounded with the covariates"),
        ("genotype + site", "site", "the same in every sample"),
        ("genotype * arm", "genotype:arm", r"no sample has the combination 'genotype\[T.ko\]:arm\[T.late\]'"),
        ("genotipe", None, "Did you mean 'genotype'"),
        ("genotype * treatment", None, "The terms are 'genotype', 'treatment', 'genotype:treatment'"),
        ("genotype", "genotype[T.het]", r"coefficients 'Intercept', 'genotype\[T.ko\]'"),
        ("genotype", "genotype[T.ko] = 1", "with 0"),
        ("genotype +* (", "genotype", "Cannot build"),
        ("poly(tyme, 2)", None, "Did you mean 'time'"),
        ("genotype * ward", "genotype:ward", "^'genotype:ward' cannot be estimated: it is the same"),
        ("y ~ genotype", "genotype", "nothing before"),
    ],
)
def test_what_cannot_be_tested_names_its_cause(formula, test, message):
    adata, obs = factorial(5), factorial(5).obs
    adata.obs = obs.assign(
        litter=np.where(obs["genotype"] == "ko", "x", "y"),
        years=obs["age"] / 12,
        site=1.0,
        ward="east",
        arm=np.where((obs["genotype"] == "wt") & (obs["time"] > 2), "late", "control"),
    )
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.tl.linear_model(adata, formula, test=test)


def test_a_changed_column_makes_the_result_stale():
    adata = tsb.tl.linear_model(factorial(5), "genotype", copy=True)
    adata.obs["genotype"] = adata.obs["genotype"].to_numpy()[::-1]
    with pytest.raises(tsb.StaleResultError):
        tsb.get.results(adata, "linear_model")
