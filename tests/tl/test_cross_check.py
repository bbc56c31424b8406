import numpy as np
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


def test_the_orders_searched_are_those_of_the_stored_result(adata):
    """Release 0.1.0 took "auto" for the first order in more designs."""
    adata.uns["growth_curve"]["params"]["order"] = "auto"
    assert check(adata, n_top=8)["agrees"].all()


@pytest.mark.filterwarnings("ignore:growth_curve.*genes have no result")
def test_a_gene_with_no_stored_fit_is_not_compared(adata):
    gene, treated = adata.var_names[0], np.flatnonzero(adata.obs["group"] == "treated")
    adata.X[np.setdiff1d(treated, treated[[0, 1, 8, 15, 22]]), 0] = np.nan
    tsb.tl.growth_curve(
        adata, order=1, powers=[0, 1], random="intercept", mask_var=adata.var_names == gene, n_tests=1
    )
    assert tsb.get.results(adata, "growth_curve").loc[gene, "status"].tolist() == ["ok", "too_few_values"]
    assert check(adata)["group"].tolist() == ["control"]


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
