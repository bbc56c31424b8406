"""What every test shares: the design, statuses, the family of tests, and storage."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import tsbridge as tsb
from tests.helpers import analysed, make_adata

TIME = np.repeat([0, 1, 2, 4.0], 3)
TESTS = ["quadratic", "growth_curve", "loocv", "anova", "spline", "order_restricted", "normality"]


def noise(n_genes=60, n_samples=12):
    return np.random.default_rng(0).normal(size=(n_samples, n_genes))


@pytest.mark.parametrize("method", TESTS)
@pytest.mark.parametrize("subject", [None, list("abc") * 4])
def test_bad_genes_get_a_status_and_stay_out_of_the_fdr(method, subject):
    values = noise()
    values[:, 0], values[:, 1], values[2:, 2] = 7, np.nan, np.nan
    with pytest.warns(tsb.TsbridgeWarning, match="3 genes have no result") as caught:
        found = analysed(method, make_adata(values, TIME, subject=subject))
    assert len(caught) == 1
    assert found["status"].tolist() == ["constant", "too_few_values", "too_few_values"] + ["ok"] * 57
    assert found["pval"].iloc[:3].isna().all()
    assert found["n_obs"].iloc[:4].tolist() == [12, 0, 2, 12]
    assert_allclose(found["padj"].iloc[3:], stats.false_discovery_control(found["pval"].iloc[3:]))


@pytest.mark.filterwarnings("ignore::tsbridge.TsbridgeWarning")
@pytest.mark.parametrize("method", [*TESTS, "compare_groups"])
@pytest.mark.parametrize("subject", [None, list("abc") * 8])
@pytest.mark.parametrize("case", ["no gene varies", "one gene", "no noise", "mostly missing"])
def test_degenerate_data_never_stops_a_run(method, subject, case):
    values, time = noise(1 if case == "one gene" else 70, 24), np.tile(TIME, 2)
    if case == "no gene varies":
        values[:] = 1
    elif case == "no noise":
        values[:, :40] = time[:, None] * values[0, :40]
    elif case == "mostly missing":
        values[np.random.default_rng(1).random(values.shape) < 0.6] = np.nan
    found = analysed(method, make_adata(values, time, subject=subject, group=np.repeat(["x", "y"], 12)))
    assert (found["pval"].between(0, 1) == (found["status"] == "ok")).all()


def test_technical_replicates_are_averaged():
    values, doubled = noise(n_samples=24), np.repeat(TIME, 2)
    wanted = analysed("quadratic", make_adata(values.reshape(12, 2, -1).mean(axis=1), TIME))
    found = analysed("quadratic", make_adata(values, doubled, technical=np.arange(24) // 2))
    pd.testing.assert_frame_equal(found, wanted)
    wanted = analysed("anova", make_adata(values.reshape(12, 2, -1).mean(axis=1), TIME, subject=list("abc") * 4))
    pd.testing.assert_frame_equal(
        analysed("anova", make_adata(values, doubled, subject=list("aabbcc") * 4)), wanted
    )


def test_a_baseline_starts_every_group():
    time, group = np.r_[TIME, TIME[3:]], np.repeat(["start", "x", "y"], [3, 9, 9])
    values = noise(n_samples=21)
    adata = tsb.tl.quadratic(make_adata(values, time, group=group, baseline="start"), copy=True)
    alone = analysed("quadratic", make_adata(values[group != "x"], time[group != "x"]))
    pd.testing.assert_frame_equal(tsb.get.results(adata, "quadratic", group="y"), alone)
    assert tsb.get.results(adata, "quadratic")["group"].tolist() == ["x"] * 60 + ["y"] * 60


@pytest.mark.parametrize(
    ("time", "columns", "message"),
    [
        ([0, 1, np.nan, 3], {}, "no time for sample 'x002'"),
        ([0, 0, 1, 1], {"batch": list("aabb")}, "'batch' is confounded with time"),
        ([0, 1, 2, 3, 4], {"age": [30, 31, 32, 33, 34]}, "'age' is confounded with time"),
        ([0, 0, 1, 1], {"technical": list("abab")}, "different times"),
        ([0] * 11 + [1], {"subject": ["a"] * 12}, "pp.pseudobulk"),
        ([0, 1], {"group": list("ab"), "baseline": "c"}, "'c' is not among the groups"),
        ([0, 1], {"subject": ["a", " "]}, "no subject for sample 'x001'"),
    ],
)
def test_a_bad_design_is_named(time, columns, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        make_adata(np.zeros((len(time), 1)), time, **columns)


def test_a_failed_call_leaves_adata_as_it_was():
    adata = make_adata(noise(n_samples=24), np.tile(TIME, 2), group=np.repeat(["x", "y"], 12))
    tsb.tl.quadratic(adata)
    before = tsb.get.results(adata, "quadratic"), adata.var.copy()
    adata.X[20, 5] = -np.inf
    with pytest.raises(tsb.TsbridgeError, match="Gene 'g5' is infinite in sample 'x020'"):
        tsb.tl.quadratic(adata, moderate=False)
    pd.testing.assert_frame_equal(tsb.get.results(adata, "quadratic", allow_stale=True), before[0])
    pd.testing.assert_frame_equal(adata.var, before[1])
    assert adata.uns["quadratic"]["params"]["moderate"]


@pytest.mark.parametrize(
    "values", [np.random.default_rng(0).poisson(np.geomspace(0.1, 900, 60), (12, 60)), 2 ** (noise() + 8)]
)
def test_unlogged_values_are_refused_even_if_put_back(values):
    adata = make_adata(values.astype(np.float32), TIME)
    with pytest.raises(tsb.TsbridgeError, match=r"tsb\.pp\.normalize"):
        tsb.tl.quadratic(adata)
    tsb.pp.normalize(adata)
    adata.X = values
    with pytest.raises(tsb.TsbridgeError, match=r"tsb\.pp\.normalize"):
        tsb.tl.quadratic(adata)


@pytest.mark.parametrize("how", ["subset", "mask"])
def test_testing_the_survivors_of_a_filter_finds_nothing_in_noise(how):
    adata = make_adata(noise(20_000), TIME)
    tsb.tl.anova(adata)
    lucky = (adata.var["anova_pval"] < 0.05).to_numpy()
    adata, options = (adata[:, lucky].copy(), {}) if how == "subset" else (adata, {"mask_var": lucky})
    for _ in range(2):
        with pytest.warns(tsb.TsbridgeWarning, match="saw 20,000 genes"):
            tsb.tl.quadratic(adata, **options)
        assert (adata.var["quadratic_padj"] < 0.05).sum() <= 1
        adata.uns.pop("anova", None)
    assert (adata.uns["quadratic"]["runs"]["quadratic"]["prior_df"] > 0) == (how == "mask")
    tsb.tl.quadratic(adata, n_tests=int(lucky.sum()), **options)
    found = tsb.get.results(adata, "quadratic").dropna(subset="pval")
    assert_allclose(found["padj"], stats.false_discovery_control(found["pval"]))


def test_results_survive_subsetting_and_a_file(tmp_path):
    adata = tsb.datasets.simulate(60, groups=["wild/type", "ko"])
    tsb.tl.quadratic(adata)
    tsb.tl.compare_groups(adata)
    adata[:, 10:20].copy().write_h5ad(tmp_path / "x.h5ad")
    loaded = anndata.read_h5ad(tmp_path / "x.h5ad")
    for key, group in (("quadratic", "wild/type"), ("compare_groups", None)):
        wanted = tsb.get.results(adata, key, group).iloc[10:20]
        found = tsb.get.results(loaded, key, group)
        pd.testing.assert_frame_equal(found, wanted, check_categorical=False, check_index_type=False)
    loaded.uns["quadratic"]["format_version"] = 99
    with pytest.raises(tsb.TsbridgeError, match="Upgrade"):
        tsb.get.results(loaded, "quadratic")


def test_a_new_run_replaces_the_old_and_nothing_else():
    adata = tsb.datasets.simulate(20, groups=["a", "b"])
    adata.uns["mine"] = {"x": 1}
    tsb.tl.quadratic(adata)
    tsb.pp.setup(adata, time="time", subject="subject")
    tsb.tl.quadratic(adata)
    assert set(adata.varm) == {"quadratic", "quadratic_fit", "quadratic_checksums"}
    assert not [name for name in adata.var if name.startswith("quadratic_a")]
    with pytest.raises(tsb.TsbridgeError, match="holds something else"):
        tsb.tl.quadratic(adata, key_added="mine")
    with pytest.raises(tsb.TsbridgeError, match=r"tsb\.tl\.loocv"):
        tsb.get.results(adata, "loocv")
