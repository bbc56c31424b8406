"""The LOOCV paper's evaluation: the sweep over clusters, and the contrast of passers with failers."""

import numpy as np
import pytest

import tsbridge as tsb
from tests.helpers import make_adata

GENES = np.array([f"g{gene}" for gene in range(1000)])
SETS = {"clean": GENES[:40], "ragged": GENES[80:120], "both": GENES[60:100], "all": GENES}


@pytest.fixture(scope="module")
def adata():
    """Of 120 changing genes, the first 80 pass. The rest fail, as their subjects are far apart."""
    time, subject = np.repeat(np.arange(6.0), 4), np.tile(np.arange(4), 6)
    values = np.random.default_rng(0).standard_normal((24, 1000))
    values[:, :120] += 2 * np.outer(time, np.repeat([1, -1, 1], 40))
    values[:, 80:120] += 40 * subject[:, None]
    adata = make_adata(values, time, subject=subject)
    tsb.tl.quadratic(adata)
    tsb.tl.loocv(adata)
    return adata


def test_the_sweep_counts_what_cluster_and_enrich_find(adata):
    tsb.tl.enrichment_sweep(adata, SETS, key="quadratic", ks=[2, 3, 100], alpha=1e-3)
    sweep = tsb.get.results(adata, "enrichment_sweep").set_index(["selection", "k"])
    assert sweep["n_genes"].groupby("selection", observed=True).agg(list).to_dict() == {
        "all": [120] * 3,
        "passed": [80] * 2,
        "random": [80] * 2,
    }
    for selection, mask in [("all", None), ("passed", "loocv_passed")]:
        tsb.tl.cluster(adata, key="quadratic", method="bisect", k=2, alpha=1e-3, mask_var=mask)
        tsb.tl.enrich(adata, SETS, key="cluster")
        enriched = tsb.get.results(adata, "enrich")["pval"] <= 0.05
        assert sweep.loc[(selection, 2), ["n_terms", "share"]].tolist() == [len(enriched), enriched.mean()]


def test_the_contrast_keeps_terms_of_one_side(adata):
    tsb.tl.enrichment_contrast(adata, SETS, key="quadratic", alpha=1e-3)
    table = tsb.get.results(adata, "enrichment_contrast")
    assert table[["only_in", "term", "n_hits", "new"]].to_numpy().tolist() == [
        ["passed", "clean", 40, False],
        ["failed", "ragged", 40, False],
    ]


@pytest.mark.parametrize("name", ["enrichment_sweep", "enrichment_contrast"])
def test_no_significant_gene_gives_an_empty_table(adata, name, tmp_path):
    empty = getattr(tsb.tl, name)(adata, SETS, key="quadratic", alpha=1e-300, copy=True)
    tsb.write(empty, tmp_path / "x.h5ad")
    assert tsb.get.results(tsb.read(tmp_path / "x.h5ad"), name).empty
    with pytest.raises(tsb.TsbridgeError, match="key of a loocv result"):
        getattr(tsb.tl, name)(adata, SETS, key="quadratic", quality="quadratic")
