import pandas as pd
import pytest

import tsbridge as tsb


def test_counts_genes_with_both_labels():
    adata = tsb.datasets.simulate(400, groups=["control", "treated"], changing=0.3)
    tsb.tl.quadratic(adata)
    tsb.tl.cluster(adata, key="quadratic", k=3, group="treated")
    table = tsb.get.crosstab(adata, "quadratic", "cluster", group="treated")
    labels = adata.var["quadratic_treated_pattern"], adata.var["cluster_treated_cluster"]
    assert (table.index.name, table.columns.name, table.shape) == ("quadratic", "cluster", (10, 3))
    assert table[table.any(axis=1)].to_numpy().tolist() == pd.crosstab(*labels).to_numpy().tolist()
    by_truth = tsb.get.crosstab(adata, "true_shape", "quadratic_control_pattern")
    assert by_truth.sum(axis=1).to_dict() == adata.var["true_shape"].value_counts().to_dict()
    with pytest.raises(tsb.TsbridgeError, match="Pass group="):
        tsb.get.crosstab(adata, "quadratic", "cluster")
