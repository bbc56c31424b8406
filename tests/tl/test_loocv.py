import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb
from benchmarks.nulls import TABLE2, as_adata, cohort, noise
from tests.helpers import assert_null_ratios, make_adata
from tsbridge._adata.slots import load_runs
from tsbridge._adata.time_columns import from_time_columns
from tsbridge.linear.layout import Layout

TIME = np.repeat(np.arange(6.0), 4)
INDEPENDENT = Layout.of(TIME)
some_genes_fail = pytest.mark.filterwarnings("ignore:loocv.*have no result")


def loocv(adata, **options):
    tsb.tl.loocv(adata, **options)
    return tsb.get.results(adata, "loocv")


def gaussian(n_genes, seed=0):
    return np.random.default_rng(seed).standard_normal((len(TIME), n_genes))


def test_the_five_percent_cut_and_the_envelope_are_stored():
    values = gaussian(5000)
    adata = make_adata(values, TIME)
    table = loocv(adata)
    (run,) = load_runs(adata, "loocv").runs
    assert run.info["null_cut"] == pytest.approx(0.62, abs=0.015)
    assert run.info["n_draws"] >= 20_000
    assert table["passed"].equals(table["pval"] <= 0.05)
    assert table.sort_values("score")["pval"].is_monotonic_decreasing
    ranked = np.sort(values.reshape(6, 4, -1), axis=1)
    np.testing.assert_allclose(from_time_columns("lower", run), ranked[:, :-1].mean(axis=1).T, atol=1e-12)
    np.testing.assert_allclose(from_time_columns("upper", run), ranked[:, 1:].mean(axis=1).T, atol=1e-12)


@some_genes_fail
@pytest.mark.parametrize(
    ("layout", "kind", "gaps"),
    [
        (INDEPENDENT, "parallel", 0),
        (INDEPENDENT, "heavy", 0),
        (Layout.of(np.repeat(np.arange(14), 2)), "parallel", 0),
        (Layout.of(np.repeat(np.arange(8), 5)), "parallel", 0.3),
        (TABLE2, "parallel", 0),
        (TABLE2, "varied", 0.1),
        (cohort(6, missed=0.25, rng=0), "varied", 0),
    ],
)
@pytest.mark.parametrize("n_strong", [0, 10_000])
def test_null_ratios(layout, kind, gaps, n_strong):
    rng = np.random.default_rng(1)
    values = noise(layout, 30_000, rng, kind)
    values[:, :n_strong] += 8 * (layout.time_index[:, None] == rng.integers(len(layout.times), size=n_strong))
    values[rng.random(values.shape) < gaps] = np.nan
    pval = loocv(as_adata(values, layout))["pval"][n_strong:].dropna()
    # A spike at a time that one or two subjects attend is not plainly a change, and stays in the pool.
    assert_null_ratios(pval, may_be_timid=bool(n_strong and gaps) and layout is TABLE2)
    assert np.mean(pval < 0.05) > (0.02 if n_strong else 0.04)


def test_each_replicate_count_has_its_own_null():
    values = gaussian(20_000)
    values[::2, ::2] = np.nan
    table = loocv(make_adata(values, TIME))
    assert table.groupby("n_obs")["passed"].mean().between(0.04, 0.06).all()


@pytest.mark.parametrize("subject", [None, np.tile(np.arange(4), 6)])
def test_a_covariate_is_not_taken_for_time(subject):
    dose = TIME + 2 * np.random.default_rng(2).standard_normal(len(TIME))
    adata = make_adata(gaussian(20_000) + 3 * dose[:, None], TIME, subject=subject, dose=dose)
    assert_null_ratios(loocv(adata)["pval"])


def test_one_strong_gene_among_many_can_be_discovered():
    values = gaussian(50_000)
    values[:, 0] += 5 * TIME
    table = loocv(make_adata(values, TIME))
    assert table["padj"].iloc[0] <= 0.025
    assert np.count_nonzero(table["padj"] < 0.05) <= 3


def test_a_fixed_number_of_draws_sets_the_floor():
    values = gaussian(500)
    values[:, 0] += 5 * TIME
    assert loocv(make_adata(values, TIME), n_draws=999)["pval"].min() == 1 / 1000


def test_order_and_threads_do_not_matter():
    adata = make_adata(gaussian(25_000), TIME)
    table = loocv(adata, n_jobs=1)
    pd.testing.assert_frame_equal(loocv(adata, n_jobs=2), table)
    rng = np.random.default_rng(3)
    shuffled = loocv(adata[rng.permutation(24), rng.permutation(25_000)].copy()).loc[table.index]
    np.testing.assert_allclose(shuffled["score"], table["score"], atol=1e-12)
    error = np.sqrt(2 * (table["pval"] + 1e-4) * (1.0001 - table["pval"]) / 20_000)
    assert ((shuffled["pval"] - table["pval"]).abs() < 4 * error).all()


@pytest.mark.parametrize("method", ["quadratic", "growth_curve", "order_restricted"])
@pytest.mark.parametrize("subset", [True, False])
def test_filtering_and_then_testing_finds_nothing_in_noise(method, subset):
    adata = make_adata(gaussian(20_000, seed=4), TIME)
    passed = loocv(adata)["passed"].to_numpy()
    adata = adata[:, passed].copy() if subset else adata
    with pytest.warns(tsb.TsbridgeWarning, match="saw 20,000 genes"):
        getattr(tsb.tl, method)(adata, mask_var="loocv_passed")
    # BH finds a stray one time in 20, and four once in 10,000. Among the survivors alone it finds hundreds.
    assert np.count_nonzero(adata.var[f"{method}_padj"] < 0.05) < 4


def test_genes_without_a_score_get_a_status():
    values = gaussian(5)
    values[:, 0] = np.arange(24) == 5
    values[8:, 1] = np.nan
    values[np.arange(24) % 4 > 0, 2] = np.nan
    values[:4, 3] = np.nan
    with pytest.warns(tsb.TsbridgeWarning, match="3 genes have no result"):
        table = loocv(make_adata(values, TIME))
    assert table["status"].tolist() == ["constant", "too_few_values", "too_few_values", "ok", "ok"]
    assert not table["passed"][:3].any()


def test_a_long_series_gets_a_bound():
    time = np.repeat(np.arange(40.0), 2)
    values = np.random.default_rng(5).standard_normal((80, 200))
    values[:, :20] += 3 * np.sin(time / 4)[:, None]
    table = loocv(make_adata(values, time))
    assert not table["exact"].any()
    assert table["passed"][:20].all()
    assert table["passed"][20:].mean() < 0.12


@pytest.mark.parametrize("time", [np.arange(8), [0, 0, 1, 2, 3, 4, 5, 6], [0, 0, 0, 0, 1, 1, 1, 1]])
def test_designs_that_cannot_serve(time):
    with pytest.raises(tsb.NotApplicableError):
        tsb.tl.loocv(make_adata(gaussian(3)[:8], time))
