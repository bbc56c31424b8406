import pandas as pd
import pytest

import tsbridge as tsb


@pytest.fixture
def adata():
    adata = tsb.datasets.simulate(40, groups=["control", "treated"], n_subjects=5, sd_subject=0.5)
    tsb.tl.growth_curve(adata, order=1, powers=[0, 1])
    return adata


def check(adata, **options):
    return tsb.tl.cross_check(
        adata, **{"backend": "statsmodels", "n_top": 2, "n_random": 1, "n_jobs": 1, **options}
    )


def test_top_and_random_genes_in_every_group(adata):
    before = adata.copy()
    table = check(adata)
    best = tsb.get.results(adata, "growth_curve").groupby(level=0)["pval"].min().nsmallest(2)
    assert list(table.index[:2]) == list(best.index)
    assert list(table["chosen"]) == ["top", "top", "random"] * 2
    assert list(table["group"]) == ["control"] * 3 + ["treated"] * 3
    assert table["agrees"].all()
    pd.testing.assert_frame_equal(adata.var, before.var)
    assert (list(adata.uns), list(adata.varm)) == (list(before.uns), list(before.varm))


@pytest.mark.parametrize(("slot", "column"), [("", "aic"), ("_fit", "level"), ("_fit", "cov_11")])
def test_a_wrong_result_is_caught(adata, slot, column):
    adata.varm[f"growth_curve_treated{slot}"][column] *= 1.01
    table = check(adata).query("not singular")
    assert list(table["agrees"]) == list(table["group"] == "control")
    assert not table["agrees"].all()


def test_dropped_samples_do_not_pass_for_disagreement(adata):
    with pytest.raises(tsb.TsbridgeError, match="out of date"):
        check(adata[adata.obs["subject"] != adata.obs["subject"].iloc[0]])


def test_refusals(adata):
    with pytest.raises(tsb.TsbridgeError, match="Name another"):
        check(adata, backend="batched")
    with pytest.raises(tsb.TsbridgeError, match="n_top=-1"):
        check(adata, n_top=-1)
    independent = tsb.datasets.simulate(5, n_replicates=3)
    tsb.tl.growth_curve(independent)
    with pytest.raises(tsb.NotApplicableError, match="least squares"):
        check(independent)
