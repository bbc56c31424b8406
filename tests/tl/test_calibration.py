"""Quick checks of the error rates. `python -m benchmarks.calibration` measures them precisely."""

import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb
from benchmarks import cohorts, nulls, studies
from tests.helpers import analysed, assert_null_ratios, make_adata
from tsbridge.linear.layout import Layout

METHODS = ["growth_curve", "quadratic", "anova", "spline"]
DESIGNS = {
    "table 2": nulls.TABLE2,
    "6 subjects": nulls.cohort(6),
    "6 subjects, missed visits": nulls.cohort(6, missed=0.25, rng=0),
    "6 subjects, half missed": nulls.cohort(6, missed=0.5, rng=0),
    "6 subjects, 10 times": nulls.cohort(6, np.arange(10)),
    "replicates": Layout.of(nulls.SHORT.repeat(3)),
}


def null_pvalues(method, design, kind, n_genes=30_000, **options):
    layout = DESIGNS[design]
    adata = nulls.as_adata(nulls.noise(layout, n_genes, np.random.default_rng(0), kind), layout)
    return analysed(method, adata, **options, **({"n_boot": 10} if method == "spline" else {}))["pval"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("design", ["table 2", "6 subjects, missed visits", "replicates"])
def test_gaussian_null(method, design):
    pval = null_pvalues(method, design, "parallel")
    assert_null_ratios(pval)
    assert (pval < 0.05).mean() > 0.035


def test_subjects_with_few_visits_do_not_make_the_test_timid():
    assert_null_ratios(null_pvalues("growth_curve", "6 subjects, half missed", "parallel"))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("moderate", [True, False])
def test_the_search_is_paid_for_exactly(order, moderate):
    pval = null_pvalues("growth_curve", "6 subjects", "varied", order=order, moderate=moderate, random="intercept")
    assert_null_ratios(pval)
    assert (pval < 0.05).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("method", ["growth_curve", "quadratic", "anova"])
@pytest.mark.parametrize(
    ("design", "kind"),
    [("6 subjects, missed visits", "strong slopes"), ("6 subjects", "slopes"), ("6 subjects, 10 times", "uneven")],
)
def test_subjects_who_differ(method, design, kind):
    assert_null_ratios(null_pvalues(method, design, kind, 15_000), 1.5, 2.5)


def test_a_random_intercept_alone_fails_where_subjects_differ():
    assert (
        null_pvalues("growth_curve", "6 subjects", "strong slopes", 5000, random="intercept") < 0.001
    ).mean() > 0.01


@pytest.mark.parametrize("kind", ["parallel", "strong slopes"])
def test_with_nothing_learned_across_genes(kind):
    assert_null_ratios(null_pvalues("quadratic", "6 subjects", kind, moderate=False), 1.5, 2.5)


@pytest.mark.usefixtures("data_dir")
@pytest.mark.parametrize("method", ["growth_curve", "quadratic"])
@pytest.mark.parametrize("source", [("cll_bcr", "stimulated", 0.2), ("tcell_rnaseq", "act", 0)])
def test_cohort_nulls(method, source):
    rng = np.random.default_rng(0)
    draws = [nulls.cohort_null(*source[:2], rng, missed=source[2], n_genes=2500) for _ in range(20)]
    assert_null_ratios(np.concatenate([analysed(method, adata)["pval"] for adata in draws]), 1.5, 2.5)


def test_parallel_subjects_cost_little_power():
    adata = tsb.datasets.simulate(10_000, n_subjects=6, effect=0.7)
    found = {
        random: (analysed("growth_curve", adata, random=random)["padj"] < 0.05).sum()
        for random in ("auto", "intercept")
    }
    assert found["auto"] > 0.93 * found["intercept"] > 300


def test_a_sparse_design_finds_and_names_genes_that_rise_and_fall():
    layout = nulls.TABLE2
    values = nulls.noise(layout, 2000, np.random.default_rng(0), prior_df=np.inf)
    values[:, :100] += np.array([0, 4, 6, -1])[layout.time_index, None]
    values[:, 100:200] += np.array([0, 1, 4, 6])[layout.time_index, None]
    found = analysed("growth_curve", nulls.as_adata(values, layout))
    assert (found["shape"].iloc[:100] == "peak").mean() > 0.9
    assert (found["shape"].iloc[100:200] == "up").all()
    assert (found["shape"].iloc[200:] != "flat").mean() < 0.015


def test_one_residual_degree_of_freedom():
    layout, rng = Layout.of([0, 1, 2, 4]), np.random.default_rng(0)
    draws = (nulls.as_adata(nulls.noise(layout, 8000, rng, prior_df=6), layout) for _ in range(20))
    assert_null_ratios(np.concatenate([analysed("quadratic", adata)["pval"] for adata in draws]))


def test_loocv_with_subjects_and_covariates():
    layout, rng = nulls.cohort(8, range(5)), np.random.default_rng(0)
    covariates = {f"c{number}": rng.normal(size=40) for number in range(6)}
    adata = make_adata(nulls.noise(layout, 40_000, rng), layout.time, subject=layout.subject, **covariates)
    assert_null_ratios(analysed("loocv", adata)["pval"])


def lone_visit():
    layout = nulls.cohort(8, [0, 1, 2, 4, 8])
    return Layout.of(np.r_[24, layout.time], np.r_[0, layout.subject])


@pytest.mark.parametrize("method", ["growth_curve", "quadratic", "anova", "loocv"])
@pytest.mark.parametrize(("layout", "kind"), [(nulls.TABLE2, "uneven"), (lone_visit(), "strong slopes")])
def test_sparse_designs_with_subjects_who_differ(method, layout, kind):
    adata = nulls.as_adata(0.2 * nulls.noise(layout, 15_000, np.random.default_rng(0), kind), layout)
    assert_null_ratios(analysed(method, adata)["pval"], 1.5, 2.5)


@pytest.mark.parametrize("kind", ["strong slopes", "uneven"])
def test_loocv_with_subjects_who_differ(kind):
    assert_null_ratios(null_pvalues("loocv", "6 subjects, missed visits", kind, 15_000), 1.5, 2.5)


@pytest.mark.usefixtures("data_dir")
@pytest.mark.parametrize(
    ("draw", "method", "least"),
    [(cohorts.change_study, "growth_curve", 0.55), (cohorts.group_study, "compare_groups", 0.45)],
)
def test_responses_planted_in_real_subjects_are_found_at_the_stated_fdr(draw, method, least):
    rng, names = np.random.default_rng(0), ["ipsc_cardio_rnaseq", "macaque_tb_array", "pig_lps_rnaseq"]
    draws = (draw(name, rng, missed) for name in names for missed in (0, 0.2) for _ in range(5))
    found = np.array([cohorts.outcome(analysed(method, adata)["pval"], responds) for adata, responds in draws])
    (power, fdr, ratio), error = found.mean(axis=0), found.std(axis=0) / np.sqrt(len(found))
    assert power > least and fdr < 0.06 + 2 * error[1] and ratio < 2.5


@pytest.mark.usefixtures("data_dir")
def test_irregular_visits_of_real_subjects_dealt_to_groups():
    adata, rng, found = studies.study("preeclampsia_somascan"), np.random.default_rng(0), []
    adata = adata[adata.obs["group"] == "control"].copy()
    for _ in range(8):
        adata.obs["group"] = rng.choice(["a", "b", "b"], adata.n_obs)[pd.factorize(adata.obs["subject"])[0]]
        tsb.pp.setup(adata, time="time", subject="subject", group="group")
        found.append(analysed("compare_groups", adata)[["pval_any", "pval", "pval_level"]])
    assert_null_ratios(np.ravel(found), 1.5, 2.5)


def test_a_gene_whose_subjects_differ_hugely_in_level_keeps_its_response():
    layout, rng = DESIGNS["6 subjects, missed visits"], np.random.default_rng(0)
    values = 0.1 * nulls.noise(layout, 3000, rng, prior_df=20)
    values[:, :100] += 0.2 * layout.time_index[:, None]
    values[:, 50:100] += 4 * rng.standard_normal((6, 50))[layout.subject]
    assert (analysed("growth_curve", nulls.as_adata(values, layout))["padj"].iloc[:100] < 1e-4).all()


def test_two_replicates_find_what_the_f_test_does():
    layout, rng = Layout.of(nulls.SHORT.repeat(2)), np.random.default_rng(0)
    values = 0.2 * nulls.noise(layout, 10_000, rng)
    values[:, :1000] += 0.4 * rng.standard_normal((6, 1000))[layout.time_index]
    adata = nulls.as_adata(values, layout)
    ours, plain = ((analysed(name, adata)["padj"].iloc[:1000] < 0.05).sum() for name in ("growth_curve", "anova"))
    assert ours > 0.9 * plain > 300


@pytest.mark.parametrize("n_genes", [30, 199, 1999, 3000])
def test_one_more_gene_or_other_names_change_little(n_genes):
    layout = nulls.cohort(9, missed=0.15, rng=1)
    values = 0.2 * nulls.noise(layout, n_genes + 1, np.random.default_rng(0), "slopes")
    fewer, more = (analysed("growth_curve", nulls.as_adata(x, layout))["pval"] for x in (values[:, 1:], values))
    assert np.abs(np.log(fewer.to_numpy() / more.to_numpy()[1:])).max() < np.log(1.5)
    renamed = make_adata(values, layout.time, subject=(layout.subject * 4) % 9)
    np.testing.assert_allclose(analysed("growth_curve", renamed)["pval"], more, rtol=1e-6)
