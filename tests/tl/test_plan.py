import numpy as np
import pytest
from scipy import stats

import tsbridge as tsb
from tsbridge.methods.simulation import true_curve

TIMES = np.array([0, 1, 2, 4, 8.0])


def test_power_equals_the_noncentral_f():
    row = tsb.tl.plan(TIMES, n_replicates=4, effect=0.9, method="anova", n_genes=10_000).iloc[0]
    curve = 0.9 * true_curve("saturating", TIMES)
    variances = 0.3**2 * 8 / stats.chi2.ppf((np.arange(500) + 0.5) / 500, 8)
    noncentrality, level = 4 * np.sum((curve - curve.mean()) ** 2) / variances, 0.05
    for _ in range(8):  # Benjamini-Hochberg's threshold is a fixed point
        # The moderated F divides by (chi2 on 15 df + 8 x 0.3^2 / variance) / 23, and has 23 df.
        spread = (stats.chi2.ppf((np.arange(100)[:, None] + 0.5) / 100, 15) + 8 * 0.3**2 / variances) / 23
        power = stats.ncx2.sf(4 * stats.f.isf(level, 4, 23) * spread, 4, noncentrality).mean()
        level = 0.05 * (0.1 * power + 0.9 * level)
    assert row["power"] == pytest.approx(power, abs=0.04)
    assert row["fdr"] == pytest.approx(0.045, abs=0.02)


def test_more_subjects_and_fewer_missed_visits_find_more():
    table = tsb.tl.plan(TIMES, n_subjects=[4, 10], missed=[0, 0.3], effect=0.7, n_genes=1500, n_studies=1)
    power = table.set_index(["n_subjects", "missed"])["power"]
    assert power[4, 0.3] < power[4, 0] < power[10, 0] > power[10, 0.3]


def test_the_loocv_gain_predicts_the_next_size():
    table = tsb.tl.plan(
        TIMES, n_replicates=[2, 3], effect=0.8, method="anova", n_genes=2000, changing=0.5, n_studies=1
    )
    assert table["loocv_gain"][0] > 50
    assert table["loocv_pass"][0] + table["loocv_gain"][0] == pytest.approx(table["loocv_pass"][1], rel=0.15)


def test_a_pilot_gives_back_its_noise_and_its_power():
    pilot = tsb.datasets.simulate(
        3000, times=TIMES, n_subjects=12, sd_residual=0.5, sd_subject=0.8, sd_slope=1, effect=2
    )
    table = tsb.tl.plan(TIMES, n_subjects=12, pilot=pilot, effect="pilot", n_genes=3000, n_studies=1)
    wanted = {"sd_residual": 0.5, "sd_subject": 0.8, "sd_slope": 1, "prior_df": 8}
    assert table.attrs["noise"] == pytest.approx(wanted, rel=0.2)
    assert table["power"][0] > 0.7


def test_a_design_that_the_method_cannot_serve_has_no_power():
    assert np.isnan(tsb.tl.plan(TIMES, n_replicates=1, method="anova", n_genes=100)["power"][0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either n_subjects or n_replicates"),
        ({"n_subjects": 0}, "n_subjects=0"),
        ({"n_subjects": 10**9}, "n_subjects=1000000000"),
        ({"n_subjects": 4, "missed": 25}, "share"),
        ({"n_subjects": 4, "effect": "pilot"}, "pilot="),
        ({"n_subjects": 4, "sd_residual": 0}, "above 0"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.tl.plan(TIMES, **options)
