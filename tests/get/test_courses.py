import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsbridge as tsb
from tests.helpers import make_adata
from tsbridge._adata.gene_names import find_genes, gene_labels
from tsbridge._adata.units import Units


def annotated(**columns):
    adata = make_adata(np.zeros((2, len(next(iter(columns.values()))))), [0, 1])
    adata.var = adata.var.assign(**columns)
    return adata


@pytest.mark.parametrize(
    "column", ["symbol", "Gene Symbol", "SYMBOL", "gene_name", "external_gene_name", "hgnc_symbol", "PG.Genes"]
)
def test_genes_are_found_by_symbol(column):
    symbols = ["IL2", " IL2 ", "CD4 /// CD8A", "---", None, "g0", "CD4;LCK"]
    adata = annotated(description=["a protein"] * 7, **{column: symbols})
    assert find_genes(adata, ["CD8A", "IL2", "g0", "CD4", "CD4 /// CD8A"]).tolist() == [2, 0, 1, 0, 2, 6, 2]
    assert list(gene_labels(adata)[:5]) == ["IL2 (g0)", "IL2 (g1)", "CD4 / CD8A", "g3", "g4"]
    with pytest.raises(tsb.TsbridgeError, match=r"no gene 'il2'\. Did you mean 'IL2'"):
        find_genes(adata, "il2")


def test_an_id_needs_no_version_and_a_symbol_needs_a_column():
    adata = annotated(length=[1, 2])
    adata.var_names = ["ENSMUSG00000055116.6", "ENSMUSG00000020889.10"]
    assert find_genes(adata, "ENSMUSG00000020889").tolist() == [1]
    with pytest.raises(tsb.TsbridgeError, match="no column of symbols"):
        find_genes(adata, "Arntl")


@given(st.lists(st.sampled_from(["A", "B", "A /// B", "A /// B /// C", "g1", "", None]), min_size=1, max_size=8))
def test_labels_are_distinct_and_find_their_gene(symbols):
    adata = annotated(symbol=symbols)
    labels = gene_labels(adata)
    assert len(set(labels)) == len(labels)
    assert all(at in find_genes(adata, label) for at, label in enumerate(labels))


@pytest.mark.parametrize(
    ("scale", "value"),
    [("counts", "log2 CPM"), ("linear", "log2 expression"), ("ct", "-Ct"), ("as_is", "expression (input scale)")],
)
def test_the_scale_is_named_only_where_it_is_known(scale, value):
    adata = make_adata(np.random.default_rng(0).integers(15, 29, (6, 40)).astype(float), [0, 0, 1, 1, 2, 2])
    tsb.pp.normalize(adata, scale)
    assert Units.of(adata).value == value
    assert Units.of(adata).is_log2 == value.startswith("log2")


def test_a_drawn_curve_passes_through_its_means_intervals():
    adata = tsb.tl.growth_curve(
        tsb.datasets.simulate(200, times=(0, 1, 2, 3), n_replicates=3, effect=1), copy=True
    )
    table = tsb.get.courses(adata, adata.var_names)
    genes = table.loc[table["part"] == "curve", "gene"].unique().tolist()
    means, curve = tsb.get.means(adata, genes=genes), tsb.get.curves(adata, genes=genes, times=[0, 1, 2, 3])
    assert curve["mean"].between(means["lower"], means["upper"]).all()
    assert 150 < len(genes) < 200


def test_the_view_follows_the_points_of_two_subjects_and_not_their_bands():
    adata = tsb.datasets.simulate(30, n_subjects=2, sd_subject=1, changing=1, effect=2)
    genes = tsb.get.courses(tsb.tl.growth_curve(adata, copy=True), adata.var_names).groupby("gene", observed=True)
    span = genes["value"].max() - genes["value"].min()
    assert (genes["upper"].max() - genes["lower"].min() > 3 * span).any()
    assert (genes["y_max"].max() - genes["y_min"].min() < 1.51 * span).all()


def test_a_test_at_one_time_gives_points_alone():
    adata = make_adata(np.random.default_rng(0).normal(size=(6, 20)), [4] * 6, group=list("aaabbb"))
    tsb.tl.linear_model(adata, "~ group")
    assert tsb.get.courses(adata, "g0")["part"].tolist() == ["point"] * 6


def test_few_values_give_no_endless_band_or_view(data_dir):
    folder = data_dir / "cho_phospho_ms"
    adata = tsb.read(
        folder / "expression.tsv.gz", folder / "samples.tsv", time="time", subject="subject", group="group"
    )
    with pytest.warns(tsb.TsbridgeWarning, match="no result"):
        adata = tsb.tl.growth_curve(adata[:, ::6].copy(), copy=True)
    table = tsb.get.courses(adata, adata.var_names)
    assert (table["y_max"] - table["y_min"]).max() < 3 * (np.nanmax(adata.X) - np.nanmin(adata.X))
    assert tsb.get.curves(adata).eval("upper - lower").max() < 1000
