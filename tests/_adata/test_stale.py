import dask.array
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import tsbridge as tsb
from tests.helpers import make_adata
from tsbridge._adata import provenance
from tsbridge._adata.slots import stored_keys, why_stale
from tsbridge.report._summary import summary_text

KEYS = ["quadratic", "cluster", "enrich"]


@pytest.fixture(scope="module")
def analysed_once():
    rng = np.random.default_rng(0)
    time, subject = np.tile([0.0, 1, 2, 4], 6), np.repeat(list("abcdef"), 4)
    values = rng.normal(8, 0.3, (24, 60)) + np.outer(time, np.repeat([1, -1, 0], 20))
    values[3, 5] = np.nan
    adata = make_adata(
        values, time, subject=subject, group=np.repeat(["WT", "WT_fit"], 12), rin=rng.normal(size=24)
    )
    adata.layers["w"] = rng.uniform(0.5, 2, values.shape)
    tsb.tl.quadratic(adata, weights="w")
    tsb.tl.cluster(adata, key="quadratic", k=2)
    tsb.tl.enrich(adata, {"a": adata.var_names[:20], "b": adata.var_names[20:50]}, key="cluster")
    return adata


@pytest.fixture
def adata(analysed_once):
    return analysed_once.copy()


def with_obs(adata, **columns):
    adata.obs = adata.obs.assign(**columns)
    return adata


def with_x(adata, values):
    adata.X = values
    return adata


def one_value(adata, matrix, value):
    matrix[7, 33] = value
    return adata


def swapped(column, first, second):
    values = column.to_numpy().copy()
    values[[first, second]] = values[[second, first]]
    return values


def renamed(adata, axis):
    setattr(adata, axis, "new_" + getattr(adata, axis))
    return adata


CHANGES = {
    "23": lambda a: a[1:],
    "'time'": lambda a: with_obs(a, time=a.obs["time"] * 60),
    r"\('time": lambda a: with_obs(a, time=swapped(a.obs["time"], 0, 3)),
    "'group'": lambda a: with_obs(a, group=swapped(a.obs["group"], 0, 12)),
    "'subject'": lambda a: with_obs(a, subject=swapped(a.obs["subject"], 1, 5)),
    "slope rin": lambda a: with_obs(a, rin=a.obs["rin"] ** 2),
    "design has": lambda a: tsb.pp.setup(a, time="time", subject="subject", group="group", copy=True),
    "values have": lambda a: with_x(a, a.X[::-1].copy()),
    "the values": lambda a: one_value(a, a.X, a.X[7, 33] + 0.01),
    "values have changed": lambda a: one_value(a, a.X, np.nan),
    "the weights": lambda a: one_value(a, a.layers["w"], 3),
}
HARMLESS = {
    "fewer genes": lambda a: a[:, [40, 5, 2]],
    "samples reversed": lambda a: a[::-1],
    "genes renamed": lambda a: renamed(a, "var_names"),
    "samples renamed": lambda a: renamed(a, "obs_names"),
    "subjects renamed": lambda a: with_obs(a, subject=a.obs["subject"].str.upper().astype("category")),
    "float32": lambda a: with_obs(with_x(a, a.X.astype(np.float32)), rin=a.obs["rin"].astype(np.float32)),
    "sparse": lambda a: with_x(a, sparse.csr_matrix(a.X)),
    "lazy": lambda a: with_x(a, dask.array.from_array(a.X)),
    "another column": lambda a: with_obs(a, note="x"),
}


@pytest.mark.parametrize("reason", CHANGES)
def test_a_changed_input_outdates_a_result_and_all_that_came_from_it(adata, reason):
    before = tsb.get.results(adata, "quadratic")
    adata = CHANGES[reason](adata)
    for key in KEYS:
        with pytest.raises(tsb.StaleResultError, match=reason):
            tsb.get.results(adata, key)
    pd.testing.assert_series_equal(tsb.get.results(adata, "quadratic", allow_stale=True)["pval"], before["pval"])


@pytest.mark.parametrize("change", HARMLESS)
def test_harmless_changes_are_free(adata, change):
    adata = HARMLESS[change](adata)
    assert [why_stale(adata, key) for key in KEYS] == [None] * 3


@pytest.mark.parametrize("suffix", ["h5ad", "rds"])
def test_files_keep_a_result_current_and_still_notice_a_change(adata, suffix, tmp_path):
    tsb.write(adata, tmp_path / f"a.{suffix}")
    again = tsb.read(tmp_path / f"a.{suffix}")
    assert [why_stale(again, key) for key in KEYS] == [None] * 3
    assert why_stale(with_x(again, again.X + 1), "enrich") == "the values have changed"


def test_no_output_shows_a_stale_result(adata, tmp_path):
    adata = adata[adata.obs["time"] < 4].copy()
    for show in (
        lambda: tsb.get.curves(adata, "quadratic"),
        lambda: tsb.get.crosstab(adata, "quadratic_WT_pattern", "cluster_WT_cluster"),
        lambda: tsb.pl.curves(adata, ["g0"], key="quadratic"),
        lambda: tsb.report.write(adata, tmp_path / "r.html"),
        lambda: tsb.write(adata, tmp_path / "r.xlsx"),
        lambda: tsb.tl.cluster(adata, key="quadratic"),
    ):
        with pytest.raises(tsb.StaleResultError):
            show()
    tsb.tl.anova(adata)
    with pytest.warns(tsb.TsbridgeWarning, match="left out") as caught:
        tsb.report.write(adata, tmp_path / "r.html")
    assert sum("left out" in str(warning.message) for warning in caught) == 3
    assert summary_text(adata, stored_keys(adata)).count("out of date: it came from 24 samples") == 3


def test_clusters_outlive_a_repeat_of_their_test_but_not_another_test(adata):
    tsb.tl.quadratic(adata, weights="w")
    assert why_stale(adata, "enrich") is None
    tsb.tl.quadratic(adata, weights="w", alpha0=1e-30)
    assert [why_stale(adata, key) for key in KEYS] == [None, *["it came from an earlier 'quadratic'"] * 2]


def test_a_group_named_like_another_groups_fit_keeps_its_own_tables(adata):
    for group in ("WT", "WT_fit"):
        alone = adata[adata.obs["group"] == group].copy()
        tsb.tl.quadratic(alone, weights="w")
        ours, own = (tsb.get.curves(data, "quadratic", group=group)["mean"] for data in (adata, alone))
        np.testing.assert_allclose(ours, own)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(-6, 9), st.permutations(range(6)))
def test_single_precision_and_order_never_matter_at_any_size(seed, power, order):
    values = np.random.default_rng(seed).normal(size=(6, 50)) * 10.0**power
    adata = make_adata(values, [0, 0, 1, 1, 2, 2])
    inputs = provenance.describe_inputs(adata, {}, 1)
    moved = AnnData(values[order].astype(np.float32), obs=adata.obs.iloc[order], uns=adata.uns)
    assert provenance.changed_input(moved, {}, *inputs) is None
    moved.X = moved.X * 1.001
    assert provenance.changed_input(moved, {}, *inputs) == "the values have changed"


def test_a_matrix_on_disk_is_hardly_read():
    adata = make_adata(np.ones((4, 500_000)), [0, 0, 1, 1])
    inputs, read = provenance.describe_inputs(adata, {}, 1), []
    lazy = dask.array.from_array(adata.X, (4, 25_000))
    adata.X = lazy.map_blocks(lambda block: read.append(block.size) or block * 2, meta=np.empty((0, 0)))
    assert provenance.changed_input(adata, {}, *inputs) == "the values have changed"
    assert sum(read) <= 200_000
