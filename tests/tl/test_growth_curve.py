import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import tsbridge as tsb
from tests.helpers import TABLE2_SUBJECT, TABLE2_TIME, assert_null_ratios, make_adata
from tsbridge.curves.fractional import POWERS

SEARCHES = json.loads((Path(__file__).parents[1] / "reference" / "mixed_models.json").read_text())["searches"]
OPTIONS = {
    "intercept": {"random": "intercept"},
    "curve_1": {"random": "curve", "order": 1},
    "curve_2": {"random": "curve", "order": 2},
}
TIMES = np.array([0, 1, 2, 4, 8, 24.0])
UNIT_FREE = ["pval", "power1", "power2", "aic", "pval_nominal", "max_change", "sd_subject", "sd_residual"]


def fitted(adata, **options):
    return tsb.get.results(tsb.tl.growth_curve(adata, copy=True, **options), "growth_curve")


def raw_terms(x, powers):
    terms = np.column_stack([np.log(x) if p == 0 else x**p for p in powers])
    if len(set(powers)) < len(powers):
        terms[:, 1] = terms[:, 0] * np.log(x)
    return terms


@pytest.fixture
def cohort():
    return tsb.datasets.simulate(60, missed=0.2, changing=0.5)


@pytest.mark.parametrize("name", SEARCHES)
def test_the_whole_procedure_agrees_with_lmer(name):
    case = SEARCHES[name]
    values = np.column_stack([gene["y"] for gene in case["genes"]])
    adata = make_adata(values, case["time"], subject=case["subject"], age=case["age"])
    tsb.tl.growth_curve(adata, test="wald", **OPTIONS[name])
    for (gene, row), expected in zip(
        tsb.get.results(adata, "growth_curve").iterrows(), case["genes"], strict=True
    ):
        assert row[["power1", "power2"]].dropna().tolist() == expected["powers"]
        assert row["aic"] == pytest.approx(expected["aic"], abs=1e-4)
        assert_allclose(row[["beta0", "beta1", "beta2"]].dropna().tolist(), expected["beta"], rtol=1e-3)
        assert row["sd_residual"] == pytest.approx(expected["sd_residual"], rel=1e-3)
        assert np.log(row["pval"]) == pytest.approx(np.log(expected["pval_wald"]), rel=1e-3)
        # lmerTest splits a joint test along other axes, which depend on the unit of time.
        tolerance = 0.1 if name == "curve_2" else 0.005
        assert np.log(row["pval_nominal"]) == pytest.approx(np.log(expected["pval_nominal"]), rel=tolerance)

        curve = tsb.get.curves(adata, "growth_curve", gene, TIMES)
        assert_allclose(curve["mean"], expected["mean"], atol=1e-4)
        if row["pval_lack_of_fit"] > 0.01:  # or else the band is widened
            multiple = (curve["upper"] - curve["mean"]) / expected["se"]
            assert_allclose(multiple, multiple[0], rtol=1e-3)
            assert stats.norm.ppf(0.975) < multiple[0] < stats.t.ppf(0.975, 6)
        own = tsb.get.subject_curves(adata, "growth_curve", gene).set_index(["subject", "time"])["mean"]
        assert len(own) == len(set(case["subject"])) * len(TIMES)
        visits = list(zip(map(str, case["subject"]), case["time"], strict=True))
        assert_allclose(own.loc[visits], expected["fitted"], atol=1e-3)


@pytest.mark.parametrize("replicates", [1, 3])
def test_without_subjects_it_is_weighted_least_squares(replicates):
    rng = np.random.default_rng(0)
    time = np.repeat(TIMES, replicates)
    adata = make_adata(rng.normal(size=(len(time), 20)), time)
    adata.layers["w"] = rng.lognormal(size=adata.shape)
    table = fitted(adata, order=2, weights="w")
    pairs = [(p, q) for p in POWERS for q in POWERS if p <= q]
    for y, root, (_, row) in zip(adata.X.T, np.sqrt(adata.layers["w"].T), table.iterrows(), strict=True):
        designs = (np.column_stack([time * 0 + 1, raw_terms(time + 1, pair)]) for pair in pairs)
        fits = [np.linalg.lstsq(X * root[:, None], y * root) for X in designs]
        best = np.argmin([fit[1][0] for fit in fits])
        assert (row["power1"], row["power2"]) == pairs[best]
        assert_allclose(row[["beta0", "beta1", "beta2"]].tolist(), fits[best][0], rtol=1e-7)
        rss, df = fits[best][1][0], len(time) - 3
        explained = (root**2 * (y - np.average(y, weights=root**2)) ** 2).sum() - rss
        assert row["pval_nominal"] == pytest.approx(stats.f.sf(explained / 2 / (rss / df), 2, df))
    assert table["sd_subject"].isna().all() and not table["singular"].any()


@pytest.mark.parametrize("subject_sd", [0, 1])
def test_every_curve_is_recovered_from_noiseless_values(subject_sd):
    curves = [(p,) for p in POWERS] + [(p, q) for p in POWERS for q in POWERS if p <= q]
    time, subject = np.tile([0.5, 1, 1.5, 2, 3, 4], 4), np.repeat(np.arange(4), 6)
    values = np.column_stack([3 + raw_terms(time, powers) @ [0.5, -0.25][: len(powers)] for powers in curves])
    noise = 1e-5 * np.random.default_rng(0).normal(size=values.shape)
    table = fitted(make_adata(values + noise + subject_sd * (subject[:, None] - 1.5), time, subject=subject))
    second = table.iloc[8:]
    assert list(zip(second["power1"], second["power2"], strict=True)) == curves[8:]
    assert_allclose(second[["beta0", "beta1", "beta2"]], np.tile([3, 0.5, -0.25], (36, 1)), atol=1e-3)
    assert table[["power1", "power2"]].iloc[:8].eq(list(POWERS), axis=0).any(axis=1).all()


some_too_sparse = pytest.mark.filterwarnings("ignore:growth_curve.*genes have no result")


@pytest.fixture
def sparse_cohort():
    adata, rng = tsb.datasets.simulate(300, n_subjects=6, missed=0), np.random.default_rng(0)
    adata.obs["age"] = 30 + 7.3 * pd.factorize(adata.obs["subject"])[0]
    adata.X[rng.random(adata.shape) < 0.72] = np.nan
    return adata


@pytest.mark.parametrize("covariates", [[], ["age"]])
@some_too_sparse
def test_a_sparse_gene_gets_no_curve_that_its_subjects_cannot_judge(sparse_cohort, covariates):
    tsb.pp.setup(sparse_cohort, time="time", subject="subject", covariates=covariates)
    table, obs = fitted(sparse_cohort), sparse_cohort.obs
    subjects, seen = pd.get_dummies(obs["subject"]).to_numpy(float), ~np.isnan(sparse_cohort.X)
    repeats = np.array([own.sum() - np.linalg.matrix_rank(subjects[own]) for own in seen.T])
    table = table.assign(repeats=repeats).query("status == 'ok' and repeats > 0")
    assert table.loc[table["power2"].notna(), "repeats"].min() == 4
    assert_array_equal(table["aic"].isna(), table["repeats"] == 1)
    assert set(table.query("repeats == 1")["power1"]) == {1}


@pytest.mark.parametrize("random", ["intercept", "curve"])
@some_too_sparse
def test_rounding_does_not_move_a_sparse_genes_likelihood(sparse_cohort, random):
    before = fitted(sparse_cohort, random=random)
    sparse_cohort.X = sparse_cohort.X + 1e-10 * np.random.default_rng(1).normal(size=sparse_cohort.shape)
    after = fitted(sparse_cohort, random=random)
    both = (before["status"] == "ok") & (after["status"] == "ok")
    assert before.loc[both, "aic"].count() > 100
    assert_allclose(after.loc[both, "aic"], before.loc[both, "aic"], atol=1e-3)


@some_too_sparse
def test_a_cross_check_accepts_genes_without_an_aic(sparse_cohort):
    chosen = fitted(sparse_cohort).eval("aic.isna() and status == 'ok'")
    tsb.tl.growth_curve(sparse_cohort, mask_var=chosen.to_numpy())
    check = tsb.tl.cross_check(sparse_cohort, backend="statsmodels", n_top=0, n_jobs=1)
    assert len(check) == 10 and check["agrees"].all()


def test_an_exact_curve_is_fitted():
    time, subject = np.tile(TIMES, 3), np.repeat(np.arange(3), 6)
    line = 2 + 3 * np.log(time + 1)
    table = fitted(
        make_adata(np.column_stack([line, line + subject]), time, subject=subject), order=1, test="wald"
    )
    assert_allclose(table[["power1", "beta1"]], [[0, 3], [0, 3]])


@pytest.mark.parametrize("options", [{}, {"random": "curve", "order": 1}])
def test_results_do_not_depend_on_unit_order_or_threads(cohort, options, monkeypatch):
    expected = fitted(cohort, **options)
    rng = np.random.default_rng(0)
    other = cohort[rng.permutation(cohort.n_obs), rng.permutation(cohort.n_vars)].copy()
    other.obs["time"] *= 3600
    monkeypatch.setattr("tsbridge._blocks.genes.VALUES_PER_BLOCK", 1)
    table = fitted(other, n_jobs=2, **options).loc[expected.index]
    assert_allclose(table[UNIT_FREE], expected[UNIT_FREE], rtol=1e-5, atol=1e-9)
    assert_array_equal(table["shape"], expected["shape"])
    assert_allclose(table["peak_time"], 3600 * expected["peak_time"])


def test_a_gene_with_missing_values_is_fitted_on_the_rest(cohort):
    kept = (cohort.obs["time"] != 24).to_numpy() & (np.arange(cohort.n_obs) % 9 != 4)
    expected = fitted(cohort[kept].copy(), order=2)
    cohort.X[~kept, :30] = np.nan
    columns = ["power1", "power2", "aic", "pval_nominal", "sd_subject", "sd_residual", "beta0", "n_obs"]
    found = fitted(cohort, order=2, alpha=1)[:30]
    assert_allclose(found[columns], expected[columns][:30], rtol=1e-5, atol=1e-9)
    assert (found["peak_time"] < 24).all()


def test_a_large_cohort_gives_the_same_fits_from_shrunk_rows():
    adata = tsb.datasets.simulate(20, n_subjects=70, missed=0.4)
    adata.obs["dose"] = np.random.default_rng(0).normal(size=adata.n_obs)
    tsb.pp.setup(adata, time="time", subject="subject", covariates=["dose"])
    adata.layers["ones"] = np.ones(adata.shape)
    columns = [*UNIT_FREE[1:], "beta0", "beta1"]
    assert_allclose(fitted(adata)[columns], fitted(adata, weights="ones")[columns], rtol=1e-7)


@pytest.mark.parametrize("times", [1.7e9 + 3600 * TIMES, 10.0 ** np.arange(-3, 9, 2)])
def test_extreme_times_give_the_least_squares_curve(times):
    values = np.random.default_rng(0).normal(size=(18, 10))
    adata = tsb.tl.growth_curve(make_adata(values, np.repeat(times, 3)), order=2, copy=True)
    curves = tsb.get.curves(adata, "growth_curve", times=np.repeat(times, 3))
    residuals = values - curves["mean"].to_numpy().reshape(10, 18).T
    sd = tsb.get.results(adata, "growth_curve")["sd_residual"]
    assert_allclose(np.sqrt((residuals**2).sum(axis=0) / 15), sd, rtol=1e-6)
    parabola = np.polyfit(np.repeat((times - times[0]) / np.ptp(times), 3), values, 2, full=True)[1]
    assert (15 * sd**2 < parabola + 1e-5).all()


def test_curves_that_tie_give_way_to_the_parabola():
    adata = tsb.datasets.simulate(30, times=(0, 2, 10), missed=0.1)
    table = fitted(adata, order=2)
    assert (table["power1"] == 1).all() and (table["power2"] == 2).all()
    assert fitted(adata)["power2"].isna().all()


def test_custom_powers_shift_and_alpha(cohort):
    table = fitted(cohort, powers=[1], order=1, shift=5, alpha=1)
    assert (table["power1"] == 1).all()
    assert not (table["shape"] == "flat").any()
    assert_allclose(fitted(cohort, powers=[1], order=1)["beta0"], table["beta0"] + 4 * table["beta1"])


def test_shapes_follow_the_truth():
    adata = tsb.datasets.simulate(200, changing=0.5, effect=3, shapes=["saturating", "linear", "transient"])
    truth, rises = adata.var["true_shape"], adata.var["true_effect"] > 0
    expected = np.where(truth == "transient", np.where(rises, "peak", "trough"), np.where(rises, "up", "down"))
    table = fitted(adata)
    assert_array_equal(table["shape"][truth != "flat"], expected[truth != "flat"])
    assert_array_equal(table["shape"] == "flat", table["padj"] > 0.05)
    assert table["peak_time"][truth == "transient"].isin([2, 4]).all()


def test_bad_genes_get_a_status_and_sparse_ones_a_lower_order(cohort):
    time = cohort.obs["time"].to_numpy()
    cohort.X[:, 0], cohort.X[:, 1], cohort.X[time > 0, 2], cohort.X[time > 2, 3] = 1, np.nan, np.nan, np.nan
    with pytest.warns(tsb.TsbridgeWarning, match="3 genes have no result"):
        table = fitted(cohort, mask_var=np.arange(60) != 4, alpha=1)
    assert table["status"][:6].tolist() == ["constant", "too_few_values", "switched", "ok", "masked", "ok"]
    assert table["peak_time"].iloc[3] <= 2
    assert table["power1"].notna().sum() == 56


def test_no_gene_or_one(cohort):
    assert fitted(cohort, mask_var=np.zeros(60, dtype=bool))["pval"].isna().all()
    assert fitted(cohort[:, :1].copy())["aic"].iloc[0] == pytest.approx(fitted(cohort)["aic"].iloc[0])


def test_noise_on_the_papers_design_gives_no_discoveries_unless_tested_by_its_rule():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(21, 47_000)) + 0.7 * rng.normal(size=(9, 47_000))[TABLE2_SUBJECT]
    adata = make_adata(values, TABLE2_TIME, subject=TABLE2_SUBJECT)
    table = fitted(adata)
    assert (table["status"] == "ok").all()
    assert_null_ratios(table["pval"])
    assert (table["padj"] < 0.05).sum() <= 1
    assert (fitted(adata, test="wald", shift=1)["padj"] < 0.05).sum() > 100


@pytest.mark.parametrize("random", ["auto", "curve"])
@pytest.mark.parametrize("name", ["mtb", "sleep_blood"])
def test_real_cohorts(data_dir, name, random):
    design = {"group": "group"} if name == "sleep_blood" else {}
    files = data_dir / name / "expression.tsv.gz", data_dir / name / "samples.tsv"
    table = fitted(tsb.read(*files, time="time", subject="subject", **design), random=random)
    assert (table["status"] == "ok").all()
    assert np.isfinite(table[UNIT_FREE].drop(columns="power2")).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 3}, "order=3"),
        ({"random": "slope"}, "'intercept'"),
        ({"shift": 0}, "every time positive"),
        ({"shift": "one"}, "a number"),
        ({"powers": []}, "powers="),
        ({"powers": [1, np.nan]}, "powers="),
        ({"backend": "nlme"}, "'lme4'"),
        ({"weights": "none"}, "no layer"),
    ],
)
def test_bad_options_are_named_and_store_nothing(cohort, options, message):
    before = cohort.var.copy()
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.tl.growth_curve(cohort, **options)
    pd.testing.assert_frame_equal(cohort.var, before)


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ({"times": (0, 1)}, {}, "3 distinct times"),
        ({"times": (0, 1, 2), "n_replicates": 1}, {"order": 2}, "cannot support"),
        ({"n_replicates": 3}, {"random": "curve"}, "3 subjects"),
        ({"times": (0, 1, 2)}, {"random": "curve", "order": 2}, "4 visits"),
    ],
)
def test_designs_that_cannot_serve_are_refused(design, options, message):
    with pytest.raises(tsb.NotApplicableError, match=message):
        fitted(tsb.datasets.simulate(5, **design), **options)
