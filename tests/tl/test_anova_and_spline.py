import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tsbridge as tsb
from tests.helpers import analysed, ask_r, make_adata


@pytest.fixture(scope="module")
def study():
    adata = tsb.datasets.simulate(400, n_replicates=4, missed=0.1, changing=0.4)
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.02] = np.nan
    adata.obs["age"] = np.random.default_rng(1).normal(size=adata.n_obs)
    tsb.pp.setup(adata, time="time", covariates="age")
    return adata


@pytest.mark.r
def test_anova_equals_r(study):
    code = "t(apply(y, 2, function(y) unlist(anova(lm(y ~ obs$age + factor(obs$time)))[2, 4:5])))"
    assert_allclose(
        analysed("anova", study, moderate=False)[["stat", "pval"]],
        ask_r(code, y=study.X, obs=study.obs),
        rtol=1e-8,
    )


@pytest.mark.r("qvalue")
@pytest.mark.parametrize("df", [2, 3])
def test_the_spline_statistic_and_q_values_equal_r(study, df):
    found = analysed("spline", study, df=df)
    code = f"""
    spline <- splines::ns(obs$time, {df})
    stat <- apply(y, 2, function(y) deviance(lm(y ~ obs$age)) / deviance(lm(y ~ obs$age + spline)) - 1)
    data.frame(stat, qval = qvalue::qvalue(p[, 1])$qvalues)
    """
    wanted = ask_r(code, y=study.X, obs=study.obs, p=found["pval"].to_numpy())
    assert_allclose(found["stat"], wanted["stat"], rtol=1e-8)
    assert_allclose(found["qval"], wanted["qval"], rtol=1e-3)
    assert (found["qval"] < found["padj"]).all()
    assert (found["pval"] > 0).all()


def test_the_spline_statistic_with_subjects_is_that_of_subject_intercepts():
    adata = tsb.datasets.simulate(5, missed=0.2, changing=0.5)
    subjects = pd.get_dummies(adata.obs["subject"]).to_numpy(float)
    null, full = (
        np.linalg.lstsq(x, adata.X)[1] for x in (subjects, np.column_stack([subjects, adata.obs["time"]]))
    )
    assert_allclose(analysed("spline", adata, df=1)["stat"], null / full - 1)


def test_a_seed_fixes_the_bootstrap():
    adata = tsb.datasets.simulate(30_000, n_replicates=3)
    one, two, other = (
        analysed("spline", adata, n_boot=4, **o) for o in ({"n_jobs": 1}, {"n_jobs": 2}, {"rng": 1})
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert 0 < (one["pval"] - other["pval"]).abs().max() < 0.01


def test_technical_replicates_are_not_evidence(data_dir):
    folder, found = data_dir / "mcf7_estradiol", {}
    for technical in (None, "specimen"):
        files = folder / "expression.tsv.gz", folder / "samples.tsv"
        adata = tsb.read(*files, time="time", technical=technical, independent=True)
        tsb.pp.normalize(adata, scale="linear")
        found[technical] = (analysed("anova", adata, moderate=False)["padj"] < 0.05).sum()
    assert found[None] > 5 * found["specimen"] > 0


def test_anova_needs_replicates():
    with pytest.raises(tsb.NotApplicableError, match="more replicates"):
        tsb.tl.anova(make_adata(np.eye(5), range(5)))
