import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import tsbridge as tsb
from tests.helpers import make_adata


@pytest.fixture(scope="module")
def analysed():
    shapes = ["saturating", "linear", "transient"]
    adata = tsb.datasets.simulate(600, changing=0.3, shapes=shapes, effect=3, missed=0.15, sd_subject=1)
    adata.X[3, ::2] = np.nan
    adata.var["truth"] = adata.var["true_shape"].astype(str) + np.sign(adata.var["true_effect"]).astype(str)
    tsb.tl.growth_curve(adata)
    return adata


def clusters(adata, **options):
    return tsb.get.results(tsb.tl.cluster(adata, key="growth_curve", copy=True, **options), "cluster")["cluster"]


@pytest.mark.parametrize("method", ["hierarchical", "kmeans", "bisect"])
@pytest.mark.parametrize("on", ["means", "curves"])
def test_true_shapes_are_recovered(analysed, method, on):
    changing = (analysed.var["true_effect"] != 0).to_numpy()
    found = clusters(analysed, method=method, k=6, on=on, mask_var=changing)
    assert found.notna().tolist() == changing.tolist()
    assert adjusted_rand_score(found[changing], analysed.var["truth"][changing]) > 0.95
    assert "cluster" not in analysed.uns


@pytest.mark.parametrize("method", ["hierarchical", "kmeans", "bisect"])
def test_only_significant_genes_in_any_order(analysed, method):
    found = clusters(analysed, method=method)
    assert found.notna().equals(analysed.var["growth_curve_padj"] <= 0.05)
    assert clusters(analysed[::-1, ::-1].copy(), method=method)[found.index].equals(found)


def test_shrinking_does_not_multiply_the_clusters():
    adata = tsb.datasets.simulate(2000, n_subjects=8, changing=0.2, shapes=["saturating", "linear", "transient"])
    tsb.tl.growth_curve(adata)
    assert 6 <= clusters(adata, method="kmeans").nunique() <= 10


def test_power_and_sign(analysed):
    found, table = clusters(analysed, method="power_sign"), tsb.get.results(analysed, "growth_curve")
    rising = (table["power1"] == 1) & table["power2"].isna() & (table["beta1"] > 0) & (table["padj"] <= 0.05)
    assert rising.sum() > 5
    assert (found == "1 (+)").tolist() == rising.tolist()
    assert table[found == "-2, -2 (+-)"][["power1", "power2"]].eq(-2).all(axis=None)


def test_groups_one_of_which_has_nothing_to_cluster(tmp_path):
    adata = tsb.datasets.simulate(300, groups=["control", "treated"], effect=3)
    tsb.tl.anova(adata)
    with pytest.warns(tsb.TsbridgeWarning, match="0 genes .* in group 'control'"):
        tsb.tl.cluster(adata, key="anova", method="kmeans", alpha=0.001)
    tsb.write(adata, tmp_path / "x.h5ad")
    table = tsb.get.results(tsb.read(tmp_path / "x.h5ad"), "cluster")
    assert table.groupby("group", observed=True)["cluster"].count().to_dict() == {"control": 0, "treated": 30}
    tsb.tl.cluster(adata, key="anova", group="treated")
    assert "cluster_control_cluster" not in adata.var


def test_visit_times_that_all_differ():
    rng = np.random.default_rng(0)
    time, way = rng.uniform(1, 10, 40), np.tile([1, -1], 30)
    adata = make_adata(np.outer(time, way) + rng.standard_normal((40, 60)), time, subject=np.arange(40) // 4)
    tsb.tl.growth_curve(adata)
    assert adjusted_rand_score(clusters(adata, k=2), way) == 1
    assert adjusted_rand_score(clusters(adata, k=2, on="curves"), way) == 1


@pytest.mark.parametrize("groups", [["control", "treated"], ["control", "treated", "sham"]])
def test_differences_are_clustered_and_enriched_without_the_shared_course(groups):
    """Genes that are always higher, always lower, or rising apart, on courses that have nothing to do with it."""
    rng = np.random.default_rng(0)
    time, group = np.tile(np.repeat(np.arange(4.0), 4), len(groups)), np.repeat(groups, 16)
    values = rng.normal(0, 3, (4, 300))[time.astype(int)] + rng.normal(0, 0.3, (len(time), 300))
    kind = np.arange(300) // 30
    gaps = np.column_stack([2 + 0 * time, -2 + 0 * time, time - 1])
    values[:, :90] += gaps[:, kind[:90]] * (group == "treated")[:, None]
    adata = make_adata(values, time, group=group)
    tsb.tl.compare_groups(adata)
    tsb.tl.cluster(adata, key="compare_groups", k=3, group="treated", min_change=1)
    found = tsb.get.results(adata, "cluster")["cluster"]
    assert found.notna().tolist() == (kind < 3).tolist()
    assert adjusted_rand_score(found[:90], kind[:90]) == 1

    sets = {f"set{number}": list(adata.var_names[kind == number]) for number in range(10)}
    tsb.tl.enrich(adata, sets, key="compare_groups")
    best = tsb.get.results(adata, "enrich").query("label == 'down'").nsmallest(1, "pval")
    assert best[["contrast", "term", "n_hits"]].to_numpy().tolist() == [["treated minus control", "set1", 30]]
    for key in ("cluster", "compare_groups"):
        tsb.tl.reliability(adata, key=key, n_boot=4, group="treated" if len(groups) > 2 else None)
        assert tsb.get.results(adata, f"{key}_reliability")["reliability"][:60].mean() > 0.95
    with pytest.raises(tsb.TsbridgeError, match="not compared with 'control'"):
        tsb.tl.cluster(adata, key="compare_groups", group="control")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "anova"}, "tsb.tl.anova"),
        ({"k": 0}, "whole number"),
        ({"method": "som"}, "not one of"),
        ({"key_added": "growth_curve"}, "would replace"),
        ({"group": "x"}, "no result for group"),
    ],
)
def test_bad_requests(analysed, options, message):
    with pytest.raises(tsb.TsbridgeError, match=message):
        tsb.tl.cluster(analysed, **{"key": "growth_curve", **options})
