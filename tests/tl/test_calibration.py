"""Quick checks of the error rates. `python -m benchmarks.calibration` measures them precisely."""

import numpy as np
import pytest

import tsbridge as tsb
from benchmarks import nulls
from tests.helpers import analysed, assert_null_ratios, make_adata
from tsbridge.linear.layout import Layout

METHODS = ["growth_curve", "quadratic", "anova", "spline"]
DESIGNS = {
    "table 2": nulls.TABLE2,
    "6 subjects": nulls.cohort(6),
    "6 subjects, missed visits": nulls.cohort(6, missed=0.25, rng=0),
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
    assert found["power2"].isna().all()
    assert (found["missed_turn"].iloc[:100] == "peak").mean() > 0.9
    assert (found["shape"].iloc[100:200] == "up").all()
    assert found["missed_turn"].iloc[100:].notna().mean() < 0.01


def test_one_residual_degree_of_freedom():
    layout, rng = Layout.of([0, 1, 2, 4]), np.random.default_rng(0)
    studies = (nulls.as_adata(nulls.noise(layout, 8000, rng, prior_df=6), layout) for _ in range(20))
    assert_null_ratios(np.concatenate([analysed("quadratic", adata)["pval"] for adata in studies]))


def test_loocv_with_subjects_and_covariates():
    layout, rng = nulls.cohort(8, range(5)), np.random.default_rng(0)
    covariates = {f"c{number}": rng.normal(size=40) for number in range(6)}
    adata = make_adata(nulls.noise(layout, 40_000, rng), layout.time, subject=layout.subject, **covariates)
    assert_null_ratios(analysed("loocv", adata)["pval"])


@pytest.mark.parametrize(("noisy", "least", "most"), [(1, 500, np.inf), (2, 50, 60)])
def test_an_error_that_all_genes_share_costs_degrees_of_freedom(noisy, least, most):
    layout = nulls.cohort(6)
    values = nulls.noise(layout, 4000, np.random.default_rng(0)) * np.where(layout.subject == 0, noisy, 1)[:, None]
    adata = tsb.tl.anova(nulls.as_adata(values, layout), copy=True)
    assert least <= adata.uns["anova"]["runs"]["anova"]["cohort_df"] <= most
