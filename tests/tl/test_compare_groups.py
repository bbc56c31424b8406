import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import tsbridge as tsb
from benchmarks.nulls import GROUP_DESIGNS, cohort, group_null, noise
from tests.helpers import analysed, ask_r, assert_null_ratios, make_adata
from tsbridge.linear.layout import Layout


@pytest.mark.parametrize("design", GROUP_DESIGNS)
def test_a_strong_shared_course_is_no_difference(design):
    found = analysed("compare_groups", group_null(design, 30_000, np.random.default_rng(0)))
    for column in ("pval_any", "pval", "pval_level"):
        assert found[column].notna().all()
        assert_null_ratios(found[column])
        assert (found[column] < 0.05).mean() > 0.015
    lower, upper = (found.filter(regex=f"^{end}_").to_numpy() for end in ("lower", "upper"))
    assert np.nanmean((lower > 0) | (upper < 0)) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("times", [[0, 1, 2, 4, 8], [0, 8]])
def test_subjects_who_drift_from_their_baselines_make_no_offset(times):
    rng = np.random.default_rng(5)
    time, subject = np.tile(times, 12), np.repeat(np.arange(12), len(times))
    level, slope = rng.normal(size=(2, 12, 20_000))[:, subject]
    values = 0.3 * (rng.normal(size=level.shape) + level) + slope * time[:, None] / 8
    group = np.where(time == 0, "start", np.where(subject < 6, "a", "b"))
    found = analysed("compare_groups", make_adata(values, time, subject=subject, group=group, baseline="start"))
    assert_null_ratios(found["pval"], 1.5, 2.5)
    assert_null_ratios(found["pval_level"], 1.5, 2.5)


def test_times_that_only_one_group_has_make_no_offset():
    time = np.r_[np.tile([0, 1, 2, 4, 8], 4), np.tile([0, 1, 3, 6, 12], 4)]
    values = np.random.default_rng(6).normal(size=(40, 20_000))
    adata = make_adata(values, time, subject=np.repeat(np.arange(8), 5), group=np.repeat(["a", "b"], 20))
    assert_null_ratios(analysed("compare_groups", adata)["pval_level"])


@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
@pytest.mark.parametrize("design", ["independent", "crossed"])
@pytest.mark.parametrize("depth_range", [1.5, 8])
def test_null_counts(design, depth_range):
    adata = group_null(design, 30_000, np.random.default_rng(1), depth_range=depth_range)
    tsb.pp.normalize(adata)
    assert_null_ratios(analysed("compare_groups", adata)["pval"])


@pytest.mark.parametrize("design", GROUP_DESIGNS)
def test_offsets_and_departures_are_told_apart(design):
    adata = group_null(design, 600, np.random.default_rng(2))
    treated, time = (adata.obs["group"] == "b").to_numpy(), adata.obs["time"].to_numpy()
    adata.X[:, :20] += 2.5 * treated[:, None]
    adata.X[:, 20:40] += (treated * (time - 8) / 6)[:, None]
    found = analysed("compare_groups", adata)
    step, ramp = found.iloc[:20], found.iloc[20:40]
    assert (step["padj_level"] < 0.05).mean() > 0.8
    assert (ramp["padj"] < 0.05).mean() > 0.8
    assert (found["padj_any"].iloc[:40] < 0.05).mean() > 0.9
    # After a shared baseline, a sustained step is a different course.
    assert (step["padj"] < 0.05).mean() > 0.8 if "baseline" in design else (step["padj"] < 0.05).mean() < 0.2
    assert step.filter(regex="^diff_b_").mean(axis=None) == pytest.approx(2.5, abs=0.2)


@pytest.mark.r("limma", "edgeR")
@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
def test_fission_matches_limma_voom(data_dir):
    folder = data_dir / "fission"
    adata = tsb.read(folder / "expression.tsv.gz", folder / "samples.tsv", time="time", group="group")
    counts = adata.X.copy()
    tsb.pp.normalize(adata, voom=True)
    found = analysed("compare_groups", adata, reference="wt").query("status == 'ok'")
    code = """
    library(edgeR)
    obs$group <- relevel(factor(obs$group), "wt")
    design <- model.matrix(~ group * factor(time), obs)
    counts <- DGEList(t(y))
    counts <- calcNormFactors(counts[filterByExpr(counts, design), , keep.lib.sizes = FALSE])
    v <- voom(counts, design)
    fit <- eBayes(lmFit(v, design))
    additive <- lmFit(v, design[, 1:7])
    # With weights, topTable's F borrows the correlations of an unweighted fit. This is its exact form.
    gain <- additive$sigma^2 * additive$df.residual - fit$sigma^2 * fit$df.residual
    first <- topTable(fit, coef = 2, number = Inf, sort.by = "none", confint = TRUE)
    trended <- eBayes(lmFit(cpm(counts, log = TRUE), design), trend = TRUE)
    data.frame(exact = pf(gain / 5 / fit$s2.post, 5, fit$df.total, lower.tail = FALSE), first[, 1:3],
               trended = topTable(trended, coef = 8:12, number = Inf, sort.by = "none")$P.Value)
    """
    wanted = ask_r(code, y=counts, obs=adata.obs)
    assert_allclose(found["pval"], wanted["exact"], rtol=1e-3)
    assert_allclose(found[["diff_mut_0", "lower_mut_0", "upper_mut_0"]], wanted.iloc[:, 1:4], atol=1e-4)
    adata.X = counts
    tsb.pp.normalize(adata, voom=False)
    assert_allclose(analysed("compare_groups", adata)["pval"].dropna(), wanted["trended"], rtol=1e-6)


def test_a_subject_in_both_groups_is_its_own_control():
    adata = group_null("crossed", 5, np.random.default_rng(3))
    found = analysed("compare_groups", adata, moderate=False)
    a, b = (adata[(adata.obs["group"] == group) & (adata.obs["time"] == 4)].X for group in "ab")
    assert_allclose(found["diff_b_4"], (b - a).mean(axis=0))
    assert_allclose(found["lower_b_4"], stats.ttest_rel(b, a).confidence_interval().low, rtol=1e-3, atol=1e-3)
    a, b = (adata[adata.obs["group"] == group].to_df().groupby(adata.obs["subject"]).mean() for group in "ab")
    assert_allclose(found["pval_level"], stats.ttest_rel(b, a).pvalue, rtol=0.01)


@pytest.mark.parametrize("design", ["three groups", "nested", "crossed baseline"])
def test_reference_unit_and_sample_order_do_not_change_p_values(design):
    adata = group_null(design, 80, np.random.default_rng(4))
    changed = adata[::-1].copy()
    changed.obs["time"] *= 60
    one, other = analysed("compare_groups", adata), analysed("compare_groups", changed, reference="b")
    pd.testing.assert_frame_equal(one[["pval", "pval_level"]], other[["pval", "pval_level"]], rtol=1e-6)
    assert_allclose(one["diff_b_4"], -other["diff_a_240"])


@pytest.mark.parametrize(
    ("time", "columns", "message"),
    [
        ([0, 1] * 4, {}, "two or more groups"),
        ([0, 1, 0, 1, 5, 6, 5, 6], {"group": list("aaaabbbb")}, "confounded"),
        ([0, 1] * 4, {"group": list("aaaabbbb"), "sex": list("ffffmmmm")}, "confounded"),
        ([0, 1] * 2, {"group": list("aabb")}, "no replicates"),
    ],
)
def test_designs_that_cannot_be_compared(time, columns, message):
    adata = make_adata(np.random.default_rng(0).normal(size=(len(time), 3)), time, **columns)
    with pytest.raises(tsb.NotApplicableError, match=message):
        tsb.tl.compare_groups(adata)


@pytest.mark.parametrize("has_subjects", [False, True])
def test_a_smaller_group_that_is_noisier(has_subjects):
    layout = cohort(24, range(5))
    small = layout.subject < 6
    values = noise(layout if has_subjects else Layout.of(layout.time), 20_000, np.random.default_rng(5))
    subject = layout.subject if has_subjects else None
    found = analysed(
        "compare_groups",
        make_adata(values * (0.2 + 0.2 * small)[:, None], layout.time, subject=subject, group=small),
    )
    assert_null_ratios(found["pval"])
    assert_null_ratios(found["pval_level"])


def test_groups_that_barely_overlap():
    rng = np.random.default_rng(7)
    subject = np.arange(40).repeat(4)
    time = rng.uniform(0, 20, 160) + 14 * (subject >= 20)
    values = noise(Layout.of(time, subject), 15_000, rng, "slopes") + np.outer(
        np.sin(time / 5), rng.normal(0, 3, 15_000)
    )
    found = analysed("compare_groups", make_adata(0.2 * values, time, subject=subject, group=subject >= 20))
    for column in ("pval_any", "pval", "pval_level"):
        assert_null_ratios(found[column], 1.5, 2.5)


def test_both_treatments_within_each_animal_at_one_time():
    rng, animal, treated = np.random.default_rng(8), np.arange(24) // 2, np.arange(24) % 2
    time = np.array([0, 2, 10, 42.0])[animal // 3]
    values = 0.3 * rng.normal(size=(24, 10_000)) + rng.normal(0, 2, (12, 10_000))[animal]
    values[:, :20] += 3 * (treated * (time > 0))[:, None]
    group = np.where(treated, "treated", "control")
    found = analysed("compare_groups", make_adata(values, time, subject=animal, group=group))
    assert (found["padj"].iloc[:20] < 0.05).all() and (found["shape"].iloc[:20] == "up").all()
    assert_null_ratios(found["pval"].iloc[20:])


def test_each_of_many_groups_is_described_apart():
    adata = tsb.datasets.simulate(300, n_subjects=3, groups=["control", *"abcdefgh"], changing=0)
    adata.X[:, :10] += 3 * (adata.obs["group"].isin(list("abcd")) & (adata.obs["time"] == 4)).to_numpy()[:, None]
    found = analysed("compare_groups", adata).iloc[:10]
    assert (found[[f"shape_{group}" for group in "abcd"]] == "peak").all(axis=None)
    assert (found["peak_time_c"] == 4).all()
    assert (found[[f"shape_{group}" for group in "efgh"]] == "flat").mean(axis=None) > 0.85


@pytest.mark.parametrize("n_donors", [3, 4])
def test_few_donors_who_get_every_drug_show_the_one_that_works(n_donors):
    rng = np.random.default_rng(0)
    donor, drug, time = np.indices((n_donors, 6, 6)).reshape(3, -1)
    values = rng.normal(0, 0.4, (len(time), 400)) + rng.normal(size=(n_donors, 400))[donor]
    values[(drug == 1) & (time > 0), :100] += 3
    adata = make_adata(values, time, subject=donor, group=np.where(drug, drug.astype(str), "control"))
    found = analysed("compare_groups", adata)[["padj", "padj_any"]] <= 0.05
    assert found.iloc[:100].all(axis=None)
    assert found.iloc[100:].sum().max() <= 12


def test_donors_who_differ_in_their_response_to_every_drug_are_no_finding():
    rng = np.random.default_rng(0)
    donor, drug, time = np.indices((4, 4, 6)).reshape(3, -1)
    level, slope = rng.normal(size=(2, 4, 12_000))[:, donor]
    values = rng.normal(0, 0.4, level.shape) + level + slope * ((drug > 0) * time / 5)[:, None]
    adata = make_adata(values, time, subject=donor, group=np.where(drug, drug.astype(str), "control"))
    assert_null_ratios(analysed("compare_groups", adata)["pval"], 1.5, 2.5)
    assert_null_ratios(
        analysed("linear_model", adata, formula="group*C(time)", test="group:C(time)")["pval"], 1.5, 2.5
    )
