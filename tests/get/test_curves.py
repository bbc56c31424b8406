import anndata
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import tsbridge as tsb
from tests.helpers import make_adata


@pytest.fixture(scope="module")
def study():
    adata = tsb.datasets.simulate(30, groups=["control", "treated"], missed=0.2)
    tsb.tl.growth_curve(adata, mask_var=np.arange(30) > 0)
    return adata


@pytest.mark.parametrize("key", ["growth_curve", "quadratic"])
def test_bands_are_those_of_least_squares_at_the_average_covariate(key):
    rng = np.random.default_rng(0)
    time, dose = np.repeat([1.0, 2, 4, 8, 16], 3), rng.normal(5, 1, 15)
    y = np.log(time / 3) ** 2 + 0.3 * dose + rng.normal(0, 0.1, 15)
    adata = make_adata(y[:, None], time, dose=dose)
    if key == "quadratic":
        tsb.tl.quadratic(adata, time_transform="log", moderate=False)
    else:
        tsb.tl.growth_curve(adata, powers=[0], order=2)
    at = np.array([1.5, 3, 20])
    model = sm.OLS(y, np.column_stack([np.vander(np.log(time), 3), dose - dose.mean()])).fit()
    expected = model.get_prediction(np.column_stack([np.vander(np.log(at), 3), 0 * at]))
    table = tsb.get.curves(adata, key, "g0", at, level=0.9)
    assert_allclose(table["mean"], expected.predicted_mean)
    assert_allclose(table[["lower", "upper"]], expected.conf_int(alpha=0.1))


def test_the_table_is_long_in_the_order_asked(study):
    table = tsb.get.curves(study, "growth_curve", ["gene9", "gene1"])
    assert table.columns.tolist() == ["gene", "group", "time", "mean", "lower", "upper"]
    assert table["gene"].unique().tolist() == ["gene9", "gene1"]
    assert set(study.obs["time"]) <= set(table["time"]) and table["time"].between(0, 24).all()
    assert (table["mean"].isna() == (table["gene"] == "gene1")).all()
    assert set(tsb.get.curves(study, "growth_curve", group="treated", times=2)["group"]) == {"treated"}


@pytest.mark.parametrize("getter", ["curves", "subject_curves"])
def test_curves_survive_subsetting_and_a_file(study, getter, tmp_path):
    tsb.write(study, tmp_path / "study.h5ad")
    part = anndata.read_h5ad(tmp_path / "study.h5ad")[::-1, ::-1]
    whole, table = (
        getattr(tsb.get, getter)(x, "growth_curve", ["gene7", "gene1", "gene3"]) for x in (study, part)
    )
    pd.testing.assert_frame_equal(table, whole)


def test_mistakes_are_named(study):
    with pytest.raises(tsb.TsbridgeError, match="Did you mean 'gene12'"):
        tsb.get.curves(study, "growth_curve", "GENE12")
    with pytest.raises(tsb.TsbridgeError, match=r"tsb\.tl\.quadratic"):
        tsb.get.curves(study, "quadratic")
    with pytest.raises(tsb.TsbridgeError, match="times above -1"):
        tsb.get.curves(study, "growth_curve", times=[-1])
    with pytest.raises(tsb.TsbridgeError, match="finite numbers"):
        tsb.get.curves(study, "growth_curve", times=["2h"])
    independent = tsb.tl.growth_curve(tsb.datasets.simulate(5, n_replicates=3), copy=True)
    with pytest.raises(tsb.TsbridgeError, match="with repeat visits"):
        tsb.get.subject_curves(independent, "growth_curve")
