"""Files that a release wrote must open whole in every later one. They are never written again."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import tsbridge as tsb

FORMAT_1 = Path(__file__).with_name("reference") / "format_1.h5ad"
TESTS = ["loocv", "quadratic", "growth_curve", "compare_groups"]


@pytest.mark.parametrize("through", [None, "h5ad", "rds"])
def test_format_1(through, tmp_path):
    adata = tsb.read(FORMAT_1)
    if through:
        tsb.write(adata, tmp_path / f"again.{through}")
        adata = tsb.read(tmp_path / f"again.{through}")
    for key in TESTS:
        assert tsb.get.results(adata, key)["pval"].between(0, 1).all()
    changing = adata.var_names[adata.var["true_effect"] != 0]
    means = (
        tsb.get.observations(adata, genes=changing)
        .query("group == 'treated'")
        .groupby(["gene", "time"], observed=True)
    )
    for key in ("quadratic", "growth_curve"):
        curves = tsb.get.curves(adata, key, genes=changing, times=[0, 1, 2, 4, 8], group="treated")
        gap = curves.set_index(["gene", "time"])["mean"] - means["value"].mean()
        assert np.abs(gap).max(skipna=False) < 0.3
    tsb.report.write(adata, tmp_path / "report.html")


def test_format_1_keeps_its_numbers_and_goes_stale_where_that_can_be_seen():
    adata, raw = tsb.read(FORMAT_1), anndata.read_h5ad(FORMAT_1)
    pd.testing.assert_frame_equal(tsb.get.results(adata, "quadratic", "treated"), raw.varm["quadratic_treated"])
    with pytest.raises(tsb.StaleResultError, match="samples have been removed"):
        tsb.get.results(adata[1:], "quadratic")
    tsb.pp.setup(adata, time="time", group="group", independent=True)
    with pytest.raises(tsb.StaleResultError, match="design has changed"):
        tsb.get.results(adata, "quadratic")
