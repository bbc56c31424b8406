import subprocess

import numpy as np
import pytest
from scipy import stats

import tsbridge as tsb
from tests.helpers import make_adata
from tsbridge.methods.normality import shapiro_wilk

TIME, SUBJECT = np.repeat(np.arange(5), 6), np.tile(np.arange(6), 5)


def normality(adata):
    tsb.tl.normality(adata)
    return tsb.get.results(adata, "normality")


@pytest.mark.parametrize("n", [3, 4, 5, 6, 11, 12, 50, 2000])
def test_equals_scipy(n):
    values = np.random.default_rng(n).standard_t(8, (n, 50))
    found, expected = shapiro_wilk(values), stats.shapiro(values, axis=0)
    np.testing.assert_allclose(found.stat, expected.statistic, rtol=1e-7)
    np.testing.assert_allclose(found.pval, expected.pvalue, rtol=1e-4)


@pytest.mark.r
@pytest.mark.parametrize(("subject", "terms", "tolerance"), [(None, "", 1e-8), (SUBJECT, "+ factor(V2)", 1e-4)])
def test_equals_r(tmp_path, subject, terms, tolerance):
    rng = np.random.default_rng(0)
    dose = rng.standard_normal(30)
    values = rng.standard_t(4, (30, 40)) + (TIME**2 + SUBJECT + dose)[:, None]
    values[rng.integers(30, size=20), np.arange(20)] = np.nan
    np.savetxt(tmp_path / "y", np.column_stack([TIME, SUBJECT, dose, values]))
    script = (
        f"y <- read.table('y'); for (g in y[-(1:3)]) "
        f"with(shapiro.test(resid(lm(g ~ factor(V1) + V3 {terms}, y))), "
        "cat(sprintf('%.15g', c(statistic, p.value)), '\n'))"
    )
    output = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    table = normality(make_adata(values, TIME, subject=subject, dose=dose))
    np.testing.assert_allclose(table[["stat", "pval"]], np.loadtxt(output.stdout.splitlines()), rtol=tolerance)


def test_lone_samples_do_not_make_a_spike_at_zero():
    time = np.r_[np.repeat([0, 1], 20), np.arange(2, 18)]
    values = np.random.default_rng(1).standard_normal((56, 100))
    with_lone, without = (normality(make_adata(values[:n], time[:n]))["pval"] for n in (56, 40))
    np.testing.assert_allclose(with_lone, without)


@pytest.mark.parametrize("time", [TIME, np.arange(30)])
def test_tells_outliers_from_a_strong_course(time):
    values = np.random.default_rng(2).standard_normal((30, 400)) + 50 * (time / time.max())[:, None]
    values[7, :100] += 15
    pval = normality(make_adata(values, time))["pval"]
    assert (pval[:100] < 0.01).all()
    assert (pval[100:] < 0.05).mean() < 0.08


def test_needs_residuals():
    with pytest.raises(tsb.NotApplicableError, match="3 residual degrees"):
        tsb.tl.normality(make_adata(np.eye(4), [0, 0, 1, 1]))
