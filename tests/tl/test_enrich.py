import numpy as np
import pytest
from scipy import stats

import tsbridge as tsb
from tests.helpers import make_adata

TIME = np.repeat(np.arange(5.0), 3)


def analysed(n_genes=300, n_rising=40):
    """The first genes rise. All others have the same mean at every time."""
    noise = np.random.default_rng(0).standard_normal((5, 3, n_genes))
    values = (noise - noise.mean(axis=1, keepdims=True)).reshape(15, -1)
    values[:, :n_rising] += 5 * TIME[:, None]
    adata = make_adata(values, TIME)
    tsb.tl.quadratic(adata)
    return adata


def names(*ranges):
    return [f"g{gene}" for start, stop in ranges for gene in range(start, stop)]


def enrich(adata, gene_sets, **options):
    tsb.tl.enrich(adata, gene_sets, **{"key": "quadratic", **options})
    return tsb.get.results(adata, "enrich").set_index(["label", "term"])


@pytest.mark.parametrize(
    ("k", "n", "size", "total", "expected"), [(3, 40, 13, 4210, 0.00611611017), (8, 182, 63, 6879, 0.00123998444)]
)
def test_ease_gives_davids_values(k, n, size, total, expected):
    sets = {"term": names((0, k), (n, n + size - k)), "all": names((0, total))}
    row = enrich(analysed(total + 50, n), sets, method="ease").loc["LU", "term"]
    assert row[["n_hits", "n_list", "n_term", "n_background"]].tolist() == [k, n, size, total]
    assert row["pval"] == pytest.approx(expected, rel=1e-8)


def test_the_background_is_the_tested_genes_with_a_term():
    adata = analysed()
    tsb.tl.quadratic(adata, mask_var=np.arange(300) < 250, n_tests=300)
    sets = {"a": [*names((0, 10), (100, 105), (260, 270)), "absent"], "b": names((5, 200)), "c": names((150, 160))}
    table = enrich(adata, sets)
    row = table.loc["LU", "a"]
    assert row[["n_hits", "n_list", "n_term", "n_background"]].tolist() == [10, 40, 15, 200]
    assert row["pval"] == pytest.approx(stats.fisher_exact([[10, 30], [5, 155]], alternative="greater").pvalue)
    assert row["padj"] == pytest.approx(3 * row["pval"])
    assert row["genes"].split(";") == names((0, 10))
    assert ("LU", "c") not in table.index
    assert set(enrich(adata, sets, min_size=11, max_size=100).index.get_level_values("term")) == {"a"}


def test_probes_count_once_for_their_gene():
    adata = analysed()
    adata.var["Gene Symbol"] = ["unknown /// S0 /// S99", None, *(f"S{probe // 2}" for probe in range(2, 300))]
    sets = {"a": ["S0", "S1", "S2", "S99"], "all": [f"S{gene}" for gene in range(150)]}
    row = enrich(adata, sets).loc["LU", "a"]
    assert row[["n_hits", "n_list", "n_term", "n_background", "genes"]].tolist() == [3, 20, 4, 150, "S0;S1;S2"]


def test_entrez_ids_held_as_floats():
    adata = analysed()
    adata.var["id"] = np.r_[np.nan, np.arange(1, 300)]
    table = enrich(adata, {"a": [1, 2, "3"], "all": range(300)}, gene_column="id")
    assert table.loc[("LU", "a"), "n_hits"] == 3


def test_a_repeated_name_still_stands_for_its_gene():
    adata = analysed()
    adata.var_names = ["g299-1", *adata.var_names[1:]]
    assert enrich(adata, {"a": ["g299"], "all": names((0, 300))}).loc[("LU", "a"), "n_hits"] == 1


def test_a_platforms_own_annotation():
    adata = analysed()
    adata.var["Gene symbol"] = [f"S{probe // 2}" for probe in range(300)]
    adata.var["GO:Process"] = ["growth///death"] * 20 + ["death"] * 200 + [""] * 80
    adata.var["Function"] = [f"0005515 // binding // evidence {probe}" for probe in range(10)] + ["---"] * 290
    table = enrich(adata, ["GO:Process", "Function"]).loc["LU"]
    assert table["n_hits"].to_dict() == {"growth": 10, "death": 20, "binding (GO:0005515)": 5}
    assert enrich(adata, "GO:Process")["n_background"].eq(110).all()


def test_lists_follow_the_key():
    adata, sets = analysed(), {"a": names((0, 20)), "all": names((0, 300))}
    adata.var["half"] = np.where(np.arange(300) < 150, "first", "second")
    tsb.tl.anova(adata)
    tsb.tl.loocv(adata)
    tsb.tl.cluster(adata, key="anova", k=1)
    for options, label in [
        ({"key": "anova"}, "significant"),
        ({"key": "loocv"}, "passed"),
        ({"key": "cluster"}, "C1"),
        ({"by": "half"}, "first"),
    ]:
        assert enrich(adata, sets, **options).loc[(label, "a"), ["n_hits", "n_background"]].tolist() == [20, 300]


def test_groups_are_stacked_and_survive_writing(tmp_path):
    adata = tsb.datasets.simulate(300, groups=["control", "treated"], shapes=["linear"], effect=4)
    tsb.tl.growth_curve(adata)
    sets = {"up": adata.var_names[adata.var["true_effect"] > 0], "all": adata.var_names}
    tsb.tl.enrich(adata, sets, key="growth_curve")
    tsb.write(adata, tmp_path / "x.h5ad")
    table = tsb.get.results(tsb.read(tmp_path / "x.h5ad"), "enrich")
    assert table.loc[table["pval"].idxmin(), ["group", "label", "term"]].tolist() == ["treated", "up", "up"]


@pytest.mark.parametrize(
    ("sets", "options", "message"),
    [
        ({"a": ["ENSG01", "ENSG02"]}, {}, "data has 'g0'.*sets have 'ENSG0"),
        ({"a": ["G1", "G2"]}, {}, "letter case"),
        ({"a": ["g1"]}, {"by": "shape"}, "neither"),
        ({"a": ["g1"]}, {"by": "beta0"}, "measurements"),
        ({"a": ["g1"]}, {"gene_column": "symbol"}, "not a column"),
        ({"a": ["g1"]}, {"key_added": "quadratic"}, "Choose another"),
        ("nowhere.gmt", {}, "Cannot read"),
    ],
)
def test_bad_requests(sets, options, message):
    adata = analysed()
    with pytest.raises(tsb.TsbridgeError, match=message):
        enrich(adata, sets, **options)
    assert "enrich" not in adata.uns
